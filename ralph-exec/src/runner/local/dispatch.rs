//! Handing each job to the code for its kind, with the parts of this machine that it uses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ralph_core::evidence::TestPaths;
use tokio_util::sync::CancellationToken;

use super::advise::Consultation;
use super::launch::Launcher;
use super::options::RunnerOptions;
use super::{acceptance, audit, baseline, experiments, green_gate, rebase, red_gate};
use crate::agent::{self, Agent};
use crate::checks::{Checker, StoredResults};
use crate::error::{AtPath, Error, Result};
use crate::git::{self, Repo};
use crate::model::{
    AgentRequest, AgentResult, BaselineRequest, BaselineResult, Ending, Job, JobId, Outcome, Rules,
};
use crate::os::lock::{self, Lock};
use crate::os::sandbox::{self, SandboxSettings, matches_any, own_variables};
use crate::os::{Confinement, blocking};
use crate::runner::interface::{Runner, RunnerError};
use crate::store::{Log, RunFolder, usage_limits};
use crate::workspace::{self, Environments, Shell, Worktrees, checkout};

/// Does jobs on this machine, in worktrees of one repository. A run uses one unless it is given
/// another runner. Clones of it share their worktrees.
#[derive(Clone)]
pub struct LocalRunner {
    pub(in crate::runner) options: Arc<RunnerOptions>,
    pub(in crate::runner) repo: Arc<Repo>,
    pub(in crate::runner) run: RunFolder,
    pub(in crate::runner) results: Arc<StoredResults>,
    pub(crate) worktrees: Arc<Worktrees>,
    pub(crate) environments: Arc<Environments>,
    /// Within a run, the supervisor holds this lock with its journal.
    _lock: Option<Arc<Lock>>,
}

impl LocalRunner {
    /// A runner for jobs that come from a supervisor elsewhere. It makes sure that the sandbox and
    /// the agents can start, and saves the work that an earlier one left when it died.
    pub async fn open(options: RunnerOptions) -> Result<Self> {
        if options.sandbox {
            Confinement::probe().await?;
        }
        for agent in &options.agents {
            agent.preflight(options.sandbox).await?;
        }
        blocking(move || Self::take_up(options)).await
    }

    /// As [`open`](Self::open), with the sandbox and the agents taken as they are.
    pub(in crate::runner) fn take_up(options: RunnerOptions) -> Result<Self> {
        let repo = Arc::new(Repo::open(&options.project)?);
        let mut runner = Self::new(repo, options)?;
        runner.run.create()?;
        runner._lock = Some(Arc::new(lock::take(&runner.run.supervisor_lock())?));
        runner.recover(&TestPaths::default())?;
        Ok(runner)
    }

    pub(crate) fn new(repo: Arc<Repo>, options: RunnerOptions) -> Result<Self> {
        let run = RunFolder::new(&repo, &options.branch);
        let secrets = agent::secret_variables();
        let secrets = own_variables()
            .filter(|(name, _)| secrets.contains(name) || matches_any(&options.pass_env, name))
            .map(|(_, value)| value);
        let copy = checkout::files_to_copy(&repo, &options.copy)?;
        let secrets = secrets.chain(checkout::secrets_in(&repo, &copy)?);
        let mut private = vec![&*repo.root, &repo.common_dir, &options.data];
        private.extend(options.hidden.iter().map(PathBuf::as_path));
        let confinement = sandbox::for_this_machine(&SandboxSettings {
            enabled: options.sandbox,
            offline: options.offline,
            read: &options.read,
            caches: &options.caches,
            pass_env: &options.pass_env,
            private: &private,
        });
        let data = &options.data;
        let environments =
            Environments::new(&repo, run.clone(), data, confinement, secrets.collect())?;
        let worktrees = Worktrees::new(
            repo.clone(),
            run.clone(),
            std::path::absolute(run.worktrees(&options.data)).at(&options.data)?,
            options.jobs,
            options.keep.clone(),
            copy,
            environments.secrets.clone(),
        );
        Ok(Self {
            options: Arc::new(options),
            repo,
            results: Arc::new(StoredResults::new(run.results())),
            run,
            worktrees: Arc::new(worktrees),
            environments: Arc::new(environments),
            _lock: None,
        })
    }

    /// See [`workspace::recover`].
    pub(crate) fn recover(&self, tests: &TestPaths) -> Result<Vec<String>> {
        workspace::recover(&self.repo, &self.run, &self.worktrees, tests)
    }

    pub(crate) fn log(&self, job: JobId) -> Log {
        Log::new(self.run.log(job), self.environments.secrets.clone())
    }

    pub(crate) fn checker<'a>(
        &'a self,
        rules: &'a Rules,
        log: &'a Log,
        cancel: &'a CancellationToken,
    ) -> Checker<'a> {
        let shell = self.shell(rules.check_time, log, cancel);
        Checker::new(
            &self.repo,
            &self.worktrees,
            &self.environments,
            shell,
            rules,
            &self.results,
        )
    }

    fn shell<'a>(
        &'a self,
        time_limit: Duration,
        log: &'a Log,
        cancel: &'a CancellationToken,
    ) -> Shell<'a> {
        Shell {
            run_id: &self.run.id,
            time_limit,
            log,
            cancel,
        }
    }

    pub(crate) fn check_baseline(
        &self,
        id: JobId,
        request: &BaselineRequest,
        cancel: &CancellationToken,
    ) -> Result<BaselineResult> {
        let log = self.log(id);
        baseline::run(&self.checker(&request.rules, &log, cancel), request)
    }

    fn carry_out(&self, id: JobId, job: &Job, cancel: &CancellationToken) -> Result<Outcome> {
        let log = self.log(id);
        let consultation = Consultation {
            worktrees: &self.worktrees,
            advisor: self.options.advisor.as_deref(),
            cancel,
        };
        let checker = |rules| self.checker(rules, &log, cancel);
        // A gate can simply run again, but a model would be paid again.
        let gate = |judge: &dyn Fn() -> Result<Outcome>| {
            git::again_if_pruned(&self.repo, |_| {
                let outcome = judge()?;
                self.keep_new_commits(id, job, &outcome)?;
                Ok(outcome)
            })
        };
        match job {
            Job::Baseline(request) => gate(&|| {
                let checker = checker(&request.rules);
                let result = baseline::run(&checker, request)?;
                if matches!(result, BaselineResult::Sound { .. }) {
                    checker.make_template();
                }
                Ok(Outcome::Baseline(result))
            }),
            Job::Agent(request) => self
                .run_agent(id, request, &log, cancel)
                .map(Outcome::Agent),
            Job::RedGate(request) => {
                gate(&|| red_gate::run(&checker(&request.rules), request).map(Outcome::RedGate))
            }
            Job::Experiments(request) => gate(&|| {
                experiments::run(&checker(&request.rules), request).map(Outcome::Experiments)
            }),
            Job::Audit(request) => {
                let launch = self.run_agent(id, &request.launch, &log, cancel)?;
                gate(&|| {
                    let checker = checker(&request.launch.rules);
                    let result = audit::judge(&checker, request, launch.clone())?;
                    Ok(Outcome::Audit(Box::new(result)))
                })
            }
            Job::Rebase(request) => {
                gate(&|| rebase::run(&checker(&request.rules), request).map(Outcome::Rebase))
            }
            Job::GreenGate(request) => {
                gate(&|| green_gate::run(&checker(&request.rules), request).map(Outcome::GreenGate))
            }
            Job::Replan(request) => consultation.replan(request).map(Outcome::Replan),
            Job::Acceptance(request) => {
                let launch = self.run_agent(id, &request.launch, &log, cancel)?;
                gate(&|| {
                    let checker = checker(&request.launch.rules);
                    let result = acceptance::judge(&checker, request, launch.clone())?;
                    Ok(Outcome::Acceptance(Box::new(result)))
                })
            }
        }
    }

    /// A task goes on from the commits that a gate made for it, so each gets a ref.
    fn keep_new_commits(&self, id: JobId, job: &Job, outcome: &Outcome) -> Result<()> {
        let given = job.commits();
        let made = outcome
            .commits()
            .into_iter()
            .filter(|commit| !given.contains(commit));
        for (commit, number) in made.zip(1..) {
            let name = format!("{}-{number}", self.run.saved_work(id));
            git::keep(&self.repo, &name, commit)?;
        }
        Ok(())
    }

    /// The runs on a machine share its cap on agents, and each agent's usage limit.
    fn run_agent(
        &self,
        id: JobId,
        request: &AgentRequest,
        log: &Log,
        cancel: &CancellationToken,
    ) -> Result<AgentResult> {
        let agent = self.agent_named(&request.agent)?;
        let data = &self.options.data;
        let _seat = match self.options.machine_agents {
            Some(seats) => Some(workspace::take_seat(data, seats, log, cancel)?),
            None => None,
        };
        if let Some(reset) = usage_limits::known_reset(data, agent.name()) {
            let ending = Ending::UsageLimit {
                until: Some(reset),
                message: "a run on this machine has met it".into(),
            };
            return Ok(AgentResult::new(request.candidate.head.clone(), ending));
        }

        let launcher = Launcher {
            repo: &self.repo,
            worktrees: &self.worktrees,
            environments: &self.environments,
            shell: self.shell(request.rules.check_time, log, cancel),
            agent,
            kept_screenshots: self.run.screenshots(),
        };
        let result = launcher.run(id, request)?;
        if let Ending::UsageLimit { until, .. } = result.ending {
            usage_limits::share(data, agent.name(), until);
        }
        Ok(result)
    }

    pub(in crate::runner) fn agent_named(&self, name: &str) -> Result<&dyn Agent> {
        let mut agents = self.options.agents.iter();
        match agents.find(|agent| agent.name() == name) {
            Some(agent) => Ok(agent.as_ref()),
            None => Err(Error::Unready {
                cause: format!("this runner has no agent named `{name}`"),
                cure: "Give it the agents that the run has".into(),
            }),
        }
    }
}

#[async_trait]
impl Runner for LocalRunner {
    async fn run(
        &self,
        id: JobId,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        let runner = self.clone();
        let job = job.clone();
        let cancel = cancel.child_token();
        // The thread outlives this future, so dropping the future must stop the job.
        let _stop_when_dropped = cancel.clone().drop_guard();
        Ok(blocking(move || runner.carry_out(id, &job, &cancel)).await?)
    }
}
