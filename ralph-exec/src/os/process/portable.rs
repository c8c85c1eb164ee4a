//! Finding marked processes on other systems, by a variable in their environment.
//!
//! Apple's own programs hide theirs, so a process also counts if its parent does, or if it is in the
//! session of one that does.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::Duration;

use nix::unistd::{Pid, getsid};
use parking_lot::Mutex;
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const VARIABLE: &str = "RALPH_PROCESS_MARK";

static LEADERS: Mutex<BTreeMap<u64, Pid>> = Mutex::new(BTreeMap::new());

pub fn mark(command: &mut Command, mark: u64) {
    command.env(VARIABLE, mark.to_string());
}

/// Notes the process that was given `mark`, which leads a session of its own.
pub fn note_leader(mark: u64, pid: Pid) {
    LEADERS.lock().insert(mark, pid);
}

/// Its id may be another's from now on.
pub fn forget_leader(mark: u64) {
    LEADERS.lock().remove(&mark);
}

pub fn marked(is_wanted: &dyn Fn(u64) -> bool) -> Vec<Pid> {
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let processes = select(details, |pid, process| {
        (process.status() != ProcessStatus::Zombie).then(|| Relations {
            pid,
            parent: process
                .parent()
                .map(|parent| Pid::from_raw(parent.as_u32().cast_signed())),
            session: getsid(Some(pid)).ok(),
            is_marked: mark_of(process).is_some_and(is_wanted),
        })
    });
    let leaders = LEADERS.lock();
    let sessions = leaders.iter().filter(|(mark, _)| is_wanted(**mark));
    family(&processes, sessions.map(|(_, pid)| *pid).collect())
}

struct Relations {
    pid: Pid,
    parent: Option<Pid>,
    session: Option<Pid>,
    is_marked: bool,
}

/// The marked processes, those in `sessions`, and all that descend from any of them.
fn family(processes: &[Relations], mut sessions: BTreeSet<Pid>) -> Vec<Pid> {
    let mut members = BTreeSet::new();
    loop {
        let known = members.len();
        for process in processes {
            if process.is_marked
                || process
                    .parent
                    .is_some_and(|parent| members.contains(&parent))
                || process
                    .session
                    .is_some_and(|session| sessions.contains(&session))
            {
                members.insert(process.pid);
                sessions.extend(process.session);
            }
        }
        if members.len() == known {
            return members.into_iter().collect();
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_hides_its_mark_is_found_by_its_relations() {
        let processes = [
            (2, 1, 2, false),
            (14, 13, 14, false),
            (13, 1, 10, false),
            (21, 1, 20, false),
            (22, 1, 20, true),
        ];
        let processes = processes.map(|(pid, parent, session, is_marked)| Relations {
            pid: Pid::from_raw(pid),
            parent: Some(Pid::from_raw(parent)),
            session: Some(Pid::from_raw(session)),
            is_marked,
        });
        let found = family(&processes, [Pid::from_raw(10)].into());
        assert_eq!(found, [13, 14, 21, 22].map(Pid::from_raw));
    }
}
