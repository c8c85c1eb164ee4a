//! Finding marked processes on other systems, by a variable in their environment.

use std::process::Command;
use std::time::Duration;

use nix::unistd::Pid;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const VARIABLE: &str = "RALPH_PROCESS_MARK";

pub fn mark(command: &mut Command, mark: u64) {
    command.env(VARIABLE, mark.to_string());
}

pub fn marked(is_wanted: &dyn Fn(u64) -> bool) -> Vec<Pid> {
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    select(details, |pid, process| {
        mark_of(process).is_some_and(is_wanted).then_some(pid)
    })
}

fn mark_of(process: &Process) -> Option<u64> {
    process.environ().iter().find_map(|entry| {
        let value = entry.to_str()?.strip_prefix(VARIABLE)?.strip_prefix('=')?;
        value.parse().ok()
    })
}

/// The CPU time of `pids` other than `root`.
pub fn cpu_time(pids: &[Pid], root: Pid) -> Duration {
    let details = ProcessRefreshKind::nothing().with_cpu();
    let milliseconds = select(details, |pid, process| {
        let counts = pid != root && pids.contains(&pid);
        counts.then(|| process.accumulated_cpu_time())
    });
    Duration::from_millis(milliseconds.into_iter().sum())
}

fn select<T>(details: ProcessRefreshKind, pick: impl Fn(Pid, &Process) -> Option<T>) -> Vec<T> {
    let mut system = match System::new() {
        Ok(system) => system,
        Err(error) => {
            tracing::warn!(%error, "the processes of this machine cannot be listed");
            return vec![];
        }
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let processes = system.processes().iter();
    processes
        .filter_map(|(pid, process)| pick(Pid::from_raw(pid.as_u32().cast_signed()), process))
        .collect()
}
