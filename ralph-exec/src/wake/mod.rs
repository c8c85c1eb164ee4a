//! Telling people what happened: no run ends in silence.

mod courier;
mod sink;

use jiff::Timestamp;
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};

pub use courier::{Courier, Undelivered};
pub use sink::Sink;

use crate::journal::Record;
use crate::machine::{End, Event, Stage, State, Wait};
use crate::registry::RunRef;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// Every required task is done.
    Finished,
    /// The run ended with tasks left.
    Stopped,
    /// The run could not go on.
    Failed,
    /// A task is parked, or the run cannot be brought back, as without its key.
    NeedsPerson,
    /// The run waits for a usage limit to reset.
    UsageLimit,
    /// The supervisor died or froze, and was started again.
    Restarted,
    /// It kept dying, and is no longer restarted.
    GaveUp,
    /// A task landed.
    Landed,
    /// Somebody is trying the sinks.
    Test,
}

/// One message. It carries ids and counts, and never a title or anything that an agent wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    /// What happened.
    pub event: Happening,
    /// The same each time that this message is delivered.
    pub id: String,
    /// The run's name.
    pub run: String,
    /// When it happened.
    pub at: Timestamp,
    /// Required tasks that are done.
    pub done: usize,
    /// All required tasks.
    pub total: usize,
    /// The task that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// When the usage limit resets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Wake {
    /// A message about a run as a whole.
    pub fn new(event: Happening, run: &str, state: &State) -> Self {
        let ((done, total), at) = (state.progress(), Timestamp::now());
        Self {
            event,
            id: format!("{:016x}", stable_hash(format!("{run} {event:?} {at}"))),
            run: run.into(),
            at,
            done,
            total,
            task: None,
            until: None,
        }
    }

    pub(crate) fn failed(run: &RunRef, state: &State) -> Self {
        Self::new(Happening::Failed, &run.name, state)
    }

    pub(crate) fn of(run: &RunRef, record: &Record, state: &State, on_landing: bool) -> Option<Self> {
        let (event, task, until) = match &record.event {
            Event::Ended { end: End::Finished } => (Happening::Finished, None, None),
            Event::Ended { end: End::Stopped { .. } | End::Interrupted } => (Happening::Stopped, None, None),
            Event::Ended { .. } => (Happening::Failed, None, None),
            Event::Moved { task, stage: Stage::Parked { .. } } => (Happening::NeedsPerson, Some(task), None),
            Event::Moved { task, stage: Stage::Landed { .. } } if on_landing => {
                (Happening::Landed, Some(task), None)
            }
            Event::Waiting { until, cause: Wait::UsageLimit, .. } => {
                (Happening::UsageLimit, None, Some(*until))
            }
            _ => return None,
        };
        // An id comes from a file, and could otherwise spell a mention.
        let task = task
            .map(|id| id.chars().filter(|c| c.is_alphanumeric() || ".-_".contains(*c)).take(40).collect());
        Some(Self { task, until, ..Self::new(event, &run.name, state) })
    }

    /// The message in one sentence.
    pub fn text(&self) -> String {
        let task = self.task.as_deref().map(|id| format!("task {id}"));
        let what = match self.event {
            Happening::Finished => "finished".into(),
            Happening::Stopped => "stopped with tasks left".into(),
            Happening::Failed => "failed".into(),
            Happening::NeedsPerson => match task {
                Some(task) => format!("needs you for {task}"),
                None => "needs you to bring it back; run `ralph monitor`".into(),
            },
            Happening::UsageLimit => {
                format!("is at a usage limit until {}", self.until.unwrap_or(self.at).strftime("%F %R UTC"))
            }
            Happening::Restarted => "was restarted".into(),
            Happening::GaveUp => "keeps crashing and was given up".into(),
            Happening::Landed => format!("landed {}", task.unwrap_or_default()),
            Happening::Test => return "Ralph: this is a test".into(),
        };
        format!("Ralph: {} {what} ({} of {} done)", self.run, self.done, self.total)
    }
}
