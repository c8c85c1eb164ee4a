//! What follows when an agent has ended.

use ralph_core::TaskId;
use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, Refusal, WaivedBy};
use ralph_core::text::some_of;

use super::decisions::Decisions;
use super::task_state::TaskState;
use super::{attempts, dispute, service_failures};
use crate::model::{AgentResult, Candidate, Claim, End, Ending, Event, Stage};

pub fn decide(run: &mut Decisions, task: &TaskState, agent: &str, result: AgentResult) {
    let id = &task.entry.id;
    let Some(earlier) = task.stage.candidate() else {
        return;
    };
    if !result.left_out.is_empty() {
        let files = some_of(&result.left_out);
        let text = format!("left out as a secret or too large: {files}");
        note(run, id, text.clone());
        run.notice(format!("{id}: {text}"));
    }
    if result.ending == Ending::Done {
        completed(run, task, earlier, result);
        return;
    }

    // However it ended, the next agent starts from its files.
    let stage = task.stage.resumed_at(result.head);
    let candidate = stage.candidate().unwrap_or(earlier).clone();
    run.move_to(id, stage);
    match result.ending {
        Ending::Failed(reason) => {
            attempts::refuse(run, task, candidate, &Refusal::AgentFailed(reason));
        }
        Ending::UsageLimit { until, message } => {
            service_failures::usage_limit(run, agent, until, message);
        }
        Ending::Outage(message) => service_failures::outage(run, agent, message),
        Ending::Fault(message) => service_failures::fault(run, agent, message),
        Ending::Fatal(reason) => run.stop(End::Failed { reason }),
        Ending::Done | Ending::Cancelled => {}
    }
}

fn note(run: &mut Decisions, task: &TaskId, note: String) {
    run.emit(Event::Noted {
        task: task.clone(),
        note,
    });
}

fn completed(run: &mut Decisions, task: &TaskState, earlier: &Candidate, result: AgentResult) {
    let id = &task.entry.id;
    if let Some(text) = &result.report.notes {
        note(run, id, text.clone());
    }
    if matches!(task.stage, Stage::Disputing { .. }) {
        dispute::after_referee(run, task, earlier, result);
        return;
    }

    let candidate = earlier.clone().with_head(result.head.clone());
    let is_testing = matches!(task.stage, Stage::Testing { .. });
    // A repair may need no edit, so it goes to the gate even without one.
    let changed_nothing = candidate.head == candidate.frozen && !candidate.is_repair();
    let stage = if result.report.blocked.is_some() {
        Stage::Parked {
            candidate,
            question: result.report.blocked,
        }
    } else if is_testing && let Some(basis) = waiver(task, &result) {
        without_red_gate(candidate.with_basis(basis))
    } else if changed_nothing {
        let refusal = Refusal::AgentChangedNothing {
            last_words: result.last_words,
        };
        attempts::refuse(run, task, candidate, &refusal);
        return;
    } else if is_testing {
        Stage::RedGate {
            candidate,
            session: result.session,
            built: None,
        }
    } else {
        Stage::Queued { candidate }
    };
    run.move_to(id, stage);
}

/// The grounds on which a task may do without a failing test after all.
fn waiver(task: &TaskState, result: &AgentResult) -> Option<Basis> {
    match &result.report.claim {
        Some(Claim::AlreadyDone(tests)) if task.may_claim() => Some(Basis::AlreadyDone {
            tests: tests.clone(),
        }),
        Some(Claim::Kind(kind)) if task.may_claim() => Some(Basis::Waived {
            kind: *kind,
            by: WaivedBy::Agent,
        }),
        _ if result.only_docs && task.entry.kind.is_none() => Some(Basis::Waived {
            kind: Kind::Chore,
            by: WaivedBy::Ralph,
        }),
        _ => None,
    }
}

fn without_red_gate(candidate: Candidate) -> Stage {
    let only_named_a_kind =
        matches!(candidate.basis, Basis::Waived { .. }) && candidate.head == candidate.base;
    if only_named_a_kind {
        Stage::for_fresh_agent(candidate)
    } else {
        Stage::Queued { candidate }
    }
}
