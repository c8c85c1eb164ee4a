//! Orders from a person, on a live or a stopped run.

use ralph_core::nearest;
use serde::{Deserialize, Serialize};

use super::{Basis, Draft, End, Event, Machine, Stage, State};

/// An order to a run. `task` is always a task's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Steer {
    /// Start no more agents; those at work finish.
    Pause,
    /// Undo a pause.
    Resume,
    /// Save the work and end the run.
    Stop,
    /// Start a task afresh, with all its attempts.
    Retry { task: String },
    /// Set a task aside.
    Skip { task: String },
    /// Guide a task's next agents. A parked task is tried again.
    Tell { task: String, text: String },
    /// Keep agents off a task while a person works on it.
    Take { task: String },
    /// Send a person's work through the gates.
    HandBack { task: String, draft: Draft },
}

impl Steer {
    fn task(&self) -> Option<&str> {
        match self {
            Self::Pause | Self::Resume | Self::Stop => None,
            Self::Retry { task }
            | Self::Skip { task }
            | Self::Tell { task, .. }
            | Self::Take { task }
            | Self::HandBack { task, .. } => Some(task),
        }
    }

    /// Why this order makes no sense for a run in `state`, if it does not.
    pub(crate) fn objection(&self, state: &State) -> Option<String> {
        let id = self.task()?;
        let Some(task) = state.task(id) else {
            let guess = nearest(id, state.tasks.iter().map(|task| task.entry.id.as_str()));
            return Some(format!(
                "this run has no task `{id}`{}",
                guess.map(|id| format!("; did you mean `{id}`?")).unwrap_or_default()
            ));
        };
        match (self, &task.stage) {
            _ if task.is_in() || matches!(task.stage, Stage::Landing { .. }) => {
                Some(format!("`{id}` is done already"))
            }
            (Self::HandBack { .. }, stage) if !matches!(stage, Stage::TakenOver { .. }) => {
                Some(format!("`{id}` has not been taken over"))
            }
            (Self::Take { .. }, _) if task.is_under_way() && state.is_open() => {
                Some(format!("an agent is working on `{id}`; skip it first"))
            }
            _ => None,
        }
    }
}

impl Machine {
    pub(super) fn steer(&mut self, order: Steer) {
        if let Some(objection) = order.objection(&self.state) {
            return self.notice(objection);
        }
        let stage = order
            .task()
            .and_then(|id| self.state.task(id))
            .map(|task| task.stage.clone())
            .unwrap_or_default();
        match order {
            Steer::Pause | Steer::Resume => self.emit(Event::Paused { paused: order == Steer::Pause }),
            Steer::Stop => self.stop(End::Interrupted),
            Steer::Skip { task } => self.move_to(&task, Stage::Skipped),
            Steer::Retry { task } => self.restart(task, Stage::Waiting),
            Steer::Tell { task, text } => {
                self.emit(Event::Guided { task: task.clone(), text });
                if matches!(stage, Stage::Parked { .. }) {
                    self.restart(task, stage.unparked());
                }
            }
            Steer::Take { task } => {
                let draft =
                    stage.draft().cloned().unwrap_or_else(|| Draft::at(&self.state.tip, Basis::Pending));
                self.move_to(&task, Stage::TakenOver { draft });
            }
            Steer::HandBack { task, draft } => self.restart(task, Stage::Queued { draft }),
        }
    }

    fn restart(&mut self, task: String, stage: Stage) {
        self.emit(Event::Reset { task: task.clone() });
        self.move_to(&task, stage);
    }
}
