//! The red gate: seeing a task's tests fail.

use ralph_core::evidence::{GateError, judge_red, with_referees_tests};

use crate::checks::Checker;
use crate::error::Result;
use crate::model::{RedGateRequest, RedGateResult};
use crate::runner::submission::Submission;

pub fn run(checker: &Checker, request: &RedGateRequest) -> Result<RedGateResult> {
    let submission = Submission::new(checker, &request.rules, &request.scope, &request.candidate)?;
    see_tests_fail(&submission, request).or_else(|error| {
        let rejection = submission.rejection(error, &request.candidate)?;
        Ok(RedGateResult::Refused(rejection))
    })
}

fn see_tests_fail(
    submission: &Submission,
    request: &RedGateRequest,
) -> Result<RedGateResult, GateError> {
    let mut gate = submission.gate()?;
    let proof = judge_red(&mut gate)?;
    let built = match &request.built {
        Some(built) => Some(with_referees_tests(
            &gate,
            &proof,
            &built.frozen,
            &built.head,
        )?),
        None => None,
    };
    Ok(RedGateResult::Red {
        commit: submission.work.head.clone(),
        proof,
        built,
    })
}
