//! What a person can tell a run.

use ralph_core::TaskId;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;

/// An order to a run, live or stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Order {
    /// Start no more agents; those at work finish.
    Pause,
    /// Undo a pause.
    Resume,
    /// Save the work and end the run.
    Stop,
    /// Start a task afresh, with all its attempts.
    Retry { task: TaskId },
    /// Set a task aside.
    Skip { task: TaskId },
    /// Guide a task's next agents. A parked task is tried again.
    Tell { task: TaskId, text: String },
    /// Keep agents off a task while a person works on it.
    Take { task: TaskId },
    /// Send a person's work through the gates.
    HandBack {
        task: TaskId,
        candidate: Box<Candidate>,
    },
    /// Confirm all that was left for a person in a task, and tick it.
    Accept { task: TaskId },
    /// Add a task for a reviewer's words, unless the run has one with this id.
    AddFeedback {
        task: TaskId,
        title: String,
        detail: String,
    },
}

impl Order {
    /// The task of the run that it is about, if any.
    pub(crate) fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Pause | Self::Resume | Self::Stop | Self::AddFeedback { .. } => None,
            Self::Retry { task }
            | Self::Skip { task }
            | Self::Tell { task, .. }
            | Self::Take { task }
            | Self::Accept { task }
            | Self::HandBack { task, .. } => Some(task),
        }
    }
}
