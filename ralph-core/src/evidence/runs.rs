//! Running a check so that a flake or a known failure excuses only itself.

use std::collections::BTreeSet;

use super::basis::Basis;
use super::lab::{Lab, LabError};
use crate::checklist::Kind;
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::ids::CommitId;
use crate::results::{CheckRun, Exit, Status, Suite, TestId};

/// Which failures may be known, and which may be flakes.
pub enum Allowances<'a> {
    /// No task is to blame, so a test that fails twice is a known failure. These are known already.
    BeforeWork(&'a [TestId]),
    Work {
        known_failures: BTreeSet<TestId>,
        /// The earlier tests that passed, less the task's own, which are never flaky.
        may_be_flaky: BTreeSet<TestId>,
        /// Whether a check that tells only its exit code may be running the task's own tests.
        exit_code_may_be_own: bool,
    },
}

impl Allowances<'_> {
    pub fn for_work(before: &Suite, basis: &Basis) -> Self {
        let proof = basis.red_proof();
        let others_with = |status| {
            let tests = before.tests_with(status).into_iter();
            tests
                .filter(|id| proof.is_none_or(|proof| !proof.failed.contains(id)))
                .collect()
        };
        Self::Work {
            known_failures: others_with(Status::Failed),
            may_be_flaky: others_with(Status::Passed),
            exit_code_may_be_own: basis.kind() == Kind::Coverage
                || proof.is_some_and(|proof| proof.is_by_exit_code()),
        }
    }

    fn deserves_second_run(&self, run: &CheckRun) -> bool {
        let is_hopeless =
            run.exit == Exit::TimedOut || run.is_failed_set_up || !run.results.broken.is_empty();
        if run.is_clean() || run.ran_to_the_end() && !run.results.any(Status::Failed) || is_hopeless
        {
            return false;
        }
        let mut failures: Vec<TestId> = run.results.failures().collect();
        match self {
            Self::BeforeWork(known) => {
                failures.is_empty() || failures.iter().any(|id| !known.contains(id))
            }
            Self::Work {
                exit_code_may_be_own,
                ..
            } if failures.is_empty() => !exit_code_may_be_own,
            Self::Work {
                known_failures,
                may_be_flaky,
                ..
            } => {
                failures.retain(|id| !known_failures.contains(id));
                !failures.is_empty() && failures.iter().all(|id| may_be_flaky.contains(id))
            }
        }
    }

    /// A known failure that has moved to another file keeps its own name.
    fn is_known(&self, id: &TestId) -> bool {
        match self {
            Self::BeforeWork(_) => true,
            Self::Work { known_failures, .. } => {
                known_failures.contains(id)
                    || known_failures
                        .iter()
                        .any(|known| known.own_name() == id.own_name())
            }
        }
    }
}

/// Each check once, with no allowances.
pub fn run_once(
    lab: &dyn Lab,
    commit: &CommitId,
    checks: &[Check],
    pick: &Pick,
) -> Result<Suite, LabError> {
    let runs = checks.iter().map(|check| lab.run(commit, check, pick, 1));
    Ok(Suite::of(runs.collect::<Result<_, _>>()?))
}

pub fn run_checks(
    lab: &dyn Lab,
    commit: &CommitId,
    checks: &[Check],
    pick: &Pick,
    allowances: &Allowances,
) -> Result<Suite, LabError> {
    let mut suite = Suite::default();
    for check in checks {
        let mut run = lab.run(commit, check, pick, 1)?;
        if allowances.deserves_second_run(&run) {
            let second = lab.run(commit, check, pick, 2)?;
            suite.flaky.extend(flakes(&run, &second));
            run = second;
        }
        if *pick == Pick::All {
            run = look_behind_known_failures(lab, commit, check, run, allowances)?;
        }
        suite.runs.push(run);
    }
    Ok(suite)
}

/// What failed in the first run and passed in the second.
fn flakes(first: &CheckRun, second: &CheckRun) -> Vec<String> {
    if !first.results.any(Status::Failed) {
        return Vec::from_iter(second.is_clean().then(|| first.command.clone()));
    }
    let failed: BTreeSet<TestId> = first.results.failures().collect();
    let now = second.results.iter();
    let passed = now.filter(|(id, status)| *status == Status::Passed && failed.contains(id));
    passed.map(|(id, _)| id.into()).collect()
}

/// A failing test can keep later tests and later commands from running. So the check runs again
/// without its known failures, until it exits 0, meets another failure, or will not leave them out.
fn look_behind_known_failures(
    lab: &dyn Lab,
    commit: &CommitId,
    check: &Check,
    mut run: CheckRun,
    allowances: &Allowances,
) -> Result<CheckRun, LabError> {
    let mut left_out: Vec<TestId> = vec![];
    while !run.ran_to_the_end() && run.has_complete_results() {
        let failures: Vec<TestId> = run.results.failures().collect();
        let has_more_to_leave_out = failures.iter().any(|id| !left_out.contains(id));
        if !has_more_to_leave_out || !failures.iter().all(|id| allowances.is_known(id)) {
            break;
        }
        left_out = failures;
        run = run.followed_by(lab.run(commit, check, &Pick::Except(left_out.clone()), 1)?);
    }
    Ok(run)
}
