//! Keeping a detached supervisor alive.

use std::fs::File;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_core::text::{head, one_line};
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::Relaunch;
use crate::error::{At, Error, Result};
use crate::journal::{Follower, Journal, holder};
use crate::machine::{End, Event, State, Steer};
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
        let frozen =
            [self.watchdog(), self.supervisor()].into_iter().flatten().filter(|_| self.heartbeat() == beat);
        let killed = frozen.filter(|pid| end(*pid)).count() > 0;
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
/// One that is running already is adopted, and a run that has ended is left so unless `may_begin`.
/// `observe` is called with the run's state twice a second.
pub async fn watch_over(
    run: &RunRef,
    relaunch: &Relaunch,
    courier: &Courier,
    may_begin: bool,
    observe: impl FnMut(&State),
) -> Result<()> {
    let _lock = crate::journal::take_lock(&run.folder.join("watchdog"))?;
    let mut watch = Watch { run, follower: run.follow(), observe };
    let watched = watch.keep_alive(relaunch, courier, may_begin).await;
    let state = &watch.follower.state;
    if let Err(error) = &watched
        && state.is_open()
        && run.supervisor().is_none()
    {
        courier.post(&Wake::new(Happening::GaveUp, &run.name, state));
        run.abandon(error.to_string())?;
    }
    watched
}

struct Watch<'a, F> {
    run: &'a RunRef,
    follower: Follower,
    observe: F,
}

impl<F: FnMut(&State)> Watch<'_, F> {
    async fn keep_alive(
        &mut self,
        relaunch: &Relaunch,
        courier: &Courier,
        mut may_begin: bool,
    ) -> Result<()> {
        let run = self.run;
        let (mut restarts, mut done) = (0, self.state()?.progress().0);
        loop {
            // In this order, because a supervisor ends its run before it lets go of it.
            let is_vacant = run.supervisor().is_none();
            if !std::mem::take(&mut may_begin) && !self.state()?.is_open() {
                return Ok(());
            }
            let child = is_vacant.then(|| start(run, relaunch)).transpose()?;
            let ending = self.follow(child).await?;
            let state = self.state()?;
            if !state.is_open() {
                return Ok(());
            }
            // However it ended, it is still the user who stopped it.
            if state.stopping == Some(End::Interrupted)
                || run.inbox().iter().any(|(_, order)| *order == Steer::Stop)
            {
                return run.stop().map(|unsent| unsent.iter().for_each(|wake| courier.post(wake)));
            }
            run.kill_jobs();
            restarts = if std::mem::replace(&mut done, state.progress().0) < done { 1 } else { restarts + 1 };
            if restarts > MAX_RESTARTS {
                let log = std::fs::read_to_string(run.supervisor_log()).unwrap_or_default();
                let said = log
                    .rfind("\nerror")
                    .map(|start| format!(" ({})", head(&one_line(log[start..].trim()), 400)));
                let cause = format!(
                    "the supervisor ended {restarts} times in a row, last with {ending}{}",
                    said.unwrap_or_default()
                );
                return Err(Error::unready(cause, format!("See {}", run.supervisor_log().display())));
            }
            sleep(Duration::from_millis(250) * (1 << restarts)).await;
        }
    }

    /// Waits until the supervisor ends, or ends it if it freezes, and says how. An adopted one is no `child`.
    async fn follow(&mut self, mut child: Option<Child>) -> Result<String> {
        let run = self.run;
        let (first_beat, mut still) = (child.as_ref().and(run.heartbeat()), 0);
        let mut beat = first_beat;
        loop {
            let pid = match &mut child {
                Some(child) => match timeout(POLL, child.wait()).await {
                    Ok(status) => return Ok(status.at("the supervisor")?.to_string()),
                    Err(_) => child.id(),
                },
                None => {
                    sleep(POLL).await;
                    run.supervisor()
                }
            };
            let Some(pid) = pid else { return Ok("an unknown status".into()) };
            let is_open = self.state()?.is_open();
            (self.observe)(&self.follower.state);
            still = if std::mem::replace(&mut beat, run.heartbeat()) == beat { still + 1 } else { 0 };
            if still >= if beat != first_beat && is_open { FROZEN_POLLS } else { STARTING_POLLS } {
                end(pid);
            }
        }
    }

    fn state(&mut self) -> Result<&State> {
        self.follower.catch_up(|_, _| {}).map(|()| &self.follower.state)
    }
}

/// A lock whose holder has yet to write its id reads as 0, which would name a whole group.
fn end(pid: u32) -> bool {
    pid > 1 && kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).is_ok()
}

fn start(run: &RunRef, relaunch: &Relaunch) -> Result<Child> {
    let path = run.supervisor_log();
    let log = File::options().create(true).append(true).open(&path).at(&path)?;
    let mut command = relaunch.command(&relaunch.args);
    // In a session of its own, the run outlives the loss of the tmux server.
    crate::process::detach(command.stdout(log.try_clone().at(&path)?).stderr(log));
    tokio::process::Command::from(command).spawn().at(&relaunch.program)
}
