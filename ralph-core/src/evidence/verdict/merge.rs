//! Whether the run branch may be merged into the user's, when commits have come that no gate saw.

use super::baseline::require_ticked_tests;
use super::regressions::require_green;
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::evidence::lab::{GateError, Lab};
use crate::evidence::refusal::Refusal;
use crate::evidence::runs::{Allowances, run_checks};
use crate::ids::CommitId;
use crate::results::{Suite, TestId};

/// What a merge is judged by.
#[derive(Debug)]
pub struct MergeFacts<'a> {
    /// What the user's branch would become.
    pub merged: &'a CommitId,
    /// The user's branch, and the last commit that passed the green gate.
    pub sides: &'a [CommitId],
    /// The checks.
    pub checks: &'a [Check],
    /// The tests on which the run has ticked tasks.
    pub ticked_tests: &'a [TestId],
    /// The `verify` commands of those tasks.
    pub verify: &'a [Check],
}

/// A test that fails on either side already, or that one side removed, is not the merge's doing.
/// The sides are run only if something fails.
pub fn judge_merge(lab: &dyn Lab, facts: &MergeFacts) -> Result<(), GateError> {
    let run = |commit, checks| {
        run_checks(
            lab,
            commit,
            checks,
            &Pick::All,
            &Allowances::BeforeWork(&[]),
        )
    };
    let merged = run(facts.merged, facts.checks)?;
    require_ticked_tests(&merged, facts.ticked_tests)?;
    let mut sides = Suite::default();
    if require_green(&sides, &merged).is_err() {
        for side in facts.sides {
            sides.runs.extend(run(side, facts.checks)?.runs);
        }
    }
    require_green(&sides, &merged)?;

    // A later task may have outdated a command, so one counts only if it passed on a side.
    for command in facts.verify.chunks(1) {
        let merged = run(facts.merged, command)?;
        let Some(failing) = merged.runs.iter().find(|run| !run.is_clean()) else {
            continue;
        };
        for side in facts.sides {
            if run(side, command)?.runs.iter().all(|run| run.is_clean()) {
                return Err(Refusal::VerifyFailed(Box::new(Refusal::of_check(failing))).into());
            }
        }
    }
    Ok(())
}
