//! The landing queue. Finished tasks are checked on the tip and landed one at a time, so every
//! commit on the run branch was checked as itself.
//!
//! The green gate makes the landing commit, and only that commit ticks the task's box: see
//! `check_landing_commit` in `runner/local/green_gate.rs`.

use super::ready::idle_tasks;
use super::state::State;
use crate::model::{Candidate, Stage, Step};

/// The tasks of a run that are on their way to the run branch. Each is known by its position.
pub struct LandingQueue<'a> {
    state: &'a State,
}

/// What the queue does next.
pub enum QueueStep {
    /// Move the run branch to this task's commit.
    Land(usize),
    /// Run the green gate for this task.
    Check(usize),
}

impl<'a> LandingQueue<'a> {
    pub fn of(state: &'a State) -> Self {
        Self { state }
    }

    /// Tasks that passed on a tip that is no longer the tip, and must be checked again. That
    /// happens to one that left the plan and came back.
    pub fn overtaken(&self) -> Vec<(usize, Candidate)> {
        let mut overtaken = vec![];
        for position in idle_tasks(self.state, |step| step == Step::Land) {
            if let Stage::Landing {
                candidate, onto, ..
            } = &self.state.tasks[position].stage
                && onto != self.state.opened_tip()
            {
                overtaken.push((position, candidate.clone()));
            }
        }
        overtaken
    }

    /// `None` while the queue is empty, or busy with a task.
    pub fn next_step(&self) -> Option<QueueStep> {
        let is_queue_step = |step| matches!(step, Step::GreenGate | Step::Land);
        if self.state.running(is_queue_step) > 0 {
            return None;
        }
        if let Some(position) = self.first_waiting_for(Step::Land) {
            return Some(QueueStep::Land(position));
        }
        self.first_waiting_for(Step::GreenGate)
            .map(QueueStep::Check)
    }

    /// Whether one repair has begun and not landed. A second would only conflict with it again.
    pub fn has_repair_under_way(&self) -> bool {
        self.state.tasks.iter().any(|task| {
            let is_repaired = task.stage.step().is_some_and(|step| step != Step::Repair);
            task.is_in_repair() && (task.job.is_some() || is_repaired)
        })
    }

    /// The work to merge anew, if the tip has moved since the task in `stage` was merged for a
    /// repair that has not begun.
    pub fn outdated_merge(&self, stage: &Stage) -> Option<Candidate> {
        match stage {
            Stage::Repairing {
                candidate,
                unmerged: Some(unmerged),
            } if candidate.base != *self.state.opened_tip() => Some((**unmerged).clone()),
            _ => None,
        }
    }

    fn first_waiting_for(&self, wanted: Step) -> Option<usize> {
        let waiting = idle_tasks(self.state, |step| step == wanted);
        waiting.first().copied()
    }
}
