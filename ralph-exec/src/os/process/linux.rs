//! Finding marked processes on Linux.
//!
//! The mark is the soft limit on file locks. The kernel has not enforced that limit since 2.4, but
//! still passes it on through `fork` and `exec`. So it survives `setsid`, a double fork and an
//! emptied environment.

#![allow(
    unsafe_code,
    reason = "nix has no `prlimit`, and a limit must be set between fork and exec"
)]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;
use procfs::process::Process;

pub fn mark(command: &mut Command, mark: u64) {
    let set_limit = move || {
        let (_, hard_limit) = getrlimit(Resource::RLIMIT_LOCKS)?;
        setrlimit(Resource::RLIMIT_LOCKS, mark, hard_limit)?;
        Ok(())
    };
    // SAFETY: both calls are plain system calls, which allocate nothing and take no lock.
    unsafe { command.pre_exec(set_limit) };
}

/// Every mark can be read here, so there is nothing to remember.
pub fn note_leader(_mark: u64, _pid: Pid) {}

pub fn forget_leader(_mark: u64) {}

pub fn marked(is_wanted: &dyn Fn(u64) -> bool) -> Vec<Pid> {
    // `procfs` would open the folder of every process, and only a few are wanted.
    let folders = match std::fs::read_dir("/proc") {
        Ok(folders) => folders,
        Err(error) => {
            tracing::warn!(%error, "the processes of this machine cannot be listed");
            return vec![];
        }
    };
    // A process that ends while it is being looked at gives an error, and is of no interest.
    folders
        .flatten()
        .filter_map(|folder| folder.file_name().to_str()?.parse().ok())
        .filter(|&pid| mark_of(pid).is_some_and(is_wanted) && is_alive(pid))
        .map(Pid::from_raw)
        .collect()
}

/// One system call, where reading `/proc/PID/limits` for every process would take milliseconds.
fn mark_of(pid: i32) -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is valid for writing, and a null new limit only reads.
    let status =
        unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &raw mut limit) };
    (status == 0).then_some(limit.rlim_cur)
}

/// A process whose first thread has ended shows as a zombie, while its other threads may run on.
fn is_alive(pid: i32) -> bool {
    Process::new(pid)
        .and_then(|process| process.stat())
        .is_ok_and(|stat| !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1)
}

/// The CPU time of `pids` and of their ended children, less what `root` used itself.
pub fn cpu_time(pids: &[Pid], root: Pid) -> Duration {
    let mut ticks = 0;
    for pid in pids {
        // One that has ended meanwhile is counted among its parent's children.
        let Ok(stat) = Process::new(pid.as_raw()).and_then(|process| process.stat()) else {
            continue;
        };
        ticks += (stat.cutime + stat.cstime).unsigned_abs();
        if *pid != root {
            ticks += stat.utime + stat.stime;
        }
    }
    Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64)
}
