//! Another machine that does a run's jobs.

use serde::{Deserialize, Serialize};

/// What a run knows of one worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// What its owner called it.
    pub name: String,
    /// The agents that can start there.
    pub agents: Vec<String>,
    /// How many agents it has at work at once.
    pub jobs: usize,
    /// How many trees it has room to check at once.
    pub check_jobs: usize,
    /// Why it gets no jobs, if it gets none.
    pub problem: Option<String>,
}
