//! The red gate: seeing a task's tests fail.

use ralph_core::CommitId;
use ralph_core::checks::Role;
use ralph_core::evidence::{RedProof, judge_red, require_tests};

use crate::checks::{Checker, Rerun};
use crate::error::{GateError, Result};
use crate::model::{JobId, RedGateRequest, RedGateResult};
use crate::runner::guard::{GuardedWork, commit_on_base, guard};
use crate::store::RunFolder;

pub fn run(
    checker: &Checker,
    run: &RunFolder,
    job: JobId,
    request: &RedGateRequest,
) -> Result<RedGateResult> {
    let repo = checker.repo;
    let work = guard(repo, &request.rules, &request.scope, &request.candidate)?;
    match see_tests_fail(checker, job, request, &work) {
        Ok((commit, proof)) => {
            // The agent's own commit has a ref already.
            if commit != request.candidate.head {
                repo.set_ref(&run.saved_work(job), &commit, None)?;
            }
            Ok(RedGateResult::Red { commit, proof })
        }
        Err(GateError::Refused(refusal)) => {
            let refusal = refusal.after_putting_back(&work.put_back);
            Ok(RedGateResult::Refused(refusal))
        }
        Err(GateError::Failed(error)) => Err(error),
    }
}

fn see_tests_fail(
    checker: &Checker,
    job: JobId,
    request: &RedGateRequest,
    work: &GuardedWork,
) -> Result<(CommitId, RedProof), GateError> {
    let RedGateRequest {
        rules, candidate, ..
    } = request;
    let edits = work.test_edits(checker.repo)?;
    require_tests(&edits)?;

    let commit = commit_on_base(checker.repo, candidate, &work.tree, job)?;
    let mut checks = rules.checks.clone();
    checks.retain(|check| check.role == Role::Tests);
    let before = checker.before_work(&candidate.base, &checks, rules.baseline)?;
    let now = checker.run(&commit, &checks, Rerun::Never)?;
    Ok((commit, judge_red(&before, &now, &edits)?))
}
