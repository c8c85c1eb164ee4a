//! Everything that can be chosen about a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ralph_core::checklist::{Checklist, TaskUnit};
use ralph_core::checks::Check;
use ralph_core::prompts::Prompts;
use ralph_core::regex;
use ralph_core::services::{self, Service};

use crate::agent::{Advisor, Agent};
use crate::branch::StartedBy;
use crate::error::{Error, Result};
use crate::machine::State;
use crate::model::{AgentChoice, BaselineStatus, Limits, Roles, Roster, Rules, Setup, Step};
use crate::notify::Sink;
use crate::os::sandbox::{matches_any, named_outside_home};
use crate::runner::{Runner, RunnerOptions};
use crate::store::registry;

/// The settings of a run. Start from [`Options::new`], whose defaults are safe.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The project's folder, within a git repository. Checks and agents run in its counterpart in
    /// a worktree.
    pub project: PathBuf,
    /// The checklist: a file or a folder.
    pub plan: PathBuf,
    /// What one task is, where the file's shape should not decide.
    pub task_unit: Option<TaskUnit>,
    /// The run branch. By default `ralph/` and the plan's name.
    pub branch: Option<String>,
    /// Run only these tasks.
    pub only: Vec<String>,
    /// Run optional tasks too.
    pub optional: bool,
    /// The coding agent.
    pub agent: Arc<dyn Agent>,
    /// Takes over while the agent is at its usage limit or down.
    pub fallback: Option<Arc<dyn Agent>>,
    /// Further agents, which a role or a task may name. Those that none names are never started.
    pub other_agents: Vec<Arc<dyn Agent>>,
    /// The agent and the model for the tests, the build and the audit.
    pub roles: Roles,
    /// Re-plans stuck tasks.
    pub advisor: Option<Arc<dyn Advisor>>,
    /// Does the slow work, in place of this machine. The options above then only say which agents
    /// and advisor the run has; those that do the work are the runner's own.
    pub runner: Option<Arc<dyn Runner>>,
    /// Has the workers of this server do the slow work, unless there is a `runner`. The agents above
    /// then only lend their names and models.
    #[cfg(feature = "temporal")]
    pub temporal: Option<crate::runner::temporal::Server>,
    /// The bounds of the run.
    pub limits: Limits,
    /// The most agents on this machine, over all runs.
    pub machine_agents: Option<usize>,
    /// How often to look for progress.
    pub heartbeat: Duration,
    /// The time limit of one launch of an agent.
    pub attempt_time: Duration,
    /// The time limit of one check or set-up command.
    pub check_time: Duration,
    /// How long the supervisor's heartbeat may stand still before a watchdog takes it for frozen.
    pub watchdog_time: Duration,
    /// Shell commands. By default the plan's, or else those of the kind of project.
    pub checks: Vec<String>,
    /// Installs dependencies in a worktree. By default the plan's, or else that of the kind of
    /// project; an empty command is none.
    pub setup: Option<String>,
    /// It is kept apart from `setup`, since a plan may not open the paths that it names.
    setup_of_plan: Option<String>,
    /// What runs beside the checks and the agents of each worktree. By default the plan's.
    pub services: Vec<Service>,
    /// Ignored files, folders or patterns to copy into each worktree. They are never committed.
    pub copy: Vec<String>,
    /// Ignored paths that survive in a worktree between tasks, as `.gitignore` patterns.
    pub keep: Vec<String>,
    /// Globs for test files that follow no convention.
    pub tests: Vec<String>,
    /// Globs for paths that no agent may change.
    pub protect: Vec<String>,
    /// Whether agents and checks are confined.
    pub sandbox: bool,
    /// Whether their commands have no network.
    pub offline: bool,
    /// Further files and folders that they may read.
    pub read: Vec<String>,
    /// Further folders that they may write.
    pub caches: Vec<String>,
    /// Further variables that they get. A `*` at either end of a name stands for any text.
    pub pass_env: Vec<String>,
    /// Whether commits are signed. By default as `commit.gpgsign` says.
    pub sign: Option<bool>,
    /// The subject of each commit, with `{title}`, `{id}` and `{type}` in it. By default as in the history.
    pub commit_template: Option<String>,
    /// Who is told when something happens.
    pub sinks: Vec<Sink>,
    /// Whether they are told of each landing too.
    pub wake_on_landing: bool,
    /// What agents are told.
    pub prompts: Prompts,
    /// Where worktrees and the list of runs are kept.
    pub data: PathBuf,
    /// Who is starting it.
    pub started_by: StartedBy,
}

impl Options {
    /// The default of [`watchdog_time`](Self::watchdog_time).
    pub const DEFAULT_WATCHDOG_TIME: Duration = Duration::from_secs(8);

    /// The defaults for running `plan` in `project`.
    pub fn new(
        project: impl Into<PathBuf>,
        plan: impl Into<PathBuf>,
        agent: Arc<dyn Agent>,
    ) -> Self {
        Self {
            project: project.into(),
            plan: plan.into(),
            task_unit: None,
            branch: None,
            only: vec![],
            optional: false,
            agent,
            fallback: None,
            other_agents: vec![],
            roles: Roles::default(),
            advisor: None,
            runner: None,
            #[cfg(feature = "temporal")]
            temporal: None,
            limits: Limits::default(),
            machine_agents: None,
            heartbeat: Duration::from_mins(6),
            attempt_time: Duration::from_hours(1),
            check_time: Duration::from_mins(30),
            watchdog_time: Self::DEFAULT_WATCHDOG_TIME,
            checks: vec![],
            setup: None,
            setup_of_plan: None,
            services: vec![],
            copy: vec![],
            keep: vec![],
            tests: vec![],
            protect: vec![],
            sandbox: true,
            offline: false,
            read: vec![],
            caches: vec![],
            pass_env: vec![],
            sign: None,
            commit_template: None,
            sinks: vec![],
            wake_on_landing: false,
            prompts: Prompts::default(),
            data: Self::default_data(),
            started_by: StartedBy::Person,
        }
    }

    /// `$XDG_DATA_HOME/ralph`, which is `~/.local/share/ralph` unless that variable is set.
    pub fn default_data() -> PathBuf {
        registry::default_data_folder()
    }

    /// Takes the checks, the set-up command and the services from `plan`, unless they are chosen.
    pub fn fill_in_from(&mut self, plan: &Checklist) {
        if self.checks.is_empty() {
            self.checks.clone_from(&plan.checks);
        }
        if self.services.is_empty() {
            self.services.clone_from(&plan.services);
        }
        self.setup_of_plan.clone_from(&plan.setup);
    }

    /// The name of the agent that audits, whenever its service can be reached.
    pub fn auditor(&self) -> String {
        self.roster().in_order(Step::Audit, &AgentChoice::default())[0].into()
    }

    /// Whether the slow work is done by the workers of a Temporal server.
    pub fn uses_workers(&self) -> bool {
        #[cfg(feature = "temporal")]
        return self.temporal.is_some() && self.runner.is_none();
        #[cfg(not(feature = "temporal"))]
        false
    }

    /// Whether a run may read this secret variable: for a sink, an agent, the planner or a check.
    pub(crate) fn may_need(&self, secret: &str) -> bool {
        secret.starts_with("RALPH_")
            || self.passes_on(secret)
            || (self.advisor.is_some() && regex!("^(ANTHROPIC|OPENAI)_").is_match(secret))
    }

    /// Whether an agent or a check gets this secret variable.
    pub(crate) fn passes_on(&self, secret: &str) -> bool {
        self.agents().iter().any(|agent| agent.may_need(secret))
            || matches_any(&self.pass_env, secret)
    }

    /// The agent, then its fallback, then the others.
    pub(super) fn agents(&self) -> Vec<Arc<dyn Agent>> {
        let mut agents = vec![self.agent.clone()];
        agents.extend(self.fallback.clone());
        agents.extend(self.other_agents.clone());
        agents
    }

    /// Each agent that a role or an open task names, with what names it.
    pub(super) fn chosen_agents(&self, state: &State) -> Vec<(String, String)> {
        let Roles {
            tests,
            build,
            audit,
        } = &self.roles;
        let mut choices = vec![
            ("the role `tests`".to_owned(), tests),
            ("the role `build`".to_owned(), build),
        ];
        if self.limits.audit {
            choices.push(("the role `audit`".to_owned(), audit));
        }
        for task in state
            .tasks
            .iter()
            .filter(|task| task.is_required() && !task.is_landed_or_ticked())
        {
            choices.push((format!("task `{}`", task.entry.id), &task.entry.choice));
        }
        let named = choices
            .into_iter()
            .filter_map(|(by, choice)| Some((by, choice.agent.clone()?)));
        named.collect()
    }

    /// Drops the other agents that nothing names, or whose name is taken.
    pub(super) fn drop_unused_agents(&mut self, state: &State) {
        let chosen = self.chosen_agents(state);
        let usual = self.roster();
        self.other_agents.retain(|agent| {
            let name = agent.name();
            let is_taken = name == usual.agent || Some(name) == usual.fallback.as_deref();
            !is_taken && chosen.iter().any(|(_, chosen)| chosen == name)
        });
    }

    pub(super) fn roster(&self) -> Roster {
        Roster {
            agent: self.agent.name().into(),
            fallback: self.fallback.as_ref().map(|agent| agent.name().into()),
            all: self
                .agents()
                .iter()
                .map(|agent| agent.name().into())
                .collect(),
            roles: self.roles.clone(),
        }
    }

    /// The part of the options that goes into jobs, before any baseline has been taken.
    pub(super) fn rules(&self) -> Result<Rules> {
        if let Some(fault) = services::fault_in(&self.services) {
            return Err(Error::InvalidServices(fault));
        }
        if self.sandbox && self.offline && !self.services.is_empty() {
            return Err(Error::ServicesOffline);
        }
        let setup = match self.setup.as_deref().or(self.setup_of_plan.as_deref()) {
            None => Setup::Detect,
            Some("") => Setup::Skip,
            Some(command) => Setup::Command(command.into()),
        };
        Ok(Rules {
            checks: Check::each(&self.checks),
            setup,
            services: self.services.clone(),
            check_time: self.check_time,
            tests: self.tests.clone(),
            protect: self.protect.clone(),
            plan_paths: vec![],
            baseline: BaselineStatus::Unchecked,
            known_failures: vec![],
            audit: self.limits.audit,
        })
    }

    /// The part of the options that is about this machine, for the jobs of the run on `branch`.
    pub fn for_local_runner(&self, branch: &str) -> RunnerOptions {
        #[cfg(feature = "temporal")]
        let hidden = self
            .temporal
            .iter()
            .flat_map(|it| it.secret_files())
            .cloned()
            .collect();
        #[cfg(not(feature = "temporal"))]
        let hidden = vec![];
        RunnerOptions {
            project: self.project.clone(),
            branch: branch.into(),
            agents: self.agents(),
            advisor: self.advisor.clone(),
            jobs: self.limits.jobs,
            machine_agents: self.machine_agents,
            copy: self.copy.clone(),
            keep: self.keep.clone(),
            sandbox: self.sandbox,
            offline: self.offline,
            read: [
                self.read.clone(),
                Vec::from_iter(
                    self.setup
                        .iter()
                        .flat_map(|setup| named_outside_home(setup)),
                ),
            ]
            .concat(),
            hidden,
            caches: self.caches.clone(),
            pass_env: self.pass_env.clone(),
            data: self.data.clone(),
        }
    }
}
