//! Where a run or a task stands, in a word or two. These words are also in `ralph status --json`.

use std::fmt::{self, Display};

use ralph_exec::{End, Step};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunPhase {
    #[default]
    Running,
    Paused,
    /// Nothing is running, because the agent is at its usage limit or down.
    Waiting,
    /// It has not ended, and no process is running it.
    Crashed,
    Finished,
    Stopped,
    Failed,
    Interrupted,
    Merged,
}

impl RunPhase {
    pub fn after(end: &End) -> Self {
        match end {
            End::Finished => Self::Finished,
            End::Stopped { .. } => Self::Stopped,
            End::Failed { .. } | End::Refused { .. } => Self::Failed,
            End::Interrupted => Self::Interrupted,
        }
    }
}

impl Display for RunPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Waiting => "waiting",
            Self::Crashed => "crashed",
            Self::Finished => "finished",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Merged => "merged",
        })
    }
}

impl Serialize for RunPhase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TaskPhase {
    #[default]
    Waiting,
    InProgress(Step),
    Landed,
    /// Ticked in the plan, and not by this run.
    Ticked,
    /// All or part of it is work that no agent can do.
    ForAPerson,
    Optional,
    NotChosen,
    /// Parked until somebody answers its question.
    Blocked,
    Parked,
    Skipped,
    TakenOver,
}

impl Display for TaskPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => f.pad("waiting"),
            Self::InProgress(step) => f.pad(&step.to_string()),
            Self::Landed => f.pad("landed"),
            Self::Ticked => f.pad("ticked"),
            Self::ForAPerson => f.pad("for a person"),
            Self::Optional => f.pad("optional"),
            Self::NotChosen => f.pad("not chosen"),
            Self::Blocked => f.pad("blocked"),
            Self::Parked => f.pad("parked"),
            Self::Skipped => f.pad("skipped"),
            Self::TakenOver => f.pad("taken over"),
        }
    }
}

impl Serialize for TaskPhase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
