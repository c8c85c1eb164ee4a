//! A person's confirmation of what was left for them.

use ralph_core::{CommitId, TaskId};

use super::orders::give_order;
use crate::branch::{self, RunBranch};
use crate::error::{Error, Result};
use crate::machine::State;
use crate::model::Order;
use crate::source::TaskSource;
use crate::store::{Journal, RunFolder};

/// Records it, and ticks the task on the run branch.
pub fn accept(
    branch: &RunBranch,
    run: &RunFolder,
    source: &mut dyn TaskSource,
    task: TaskId,
) -> Result<()> {
    // The task may have gained a criterion or been reverted since, and is then not to be accepted.
    settle(branch, run, source)?;
    give_order(run, Order::Accept { task })?;
    if let Some((_journal, state, tip)) = settle(branch, run, source)? {
        branch.publish_plan(&source.files(&state), &tip)?;
    }
    Ok(())
}

/// Brings the journal up to date, and gives it with its state and the branch's tip. A supervisor
/// does that for itself, and its next commit has the tick.
fn settle(
    branch: &RunBranch,
    run: &RunFolder,
    source: &mut dyn TaskSource,
) -> Result<Option<(Journal, State, CommitId)>> {
    let (mut journal, journaled) = match Journal::open(run) {
        Err(Error::RunInProgress { .. }) => return Ok(None),
        opened => opened?,
    };
    let (Some(base), Some(tip)) = (journaled.base.clone(), branch.tip()?) else {
        return Ok(None);
    };
    let (events, state) = branch::settle(branch, source, &journaled, base, tip.clone())?;
    journal.write(events)?;
    Ok(Some((journal, state, tip)))
}
