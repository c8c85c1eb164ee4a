//! What a run will do, to show before it starts.

use ralph_core::services::Service;
use ralph_core::{Diagnostic, TaskId};

use crate::machine::{State, TaskState};
use crate::model::Selection;
use crate::os::Confinement;

/// What a run will do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// The agent and its fallback, with their versions. Empty until the run has been prepared.
    pub agents: Vec<String>,
    /// The checks. Empty in a project that the first task is to create.
    pub checks: Vec<String>,
    /// The command that installs dependencies.
    pub setup: Option<String>,
    /// What runs beside the checks and the agents.
    pub services: Vec<Service>,
    /// The tasks that will be worked on, in an order that they could run in.
    pub open: Vec<OpenTask>,
    /// Whether the plan names an issue that it resolves.
    pub closes_issues: bool,
    /// How many tasks the plan has.
    pub total: usize,
    /// How the plan was understood, in words.
    pub reading: String,
    /// What was ambiguous in it.
    pub warnings: Vec<Diagnostic>,
    /// What the checks may do.
    pub confinement: Confinement,
}

/// A task that will be worked on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenTask {
    /// Its id in the run.
    pub id: TaskId,
    /// One line.
    pub title: String,
    /// The commands that must pass for it, besides the checks.
    pub verify: Vec<String>,
}

pub fn open_tasks(state: &State) -> Vec<OpenTask> {
    // A box that is open after a merge has been unticked, and its task is done again.
    let is_open = |task: &&TaskState| {
        task.entry.selection == Selection::Open && (task.landing().is_none() || state.merged)
    };
    let describe = |task: &TaskState| OpenTask {
        id: task.entry.id.clone(),
        title: task.entry.title().into(),
        verify: task.entry.verify.clone(),
    };
    let tasks = state.tasks.in_running_order();
    tasks.filter(is_open).map(describe).collect()
}
