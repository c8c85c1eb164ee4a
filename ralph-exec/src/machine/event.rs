//! What the journal records and displays consume.

use std::fmt;

use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::evidence::Refusal;
use serde::{Deserialize, Serialize};

use super::{Commit, Entry, Footing, Stage};

/// One decision or finding of a run. `task` is always a task's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Event {
    /// A supervisor took up the run. `base` is where the run branch left the user's branch, `from`.
    Opened { from: Option<String>, base: Commit, tip: Commit, jobs: usize },
    /// The plan was read, for the first time or after an edit.
    Planned { tasks: Vec<Entry> },
    /// All that was known of a task was dropped, because its id now names another or its work is gone.
    Forgotten { task: String },
    /// A task that is not in the plan was added, to land before the task `before` if one is named.
    Added { task: Entry, before: Option<String> },
    /// The checks were run on the tip, before any work.
    Checked { baseline: Baseline },
    /// A job is about to start.
    Started { job: u64, task: Option<String>, step: Step, agent: Option<String> },
    /// A job has ended. `served` says that an agent came to an end of its own, and `cut_short` that it crashed or was killed.
    Finished { job: u64, usage: Usage, served: bool, cut_short: bool },
    /// A task reached another stage.
    Moved { task: String, stage: Stage },
    /// A task's work was not accepted.
    Refused { task: String, refusal: Refusal, penalty: Penalty },
    /// A task has its attempts back.
    Reset { task: String },
    /// An agent left a note for those after it.
    Noted { task: String, note: String },
    /// A person or the planner gave guidance.
    Guided { task: String, text: String },
    /// An agent cannot be used for a while.
    Waiting { agent: String, until: Timestamp, cause: Wait, message: String },
    /// A person paused or resumed the run.
    Paused { paused: bool },
    /// The finished work was reviewed. `left` are findings that did not become tasks.
    Reviewed { findings: usize, left: Vec<String> },
    /// Something that a person should know.
    Notice { text: String },
    /// Jobs are being stopped.
    Stopping { end: End },
    /// The run is over.
    Ended { end: End },
    /// The run branch was brought home.
    Merged { commit: Commit },
}

/// What the checks said before any work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The checks of the run.
    pub checks: Vec<String>,
    /// Those that report no single tests.
    pub by_exit_code: Vec<String>,
    /// Tests that fail already.
    pub known_failures: Vec<String>,
    /// Whether tasks can start.
    pub footing: Footing,
}

/// The kinds of job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Running the checks before any work.
    Baseline,
    /// An agent writes tests.
    Tests,
    /// Seeing them fail.
    RedGate,
    /// An agent writes code.
    Build,
    /// Merging with the tip and seeing everything pass.
    GreenGate,
    /// An agent mends a merge.
    Repair,
    /// Moving the run branch.
    Land,
    /// The planner looks at a stuck task.
    Replan,
    /// The planner reads the finished work.
    Review,
}

impl Step {
    /// Whether a coding agent does it.
    pub fn is_agent(self) -> bool {
        matches!(self, Self::Tests | Self::Build | Self::Repair)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Tests => "tests",
            Self::RedGate => "red gate",
            Self::Build => "build",
            Self::GreenGate => "green gate",
            Self::Repair => "repair",
            Self::Land => "landing",
            Self::Replan => "re-plan",
            Self::Review => "review",
        })
    }
}

/// Which allowance a refusal spends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    /// One of the task's attempts.
    Attempt,
    /// One of its repairs.
    Repair,
    /// Its one dispute about frozen tests.
    Dispute,
    /// Nothing: it lost a race.
    Free,
}

/// Why an agent cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// The account's usage limit.
    UsageLimit,
    /// The service is down or overloaded.
    Outage,
    /// It failed in a way that Ralph does not know.
    Fault,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum End {
    /// Every required task is done.
    Finished,
    /// Tasks are left, and no more can be done for them within the limits.
    Stopped { reason: String },
    /// Something broke that no agent can mend.
    Failed { reason: String },
    /// The checks did not pass before any work.
    Refused { refusal: Refusal },
    /// A person stopped it.
    Interrupted,
}

impl End {
    /// The exit status of `ralph exec`.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Finished => 0,
            Self::Stopped { .. } | Self::Failed { .. } => 1,
            Self::Refused { .. } => 2,
            Self::Interrupted => 130,
        }
    }
}
