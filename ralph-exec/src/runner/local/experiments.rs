//! The experiments and the mutants, which come before an audit and outside the landing chain.

use std::time::Instant;

use ralph_core::evidence::{GateError, require_own_tests, run_experiments, try_mutants};

use super::conflicts;
use crate::checks::Checker;
use crate::error::Result;
use crate::model::{ExperimentsRequest, ExperimentsResult};
use crate::runner::submission::Submission;

/// A mutant may loop for ever, and one that does must leave time for others.
const MUTANTS_THAT_MAY_HANG: u32 = 3;

pub fn run(checker: &Checker, request: &ExperimentsRequest) -> Result<ExperimentsResult> {
    let submission = Submission::new(checker, &request.rules, &request.scope, &request.candidate)?;
    experiment(checker, &submission, request).or_else(|error| {
        let rejection = submission.rejection(error, &request.candidate)?;
        Ok(ExperimentsResult::Refused(rejection))
    })
}

fn experiment(
    checker: &Checker,
    submission: &Submission,
    request: &ExperimentsRequest,
) -> Result<ExperimentsResult, GateError> {
    let gate = submission.gate()?;
    conflicts::require_resolved(submission, &request.candidate)?;
    let exceptions = run_experiments(&gate)?;
    require_own_tests(&gate)?;

    let started = Instant::now();
    let has_time = || {
        let left = request.mutant_time.saturating_sub(started.elapsed());
        let share = request.mutant_time / MUTANTS_THAT_MAY_HANG;
        checker
            .time_limit
            .set(left.min(share).min(request.rules.check_time));
        !left.is_zero()
    };
    let mutants = try_mutants(&gate, request.mutants, &has_time)?;
    Ok(ExperimentsResult::Passed {
        exceptions,
        mutants,
    })
}
