//! The message that wakes the user. Programs read it as JSON, so its fields keep their names.

use jiff::Timestamp;
use ralph_core::TaskId;
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};

use crate::machine::State;
use crate::model::{End, Event, Stage, WaitCause};

const MAX_ID_CHARACTERS: usize = 40;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WakeEvent {
    /// Every required task is done.
    Finished,
    /// The run ended with tasks left.
    Stopped,
    /// The run could not go on.
    Failed,
    /// A task is parked or waits to be accepted, or the run cannot be brought back, as without its
    /// key.
    NeedsPerson,
    /// The run waits for a usage limit to reset.
    UsageLimit,
    /// The run waits for a worker, since it has been without any for a minute.
    NoWorker,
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
#[non_exhaustive]
pub struct Wake {
    /// What happened.
    pub event: WakeEvent,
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
    /// Tasks that have landed, and whose auditor left something for a person to accept.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unsure: usize,
    /// The task that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// When the usage limit resets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Wake {
    /// A message about the run named `run` as a whole.
    pub fn new(event: WakeEvent, run: &str, state: &State) -> Self {
        let (done, total) = state.progress();
        let at = Timestamp::now();
        Self {
            event,
            id: format!("{:016x}", stable_hash(format!("{run} {event:?} {at}"))),
            run: run.into(),
            at,
            done,
            total,
            unsure: state.tasks.iter().filter(|task| task.is_in_doubt()).count(),
            task: None,
            until: None,
        }
    }

    /// The message that an event of the journal is worth, if any.
    pub(crate) fn about(event: &Event, run: &str, state: &State) -> Option<Self> {
        let about_run = |event| Self::new(event, run, state);
        let about_task = |event, task| Self {
            task: Some(harmless_id(task)),
            ..about_run(event)
        };
        match event {
            Event::Ended { end } => Some(about_run(match end {
                End::Finished => WakeEvent::Finished,
                End::Stopped { .. } | End::Interrupted => WakeEvent::Stopped,
                End::Failed { .. } | End::Refused { .. } => WakeEvent::Failed,
            })),
            Event::Moved { task, stage } => match stage {
                Stage::Parked { .. } => Some(about_task(WakeEvent::NeedsPerson, task)),
                Stage::Landed { landing } if !landing.doubts().is_empty() => {
                    Some(about_task(WakeEvent::NeedsPerson, task))
                }
                Stage::Landed { .. } => Some(about_task(WakeEvent::Landed, task)),
                _ => None,
            },
            Event::Waiting {
                until,
                cause: WaitCause::UsageLimit,
                ..
            } => Some(Self {
                until: Some(*until),
                ..about_run(WakeEvent::UsageLimit)
            }),
            Event::Workers { workers } if workers.is_empty() => {
                Some(about_run(WakeEvent::NoWorker))
            }
            _ => None,
        }
    }

    /// The message in one sentence.
    pub fn text(&self) -> String {
        let what = match (self.event, &self.task) {
            (WakeEvent::Test, _) => return "Ralph: this is a test".into(),
            (WakeEvent::Finished, _) => "finished".into(),
            (WakeEvent::Stopped, _) => "stopped with tasks left".into(),
            (WakeEvent::Failed, _) => "failed".into(),
            (WakeEvent::NeedsPerson, Some(task)) => format!("needs you for task {task}"),
            (WakeEvent::NeedsPerson, None) => {
                "needs you to bring it back; run `ralph monitor`".into()
            }
            (WakeEvent::UsageLimit, _) => {
                let until = self.until.unwrap_or(self.at).strftime("%F %R UTC");
                format!("is at a usage limit until {until}")
            }
            (WakeEvent::NoWorker, _) => "has no worker within reach, and waits for one".into(),
            (WakeEvent::Restarted, _) => "was restarted".into(),
            (WakeEvent::GaveUp, _) => "keeps crashing and was given up".into(),
            (WakeEvent::Landed, Some(task)) => format!("landed task {task}"),
            (WakeEvent::Landed, None) => "landed a task".into(),
        };
        let Self {
            run, done, total, ..
        } = self;
        let to_accept = match self.unsure {
            0 => String::new(),
            unsure => format!(", {unsure} for you to accept"),
        };
        format!("Ralph: {run} {what} ({done} of {total} done{to_accept})")
    }
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// An id comes from a file, and could otherwise spell a mention.
fn harmless_id(id: &TaskId) -> String {
    id.chars()
        .filter(|c| c.is_alphanumeric() || ".-_".contains(*c))
        .take(MAX_ID_CHARACTERS)
        .collect()
}
