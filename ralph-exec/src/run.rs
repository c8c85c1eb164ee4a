//! Preparing a run, and the ways in which one is carried out.

use std::path::PathBuf;
use std::sync::Arc;

use ralph_core::checklist::Graph;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::journal::Record;
use crate::local::{Cleaned, Local, Merged, PromptVariables};
use crate::machine::{Standing, State};
use crate::options::Options;
use crate::plan::Plan;
use crate::registry::RunRef;
use crate::sandbox::Confinement;
use crate::supervisor::Supervisor;
use crate::wake::Courier;

/// A run whose plan and repository have been read. Nothing has been changed or spent yet.
pub struct Run {
    local: Local,
    plan: Plan,
    /// The journal's state, with the plan as it now is.
    state: State,
    agents: Vec<String>,
}

/// What a run will do, to show before it starts.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The agent and its fallback, with their versions.
    pub agents: Vec<String>,
    /// The checks. Empty in a project that the first task is to found.
    pub checks: Vec<String>,
    /// The command that installs dependencies.
    pub setup: Option<String>,
    /// The tasks that will be worked on, in an order that they could run in: id, title and `verify` commands.
    pub open: Vec<(String, String, Vec<String>)>,
    /// All tasks.
    pub total: usize,
    /// How the plan was read, and what was ambiguous in it.
    pub reading: (String, Vec<ralph_core::Diagnostic>),
    /// What the checks may do.
    pub confinement: Confinement,
}

impl Run {
    /// Reads the plan and the repository, and makes sure that everything a run needs is there.
    pub async fn prepare(options: Options) -> Result<Self> {
        let mut run = Self::open(options).await?;
        let options = &run.local.options;
        require_measurable(options)?;
        let agents = futures_util::future::try_join_all(
            options.agents().map(|agent| agent.preflight(options.sandbox)),
        );
        let sandbox = async { if options.sandbox { Confinement::probe().await } else { Ok(()) } };
        let (sandbox, agents) = tokio::join!(sandbox, agents);
        run.agents = sandbox.and(agents)?;
        blocking(move || run.local.preflight(&run.plan).map(|()| run)).await
    }

    /// Reads the plan and the repository only, which is enough for everything but [`execute`](Self::execute).
    pub async fn open(mut options: Options) -> Result<Self> {
        blocking(move || {
            options.limits.replan &= options.advisor.is_some();
            options.limits.review &= options.advisor.is_some();
            let repo = Repo::open(&options.project)?;
            let mut plan = Plan::load(&options.plan, options.task_unit, &repo)?;
            let run = RunRef::new(&repo, &options)?;
            let mut state = run.state()?;
            for event in plan.adopt(&state, &options) {
                state.apply(&event, state.updated);
            }
            plan.require(&options.only)?;
            if options.checks.is_empty() {
                options.checks.clone_from(&plan.checklist.checks);
            }
            Ok(Self { local: Local::new(options, repo, run)?, plan, state, agents: vec![] })
        })
        .await
    }

    /// How other processes reach this run.
    pub fn reference(&self) -> &RunRef {
        &self.local.run
    }

    pub(crate) fn options(&self) -> &Options {
        &self.local.options
    }

    /// What it will do.
    pub fn overview(&self) -> Overview {
        let tasks = &self.state.tasks;
        let graph = Graph::new(
            tasks.iter().map(|task| (task.entry.id.as_str(), &task.entry.needs[..], &task.entry.after[..])),
        )
        .unwrap_or_default();
        let is_open = |index: &usize| {
            tasks[*index].entry.standing == Standing::Open
                && (tasks[*index].landing().is_none() || self.state.merged)
        };
        let describe = |index: usize| {
            let verify = self.plan.units.get(index).map(|unit| unit.task.verify.clone()).unwrap_or_default();
            (tasks[index].entry.id.clone(), tasks[index].entry.identity.title.clone(), verify)
        };
        let commands = self.local.commands(&self.local.start_point().unwrap_or_default());
        Overview {
            agents: self.agents.clone(),
            checks: commands.checks,
            setup: commands.setup,
            open: graph.order.into_iter().filter(is_open).map(describe).collect(),
            total: self.plan.units.len(),
            reading: (self.plan.checklist.reading.clone(), self.plan.checklist.warnings.clone()),
            confinement: self.local.confinement.clone(),
        }
    }

    /// Works through the plan, or goes on where an earlier run stopped, until it ends or `cancel` is set.
    ///
    /// `observe` sees each record once it is on disk, with the state after it. The final state says how the run ended.
    pub async fn execute(
        self,
        observe: impl FnMut(&Record, &State) + Send + 'static,
        cancel: CancellationToken,
    ) -> Result<State> {
        // Dropping this future must stop the agents too.
        let cancel = cancel.child_token();
        let _stop_when_dropped = cancel.clone().drop_guard();
        // The supervisor reads the state anew, once it holds the journal.
        drop(self.state);
        let courier = Arc::new(Courier::new(self.local.run.clone(), self.local.options.sinks.clone()));
        let poster = courier.clone();
        let supervise =
            blocking(move || Supervisor::run(&self.local, self.plan, &poster, Box::new(observe), &cancel));
        courier.deliver_during(supervise).await
    }

    /// Brings the run branch into the user's branch. If that has moved, the merged tree must pass the checks first.
    pub async fn merge(self, cancel: CancellationToken) -> Result<Merged> {
        blocking(move || self.local.merge(self.plan, &cancel)).await
    }

    /// Gives a person a worktree with a task's work so far, and keeps agents off that task.
    pub async fn take_over(self, task: String) -> Result<PathBuf> {
        blocking(move || self.local.take_over(&task)).await
    }

    /// Sends the work in a taken-over task's worktree through the gates.
    pub async fn hand_back(self, task: String) -> Result<()> {
        blocking(move || self.local.hand_back(&self.plan, &self.state, &task)).await
    }

    /// What the agent prompts are rendered with for `task`, by default the first open one, if it started now.
    pub fn prompt_variables(&self, task: Option<&str>) -> Result<PromptVariables> {
        self.local.preview(&self.plan, &self.state, task)
    }
}

impl RunRef {
    /// Frees its worktrees and logs. With `everything`, or once all its work is merged, the run and its refs go too.
    pub fn clean(&self, data: &std::path::Path, everything: bool) -> Result<Cleaned> {
        crate::local::clean(self, data, everything)
    }
}

fn require_measurable(options: &Options) -> Result<()> {
    let limits = &options.limits;
    for agent in options.agents() {
        if limits.max_cost.is_some() && !agent.reports_cost() {
            return Err(Error::unready(
                format!("{} reports no cost, so `--max-cost` cannot be kept", agent.name()),
                "Use `--max-tokens` or `--max-time`",
            ));
        }
        if limits.max_tokens.is_some() && !agent.reports_tokens() {
            return Err(Error::unready(
                format!("{} reports no tokens, so `--max-tokens` cannot be kept", agent.name()),
                "Use `--max-time`",
            ));
        }
    }
    if limits.max_cost.is_some()
        && options.advisor.as_ref().is_some_and(|advisor| !advisor.reports_cost())
        && (limits.replan || limits.review)
    {
        return Err(Error::unready(
            "the planner's cost is unknown, so `--max-cost` cannot be kept",
            "Set RALPH_REVIEW=off and RALPH_REPLAN=off, or use `--max-tokens`",
        ));
    }
    Ok(())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::Cancelled),
    })
}
