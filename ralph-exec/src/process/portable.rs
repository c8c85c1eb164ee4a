//! Finding marked processes elsewhere, by a variable in their environment.

use std::process::Command;
use std::time::Duration;

use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const VARIABLE: &str = "RALPH_PROCESS_MARK";

pub fn mark(command: &mut Command, mark: u64) {
    command.env(VARIABLE, mark.to_string());
}

pub fn marked(is_wanted: &dyn Fn(u64) -> bool) -> Vec<Pid> {
    select(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |pid, process| {
        let mark = process
            .environ()
            .iter()
            .find_map(|entry| entry.to_str()?.strip_prefix(VARIABLE)?.strip_prefix('=')?.parse().ok())?;
        is_wanted(mark).then_some(pid)
    })
}

/// The CPU time of `pids` other than `root`.
pub fn cpu(pids: &[Pid], root: Pid) -> Duration {
    let times = select(ProcessRefreshKind::nothing().with_cpu(), |pid, process| {
        (pid != root && pids.contains(&pid)).then(|| Duration::from_millis(process.accumulated_cpu_time()))
    });
    times.into_iter().sum()
}

fn select<T>(details: ProcessRefreshKind, pick: impl Fn(Pid, &sysinfo::Process) -> Option<T>) -> Vec<T> {
    let Ok(mut system) = System::new() else { return vec![] };
    _ = system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    system
        .processes()
        .iter()
        .filter_map(|(pid, process)| pick(Pid::from_raw(pid.as_u32().cast_signed()), process))
        .collect()
}
