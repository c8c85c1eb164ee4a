//! A person's confirmation of what was left for them.

use ralph_core::TaskId;

use super::orders::give_order;
use crate::branch::{self, RunBranch};
use crate::error::{Error, Result};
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
    give_order(run, Order::Accept { task })?;
    let (mut journal, journaled) = match Journal::open(run) {
        // The supervisor owns the branch, and its next commit has the tick.
        Err(Error::RunInProgress { .. }) => return Ok(()),
        opened => opened?,
    };
    let (Some(base), Some(tip)) = (journaled.base.clone(), branch.tip()?) else {
        return Ok(());
    };
    let (events, state) = branch::settle(branch, source, &journaled, base, tip.clone())?;
    journal.write(events)?;
    branch.publish_plan(&source.files(&state), &tip)?;
    Ok(())
}
