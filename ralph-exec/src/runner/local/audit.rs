//! Judging what an auditor answered and left.

use ralph_core::evidence::{AuditVerdict, GateError, judge_audit};

use crate::checks::Checker;
use crate::error::{Error, Result};
use crate::model::{AgentResult, AuditRequest, AuditResult, Ending};
use crate::runner::submission::Submission;

pub fn judge(
    checker: &Checker,
    request: &AuditRequest,
    mut launch: AgentResult,
) -> Result<AuditResult> {
    let mut verdict = None;
    if launch.ending == Ending::Done {
        match verdict_on(checker, request, &launch) {
            Ok(found) => verdict = Some(found),
            // What the launch spent must still be counted.
            Err(Error::Cancelled) => launch.ending = Ending::Cancelled,
            Err(error) => return Err(error),
        }
    }
    Ok(AuditResult { launch, verdict })
}

fn verdict_on(
    checker: &Checker,
    request: &AuditRequest,
    launch: &AgentResult,
) -> Result<AuditVerdict> {
    let asked = &request.launch;
    let submission = Submission::new(checker, &asked.rules, &asked.scope, &asked.candidate)?;
    match submission.gate() {
        Ok(gate) => Ok(judge_audit(
            &gate,
            &request.questions,
            &launch.report.answers,
            &launch.head,
        )?),
        Err(GateError::Refused(refusal)) => Ok(AuditVerdict::Refused {
            refusal,
            needs_failing_test: false,
        }),
        Err(GateError::Failed(error)) => Err(error.into()),
    }
}
