//! The supervisor's own moves of the run branch. No runner does these, since only the branch's
//! owner may move it.

use super::accepted_tip::TipResults;
use crate::agent::read_report;
use crate::branch::RunBranch;
use crate::error::{BestEffort, Result};
use crate::machine::{JobEnd, State};
use crate::model::{JobId, Stage};
use crate::source::TaskSource;
use crate::store::LastingNotes;

/// Moves the run branch to the landing commit that has just passed the green gate.
pub fn land(branch: &RunBranch, state: &State, job: JobId, results: &TipResults) -> JobEnd {
    let task = state.jobs[&job].task.as_ref().and_then(|id| state.task(id));
    let Some(Stage::Landing {
        landing, candidate, ..
    }) = task.map(|task| &task.stage)
    else {
        return JobEnd::Cancelled;
    };
    match branch.advance(state.opened_tip(), &landing.commit) {
        Ok(notice) => {
            results.store_for_new_tip(&landing.commit);
            let report = read_report(&candidate.last_words);
            LastingNotes::within(&branch.repo.common_dir)
                .update(report.remember.as_deref(), &report.outdated)
                .or_warn("keep an agent's lasting note");
            JobEnd::Landed { notice }
        }
        Err(error) => error.into(),
    }
}

/// Leaves the run branch where the run put it, with the plan as it now is. Gives a notice if there
/// is anything to say.
pub fn leave_branch(branch: &RunBranch, state: &State, source: &dyn TaskSource) -> Option<String> {
    let tip = state.opened_tip();
    let leave = || -> Result<Option<String>> {
        let notice = branch.advance(tip, tip)?;
        branch.publish_plan(&source.files(state), tip)?;
        Ok(notice)
    };
    match leave() {
        Ok(notice) => notice,
        Err(error) => Some(format!(
            "the plan on the run branch was not updated: {error}"
        )),
    }
}
