//! The machine on which a plan is to run.

use async_trait::async_trait;
use ralph_core::checklist::Checklist;

/// Lets the planner know what will work before it offers a plan.
#[async_trait]
pub trait Machine: Send + Sync {
    /// What is installed and what was detected, one fact to an entry.
    async fn describe(&self) -> Vec<String>;

    /// Tries the plan's set-up, services and checks, and says what is wrong with them.
    async fn try_commands(&self, plan: &Checklist) -> Vec<String>;
}
