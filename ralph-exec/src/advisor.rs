//! The planning model, on call during a run.

use std::path::Path;

use async_trait::async_trait;
use ralph_core::Usage;
use ralph_core::evidence::Refusal;
use serde::{Deserialize, Serialize};

use crate::machine::NewTask;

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
pub struct Stuck<'a> {
    /// A checkout of the run branch.
    pub folder: &'a Path,
    /// The task and its spec.
    pub task: &'a str,
    /// The plan around it.
    pub context: &'a str,
    /// Why each attempt was refused.
    pub failures: &'a [Refusal],
}

/// A run in which every task has landed.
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

/// What to do about a stuck task. The task keeps its spec and its `verify` commands, so it cannot be asked for less.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Advice {
    /// Try it again.
    Retry {
        /// What its agents should know.
        guidance: String,
        /// Smaller tasks to land before it, in order.
        first: Vec<NewTask>,
    },
    /// Park it with this question for a person.
    Ask(String),
}

impl Advice {
    /// The most tasks that are split off one.
    pub const MAX_PARTS: usize = 4;
    /// The most findings of one review that become tasks.
    pub const MAX_FINDINGS: usize = 8;
}
