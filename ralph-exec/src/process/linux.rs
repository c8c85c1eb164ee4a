//! Finding marked processes on Linux.
//!
//! The mark is the soft limit on file locks. The kernel has not enforced that limit since 2.4, but still
//! passes it on through `fork` and `exec`, so it survives `setsid`, a double fork and an emptied environment.

#![allow(unsafe_code, reason = "nix has no `prlimit`, and a limit must be set between fork and exec")]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

/// `/proc` counts CPU time in hundredths of a second on every architecture in use.
const TICK: Duration = Duration::from_millis(10);

pub fn mark(command: &mut Command, mark: u64) {
    let set = move || Ok(setrlimit(Resource::RLIMIT_LOCKS, mark, getrlimit(Resource::RLIMIT_LOCKS)?.1)?);
    // SAFETY: both calls are plain system calls, which allocate nothing and take no lock.
    unsafe { command.pre_exec(set) };
}

pub fn marked(is_wanted: &dyn Fn(u64) -> bool) -> Vec<Pid> {
    let mark_of = |pid: i32| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for writing, and a null new limit only reads.
        (unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &raw mut limit) } == 0)
            .then_some(limit.rlim_cur)
    };
    let pids = std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| mark_of(*pid).is_some_and(is_wanted)).map(Pid::from_raw).filter(is_alive).collect()
}

/// A process whose first thread has ended shows as a zombie, while its other threads may run on.
fn is_alive(pid: &Pid) -> bool {
    const THREADS: usize = 17;
    let stat = stat(*pid);
    stat.first().is_some_and(|state| state != "Z" && state != "X")
        || stat.get(THREADS).and_then(|threads| threads.parse::<u32>().ok()) > Some(1)
}

/// The CPU time of `pids` and of their ended children, less what `root` used itself.
pub fn cpu(pids: &[Pid], root: Pid) -> Duration {
    const OWN: usize = 11;
    const CHILDREN: usize = 13;
    let ticks = |pid: &Pid| {
        let fields =
            stat(*pid).into_iter().take(CHILDREN + 2).skip(if *pid == root { CHILDREN } else { OWN });
        fields.filter_map(|field| field.parse::<u32>().ok()).map(|ticks| TICK * ticks).sum::<Duration>()
    };
    pids.iter().map(ticks).sum()
}

/// The fields of `/proc/PID/stat` after the command's name.
fn stat(pid: Pid) -> Vec<String> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    String::from_utf8_lossy(&stat)
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .map(String::from)
        .collect()
}
