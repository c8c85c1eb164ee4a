//! What any agent must do, and what it is given.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use ralph_core::Usage;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::git::Worktree;
use crate::model::{Ending, Session, Step};
use crate::os::Confinement;
use crate::os::process::ProcessMark;
use crate::store::Log;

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

    /// The model that it uses for a launch which asks for this one, or for none. A runner elsewhere
    /// is then asked for the same.
    fn model<'a>(&'a self, asked: Option<&'a str>, _is_last_attempt: bool) -> Option<&'a str> {
        asked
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
    /// [`Step::Tests`], [`Step::Build`], [`Step::Repair`] or [`Step::Audit`]. An auditor's reply
    /// must end with its answers, as its prompt says.
    pub role: Step,
    /// How many numbered questions an auditor's prompt has. For any other role there are none.
    pub questions: usize,
    /// The model that was chosen for this role or this task, in place of the agent's usual one.
    pub model: Option<&'a str>,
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
    /// The prompt for a new conversation, in case the one to continue is gone.
    pub(crate) whole_prompt: &'a str,
    pub(crate) mark: ProcessMark,
    /// Set for a read-only question.
    pub(crate) schema: Option<&'a AnswerSchema<'a>>,
    /// A folder for the files that start the agent, which its commands cannot reach.
    pub(crate) scratch: &'a Path,
    pub(crate) worktree: Option<&'a Worktree<'a>>,
}

/// The JSON Schema that an answer must follow. One program takes it as a file, another as text.
pub(crate) struct AnswerSchema<'a> {
    pub file: &'a Path,
    pub text: &'a str,
}

impl<'a> Launch<'a> {
    /// A launch that belongs to no task.
    pub(super) fn outside_any_task(
        prompt: &'a str,
        folder: &'a Path,
        scratch: &'a Path,
        confinement: &'a Confinement,
        log: &'a Log,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            task: "",
            role: Step::Tests,
            questions: 0,
            model: None,
            attempt: 1,
            is_last_attempt: false,
            prompt,
            folder,
            env: &[],
            resume: None,
            budget: None,
            heartbeat: Duration::from_mins(10),
            confinement,
            log,
            cancel,
            whole_prompt: prompt,
            mark: ProcessMark::outside_any_run(),
            schema: None,
            scratch,
            worktree: None,
        }
    }

    /// What the conversation `session_id` had spent before this launch, if this launch resumed it.
    pub(super) fn spent_before(&self, session_id: Option<&str>) -> Usage {
        match self.resume {
            Some(earlier) if session_id == Some(&earlier.id) => earlier.spent,
            _ => Usage::default(),
        }
    }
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

impl Reply {
    pub(crate) fn ended(ending: Ending) -> Self {
        Self {
            ending,
            ..Self::default()
        }
    }
}
