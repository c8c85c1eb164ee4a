//! Keeping a detached supervisor alive.

use std::fs::File;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::Relaunch;
use crate::error::{At, Error, Result};
use crate::journal::{Journal, holder};
use crate::machine::{End, Event, State};
use crate::registry::RunRef;
use crate::wake::{Courier, Happening, Wake};

const POLL: Duration = Duration::from_millis(500);
/// Counted in polls and not by the clock, so that a machine that slept is not taken for a freeze.
const FROZEN_POLLS: u32 = 16;
/// Before its first heartbeat a supervisor may be saving a large worktree.
const STARTING_POLLS: u32 = 600;
/// Restarts without a landing between them.
const MAX_RESTARTS: u32 = 5;

/// Whether a run is being looked after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Its supervisor, or a watchdog that is about to start one, is alive.
    Running,
    /// It ended, and said so.
    Ended,
    /// It has not ended, and nobody is running it.
    Crashed,
}

impl RunRef {
    /// Whether it is being looked after, given its `state`.
    pub fn health(&self, state: &State) -> Health {
        match (state.is_open(), self.supervisor().or_else(|| self.watchdog())) {
            (false, _) => Health::Ended,
            (true, Some(_)) => Health::Running,
            (true, None) => Health::Crashed,
        }
    }

    /// The process that watches over it.
    pub fn watchdog(&self) -> Option<u32> {
        holder(&self.folder.join("watchdog"))
    }

    /// Where a detached supervisor prints.
    pub fn supervisor_log(&self) -> std::path::PathBuf {
        self.folder.join("supervisor.log")
    }

    /// Kills a supervisor whose heartbeat is old and stays so, and its watchdog. Says whether there was one.
    pub async fn end_if_frozen(&self) -> bool {
        let beat = self.heartbeat();
        if self.supervisor().is_none()
            || beat.is_none_or(|beat| Timestamp::now().duration_since(beat) < SignedDuration::from_mins(5))
        {
            return false;
        }
        sleep(POLL * 6).await;
        let frozen = [self.watchdog(), self.supervisor()]
            .into_iter()
            .flatten()
            .filter(|pid| *pid > 1 && self.heartbeat() == beat);
        let killed =
            frozen.filter(|pid| kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).is_ok()).count() > 0;
        sleep(POLL).await;
        killed
    }

    /// Records that a crashed run will not be brought back.
    pub fn abandon(&self, reason: String) -> Result<()> {
        let (mut journal, state) = Journal::open(&self.folder)?;
        self.kill_jobs();
        journal.write(
            state.is_open().then_some(Event::Ended { end: End::Failed { reason } }).into_iter().collect(),
        )
    }
}

/// Runs the supervisor until its run ends, and starts it again whenever it dies or freezes.
/// `observe` is called with the run's state twice a second.
pub async fn watch_over(
    run: &RunRef,
    relaunch: &Relaunch,
    courier: &Courier,
    mut observe: impl FnMut(&State),
) -> Result<()> {
    let _lock = crate::journal::take_lock(&run.folder.join("watchdog"))?;
    let mut follower = run.follow();
    follower.catch_up(|_, _| {})?;
    let (mut restarts, mut done) = (0, follower.state.progress().0);
    let mut was_running = follower.state.is_open();
    loop {
        if was_running {
            courier.post(&Wake::new(Happening::Restarted, &run.name, &follower.state));
        }
        let mut child = start(run, relaunch)?;
        let (first_beat, mut still) = (run.heartbeat(), 0);
        let mut beat = first_beat;
        let status = loop {
            if let Ok(status) = timeout(POLL, child.wait()).await {
                break status.at(&relaunch.program)?;
            }
            follower.catch_up(|_, _| {})?;
            observe(&follower.state);
            still = if std::mem::replace(&mut beat, run.heartbeat()) == beat { still + 1 } else { 0 };
            if still
                >= if beat != first_beat && follower.state.is_open() { FROZEN_POLLS } else { STARTING_POLLS }
            {
                _ = child.start_kill();
            }
        };
        follower.catch_up(|_, _| {})?;
        let state = &follower.state;
        if !state.is_open() {
            return Ok(());
        }
        // A second Ctrl-C leaves the run open, but it is still the user who stopped it.
        if state.stopping == Some(End::Interrupted) {
            return run.steer(crate::Steer::Stop);
        }
        run.kill_jobs();
        restarts = if std::mem::replace(&mut done, state.progress().0) < done { 1 } else { restarts + 1 };
        if restarts > MAX_RESTARTS {
            courier.post(&Wake::new(Happening::GaveUp, &run.name, state));
            let log = run.supervisor_log();
            run.abandon(format!(
                "the supervisor ended {restarts} times in a row, last with {status}. See {}",
                log.display()
            ))?;
            return Err(Error::unready("the supervisor keeps ending", format!("See {}", log.display())));
        }
        sleep(Duration::from_millis(250) * (1 << restarts)).await;
        follower.catch_up(|_, _| {})?;
        was_running = follower.state.is_open();
        if !was_running {
            return Ok(());
        }
    }
}

fn start(run: &RunRef, relaunch: &Relaunch) -> Result<Child> {
    let path = run.supervisor_log();
    let log = File::options().create(true).append(true).open(&path).at(&path)?;
    let mut command = relaunch.command(&relaunch.args);
    // In a session of its own, the run outlives the loss of the tmux server.
    crate::process::detach(command.stdout(log.try_clone().at(&path)?).stderr(log));
    tokio::process::Command::from(command).spawn().at(&relaunch.program)
}
