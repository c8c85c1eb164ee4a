//! What the machine decides, the journal records and displays consume.

use jiff::Timestamp;
use ralph_core::checklist::Requirement;
use ralph_core::evidence::{Finding, RefusalText};
use ralph_core::{CommitId, TaskId, Usage};
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::stage::Stage;
use super::step::{JobId, Step};
use super::task::TaskEntry;
use super::worker::WorkerStatus;

/// One decision or finding of a run. The journal has a format of its own for these: serialise a
/// [`Record`](crate::Record) to get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Event {
    /// A supervisor took up the run. `base` is where the run branch left the user's branch, `from`.
    Opened {
        from: Option<String>,
        base: CommitId,
        tip: CommitId,
        jobs: usize,
        has_acceptance: bool,
    },
    /// The plan has this title and these requirements.
    Specified {
        title: String,
        requirements: Vec<Requirement>,
    },
    /// The plan was read, for the first time or after an edit.
    Planned { tasks: Vec<TaskEntry> },
    /// All that was known of a task was dropped: its id now names another, or its work is gone.
    Forgotten { task: TaskId },
    /// A task that is not in the plan was added, to land before the task `before` if one is named.
    Added {
        task: TaskEntry,
        before: Option<TaskId>,
    },
    /// The checks were run on the tip, before any work.
    Checked { baseline: Baseline },
    /// A job is about to start. This intent is in the journal before anything is done.
    Started {
        job: JobId,
        task: Option<TaskId>,
        step: Step,
        agent: Option<String>,
    },
    /// A job was handed to the worker of this name.
    Placed { job: JobId, worker: String },
    /// These are the workers now.
    Workers { workers: Vec<WorkerStatus> },
    /// A job has ended. If it had an agent, that may have come to an end of its own, or crashed.
    Finished {
        job: JobId,
        usage: Usage,
        agent_completed: bool,
        agent_crashed: bool,
    },
    /// A task reached another stage.
    Moved { task: TaskId, stage: Stage },
    /// A task's work was not accepted.
    Refused {
        task: TaskId,
        refusal: RefusalText,
        penalty: Penalty,
    },
    /// A task has its attempts back.
    Reset { task: TaskId },
    /// A person confirmed all that was left for them in a task.
    Accepted { task: TaskId },
    /// An agent left a note for those after it.
    Noted { task: TaskId, note: String },
    /// A person or the planner gave guidance.
    Guided { task: TaskId, text: String },
    /// An agent cannot be used for a while.
    Waiting {
        agent: String,
        until: Timestamp,
        cause: WaitCause,
        message: String,
    },
    /// A person paused or resumed the run.
    Paused { paused: bool },
    /// An auditor said no to these, and the task's work was refused.
    Faulted { task: TaskId, faults: Vec<Finding> },
    /// A round of acceptance has its `answers`, of which so many `findings` are faults. `left` are
    /// faults that did not become tasks.
    Reviewed {
        findings: usize,
        left: Vec<String>,
        answers: Vec<Finding>,
    },
    /// Something that a person should know.
    Notice { text: String },
    /// Jobs are being stopped.
    Stopping { end: End },
    /// The run is over.
    Ended { end: End },
    /// The run branch was merged into the user's.
    Merged { commit: CommitId },
}

/// Which allowance a refusal spends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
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
#[non_exhaustive]
pub enum WaitCause {
    /// The account's usage limit.
    UsageLimit,
    /// The service is down or overloaded.
    Outage,
    /// It failed in a way that Ralph does not know.
    Fault,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum End {
    /// Every required task is done.
    Finished,
    /// Tasks are left, and no more can be done for them within the limits.
    Stopped { reason: String },
    /// Something broke that no agent can mend.
    Failed { reason: String },
    /// The checks did not pass before any work.
    Refused { refusal: RefusalText },
    /// A person stopped it.
    Interrupted,
}

impl End {
    /// The exit status of a program that ran the run.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Finished => 0,
            Self::Stopped { .. } | Self::Failed { .. } => 1,
            Self::Refused { .. } => 2,
            Self::Interrupted => 130,
        }
    }
}
