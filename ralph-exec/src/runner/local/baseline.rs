//! The checks before any work.

use ralph_core::evidence::{BaselineVerdict, blame_plan, exit_code_checks, judge_baseline};
use ralph_core::results::{CheckRun, Status, Suite};

use super::differences;
use crate::checks::{Checker, chosen_or_detected, is_empty_project};
use crate::error::{Error, Result};
use crate::model::{Baseline, BaselineRequest, BaselineResult, BaselineStatus};

pub fn run(checker: &Checker, request: &BaselineRequest) -> Result<BaselineResult> {
    let repo = checker.repo;
    let plan_paths = &request.rules.plan_paths;
    let mut baseline = Baseline {
        checks: chosen_or_detected(repo, &request.tip, &request.rules.checks)?,
        services: request
            .rules
            .services
            .iter()
            .map(|service| service.name.clone())
            .collect(),
        status: BaselineStatus::Ready,
        ..Baseline::default()
    };
    if is_empty_project(repo, &request.tip, plan_paths)? {
        baseline.status = BaselineStatus::EmptyProject;
        let suite = Suite::default();
        return Ok(BaselineResult::Sound { baseline, suite });
    }

    let earlier = request.earlier.as_ref();
    let (verdict, suite) = judge_baseline(
        checker,
        &request.tip,
        &baseline.checks,
        earlier,
        &request.ticked_tests,
    )?;
    if !suite.runs.iter().all(CheckRun::is_clean) {
        // Tests that fail for want of a database must not become known failures.
        if let Some(failure) = suite.failed_services().next() {
            return Err(Error::ServiceFailed(failure.clone()));
        }
        let is_red = verdict != BaselineVerdict::Sound;
        differences::require_none(checker, request, &suite, is_red)?;
    }
    baseline.known_failures = suite.tests_with(Status::Failed);
    baseline.by_exit_code = exit_code_checks(&suite);
    match verdict {
        BaselineVerdict::Sound => Ok(BaselineResult::Sound { baseline, suite }),
        BaselineVerdict::Red(refusal) => {
            let refusal = blame_plan(refusal, plan_paths, &repo.project);
            Ok(BaselineResult::Red { baseline, refusal })
        }
        BaselineVerdict::WorseThanBefore(refusal) => Err(Error::TestsWorseThanBefore(refusal)),
    }
}
