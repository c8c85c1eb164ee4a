//! Judging what an auditor answered and left.

use ralph_core::evidence::{AuditVerdict, GateError, faults_among, judge_audit};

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
        verdict = unless_cancelled(verdict_on(checker, request, &launch), &mut launch)?;
    }
    let faults = match verdict {
        Some(AuditVerdict::Refused { .. } | AuditVerdict::TestsFail { .. }) => {
            faults_among(&request.questions, &launch.report.answers)
        }
        _ => vec![],
    };
    Ok(AuditResult {
        launch,
        verdict,
        faults,
    })
}

/// What the launch spent must be counted even if its answers were never judged.
pub fn unless_cancelled<T>(verdict: Result<T>, launch: &mut AgentResult) -> Result<Option<T>> {
    if let Err(Error::Cancelled) = verdict {
        launch.ending = Ending::Cancelled;
        return Ok(None);
    }
    verdict.map(Some)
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
