//! What follows when an agent has ended.

use ralph_core::TaskId;
use ralph_core::evidence::{Basis, Objection, Refusal, WaivedBy, list_objections};

use super::decisions::Decisions;
use super::task_state::TaskState;
use super::{attempts, dispute, service_failures};
use crate::model::{AgentResult, Candidate, Claim, Ending, Event, LeftOut, Stage};

pub fn decide(run: &mut Decisions, task: &TaskState, agent: &str, result: AgentResult) {
    let id = &task.entry.id;
    let Some(earlier) = task.stage.candidate() else {
        return;
    };
    if let Some(LeftOut { files, saved_in }) = &result.left_out {
        let files = list_objections(files);
        run.notice(format!(
            "{id}: {files}. That was left out, and saved in {saved_in}"
        ));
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
            attempts::refuse(run, task, candidate, &Refusal::AgentFailed(reason))
        }
        ending => service_failures::decide(run, agent, ending),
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

    let candidate = Candidate {
        last_words: result.last_words.clone(),
        ..earlier.clone().with_head(result.head)
    };
    let is_testing = matches!(task.stage, Stage::Testing { .. });
    let claim = result
        .report
        .claim
        .filter(|_| is_testing && task.may_claim(run.limits));
    // A repair may need no edit, so it goes to the gate even without one.
    let changed_nothing = candidate.head == candidate.frozen && !candidate.is_repair();
    let stage = if result.report.blocked.is_some() && is_testing && candidate.is_early() {
        // Its question may be about work that never lands.
        Stage::Waiting
    } else if result.report.blocked.is_some() {
        Stage::Parked {
            candidate,
            question: result.report.blocked,
        }
    } else if let Some(question) = result
        .left_out
        .as_ref()
        .and_then(|it| cannot_be_done_without(task, it))
    {
        let question = Some(question);
        Stage::Parked {
            candidate,
            question,
        }
    } else if let Some(LeftOut { files, saved_in }) = result.left_out {
        // The rest might pass, and would then be ticked as if all of it had landed.
        let refusal = Refusal::FilesLeftOut { files, saved_in };
        attempts::refuse(run, task, candidate, &refusal);
        return;
    } else if let Some(claim) = claim {
        without_red_gate(candidate, claim)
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
        Stage::for_finished_work(candidate, run.limits.audit)
    };
    run.move_to(id, stage);
}

/// An agent can take a secret out of a file that the task asks for, but can mend nothing else.
fn cannot_be_done_without(task: &TaskState, left_out: &LeftOut) -> Option<String> {
    let (path, objection) = left_out.files.iter().find(|(path, objection)| {
        *objection != Objection::AddsSecret
            && task.entry.files.iter().any(|named| path == named.as_str())
    })?;
    Some(format!(
        "The task names {path}, which {objection} and may not land. Where should it go?"
    ))
}

/// A claim waives nothing: it becomes a question for the auditor.
fn without_red_gate(mut candidate: Candidate, claim: Claim) -> Stage {
    match claim {
        Claim::AlreadyDone(tests) => {
            // The claim is about the project as it was, whatever the agent left.
            candidate.head = candidate.base.clone();
            candidate.basis = Basis::AlreadyDone { tests };
        }
        Claim::Kind(kind) => {
            let by = WaivedBy::Agent;
            candidate.basis = Basis::Waived { kind, by };
            if candidate.head == candidate.base {
                return Stage::for_fresh_agent(candidate);
            }
        }
    }
    Stage::Experimenting { candidate }
}
