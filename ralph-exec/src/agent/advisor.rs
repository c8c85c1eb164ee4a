//! The planning model, on call during a run.

use std::path::Path;

use async_trait::async_trait;
use ralph_core::Usage;
use ralph_core::evidence::RefusalText;

use crate::model::Advice;

/// Judges what the gates cannot. An error is reported, and the run goes on without the answer.
#[async_trait]
pub trait Advisor: Send + Sync {
    /// Decides what to do about a task that has used up its attempts.
    async fn replan(&self, stuck: Stuck<'_>) -> (Result<Advice, String>, Usage);

    /// Whether its usage includes a cost.
    fn reports_cost(&self) -> bool;
}

/// A task that has used up its attempts.
#[non_exhaustive]
pub struct Stuck<'a> {
    /// A checkout of the run branch.
    pub folder: &'a Path,
    /// The task and its spec.
    pub task: &'a str,
    /// The plan around it.
    pub context: &'a str,
    /// Why each attempt was refused.
    pub failures: &'a [RefusalText],
    /// The work that was refused last.
    pub diff: &'a str,
    /// What the run's agents have noted. Nobody has checked it.
    pub notes: &'a [String],
}
