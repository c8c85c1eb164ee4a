//! Doing for one run what its own processes no longer can. `ralph monitor` starts this.

use ralph_exec::notify::{Outbox, Wake, WakeEvent};
use ralph_exec::unattended::{self, Relaunch};
use ralph_exec::{End, Health, RunRef, State};

use super::spawn;
use crate::args::Role;
use crate::failure::{Failure, Result};
use crate::outbox;
use crate::request::Request;
use crate::terminal::outln;

/// What is wrong with a run.
pub enum Trouble {
    /// It was detached, and has lost both its supervisor and its watchdog.
    CrashedDetached,
    /// It was killed in somebody's terminal, and is theirs to start again.
    CrashedInForeground,
    /// It is detached and running, but nothing would restart it.
    NoWatchdog,
}

impl Trouble {
    pub fn of(run: &RunRef, relaunch: &Relaunch, state: &State) -> Option<Self> {
        match run.health(state) {
            Health::Crashed if relaunch.is_detached => Some(Self::CrashedDetached),
            Health::Crashed => Some(Self::CrashedInForeground),
            Health::Running if relaunch.is_detached && run.watchdog().is_none() => {
                Some(Self::NoWatchdog)
            }
            Health::Running | Health::Ended => None,
        }
    }
}

/// Mends what it can. Unless the run then has a supervisor to do it, delivers its messages.
pub async fn run(run: &RunRef, relaunch: &Relaunch, request: &Request) -> Result<()> {
    let outbox = outbox::of(run, request);
    let state = run.state()?;
    match Trouble::of(run, relaunch, &state) {
        Some(Trouble::CrashedDetached) => match bring_back(run, relaunch).await {
            Ok(()) => return Ok(()),
            Err(failure) => {
                ask_for_a_person(run, &state, &outbox);
                outln!("{}: {failure}", run.name);
            }
        },
        Some(Trouble::CrashedInForeground) => {
            outbox.post(&Wake::new(WakeEvent::Failed, &run.name, &state));
            unattended::abandon(run, "its process was killed".into())?;
            outln!(
                "{}: it was killed. Run `{}` in {} to go on",
                run.name,
                request.resume_command,
                relaunch.folder.display()
            );
        }
        Some(Trouble::NoWatchdog) => return replace_watchdog(run, relaunch),
        None => {}
    }
    let has_delivered_all = outbox.deliver().await;
    if !has_delivered_all {
        outln!(
            "{}: a message could not be delivered yet; see `ralph status`",
            run.name
        );
    }
    Ok(())
}

async fn bring_back(run: &RunRef, relaunch: &Relaunch) -> Result<()> {
    let missing = relaunch.missing_keys();
    if !missing.is_empty() {
        return Err(Failure::new(format!(
            "it needs {}. Set that and run `ralph monitor` again",
            missing.join(" and ")
        )));
    }
    let state = spawn::start_run(run, relaunch, Role::ReplacementWatchdog).await?;
    if let Some(End::Failed { .. } | End::Refused { .. }) = state.ended {
        outln!("{}: it could not go on; see `ralph report`", run.name);
    } else {
        outln!("{}: brought back", run.name);
    }
    Ok(())
}

fn ask_for_a_person(run: &RunRef, state: &State, outbox: &Outbox) {
    run.kill_jobs();
    // Every pass finds the same crash, and its time keeps it to one message.
    let crash = state.updated.to_string();
    outbox.post_once(&crash, &Wake::new(WakeEvent::NeedsPerson, &run.name, state));
}

fn replace_watchdog(run: &RunRef, relaunch: &Relaunch) -> Result<()> {
    // A watchdog without the keys could restart nothing, and the next pass reports a crash just as
    // well.
    if relaunch.missing_keys().is_empty() {
        spawn::start_watchdog(run, relaunch, Role::ReplacementWatchdog)?;
        outln!("{}: it has a new watchdog", run.name);
    }
    Ok(())
}
