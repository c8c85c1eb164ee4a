//! What any runner must do.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::error::Error;
use crate::model::{Job, JobId, Outcome};

/// Carries out jobs, several at once. Its results are believed, so it must be as trusted as the
/// supervisor itself.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Carries out one job, and returns soon after `cancel`. Work that a gate refuses is an
    /// outcome, not an error.
    async fn run(
        &self,
        id: JobId,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError>;

    /// The journal now has what came of this job, so no later supervisor will ask for it again.
    fn forget(&self, _id: JobId) {}

    /// The run has ended, and none of its jobs is under way. A failure here is only reported.
    async fn close(&self) -> Result<(), RunnerError> {
        Ok(())
    }
}

/// Why a job has no outcome. None of these spends one of the task's attempts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum RunnerError {
    /// It may work later, as when a machine is out of reach. The job is given to the runner again
    /// after a wait, for about an hour.
    #[error("{0}")]
    Retryable(String),
    /// A person must act. The run stops, and shows this text.
    #[error("{0}")]
    Fatal(String),
    /// The job was told to stop.
    #[error("cancelled")]
    Cancelled,
}

impl From<Error> for RunnerError {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled | Error::JobNotStopped(_) => Self::Cancelled,
            Error::ServerUnreachable { .. } | Error::RemoteUnreachable(_) => {
                Self::Retryable(error.to_string())
            }
            other => Self::Fatal(other.to_string()),
        }
    }
}
