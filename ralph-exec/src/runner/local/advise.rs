//! Putting a stuck task before the advisor.

use std::path::PathBuf;
use std::time::Duration;

use ralph_core::evidence::TestPaths;
use ralph_core::{CommitId, Usage};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::agent::{Advisor, Stuck};
use crate::error::{Error, Result};
use crate::model::{ReplanRequest, ReplanResult};
use crate::workspace::{Lease, Purpose, Worktrees};

type Answer<T> = (Result<T, String>, Usage);

pub struct Consultation<'a> {
    pub worktrees: &'a Worktrees,
    pub advisor: Option<&'a dyn Advisor>,
    pub cancel: &'a CancellationToken,
}

impl Consultation<'_> {
    pub fn replan(&self, request: &ReplanRequest) -> Result<ReplanResult> {
        let lease = self.worktrees.pool.lease(Purpose::Agent, None);
        let stuck = Stuck {
            folder: &self.check_out(&lease, &request.tip)?,
            task: &request.task,
            context: &request.context,
            failures: &request.failures,
            diff: &request.diff,
            notes: &request.notes,
        };
        let call = self.advisor.map(|advisor| advisor.replan(stuck));
        let (advice, usage) = self.wait_for(call, request.time_limit)?;
        Ok(ReplanResult { advice, usage })
    }

    /// The project's folder in a worktree that holds `commit`.
    fn check_out(&self, lease: &Lease, commit: &CommitId) -> Result<PathBuf> {
        self.worktrees
            .save_interrupted(&lease.folder, &TestPaths::default())?;
        let worktree = self.worktrees.check_out(&lease.folder, commit, commit)?;
        self.worktrees.remove_copies(&worktree)?;
        Ok(worktree.project)
    }

    fn wait_for<T>(
        &self,
        call: Option<impl Future<Output = Answer<T>>>,
        time_limit: Duration,
    ) -> Result<Answer<T>> {
        let Some(call) = call else {
            return Ok((Err("this runner has no planner".into()), Usage::default()));
        };
        let in_time = async { tokio::time::timeout(time_limit, call).await };
        match Handle::current().block_on(self.cancel.run_until_cancelled(in_time)) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(_elapsed)) => {
                let unknown = Usage::of_call(None, None);
                Ok((Err("the planner ran out of time".into()), unknown))
            }
            None => Err(Error::Cancelled),
        }
    }
}
