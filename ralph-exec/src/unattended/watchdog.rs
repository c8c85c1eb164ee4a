//! Keeping a detached supervisor alive.

use std::fs::File;
use std::time::Duration;

use ralph_core::text::{head, one_line};
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::monitor::{abandon, kill_process};
use super::relaunch::Relaunch;
use crate::error::{AtPath, Error, Result};
use crate::machine::State;
use crate::model::End;
use crate::notify::{Outbox, Wake, WakeEvent};
use crate::os::{files, lock, process};
use crate::run::RunRef;
use crate::store::{Follower, inbox};

/// A freeze is counted in polls and not by the clock, so that a machine that slept is not taken
/// for one.
const POLLS_TO_FREEZE: u32 = 16;
/// Before its first heartbeat a supervisor may be saving a large worktree.
const STARTING_TIME: Duration = Duration::from_mins(5);
/// Restarts without a landing between them.
const MAX_RESTARTS: u32 = 5;
const MAX_QUOTED_BYTES: usize = 400;

/// Runs a supervisor until its run ends, and starts it again whenever it dies or freezes. One that
/// is running already is adopted.
pub struct Watchdog<'a> {
    /// The run.
    pub run: &'a RunRef,
    /// How to start its supervisor.
    pub relaunch: &'a Relaunch,
    /// For the messages that no supervisor is left to send.
    pub outbox: &'a Outbox,
    /// How long the heartbeat may stand still. The waits between restarts follow from it.
    pub time: Duration,
    /// Whether a run that has ended is begun again.
    pub may_begin: bool,
}

impl Watchdog<'_> {
    /// Returns when the run has ended. `observe` is called with its state at every poll.
    pub async fn watch(&self, mut observe: impl FnMut(&State)) -> Result<()> {
        let run = self.run;
        let _lock = lock::take(&run.files().watchdog_lock())?;
        let mut follower = run.follow();
        let watched = self.keep_alive(&mut follower, &mut observe).await;
        if let Err(error) = &watched
            && follower.state.is_open()
            && run.supervisor().is_none()
        {
            let wake = Wake::new(WakeEvent::GaveUp, &run.name, &follower.state);
            self.outbox.post(&wake);
            abandon(run, error.to_string())?;
        }
        watched
    }

    async fn keep_alive(
        &self,
        follower: &mut Follower,
        observe: &mut impl FnMut(&State),
    ) -> Result<()> {
        let run = self.run;
        let mut may_begin = self.may_begin;
        let mut restarts = 0;
        let (mut done_before, _) = latest(follower)?.progress();
        loop {
            // In this order, because a supervisor ends its run before it lets go of it.
            let is_vacant = run.supervisor().is_none();
            if !may_begin && !latest(follower)?.is_open() {
                return Ok(());
            }
            may_begin = false;
            let child = if is_vacant { Some(self.start()?) } else { None };
            let ending = self.follow(child, follower, observe).await?;

            let state = latest(follower)?;
            if !state.is_open() {
                return Ok(());
            }
            if self.was_told_to_stop(state)? {
                if let Some(wake) = run.stop()? {
                    self.outbox.post(&wake);
                }
                return Ok(());
            }
            run.kill_jobs();

            let (done, _) = state.progress();
            if done > done_before {
                restarts = 0;
            }
            done_before = done;
            restarts += 1;
            if restarts > MAX_RESTARTS {
                return Err(self.give_up(restarts, ending));
            }
            tracing::warn!(ending, restarts, "the supervisor will be started again");
            sleep(self.poll() * 2_u32.pow(restarts - 1)).await;
        }
    }

    /// However the supervisor ended, it is then still the user who stopped it.
    fn was_told_to_stop(&self, state: &State) -> Result<bool> {
        let pending = inbox::pending(&self.run.files())?;
        Ok(state.stopping == Some(End::Interrupted) || pending.iter().any(|order| order.is_stop()))
    }

    fn start(&self) -> Result<Child> {
        let path = self.run.supervisor_log();
        let log = File::options().create(true).append(true).open(&path);
        let log = log.at(&path)?;
        let mut command = self.relaunch.command(&self.relaunch.args);
        command.stdout(log.try_clone().at(&path)?).stderr(log);
        // In a session of its own, the run outlives the loss of the tmux server.
        process::detach(&mut command);
        let child = tokio::process::Command::from(command).spawn();
        child.at(&self.relaunch.program)
    }

    /// Waits until the supervisor ends, or ends it if it freezes, and says how it ended. One that
    /// was adopted is no `child`.
    async fn follow(
        &self,
        mut child: Option<Child>,
        follower: &mut Follower,
        observe: &mut impl FnMut(&State),
    ) -> Result<String> {
        let run = self.run;
        // What a new supervisor finds there is the heartbeat of the one before it.
        let old_beat = child.as_ref().and(run.heartbeat());
        let mut last_beat = old_beat;
        let mut still_for = Duration::ZERO;
        loop {
            let pid = match &mut child {
                Some(child) => match timeout(self.poll(), child.wait()).await {
                    Ok(status) => return Ok(status.at("the supervisor")?.to_string()),
                    Err(_still_running) => child.id(),
                },
                None => {
                    sleep(self.poll()).await;
                    run.supervisor()
                }
            };
            let Some(pid) = pid else {
                return Ok("an unknown status".into());
            };
            let state = latest(follower)?;
            observe(state);

            let beat = run.heartbeat();
            if beat == last_beat {
                still_for += self.poll();
            } else {
                still_for = Duration::ZERO;
            }
            last_beat = beat;
            let is_at_work = beat != old_beat && state.is_open();
            let allowed = if is_at_work { self.time } else { STARTING_TIME };
            if still_for >= allowed {
                tracing::warn!(pid, "the supervisor is frozen");
                kill_process(pid);
            }
        }
    }

    fn poll(&self) -> Duration {
        self.time / POLLS_TO_FREEZE
    }

    fn give_up(&self, times: u32, mut ending: String) -> Error {
        let log = self.run.supervisor_log();
        // The error names the log, so one that cannot be quoted is no further loss.
        if let Ok(Some(printed)) = files::read_text(&log)
            && let Some(start) = printed.rfind("\nerror")
        {
            let last_error = head(&one_line(&printed[start..]), MAX_QUOTED_BYTES);
            ending += &format!(" ({last_error})");
        }
        Error::SupervisorKeepsEnding { times, ending, log }
    }
}

fn latest(follower: &mut Follower) -> Result<&State> {
    follower.catch_up(|_, _| {})?;
    Ok(&follower.state)
}
