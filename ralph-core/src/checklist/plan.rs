//! A checklist as a whole, whatever format it came in.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;

use super::document::Document;
use super::task::{Task, Tick};
use crate::diagnostic::Diagnostic;

/// A valid plan: at least one task, no duplicate id, no unknown need and no cycle.
#[derive(Clone, Debug, Default)]
pub struct Checklist {
    /// The tasks, in the order of the file.
    pub tasks: Vec<Task>,
    /// Commands that the plan names as its checks.
    pub checks: Vec<String>,
    /// What the plan says outside its tasks.
    pub context: String,
    /// How the file was understood, in words.
    pub reading: String,
    /// Whatever was ambiguous or ignored.
    pub warnings: Vec<Diagnostic>,
    pub(super) documents: Vec<Document>,
    pub(super) epics: Vec<Epic>,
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

    /// The files that the plan was read from.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The spec files that tasks link to.
    pub fn specs(&self) -> impl Iterator<Item = PathBuf> {
        self.tasks.iter().filter_map(Task::spec_path)
    }
}
