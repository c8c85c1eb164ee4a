//! Preparing a run, and the things that can be done with one.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use futures_util::future::try_join_all;
use ralph_core::TaskId;
use ralph_core::commit_message::Change;
use ralph_core::services::Service;
use tokio_util::sync::CancellationToken;

use super::options::Options;
use super::overview::{Overview, open_tasks};
use super::reference::RunRef;
use super::rehearsal::serve;
use crate::agent::PromptVariables;
use crate::branch::{self, RunBranch};
use crate::checks::chosen_or_detected;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::machine::{Machine, State};
use crate::model::{JobId, Rules, Setup};
use crate::notify::Outbox;
use crate::ops::{self, MergeChecks, Merged, Preflight};
use crate::os::{Confinement, blocking};
#[cfg(feature = "temporal")]
use crate::runner::temporal;
use crate::runner::{LocalRunner, Runner, protected_paths, test_paths};
use crate::source::{ChecklistSource, PlanOrigin, TaskChoice, TaskSource};
use crate::store::{Journal, Record};
use crate::supervisor::{Observer, Requests, Supervisor, TipResults, Upkeep};
use crate::workspace::{self, setup_command};

/// A run whose plan and repository have been read. Nothing has been changed or spent yet.
pub struct Run {
    options: Options,
    reference: RunRef,
    rules: Rules,
    branch: RunBranch,
    source: ChecklistSource,
    local_runner: LocalRunner,
    /// The journal's state, with the plan as it now is.
    state: State,
    overview: Overview,
}

impl Run {
    /// Reads the plan and the repository, and makes sure that everything a run needs is there.
    pub async fn prepare(options: Options) -> Result<Self> {
        let mut run = Self::open(options).await?;
        let options = &run.options;
        let agents = options.roster().all;
        if let Some((by, name)) = options
            .chosen_agents(&run.state)
            .into_iter()
            .find(|(_, name)| !agents.contains(name))
        {
            return Err(Error::UnknownAgentChosen { by, name });
        }
        let advisor = options.advisor.as_deref();
        ops::require_measurable_limits(&options.limits, &options.agents(), advisor)?;
        // Another runner answers for its own machine.
        if options.runner.is_none() && !options.uses_workers() {
            run.overview.agents = try_agents_and_sandbox(options).await?;
        }
        blocking(move || {
            run.reference.require_own_branch(&run.branch.repo)?;
            #[cfg(feature = "temporal")]
            if run.options.uses_workers() {
                temporal::require_carriable(&run.branch.repo)?;
            }
            let open = run
                .state
                .tasks
                .iter()
                .filter(|task| !task.is_landed_or_ticked());
            let changes = Vec::from_iter(open.map(|task| Change {
                id: &task.entry.id,
                title: task.entry.title(),
                kind: task.entry.kind.unwrap_or_default(),
            }));
            run.branch.style =
                branch::style_that_hook_takes(&run.branch.repo, run.branch.style, &changes)?;
            let preflight = Preflight {
                branch: &run.branch,
                source: &run.source,
                state: &run.state,
                rules: &run.rules,
                copy: &run.options.copy,
                prompts: &run.options.prompts,
            };
            preflight.run()?;
            Ok(run)
        })
        .await
    }

    /// Reads the plan and the repository only, which is enough for everything but
    /// [`execute`](Self::execute).
    pub async fn open(options: Options) -> Result<Self> {
        blocking(move || Self::build(options)).await
    }

    fn build(mut options: Options) -> Result<Self> {
        if options.advisor.is_none() {
            options.limits.replan = false;
        }
        let repo = Arc::new(Repo::open(&options.project)?);
        let choice = TaskChoice {
            only: options.only.clone(),
            optional: options.optional,
        };
        let reference = RunRef::for_options(&repo, &options)?;
        if reference.has_moved()? {
            reference.register(&options.data)?;
        }
        let mut state = reference.state()?;
        let origin = PlanOrigin {
            repo: repo.clone(),
            run: reference.files(),
            path: reference.plan.clone(),
            task_unit: options.task_unit,
            choice,
        };
        let mut source = ChecklistSource::open(origin, &state)?;
        for event in source.sync(&state) {
            state.apply(&event, state.updated);
        }
        for typed in &options.only {
            source.require_task(typed)?;
        }

        options.drop_unused_agents(&state);
        options.fill_in_from(source.checklist());
        let rules = options.rules()?;
        // A pattern that is not valid fails now, and not in the first job.
        test_paths(&rules)?;
        protected_paths(&rules)?;

        let local_runner =
            LocalRunner::new(repo.clone(), options.for_local_runner(&reference.branch))?;
        let branch = RunBranch {
            name: reference.branch.clone(),
            sign: match options.sign {
                Some(sign) => sign,
                None => repo.wants_signing()?,
            },
            style: branch::choose_style(&repo, options.commit_template.as_deref())?,
            first_task: state
                .tasks
                .iter()
                .take(1)
                .map(|task| task.entry.id.as_str())
                .collect(),
            refs: reference.refs(),
            worktrees: local_runner.worktrees.pool.root().into(),
            repo,
        };
        let confinement = &local_runner.environments.confinement;
        let overview = overview(&branch, &source, &state, &rules, confinement)?;
        Ok(Self {
            options,
            reference,
            rules,
            branch,
            source,
            local_runner,
            state,
            overview,
        })
    }

    /// How other processes reach this run.
    pub fn reference(&self) -> &RunRef {
        &self.reference
    }

    /// What it will do.
    pub fn overview(&self) -> &Overview {
        &self.overview
    }

    /// What it was given, with what the plan adds to that.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Works through the plan, or goes on where an earlier run stopped, until it ends or `cancel`
    /// is set.
    ///
    /// `observe` sees each record once it is on disk, with the state after it. The final state
    /// says how the run ended.
    pub async fn execute(
        self,
        observe: impl FnMut(&Record, &State) + Send + 'static,
        cancel: CancellationToken,
    ) -> Result<State> {
        // Dropping this future must stop the agents too.
        let cancel = cancel.child_token();
        let _stop_when_dropped = cancel.clone().drop_guard();
        let sinks = self.options.sinks.clone();
        let outbox = Arc::new(self.reference.outbox(sinks, self.options.limits.back_off));
        let supervisors_outbox = outbox.clone();
        let supervision =
            blocking(move || self.supervise(&supervisors_outbox, Box::new(observe), &cancel));
        outbox.deliver_during(supervision).await
    }

    fn supervise(
        mut self,
        outbox: &Outbox,
        observe: Observer,
        cancel: &CancellationToken,
    ) -> Result<State> {
        // The state is read anew, now that no other process can change it.
        drop(self.state);
        let options = &self.options;
        let run = self.reference.files();
        let (journal, state) = Journal::open(&run)?;
        self.reference.register(&options.data)?;
        let recovered = self.local_runner.recover(&test_paths(&self.rules)?)?;
        let opening = branch::opening_events(
            &self.branch,
            &run,
            &mut self.source,
            &state,
            &recovered,
            &options.limits,
            options.started_by,
        )?;
        self.source.keep()?;

        let inputs = mpsc::channel();
        let local = self.local_runner.clone();
        let runner: Arc<dyn Runner> = match &options.runner {
            Some(runner) => runner.clone(),
            #[cfg(feature = "temporal")]
            None if let Some(server) = options.temporal.clone() => {
                let trips = temporal::Trips::open(server, self.branch.repo.clone(), run.clone())?;
                let supervisor = inputs.0.clone();
                Arc::new(temporal::Dispatcher::new(
                    trips,
                    local,
                    options.heartbeat,
                    supervisor,
                ))
            }
            None => Arc::new(local),
        };

        let roster = options.roster();
        let mut supervisor = Supervisor {
            name: &self.reference.name,
            run: &run,
            branch: &self.branch,
            source: &mut self.source,
            requests: Requests {
                branch: &self.branch,
                run: &run,
                rules: &self.rules,
                limits: &options.limits,
                roster: &roster,
                prompts: &options.prompts,
                heartbeat: options.heartbeat,
                attempt_time: options.attempt_time,
            },
            outbox,
            wake_on_landing: options.wake_on_landing,
            journal,
            machine: Machine::new(state, options.limits.clone(), Some(roster.clone())),
            upkeep: Upkeep::new(run.clone(), options.data.clone(), options.watchdog_time),
            observe,
            tip_results: TipResults::new(&run),
        };
        let ran = supervisor.run(&*runner, inputs, opening, cancel);
        // The journal is still held, so no later run has begun to use these files.
        workspace::close(&run);
        ran.map(|()| supervisor.machine.state)
    }

    /// Brings the run branch into the user's branch. If that brings in anything which no gate has
    /// seen, the merged tree must pass the checks first.
    pub async fn merge(mut self, cancel: CancellationToken) -> Result<Merged> {
        blocking(move || {
            let checks = MergeChecks {
                runner: &self.local_runner,
                rules: &self.rules,
                cancel: &cancel,
            };
            let run = self.reference.files();
            ops::merge(&self.branch, &run, &mut self.source, &checks)
        })
        .await
    }

    /// Runs the services on the run branch until `cancel` is set, so that a person can try the
    /// product. `on_ready` gets each service with its port.
    pub async fn serve(
        self,
        on_ready: impl FnOnce(&[(Service, u16)]) + Send + 'static,
        cancel: CancellationToken,
    ) -> Result<()> {
        blocking(move || {
            let tip = self.branch.start_point()?.ok_or(Error::NoCommit)?;
            serve(&self.options, &self.branch.repo, &tip, on_ready, &cancel)
        })
        .await
    }

    /// Gives a person a worktree with a task's work so far, and keeps agents off that task.
    pub async fn take_over(self, task: TaskId) -> Result<PathBuf> {
        blocking(move || {
            let (rules, runner) = (self.current_rules(), &self.local_runner);
            let (log, cancel) = (runner.log(JobId::NONE), CancellationToken::new());
            let checker = runner.checker(&rules, &log, &cancel);
            ops::take_over(
                &checker,
                &self.reference.files(),
                &runner.worktrees,
                &rules,
                &task,
            )
        })
        .await
    }

    /// Sends the work in a taken-over task's worktree through the gates. Says whether it went
    /// there: unfinished work that the person has not touched goes back to the agents.
    pub async fn hand_back(self, task: TaskId) -> Result<bool> {
        blocking(move || {
            let (rules, runner) = (self.current_rules(), &self.local_runner);
            let (log, cancel) = (runner.log(JobId::NONE), CancellationToken::new());
            let checker = runner.checker(&rules, &log, &cancel);
            ops::hand_back(
                &checker,
                &self.reference.files(),
                &runner.worktrees,
                &rules,
                &self.state,
                &task,
            )
        })
        .await
    }

    /// Confirms all that was left for a person in a task, and ticks it on the run branch.
    pub async fn accept(mut self, task: TaskId) -> Result<()> {
        blocking(move || {
            ops::accept(
                &self.branch,
                &self.reference.files(),
                &mut self.source,
                task,
            )
        })
        .await
    }

    fn current_rules(&self) -> Rules {
        self.rules
            .updated(&self.state.baseline, self.source.paths())
    }

    /// What the agent prompts are rendered with for `task`, by default the first open one, if it
    /// started now.
    pub fn prompt_variables(&self, task: Option<&str>) -> Result<PromptVariables> {
        if let Some(typed) = task {
            self.source.require_task(typed)?;
        }
        ops::preview_prompt(
            &self.branch,
            &self.source,
            &self.state,
            &self.rules,
            &self.options.limits,
            task,
        )
    }
}

/// Describes each agent. A missing sandbox is reported first, since an agent may need it too.
async fn try_agents_and_sandbox(options: &Options) -> Result<Vec<String>> {
    let agents = options.agents();
    let preflights = agents.iter().map(|agent| agent.preflight(options.sandbox));
    let sandbox = async {
        if options.sandbox {
            Confinement::probe().await?;
        }
        Ok(())
    };
    let (sandbox, descriptions) = tokio::join!(sandbox, try_join_all(preflights));
    sandbox.and(descriptions)
}

fn overview(
    branch: &RunBranch,
    source: &ChecklistSource,
    state: &State,
    rules: &Rules,
    confinement: &Confinement,
) -> Result<Overview> {
    let repo = &branch.repo;
    let (checks, setup) = match (branch.start_point()?, &rules.setup) {
        (Some(start), setup) => (
            chosen_or_detected(repo, &start, &rules.checks)?,
            setup_command(repo, &start, setup)?,
        ),
        (None, Setup::Command(command)) => (rules.checks.clone(), Some(command.clone())),
        (None, Setup::Detect | Setup::Skip) => (rules.checks.clone(), None),
    };
    let plan = source.checklist();
    Ok(Overview {
        agents: vec![],
        checks: checks.into_iter().map(|check| check.command).collect(),
        setup,
        services: rules.services.clone(),
        open: open_tasks(state),
        closes_issues: plan.closes_issues(),
        total: source.size(),
        reading: plan.reading.clone(),
        warnings: source.warnings(),
        confinement: confinement.clone(),
    })
}
