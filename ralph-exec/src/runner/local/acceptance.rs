//! Judging what the agent that used the product answered and left.

use ralph_core::evidence::{AcceptanceVerdict, Fault, GateError, WHOLE_PRODUCT, judge_acceptance};

use super::audit::unless_cancelled;
use crate::checks::Checker;
use crate::error::Result;
use crate::model::{AcceptanceResult, AgentResult, AuditRequest, Ending};
use crate::runner::submission::Submission;

pub fn judge(
    checker: &Checker,
    request: &AuditRequest,
    mut launch: AgentResult,
) -> Result<AcceptanceResult> {
    let asked = &request.launch;
    let mut verdict = None;
    if launch.ending == Ending::Done {
        let submission = Submission::new(checker, &asked.rules, &asked.scope, &asked.candidate)?;
        match submission.gate() {
            Ok(gate) => {
                let judged = judge_acceptance(
                    &gate,
                    &request.questions,
                    &launch.report.answers,
                    &launch.head,
                );
                verdict = unless_cancelled(judged.map_err(Into::into), &mut launch)?;
            }
            Err(GateError::Refused(refusal)) => launch.ending = Ending::Failed(refusal.to_string()),
            Err(GateError::Failed(error)) => {
                verdict = unless_cancelled(Err(error.into()), &mut launch)?
            }
        }
    }
    // At a milestone, a service may be waiting for a later task.
    let is_complete = request
        .questions
        .iter()
        .any(|question| question.subject == WHOLE_PRODUCT);
    if is_complete && let Some(AcceptanceVerdict::Answered { faults, .. }) = &mut verdict {
        faults.extend(launch.failed_services.iter().map(Fault::of_service));
    }
    Ok(AcceptanceResult {
        tried: asked.candidate.head.clone(),
        launch,
        verdict,
    })
}
