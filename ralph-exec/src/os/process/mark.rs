//! Finding every descendant of a process, even one that has left its group and its session.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_core::text::stable_hash;

#[cfg(target_os = "linux")]
use super::linux as platform;
#[cfg(not(target_os = "linux"))]
use super::portable as platform;

const SERIAL_BITS: u32 = 24;
/// Bounded, because a process that is stuck in the kernel outlasts any signal.
const KILL_ROUNDS: u32 = 400;
const KILL_PAUSE: Duration = Duration::from_millis(5);

/// A number that every descendant of a process inherits. Its high bits name the run, so that the
/// run's orphans can be found after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessMark(pub(super) u64);

impl ProcessMark {
    /// A new mark within the run with this id.
    pub fn new(run: &str) -> Self {
        static MARKS_MADE: AtomicU64 = AtomicU64::new(0);
        let serial = MARKS_MADE.fetch_add(1, Ordering::Relaxed) % (1 << SERIAL_BITS);
        Self((run_bits(run) << SERIAL_BITS) | serial)
    }

    /// A new mark for a process that belongs to no run.
    pub fn outside_any_run() -> Self {
        Self::new(&format!("process {}", std::process::id()))
    }

    pub(super) fn put_on(self, command: &mut Command) {
        platform::mark(command, self.0);
    }

    /// `pid` is the process that it was put on.
    pub(super) fn note_leader(self, pid: Pid) {
        platform::note_leader(self.0, pid);
    }

    pub(super) fn forget_leader(self) {
        platform::forget_leader(self.0);
    }

    /// The living processes that have it.
    pub(super) fn members(self) -> Vec<Pid> {
        platform::marked(&|mark| mark == self.0)
    }

    /// The CPU time of its members, less what `root` used itself.
    pub(super) fn cpu_time(self, root: Pid) -> Duration {
        platform::cpu_time(&self.members(), root)
    }

    pub(super) fn kill_members(self) {
        kill_until_gone(|| self.members());
    }
}

/// Kills every process that a job of this run started, and waits until they are gone.
pub fn kill_run(run: &str) {
    let own = run_bits(run);
    kill_until_gone(|| platform::marked(&|mark| mark >> SERIAL_BITS == own));
}

/// Signals these processes, and says whether any was there to get it.
pub(super) fn signal_all(pids: Vec<Pid>, signal: Signal) -> bool {
    let mut reached_any = false;
    for pid in pids {
        // It may have ended since it was found.
        if kill(pid, signal).is_ok() {
            reached_any = true;
        }
    }
    reached_any
}

/// The top bit is left clear, so that no mark means "unlimited".
fn run_bits(run: &str) -> u64 {
    stable_hash(run) >> (SERIAL_BITS + 1)
}

fn kill_until_gone(find: impl Fn() -> Vec<Pid>) {
    for _ in 0..KILL_ROUNDS {
        let found = find();
        if found.is_empty() {
            return;
        }
        signal_all(found, Signal::SIGKILL);
        std::thread::sleep(KILL_PAUSE);
    }
    tracing::warn!(pids = ?find(), "these processes outlast SIGKILL");
}
