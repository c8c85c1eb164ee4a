//! Coding agents: the trait that any can implement, and the command-line programs that Ralph knows.

mod claude;
mod codex;
mod program;
mod report;
mod template;
#[cfg(test)]
mod tests;
mod watch;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use ralph_core::Usage;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub(crate) use codex::config as codex_config;
pub use program::AgentProgram;
pub(crate) use report::{Claim, Report};
pub use template::Template;

use crate::error::Result;
use crate::log::Log;
use crate::machine::{Session, Step};
use crate::process::Mark;
use crate::sandbox::Confinement;

/// Something that edits files when asked to. Nothing that it says is believed.
#[async_trait]
pub trait Agent: Send + Sync {
    /// A short name, such as `codex`.
    fn name(&self) -> &str;

    /// Works on `launch.prompt` in `launch.folder`, and returns soon after `launch.cancel`.
    async fn run(&self, launch: &Launch<'_>) -> Reply;

    /// Makes sure, without spending anything, that the agent can start, and describes it.
    async fn preflight(&self, _sandboxed: bool) -> Result<String> {
        Ok(self.name().into())
    }

    /// Whether its replies give tokens. A limit that cannot be measured is refused.
    fn reports_tokens(&self) -> bool {
        false
    }

    /// Whether its replies give a cost.
    fn reports_cost(&self) -> bool {
        false
    }

    /// Whether it may read this secret variable. A run that had one is not brought back without it.
    fn may_need(&self, _secret: &str) -> bool {
        false
    }
}

/// One launch of an agent.
#[non_exhaustive]
pub struct Launch<'a> {
    /// The task's id.
    pub task: &'a str,
    /// [`Step::Tests`], [`Step::Build`] or [`Step::Repair`].
    pub role: Step,
    /// From 1.
    pub attempt: u32,
    /// Whether the task has failed before and will not be tried again.
    pub is_last_attempt: bool,
    /// What to do.
    pub prompt: &'a str,
    /// The project, in a worktree of the agent's own.
    pub folder: &'a Path,
    /// `RALPH_TASK_ID` and the other variables that its commands should see.
    pub env: &'a [(String, String)],
    /// The conversation to continue, which this agent returned earlier.
    pub resume: Option<&'a Session>,
    /// US dollars that the run has left.
    pub budget: Option<f64>,
    /// How often to look for progress.
    pub heartbeat: Duration,
    /// What its commands may do.
    pub confinement: &'a Confinement,
    /// Where to write what it does.
    pub log: &'a Log,
    /// Set when the run stops or the attempt's time is up.
    pub cancel: &'a CancellationToken,
    pub(crate) mark: Mark,
    /// For a read-only question, the file with the schema of the answer.
    pub(crate) schema: Option<&'a Path>,
}

/// How a launch went.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// How it ended.
    pub ending: Ending,
    /// Its last message, whose last line may be a report in JSON.
    pub message: String,
    /// What this launch spent.
    pub usage: Usage,
    /// The conversation, if it can be continued.
    pub session: Option<Session>,
}

/// How a launch ended. Only [`Failed`](Self::Failed) spends one of the task's attempts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It came to an end of its own, and its work goes to the gates.
    #[default]
    Done,
    /// It crashed, stalled or ran out of time or context.
    Failed(String),
    /// The account's usage limit.
    UsageLimit {
        /// The stated reset.
        until: Option<Timestamp>,
        /// What the service said.
        message: String,
    },
    /// The service is down or overloaded.
    Outage(String),
    /// It did nothing, for no reason that Ralph knows. A few of these in a row stop the run.
    Fault(String),
    /// No launch can succeed until a person acts. The text names the cure.
    Fatal(String),
    /// It was told to stop.
    Cancelled,
}
