//! One line for each event that is worth one.

use anstyle::Style;
use jiff::Timestamp;
use ralph_core::text::{count, head, one_line, some_of};
use ralph_exec::{
    Baseline, BaselineStatus, End, Event, Landing, Penalty, Record, Stage, State, Step, WaitCause,
};

use super::phase::RunPhase;
use super::workers::worker_line;
use crate::format::local_time;
use crate::terminal::{DIM, ERROR, SUCCESS, WARNING, outln};

const MAX_LINE_BYTES: usize = 600;
const PLAIN: Style = Style::new();

struct Message {
    style: Style,
    text: String,
}

impl Message {
    fn new(style: Style, text: impl Into<String>) -> Self {
        Self {
            style,
            text: text.into(),
        }
    }
}

/// Prints the line for `record`, if it has one.
pub fn print(record: &Record, state: &State) {
    if let Some(line) = line(record, state) {
        outln!("{line}");
    }
}

/// The line for `record`, given the state after it.
pub fn line(record: &Record, state: &State) -> Option<String> {
    let Message { style, text } = describe(&record.event, state)?;
    let time = local_time(record.at, "%T");
    let text = head(&one_line(&text), MAX_LINE_BYTES);
    Some(format!("{DIM}{time}{DIM:#} {style}{text}{style:#}"))
}

/// What a task landed on, and who waived the failing test if anyone did.
pub fn evidence(landing: &Landing) -> String {
    let mut text = landing.evidence.to_string();
    if let Some(waiver) = landing.waived_by {
        text += &format!(", {waiver}");
    }
    if landing.audit.is_some() {
        text += "; audited";
    }
    text
}

/// What the auditor left for a person to look at.
pub fn doubts(landing: &Landing) -> String {
    let doubts = landing.doubts().into_iter();
    let doubts: Vec<String> = doubts
        .map(|doubt| format!("“{}”: {}", doubt.subject, doubt.because))
        .collect();
    format!("the auditor is unsure of {}", doubts.join("; and of "))
}

fn describe(event: &Event, state: &State) -> Option<Message> {
    let message = match event {
        Event::Started { task, step, .. } => job_started(task.as_deref(), *step, state)?,
        Event::Checked { baseline } => baseline_checked(baseline)?,
        Event::Moved { task, stage } => task_moved(task, stage, state)?,
        Event::Refused {
            task,
            refusal,
            penalty,
        } => work_refused(task, &refusal.reason, *penalty),
        Event::Added { task, .. } => {
            Message::new(PLAIN, format!("{} added: {}", task.id, task.title()))
        }
        Event::Accepted { task } => Message::new(SUCCESS, format!("{task} was accepted")),
        Event::Guided { task, text } => Message::new(PLAIN, format!("{task} was told: {text}")),
        Event::Waiting {
            agent,
            until,
            cause,
            message,
        } => agent_waiting(agent, *until, *cause, message),
        Event::Workers { workers } if workers.is_empty() => {
            Message::new(WARNING, "no worker is within reach")
        }
        Event::Workers { workers } => {
            let lines = Vec::from_iter(workers.iter().map(|worker| worker_line(worker, None)));
            Message::new(DIM, format!("workers: {}", lines.join("; ")))
        }
        Event::Paused { paused: true } => Message::new(WARNING, "paused"),
        Event::Paused { paused: false } => Message::new(WARNING, "resumed"),
        Event::Reviewed { findings, .. } => Message::new(
            PLAIN,
            format!("acceptance found {}", count(*findings, "fault")),
        ),
        Event::Notice { text } => Message::new(WARNING, text),
        Event::Stopping {
            end: End::Interrupted,
        } => Message::new(
            WARNING,
            "saving the work and stopping; a second Ctrl-C stops at once",
        ),
        Event::Ended { end } => run_ended(end),
        _ => return None,
    };
    Some(message)
}

fn job_started(task: Option<&str>, step: Step, state: &State) -> Option<Message> {
    match step {
        Step::Baseline => Some(Message::new(DIM, "running the checks before any work")),
        Step::Acceptance => Some(Message::new(
            PLAIN,
            "acceptance: an agent is trying the product as a whole",
        )),
        Step::Tests | Step::Build | Step::Audit | Step::Repair | Step::Replan => {
            Some(task_job_started(task?, step, state))
        }
        // For a gate or a landing, the line for its outcome says enough.
        _ => None,
    }
}

fn task_job_started(id: &str, step: Step, state: &State) -> Message {
    let task = state.task(id);
    let mut job = match task.map(|task| &task.stage) {
        Some(Stage::Disputing { .. }) => "referee".to_owned(),
        _ => step.to_string(),
    };
    if let Some(task) = task
        && task.attempts > 0
        && step.is_agent()
    {
        job += &format!(" (attempt {})", task.attempts + 1);
    }
    Message::new(PLAIN, format!("{id} {job}: {}", title(id, state)))
}

fn baseline_checked(baseline: &Baseline) -> Option<Message> {
    match baseline.status {
        BaselineStatus::EmptyProject => Some(Message::new(
            PLAIN,
            "the project is empty, so the first task runs alone and founds it",
        )),
        BaselineStatus::Red => Some(Message::new(
            WARNING,
            "the checks are red, so a first task mends them",
        )),
        BaselineStatus::Unchecked | BaselineStatus::Ready => baseline_caveat(baseline),
    }
}

fn baseline_caveat(baseline: &Baseline) -> Option<Message> {
    if !baseline.known_failures.is_empty() {
        let tests = some_of(&baseline.known_failures);
        let text = format!("failing already, and not held against any task: {tests}");
        return Some(Message::new(WARNING, text));
    }
    if !baseline.by_exit_code.is_empty() {
        let checks = some_of(&baseline.by_exit_code);
        let text = format!("judged by exit code, for want of single test results: {checks}");
        return Some(Message::new(DIM, text));
    }
    None
}

fn task_moved(id: &str, stage: &Stage, state: &State) -> Option<Message> {
    let message = match stage {
        Stage::Landed { landing } if !landing.doubts().is_empty() => Message::new(
            WARNING,
            format!("{id} landed with its box open: {}", doubts(landing)),
        ),
        Stage::Landed { landing } => Message::new(
            SUCCESS,
            format!("{id} landed: {} ({})", title(id, state), evidence(landing)),
        ),
        Stage::Parked { question, .. } => match question {
            Some(question) => Message::new(WARNING, format!("{id} is blocked: {question}")),
            None => Message::new(ERROR, format!("{id} is parked")),
        },
        Stage::Skipped => Message::new(WARNING, format!("{id} is skipped")),
        Stage::TakenOver { .. } => Message::new(WARNING, format!("{id} is taken over")),
        _ => return None,
    };
    Some(message)
}

fn work_refused(id: &str, reason: &str, penalty: Penalty) -> Message {
    if penalty == Penalty::Free {
        Message::new(WARNING, format!("{id} needs a repair: {reason}"))
    } else {
        Message::new(ERROR, format!("{id} refused: {reason}"))
    }
}

fn agent_waiting(agent: &str, until: Timestamp, cause: WaitCause, error: &str) -> Message {
    let problem = match cause {
        WaitCause::UsageLimit => "is at its usage limit",
        _ => "failed",
    };
    let until = local_time(until, "%a %T");
    Message::new(
        WARNING,
        format!("{agent} {problem}, and rests until {until} ({error})"),
    )
}

fn run_ended(end: &End) -> Message {
    let style = match end {
        End::Finished => SUCCESS,
        _ => WARNING,
    };
    Message::new(style, RunPhase::after(end).to_string())
}

fn title<'a>(id: &str, state: &'a State) -> &'a str {
    state.task(id).map_or("", |task| task.entry.title())
}
