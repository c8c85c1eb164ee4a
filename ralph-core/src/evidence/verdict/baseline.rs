//! The checks before any work. Tests that fail then are the known failures.

use super::regressions::{lost_tests, regression, require_green};
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::evidence::lab::{Lab, LabError};
use crate::evidence::refusal::Refusal;
use crate::evidence::runs::{Allowances, run_checks};
use crate::ids::{CommitId, ProjectFolder, RepoPath};
use crate::results::{Suite, TestId};

/// Whether work can start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaselineVerdict {
    /// It can. Any test that fails is a known failure.
    Sound,
    /// A check is red, which a first task could mend.
    Red(Refusal),
    /// The same code did better earlier, so a variable or a service is missing. No agent can mend
    /// that, and excusing those tests would let them be broken unseen.
    WorseThanBefore(Refusal),
}

/// Runs the checks on `commit`. `earlier` is what they said of the same code when the run last saw
/// it, and `ticked` are the tests on which the run has ticked tasks.
pub fn judge_baseline(
    lab: &dyn Lab,
    commit: &CommitId,
    checks: &[Check],
    earlier: Option<&Suite>,
    ticked: &[TestId],
) -> Result<(BaselineVerdict, Suite), LabError> {
    let now = run_checks(
        lab,
        commit,
        checks,
        &Pick::All,
        &Allowances::BeforeWork(&[]),
    )?;
    if let Some(run) = now.runs.iter().find(|run| run.is_failed_set_up) {
        return Ok((BaselineVerdict::Red(Refusal::of_check(run)), now));
    }
    if let Some(refusal) = earlier.and_then(|earlier| worse_than(earlier, &now)) {
        return Ok((BaselineVerdict::WorseThanBefore(refusal), now));
    }
    let verdict = match require_ticked_tests(&now, ticked).and_then(|()| require_green(&now, &now))
    {
        Ok(()) => BaselineVerdict::Sound,
        Err(refusal) => BaselineVerdict::Red(refusal),
    };
    Ok((verdict, now))
}

fn worse_than(earlier: &Suite, now: &Suite) -> Option<Refusal> {
    if let Some(found) = regression(earlier, now, &Pick::All) {
        return Some(found.refusal);
    }
    let mut earlier = earlier.clone();
    earlier
        .runs
        .retain(|run| now.runs.iter().any(|own| own.command == run.command));
    let lost = lost_tests(&earlier.tests(), &now.tests());
    (!lost.is_empty()).then_some(Refusal::TestsLost(lost))
}

/// A test on which a box was ticked never becomes a known failure.
pub(super) fn require_ticked_tests(suite: &Suite, ticked: &[TestId]) -> Result<(), Refusal> {
    for run in &suite.runs {
        let tests: Vec<TestId> = run
            .results
            .failures()
            .filter(|id| ticked.contains(id))
            .collect();
        if !tests.is_empty() {
            let check = run.into();
            return Err(Refusal::TickedTestsFail { tests, check });
        }
    }
    Ok(())
}

/// The commands that are judged by their exit code alone, unless another reports single tests.
pub fn exit_code_checks(suite: &Suite) -> Vec<String> {
    if suite.runs.iter().any(|run| run.is_per_test()) {
        return vec![];
    }
    suite.runs.iter().map(|run| run.command.clone()).collect()
}

/// No agent may change the plan, so a formatter that objects to it is for the user to satisfy.
pub fn blame_plan(refusal: Refusal, plan_paths: &[RepoPath], project: &ProjectFolder) -> Refusal {
    let output = refusal.output();
    let is_named = |path: &&RepoPath| output.contains(project.to_project(path).as_str());
    match plan_paths.iter().find(is_named) {
        Some(path) => Refusal::MayObjectToPlan {
            path: path.clone(),
            refusal: Box::new(refusal),
        },
        None => refusal,
    }
}
