//! What follows when an auditor has ended.

use ralph_core::evidence::{Audit, AuditVerdict, Basis};

use super::decisions::Decisions;
use super::task_state::TaskState;
use super::{attempts, service_failures};
use crate::model::{AuditResult, AuditStatus, Candidate, Ending, Event, Stage};

pub fn decide(run: &mut Decisions, task: &TaskState, agent: &str, result: AuditResult) {
    let Stage::Auditing {
        candidate,
        mut exceptions,
        mutants,
    } = task.stage.clone()
    else {
        return;
    };
    if !result.faults.is_empty() {
        run.emit(Event::Faulted {
            task: task.entry.id.clone(),
            faults: result.faults,
        });
    }
    match (result.verdict, result.launch.ending) {
        (Some(AuditVerdict::Passed(findings)), _) => {
            // The journal repeats the audit at every later stage, and has the output already.
            for exception in &mut exceptions {
                exception.output.clear();
            }
            let audit = Audit {
                findings,
                exceptions,
                mutants,
            };
            let candidate = candidate.with_audit(AuditStatus::Passed(Box::new(audit)));
            run.move_to(&task.entry.id, Stage::Queued { candidate });
        }
        (
            Some(AuditVerdict::Refused {
                refusal,
                needs_failing_test,
            }),
            _,
        ) => {
            let next = if needs_failing_test {
                candidate.started_again(Basis::Pending)
            } else {
                candidate.with_audit(AuditStatus::NotAsked)
            };
            attempts::refuse(run, task, next, &refusal);
        }
        (
            Some(AuditVerdict::TestsFail {
                refusal,
                frozen,
                head,
                proof,
            }),
            _,
        ) => {
            let candidate = Candidate {
                frozen,
                basis: Basis::Red { proof: *proof },
                ..candidate.with_head(head)
            };
            attempts::refuse(run, task, candidate, &refusal);
        }
        (Some(AuditVerdict::Unanswered(numbers)), _) => {
            ask_again(run, task, &left_open(&numbers));
        }
        (None, Ending::Failed(reason)) => ask_again(run, task, &reason),
        (None, ending) => service_failures::decide(run, agent, ending),
    }
}

pub fn left_open(questions: &[usize]) -> String {
    let numbers = Vec::from_iter(questions.iter().map(usize::to_string)).join(", ");
    let plural = if questions.len() == 1 { "" } else { "s" };
    format!("it left question{plural} {numbers} open")
}

/// The work is not to blame, so it is kept and spends no attempt.
fn ask_again(run: &mut Decisions, task: &TaskState, cause: &str) {
    let id = &task.entry.id;
    let mut stage = task.stage.clone();
    let Stage::Auditing { candidate, .. } = &mut stage else {
        return;
    };
    if candidate.audit == AuditStatus::Unanswered {
        let question = format!(
            "the work is finished, but two auditors gave no verdict on it ({cause}). \
             An auditor must end with its answers as JSON. Mend or change the auditor, or turn the audit off, and run again"
        );
        stage = Stage::Parked {
            candidate: candidate.clone(),
            question: Some(question),
        };
    } else {
        candidate.audit = AuditStatus::Unanswered;
        run.notice(format!(
            "{id}: the auditor gave no verdict ({cause}), so it is asked once more"
        ));
    }
    run.move_to(id, stage);
}
