//! What the checks said before any work.

use ralph_core::checks::Check;
use ralph_core::results::TestId;
use serde::{Deserialize, Serialize};

/// What the checks said before any work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baseline {
    /// The checks of the run.
    pub checks: Vec<Check>,
    /// The names of its services.
    pub services: Vec<String>,
    /// The commands of those that report no single tests.
    pub by_exit_code: Vec<String>,
    /// Tests that fail already, for display. A gate compares with its own parent commit's results.
    pub known_failures: Vec<TestId>,
    /// Whether tasks can start.
    pub status: BaselineStatus,
}

/// Whether the tip of the run branch is something to build on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BaselineStatus {
    /// The checks have not been run.
    #[default]
    Unchecked,
    /// There is no project yet: one task runs alone and creates it.
    EmptyProject,
    /// The checks are red: one task runs alone and mends them.
    Red,
    /// Tasks can start.
    Ready,
}
