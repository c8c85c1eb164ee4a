//! What a refusal costs a task, and where its next attempt starts.

use ralph_core::evidence::{Basis, Refusal, WaivedBy};

use super::decisions::Decisions;
use super::task_state::TaskState;
use crate::model::{BaselineStatus, Candidate, Event, Origin, Penalty, Stage};

const MAX_REPAIRS: u32 = 3;

pub fn record(run: &mut Decisions, task: &TaskState, refusal: &Refusal, penalty: Penalty) {
    run.emit(Event::Refused {
        task: task.entry.id.clone(),
        refusal: refusal.text(),
        penalty,
    });
}

/// Spends one of the task's repairs or attempts. `task` is as it was before this refusal.
pub fn refuse(run: &mut Decisions, task: &TaskState, mut candidate: Candidate, refusal: &Refusal) {
    // A person's word covers their own work, and not what an agent makes of it.
    if let Basis::Waived {
        by: by @ WaivedBy::Person,
        ..
    } = &mut candidate.basis
    {
        *by = WaivedBy::Agent;
        if !run.limits.audit {
            record(run, task, refusal, Penalty::Attempt);
            let question = None;
            run.move_to(
                &task.entry.id,
                Stage::Parked {
                    candidate,
                    question,
                },
            );
            return;
        }
    }
    let stage = if candidate.is_early() && candidate.basis == Basis::Pending {
        // What it stands on may be to blame, so its tests are written again once that has landed.
        record(run, task, refusal, Penalty::Free);
        Stage::Waiting
    } else if candidate.is_repair() && task.repairs + 1 < MAX_REPAIRS {
        record(run, task, refusal, Penalty::Repair);
        Stage::for_fresh_agent(candidate)
    } else {
        record(run, task, refusal, Penalty::Attempt);
        after_failed_attempt(run, task, candidate, refusal)
    };
    run.move_to(&task.entry.id, stage);
}

fn after_failed_attempt(
    run: &Decisions,
    task: &TaskState,
    candidate: Candidate,
    refusal: &Refusal,
) -> Stage {
    let attempts_left = run.limits.attempts.saturating_sub(task.attempts + 1);
    // If the task before it in the file is parked, this one probably fails for the same cause, so
    // it gets no further attempt.
    let follows_parked_task = task
        .entry
        .after
        .iter()
        .filter_map(|id| run.state.task(id))
        .any(|before| before.stage.is_parked());

    // A third agent that is told the same would most likely do the same.
    let last_reason = task.failures.last().map(|failure| &failure.reason);
    let is_repeated = task.attempts > 0 && last_reason == Some(&refusal.to_string());
    let needs_planner = is_repeated && may_replan(run, task);

    if attempts_left > 0 && !follows_parked_task && !needs_planner {
        next_attempt(candidate, attempts_left == 1)
    } else if may_replan(run, task) && !follows_parked_task {
        Stage::Replanning { candidate }
    } else {
        Stage::Parked {
            candidate,
            question: None,
        }
    }
}

fn may_replan(run: &Decisions, task: &TaskState) -> bool {
    run.limits.replan
        && run.state.baseline.status == BaselineStatus::Ready
        && !task.was_replanned
        && !matches!(task.entry.origin, Origin::Split(_))
}

/// An attempt goes on from the refused work, but the last one starts clean.
fn next_attempt(candidate: Candidate, is_last: bool) -> Stage {
    if candidate.is_repair() {
        // Its repairs are spent, so the task is done anew on the tip as it now is.
        Stage::Waiting
    } else if !is_last {
        Stage::for_fresh_agent(candidate)
    } else if candidate.basis == Basis::Pending {
        Stage::Waiting
    } else {
        let frozen_tests = candidate.frozen.clone();
        Stage::for_fresh_agent(candidate.with_head(frozen_tests))
    }
}
