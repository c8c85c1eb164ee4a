//! A checklist as a whole, whatever format it came in.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::task::{Task, TaskUnit, Tick};
use crate::diagnostic::Diagnostic;
use crate::services::Service;

/// A valid plan: at least one task, no duplicate id, no unknown need and no cycle.
#[derive(Clone, Debug, Default)]
pub struct Checklist {
    /// The tasks, in the order of the file.
    pub tasks: Vec<Task>,
    /// Its first heading. May be empty.
    pub title: String,
    /// What a user is to be able to observe once it is done.
    pub requirements: Vec<Requirement>,
    /// Commands that the plan names as its checks.
    pub checks: Vec<String>,
    /// The command that it names for installing dependencies.
    pub setup: Option<String>,
    /// What it wants running beside the checks and the agents.
    pub services: Vec<Service>,
    /// The page that describes the design which all its tasks share.
    pub architecture: Option<PathBuf>,
    /// The issue that it resolves as a whole: `#12`, or its URL.
    pub closes: Option<String>,
    /// What the plan says outside its tasks.
    pub context: String,
    /// How the file was understood, in words.
    pub reading: String,
    /// Whatever was ambiguous or ignored.
    pub warnings: Vec<Diagnostic>,
    pub(super) documents: Vec<Document>,
    pub(super) epics: Vec<Epic>,
    pub(super) task_unit: Option<TaskUnit>,
}

/// Something that a user of the finished product could observe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    /// Such as `R1`. A task names it under `covers`.
    pub id: String,
    /// One line.
    pub text: String,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id, self.text)
    }
}

/// A box that only groups the tasks under it: an epic, a phase or a milestone.
#[derive(Clone, Debug)]
pub(super) struct Epic {
    /// The id by which a task can need it. Empty if it has none.
    pub id: String,
    /// The indexes of the tasks under it.
    pub tasks: Range<usize>,
    /// How to tick its box, if that is open.
    pub tick: Option<Tick>,
}

/// How far a plan has come. Optional tasks count in the total, but do not keep it from being
/// complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Tasks whose boxes are all ticked.
    pub done: usize,
    /// All tasks.
    pub total: usize,
    /// Whether every required task is done.
    pub complete: bool,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} done", self.done, self.total)
    }
}

impl Checklist {
    /// The verdict on the plan as a whole.
    pub fn progress(&self) -> Progress {
        Progress {
            done: self.tasks.iter().filter(|task| task.done).count(),
            total: self.tasks.len(),
            complete: self
                .tasks
                .iter()
                .all(|task| task.done || task.may_stay_open()),
        }
    }

    /// Whether it names an issue that it resolves, and so may hold a stranger's words.
    pub fn closes_issues(&self) -> bool {
        self.closes.is_some() || self.tasks.iter().any(|task| task.closes.is_some())
    }

    /// The files that the plan was read from.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The spec files that tasks link to, and the architecture page.
    pub fn specs(&self) -> impl Iterator<Item = PathBuf> {
        let of_tasks = self.tasks.iter().filter_map(Task::spec_path);
        of_tasks.chain(self.architecture.clone())
    }
}
