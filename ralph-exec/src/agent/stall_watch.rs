//! Watching any agent's process for progress, and ending it when it has stalled.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use ralph_core::regex;
use ralph_core::text::{head, one_line, tail};
use tokio::time::{Instant, sleep_until, timeout};
use walkdir::WalkDir;

use super::cli::{AgentOutput, MAX_ERROR_BYTES, OutputReader};
use super::interface::{Launch, Reply};
use crate::model::{Ending, Step};
use crate::os::process::{Input, Output, Process, Streams, Tail};

/// How long an agent may take to exit after its result.
const EXIT_GRACE: Duration = Duration::from_secs(10);
/// How long an agent may take to obey a message that cancels its work.
const CANCEL_GRACE: Duration = Duration::from_secs(3);
/// Commands that use less than this part of one core are idling, as a waiting server does.
const BUSY_SHARE: f64 = 0.02;
const MAX_REMEMBERED_ACTIVITIES: usize = 50_000;
const MAX_STDERR_BYTES: usize = 600;
/// The status with which programs refuse their arguments.
const USAGE_ERROR: i32 = 2;

enum WatchEnd {
    Exited(i32),
    Stalled,
    /// It gave its result and did not exit.
    Lingered,
    Cancelled,
}

/// Runs `command` to its end, or until it stalls or is cancelled.
pub async fn run(
    command: Command,
    reader: Box<dyn OutputReader>,
    launch: &Launch<'_>,
    show_activity: &(dyn Fn(&str) + Sync),
) -> Reply {
    let mut process = match Process::start_tethered(command, Some(launch.mark), Streams::Apart) {
        Ok(process) => process,
        Err(error) => return Reply::ended(Ending::Fault(format!("it cannot be started: {error}"))),
    };
    let mut listener = Listener::new(reader, show_activity);
    let input = process.open_input();
    let greeting = listener.reader.greeting();
    let is_dialogue = greeting.is_some();
    input.send(greeting.unwrap_or_else(|| launch.prompt.into()));
    if is_dialogue {
        process.allow_long_lines();
    }
    listener.input = is_dialogue.then_some(input);

    let end = watch(&mut process, &mut listener, launch).await;
    let blameless_ending = listener.blameless_ending();
    if !matches!(end, WatchEnd::Exited(_)) {
        cancel(&mut process, &mut listener).await;
        process.stop(|output| listener.hear(output)).await;
    }

    let has_done_anything = !listener.seen.is_empty();
    let summary = listener.reader.finish(launch);
    let ending = match (end, summary.ending) {
        (WatchEnd::Cancelled, _) => Ending::Cancelled,
        (WatchEnd::Stalled, _) => match blameless_ending {
            Some(ending) => ending,
            None => Ending::Failed(format!(
                "the agent made no progress on {} heartbeats in a row",
                patience(launch).1
            )),
        },
        (_, Some(ending)) => ending,
        (WatchEnd::Lingered, None) => Ending::Done,
        (WatchEnd::Exited(0), None) if !is_dialogue => Ending::Done,
        (WatchEnd::Exited(code), None) => by_exit_code(code, has_done_anything, &listener.stderr),
    };
    Reply {
        ending,
        message: summary.message,
        usage: summary.usage,
        session: summary.session,
    }
}

/// Asks the agent to stop, if it can be asked. It then ends its commands and says what it spent.
async fn cancel(process: &mut Process, listener: &mut Listener<'_>) {
    let Some(message) = listener.reader.cancellation() else {
        return;
    };
    listener.note(AgentOutput::Send(message));
    let obedience = async {
        while !listener.reader.has_result() {
            match process.next().await {
                Output::Exit(_) => return,
                line => listener.hear(line),
            }
        }
    };
    if timeout(CANCEL_GRACE, obedience).await.is_err() {
        tracing::debug!("the agent did not obey the cancel");
    }
}

/// How many heartbeats in a row with no progress make a stall, as a number and as a word.
fn patience(launch: &Launch) -> (u32, &'static str) {
    match launch.role {
        // It only reads, so if it prints nothing but its answers it gives no sign of progress.
        Step::Audit => (6, "six"),
        _ => (2, "two"),
    }
}

async fn watch(
    process: &mut Process,
    listener: &mut Listener<'_>,
    launch: &Launch<'_>,
) -> WatchEnd {
    // This clock stands still while the machine sleeps, so a sleep is not taken for a stall.
    let mut next_check = Instant::now() + launch.heartbeat;
    let mut last_check = Sample::of(process);
    let mut idle_heartbeats = 0;
    let mut has_result = false;
    loop {
        tokio::select! {
            output = process.next() => match output {
                Output::Exit(code) => return WatchEnd::Exited(code),
                line => listener.hear(line),
            },
            () = launch.cancel.cancelled() => return WatchEnd::Cancelled,
            () = sleep_until(next_check) => {
                if has_result {
                    return WatchEnd::Lingered;
                }
                let this_check = Sample::of(process);
                if listener.has_news || this_check.shows_work_since(&last_check, launch) {
                    idle_heartbeats = 0;
                } else {
                    idle_heartbeats += 1;
                }
                if idle_heartbeats >= patience(launch).0 {
                    return WatchEnd::Stalled;
                }
                listener.has_news = false;
                last_check = this_check;
                next_check = Instant::now() + launch.heartbeat;
            }
        }
        if !has_result && listener.reader.has_result() {
            has_result = true;
            // An agent that is talked to exits when its input ends.
            listener.input = None;
            next_check = Instant::now() + EXIT_GRACE.min(launch.heartbeat);
        }
    }
}

/// The ending of an agent that exited before its work was done.
fn by_exit_code(code: i32, has_done_anything: bool, stderr: &Tail) -> Ending {
    let stderr = one_line(&tail(&stderr.text(), MAX_STDERR_BYTES));
    let said = if stderr.is_empty() {
        String::new()
    } else {
        format!(": {stderr}")
    };
    match code {
        129.. => Ending::Failed(format!("the agent was killed by signal {}", code - 128)),
        _ if has_done_anything => {
            Ending::Failed(format!("the agent exited with status {code}{said}"))
        }
        USAGE_ERROR => Ending::Fatal(format!(
            "the agent refused its arguments{said}. Upgrade it, or mend its command"
        )),
        _ => Ending::Fault(format!("it exited with status {code}{said}")),
    }
}

/// The signs of progress that do not show in an agent's output, at one moment.
struct Sample {
    at: SystemTime,
    cpu_time: Duration,
}

impl Sample {
    fn of(process: &Process) -> Self {
        Self {
            at: SystemTime::now(),
            cpu_time: process.descendants_cpu_time(),
        }
    }

    fn shows_work_since(&self, earlier: &Self, launch: &Launch<'_>) -> bool {
        let cpu_used = self.cpu_time.abs_diff(earlier.cpu_time);
        cpu_used > launch.heartbeat.mul_f64(BUSY_SHARE) || changed_since(launch.folder, earlier.at)
    }
}

/// A file that goes while it is being looked at is passed over. So is one dated in the future,
/// which would otherwise count as progress for ever.
pub fn changed_since(folder: &Path, since: SystemTime) -> bool {
    let now = SystemTime::now();
    WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok()?.modified().ok())
        .any(|modified| since < modified && modified <= now)
}

/// Tells news from repetition in an agent's output.
struct Listener<'a> {
    reader: Box<dyn OutputReader>,
    show_activity: &'a (dyn Fn(&str) + Sync),
    /// Open while the agent is being talked to.
    input: Option<Input>,
    stderr: Tail,
    hasher: RandomState,
    /// The hashes of the activities so far.
    seen: HashSet<u64>,
    has_news: bool,
    /// Whether the latest activity had been seen before.
    is_repeating: bool,
    /// `None` if something was done since.
    latest_retry: Option<String>,
}

impl<'a> Listener<'a> {
    fn new(reader: Box<dyn OutputReader>, show_activity: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            reader,
            show_activity,
            stderr: Tail::new(2000),
            hasher: RandomState::new(),
            seen: HashSet::new(),
            has_news: false,
            is_repeating: false,
            input: None,
            latest_retry: None,
        }
    }

    /// How it has ended if it has stalled, unless that counts against the task.
    fn blameless_ending(&self) -> Option<Ending> {
        match &self.latest_retry {
            Some(retry) => Some(Ending::Outage(retry.clone())),
            None if self.is_repeating => None,
            None => self.reader.ending_if_silent(),
        }
    }

    fn hear(&mut self, output: Output) {
        match output {
            Output::Stdout(line) => {
                for output in self.reader.line(&line) {
                    self.note(output);
                }
            }
            Output::Stderr(line) => {
                // The frames of a stack trace would push out the error above them.
                if !regex!(r"^\s+at \S").is_match(&line) {
                    self.stderr.push(&line);
                }
                (self.show_activity)(&line);
            }
            Output::Exit(_) => {}
        }
    }

    fn note(&mut self, output: AgentOutput) {
        match output {
            AgentOutput::Activity(text) => {
                if self.seen.len() >= MAX_REMEMBERED_ACTIVITIES {
                    self.seen.clear();
                }
                self.is_repeating = !self.seen.insert(self.hasher.hash_one(&text));
                self.has_news |= !self.is_repeating;
                self.latest_retry = None;
                (self.show_activity)(&text);
            }
            AgentOutput::Send(message) => {
                if let Some(input) = &self.input {
                    input.send(message);
                }
            }
            AgentOutput::Remark(text) => (self.show_activity)(&text),
            AgentOutput::Thinking => self.has_news = true,
            AgentOutput::Retry(text) => {
                self.latest_retry = Some(head(&one_line(&text), MAX_ERROR_BYTES));
                (self.show_activity)(&text);
            }
        }
    }
}
