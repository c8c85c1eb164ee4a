//! The planning model, on call during a run.

use std::path::Path;

use async_trait::async_trait;
use ralph_core::Usage;
use ralph_core::evidence::RefusalText;

use crate::model::{Advice, NewTask};

/// Judges what the gates cannot. An error is reported, and the run goes on without the answer.
#[async_trait]
pub trait Advisor: Send + Sync {
    /// Decides what to do about a task that has used up its attempts.
    async fn replan(&self, stuck: Stuck<'_>) -> (Result<Advice, String>, Usage);

    /// Reads the finished work for what tests miss. Each finding becomes a task.
    async fn review(&self, finished: Finished<'_>) -> (Result<Vec<NewTask>, String>, Usage);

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

/// A run in which every task has landed.
#[non_exhaustive]
pub struct Finished<'a> {
    /// A checkout of the run branch.
    pub folder: &'a Path,
    /// The plan and its specs.
    pub plan: &'a str,
    /// What the run changed.
    pub diff: &'a str,
    /// Tasks that landed on less than red-then-green.
    pub weak: &'a [String],
}
