//! Disputes over frozen tests.
//!
//! If work passes its tests only with the builder's edit to them, the tests themselves may be
//! wrong. So a referee is asked: a fresh agent that sees the edit and the failure, but not the
//! code. It upholds the tests by leaving them, or writes new ones that must pass the red gate.

use ralph_core::evidence::{Basis, Refusal};

use super::attempts;
use super::decisions::Decisions;
use super::task_state::TaskState;
use crate::model::{AgentResult, Candidate, Stage};

/// A task gets one referee, and a repair gets none.
pub fn may_ask_referee(task: &TaskState, candidate: &Candidate) -> bool {
    !task.was_disputed && !candidate.is_repair()
}

/// The referee started from the frozen tests. `built` is the builder's work, which it never saw.
pub fn after_referee(
    run: &mut Decisions,
    task: &TaskState,
    built: &Candidate,
    result: AgentResult,
) {
    let stage = if result.report.blocked.is_some() {
        Stage::Parked {
            candidate: built.clone(),
            question: result.report.blocked,
        }
    } else if result.head == built.frozen {
        uphold_tests(run, task, built.clone());
        return;
    } else {
        // The referee's tests are judged as new ones are, so nothing is frozen for them.
        Stage::RedGate {
            candidate: built.started_again(Basis::Pending).with_head(result.head),
            session: None,
            built: Some(Box::new(built.clone())),
        }
    };
    run.move_to(&task.entry.id, stage);
}

/// The referee left the frozen tests as they were, so the refusal that led to the dispute stands.
fn uphold_tests(run: &mut Decisions, task: &TaskState, built: Candidate) {
    let output = match task.failures.last() {
        Some(failure) => failure.output.clone(),
        None => String::new(),
    };
    attempts::refuse(run, task, built, &Refusal::TestsUpheld { output });
}
