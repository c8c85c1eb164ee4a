//! Starting this program again, in the background.

use std::fs;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use ralph_exec::notify::Undelivered;
use ralph_exec::unattended::{Relaunch, Tmux};
use ralph_exec::{Event, RunRef, State};

use crate::args::Role;
use crate::display::{events, log_file};
use crate::failure::{Failure, OrCannot, Result};
use crate::files::if_present;

/// How long a message is tried again after its run has ended. `ralph monitor` takes over from
/// there.
pub const DELIVERY_TIME: Duration = Duration::from_hours(6);
const WATCHDOG_START_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(25);
const QUOTED_LOG_BYTES: u64 = 2000;

/// The arguments that make this program take `role` for `run`.
pub fn arguments(role: Role, run: &RunRef) -> Vec<String> {
    let role = role.to_possible_value().expect("every role has a name");
    vec![
        "background".into(),
        role.get_name().into(),
        run.folder.to_string_lossy().into(),
    ]
}

/// How `run` was started, unless that was through the library.
pub fn relaunch_of(run: &RunRef) -> Result<Option<Relaunch>> {
    let Some(mut relaunch) = Relaunch::of(run)? else {
        return Ok(None);
    };
    // An upgrade may have moved the program since.
    if !relaunch.program.exists() {
        relaunch.program = std::env::current_exe().or_cannot("find this program")?;
    }
    Ok(Some(relaunch))
}

/// Leaves the messages that are still waiting to a process of their own.
pub fn deliver_later(run: &RunRef) -> Result<()> {
    if has_stranded_messages(run)
        && let Some(relaunch) = relaunch_of(run)?
    {
        relaunch.spawn_detached(&arguments(Role::Deliver, run))?;
    }
    Ok(())
}

/// Whether messages are waiting, with no supervisor to deliver them.
pub fn has_stranded_messages(run: &RunRef) -> bool {
    let is_waiting = |message: &Undelivered| !message.is_given_up;
    run.supervisor().is_none() && run.undelivered().iter().any(is_waiting)
}

pub fn start_watchdog(run: &RunRef, relaunch: &Relaunch, role: Role) -> Result<()> {
    let arguments = arguments(role, run);
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    Ok(Tmux::of(run).start(relaunch, "watchdog", &arguments)?)
}

/// Starts a watchdog, and prints the run's events until its first checks are over or it has ended.
pub async fn start_run(run: &RunRef, relaunch: &Relaunch, role: Role) -> Result<State> {
    let mut follower = run.follow();
    // What is in the journal already belongs to earlier starts.
    follower.catch_up(|_, _| {})?;
    remove_earlier_log(run);
    start_watchdog(run, relaunch, role)?;

    let began = Instant::now();
    let mut has_started = false;
    loop {
        // Asked before the journal is read, so that nothing written just before the exit is missed.
        let is_watchdog_gone = is_watchdog_gone(run, began);
        follower.catch_up(|record, state| {
            if !has_started {
                events::print(record, state);
                has_started = matches!(record.event, Event::Checked { .. } | Event::Ended { .. });
            }
        })?;
        if has_started {
            return Ok(follower.state);
        }
        if is_watchdog_gone {
            let log = log_file::tail(&run.supervisor_log(), QUOTED_LOG_BYTES);
            return Err(Failure::new(format!(
                "the run did not start. Run it without `--detach` to see more.\n\n{log}"
            )));
        }
        tokio::time::sleep(POLL).await;
    }
}

fn remove_earlier_log(run: &RunRef) {
    let path = run.supervisor_log();
    if let Err(error) = if_present(fs::remove_file(&path)) {
        // The supervisor appends to the log, so the run can still start.
        tracing::warn!(%error, ?path, "cannot remove the earlier log");
    }
}

fn is_watchdog_gone(run: &RunRef, began: Instant) -> bool {
    // The watchdog makes the log only once it holds its lock.
    let should_hold_lock = run.supervisor_log().exists() || began.elapsed() > WATCHDOG_START_TIME;
    should_hold_lock && run.watchdog().is_none()
}
