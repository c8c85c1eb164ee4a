//! The checks before any work.

use ralph_core::evidence::{BaselineVerdict, blame_plan, exit_code_checks, judge_baseline};
use ralph_core::results::{Status, Suite};

use crate::checks::{Checker, Rerun, chosen_or_detected, is_empty_project};
use crate::error::{Error, GateError, Result};
use crate::model::{Baseline, BaselineRequest, BaselineResult, BaselineStatus};

pub fn run(checker: &Checker, request: &BaselineRequest) -> Result<BaselineResult> {
    let repo = checker.repo;
    let plan_paths = &request.rules.plan_paths;
    let mut baseline = Baseline {
        checks: chosen_or_detected(repo, &request.tip, &request.rules.checks)?,
        status: BaselineStatus::Ready,
        ..Baseline::default()
    };
    if is_empty_project(repo, &request.tip, plan_paths)? {
        baseline.status = BaselineStatus::EmptyProject;
        let suite = Suite::default();
        return Ok(BaselineResult::Sound { baseline, suite });
    }

    let refusal = match checker.run(&request.tip, &baseline.checks, Rerun::Always) {
        Ok(suite) => {
            baseline.known_failures = suite.tests_with(Status::Failed);
            baseline.by_exit_code = exit_code_checks(&suite);
            match judge_baseline(&suite, request.earlier.as_ref()) {
                BaselineVerdict::Sound => return Ok(BaselineResult::Sound { baseline, suite }),
                BaselineVerdict::Red(refusal) => refusal,
                BaselineVerdict::WorseThanBefore(refusal) => {
                    return Err(Error::TestsWorseThanBefore(refusal));
                }
            }
        }
        Err(GateError::Refused(refusal)) => refusal,
        Err(GateError::Failed(error)) => return Err(error),
    };
    let refusal = blame_plan(refusal, plan_paths, &repo.project);
    Ok(BaselineResult::Red { baseline, refusal })
}
