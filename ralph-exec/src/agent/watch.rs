//! Watching an agent's process for progress, and ending it when there is none.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use ralph_core::text::{head, one_line, tail};
use tokio::time::{Instant, sleep_until};

use super::program::{Heard, Reader};
use super::{Ending, Launch, Reply};
use crate::process::{Next, Process, Tail};

const IDLE_CHECKS: u32 = 2;
const EXIT_GRACE: Duration = Duration::from_secs(10);
/// Commands that use less than this part of one core are idling, as a waiting server does.
const BUSY_SHARE: f64 = 0.02;
const MAX_REMEMBERED: usize = 50_000;

/// Why the watching ended.
enum Reason {
    Exited(i32),
    Stalled,
    Lingered,
    Cancelled,
}

struct Watch<'a> {
    reader: Box<dyn Reader>,
    activity: &'a (dyn Fn(&str) + Sync),
    stderr: Tail,
    hasher: RandomState,
    seen: HashSet<u64>,
    has_news: bool,
    /// The latest retry, unless something was done since.
    chatter: Option<String>,
}

pub(super) async fn supervise(
    command: Command,
    reader: Box<dyn Reader>,
    launch: &Launch<'_>,
    activity: &(dyn Fn(&str) + Sync),
) -> Reply {
    let mut process = match Process::start(command, Some(launch.mark), false) {
        Ok(process) => process.feed(launch.prompt.into()),
        Err(error) => {
            return Reply {
                ending: Ending::Fault(format!("it cannot be started: {error}")),
                ..Reply::default()
            };
        }
    };
    let mut watch = Watch {
        reader,
        activity,
        stderr: Tail::new(2000),
        hasher: RandomState::new(),
        seen: HashSet::new(),
        has_news: false,
        chatter: None,
    };
    let reason = watch.follow(&mut process, launch).await;
    if !matches!(reason, Reason::Exited(_)) {
        process.stop(|line| watch.hear(line)).await;
    }
    let (settled, reply) = watch.reader.finish(launch);
    let stderr = one_line(&tail(&watch.stderr.text(), 600));
    let said = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
    let ending = match (reason, settled) {
        (Reason::Cancelled, _) => Ending::Cancelled,
        (Reason::Stalled, _) => watch.chatter.map_or(
            Ending::Failed("the agent made no progress on two heartbeats in a row".into()),
            Ending::Outage,
        ),
        (_, Some(ending)) => ending,
        (Reason::Exited(0) | Reason::Lingered, None) => Ending::Done,
        (Reason::Exited(code @ 129..), None) => {
            Ending::Failed(format!("the agent was killed by signal {}", code - 128))
        }
        (Reason::Exited(2), None) if watch.seen.is_empty() => {
            Ending::Fatal(format!("the agent refused its arguments{said}. Upgrade it, or mend its command"))
        }
        (Reason::Exited(code), None) if watch.seen.is_empty() => {
            Ending::Fault(format!("it exited with status {code}{said}"))
        }
        (Reason::Exited(code), None) => Ending::Failed(format!("the agent exited with status {code}{said}")),
    };
    Reply { ending, ..reply }
}

impl Watch<'_> {
    async fn follow(&mut self, process: &mut Process, launch: &Launch<'_>) -> Reason {
        // The clock stands still while the machine sleeps, and each check is timed from the one before.
        let mut next_check = Instant::now() + launch.heartbeat;
        let (mut checked_at, mut cpu, mut idle, mut is_over) = (SystemTime::now(), Duration::ZERO, 0, false);
        loop {
            tokio::select! {
                next = process.next() => match next {
                    Next::Exit(code) => return Reason::Exited(code),
                    line => self.hear(line),
                },
                () = launch.cancel.cancelled() => return Reason::Cancelled,
                () = sleep_until(next_check) => {
                    if is_over {
                        return Reason::Lingered;
                    }
                    let earlier = std::mem::replace(&mut cpu, process.descendants_cpu());
                    let is_busy = cpu.abs_diff(earlier) > launch.heartbeat.mul_f64(BUSY_SHARE);
                    let since = std::mem::replace(&mut checked_at, SystemTime::now());
                    let progressed = std::mem::take(&mut self.has_news) || is_busy || changed_since(launch.folder, since);
                    idle = if progressed { 0 } else { idle + 1 };
                    if idle >= IDLE_CHECKS {
                        return Reason::Stalled;
                    }
                    next_check = Instant::now() + launch.heartbeat;
                }
            }
            if self.reader.is_over() && !std::mem::replace(&mut is_over, true) {
                next_check = Instant::now() + EXIT_GRACE.min(launch.heartbeat);
            }
        }
    }

    fn hear(&mut self, output: Next) {
        let heard = match output {
            Next::Stdout(line) => self.reader.line(&line),
            Next::Stderr(line) => {
                self.stderr.push(&line);
                return (self.activity)(&line);
            }
            Next::Exit(_) => return,
        };
        for heard in heard {
            match heard {
                Heard::Activity(text) => {
                    if self.seen.len() >= MAX_REMEMBERED {
                        self.seen.clear();
                    }
                    self.has_news |= self.seen.insert(self.hasher.hash_one(&text));
                    self.chatter = None;
                    (self.activity)(&text);
                }
                Heard::Thinking => self.has_news = true,
                Heard::Chatter(text) => {
                    (self.activity)(&text);
                    self.chatter = Some(head(&one_line(&text), 400));
                }
            }
        }
    }
}

fn changed_since(folder: &Path, since: SystemTime) -> bool {
    let modified = |entry: walkdir::DirEntry| entry.metadata().ok()?.modified().ok();
    let now = SystemTime::now();
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter_map(modified)
        .any(|time| time > since && time <= now)
}
