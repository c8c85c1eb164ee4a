//! What a run knows of a task before any work on it.

use ralph_core::TaskId;
use ralph_core::checklist::{Criterion, Identity, Kind};
use ralph_core::evidence::{Basis, TaskScope, WaivedBy};
use serde::{Deserialize, Serialize};

use super::roles::AgentChoice;

/// What the run must know of a task to schedule and judge it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskEntry {
    /// Fixed when the task is first seen, whatever becomes of its place in the file.
    pub id: TaskId,
    /// Its title, and what else it is recognised by.
    pub identity: Identity,
    /// Its stated kind.
    pub kind: Option<Kind>,
    /// Tasks that must land first.
    pub needs: Vec<TaskId>,
    /// Tasks that go first by the file's order.
    pub after: Vec<TaskId>,
    /// The ids of the requirements that it helps to meet.
    pub covers: Vec<String>,
    /// Paths and patterns that it expects to change.
    pub files: Vec<String>,
    /// Commands that must pass for it.
    pub verify: Vec<String>,
    /// The agent and the model that it names for its own tests and code.
    pub choice: AgentChoice,
    /// Criteria that only a person can tick.
    pub manual_steps: Vec<String>,
    /// How many boxes its tick changes.
    pub boxes: usize,
    /// Its open criteria, in the plan and in its spec, if they are known.
    pub criteria: Option<Vec<Criterion>>,
    /// Whether it is to be worked on.
    pub selection: Selection,
    /// Where it comes from.
    pub origin: Origin,
}

impl TaskEntry {
    /// One line.
    pub fn title(&self) -> &str {
        &self.identity.title
    }

    pub(crate) fn scope(&self) -> TaskScope {
        TaskScope {
            files: self.files.clone(),
            verify: self.verify.clone(),
        }
    }

    /// What its work is judged as, going by its stated kind alone.
    pub(crate) fn stated_basis(&self) -> Basis {
        let by = match self.origin {
            Origin::Mend(_) => WaivedBy::Ralph,
            Origin::Plan | Origin::Split(_) | Origin::Acceptance(_) | Origin::Feedback(_) => {
                WaivedBy::Plan
            }
        };
        match self.kind {
            None | Some(Kind::Behaviour) => Basis::Pending,
            Some(kind) => Basis::Waived { kind, by },
        }
    }
}

/// Whether the plan and the run's options select a task for work, and why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Selection {
    /// To be done.
    #[default]
    Open,
    /// Ticked in the user's copy.
    Ticked,
    /// Left for a person.
    Manual,
    /// Optional, and not asked for.
    Optional,
    /// Only its heading makes it seem optional. It is not worked on, and the run does not finish.
    SeemsOptional,
    /// Not among the chosen tasks.
    Unchosen,
    /// No longer in the plan.
    Removed,
}

/// Where a task comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Origin {
    /// The plan.
    #[default]
    Plan,
    /// Split off a stuck task.
    Split(NewTask),
    /// A finding of the acceptance.
    Acceptance(NewTask),
    /// Checks that were red at the start.
    Mend(NewTask),
    /// A review comment or failed CI on the run's pull request.
    Feedback(NewTask),
}

impl Origin {
    /// The task's text, unless that is in the plan.
    pub fn new_task(&self) -> Option<&NewTask> {
        match self {
            Self::Plan => None,
            Self::Split(task)
            | Self::Acceptance(task)
            | Self::Mend(task)
            | Self::Feedback(task) => Some(task),
        }
    }
}

/// A task that arises during a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewTask {
    /// One line.
    pub title: String,
    /// Its spec.
    pub detail: String,
    /// What evidence it must give.
    pub kind: Kind,
}
