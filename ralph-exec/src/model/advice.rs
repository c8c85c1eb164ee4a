//! What the planner says about a stuck task.

use serde::{Deserialize, Serialize};

use super::task::NewTask;

/// What to do about a stuck task. The task keeps its spec and its `verify` commands, so it cannot
/// be asked for less.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
}
