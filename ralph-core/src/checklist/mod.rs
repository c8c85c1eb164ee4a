//! Task files: reading them in any supported shape, judging them, and ticking them in place.

mod commands;
mod fields;
mod graph;
mod identity;
mod json;
mod lint;
mod markdown;
mod outline;
mod places;
mod source;
mod task;
mod units;
mod validate;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;

pub use graph::Graph;
pub use identity::{Identity, recognise};
pub use source::{Document, find};
pub use task::{Kind, Task, TaskUnit};
pub use units::Unit;

use crate::Diagnostic;

/// The most tasks in one checklist.
pub const MAX_TASKS: usize = 50_000;
/// The deepest that lists may nest.
pub const MAX_DEPTH: usize = 32;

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
    documents: Vec<Document>,
    /// The boxes of epics and phases, each with the tasks under it.
    parents: Vec<(Mark, Range<usize>)>,
    /// The ids of epics and phases, which a task can need, each with the tasks under it.
    families: Vec<(String, Range<usize>)>,
}

/// The bytes that change when an open box is ticked.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Mark {
    document: usize,
    range: Range<usize>,
    ticked: &'static str,
}

/// How far a plan has come. Optional tasks count in the total, but do not keep it from being complete.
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
            complete: self.tasks.iter().all(|task| task.done || task.optional),
        }
    }

    /// The files that the plan was read from.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The plan's files with the chosen tasks ticked, and every other byte as it was.
    ///
    /// The box of an epic is ticked with its last task. A step that needs a person is never ticked.
    pub fn ticked(&self, chosen: impl Fn(&Task) -> bool) -> Vec<Document> {
        let chosen: Vec<bool> = self.tasks.iter().map(|task| !task.done && chosen(task)).collect();
        let closed = |index: usize| {
            let task = &self.tasks[index];
            task.done || task.optional || (chosen[index] && task.manual_steps.is_empty())
        };
        let finished =
            |under: &Range<usize>| chosen[under.clone()].contains(&true) && under.clone().all(closed);
        let parents = self.parents.iter().filter(|(_, under)| finished(under)).map(|(mark, _)| mark);
        let tasks = self.tasks.iter().zip(&chosen).filter(|(_, chosen)| **chosen);
        let mut marks: Vec<&Mark> = tasks.flat_map(|(task, _)| &task.marks).chain(parents).collect();
        marks.sort_by_key(|mark| (mark.document, mark.range.start));

        let mut marks = marks.into_iter().peekable();
        let tick = |(index, document): (usize, &Document)| {
            let (mut text, mut copied) = (String::with_capacity(document.text.len()), 0);
            while let Some(mark) = marks.next_if(|mark| mark.document == index) {
                text.push_str(&document.text[copied..mark.range.start]);
                text.push_str(mark.ticked);
                copied = mark.range.end;
            }
            Document { path: document.path.clone(), text: text + &document.text[copied..] }
        };
        self.documents.iter().enumerate().map(tick).collect()
    }

    /// The spec files that tasks link to.
    pub fn specs(&self) -> impl Iterator<Item = PathBuf> {
        self.tasks.iter().filter_map(Task::spec_path)
    }
}
