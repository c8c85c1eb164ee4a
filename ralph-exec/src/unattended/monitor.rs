//! What is done for a run whose own processes can no longer do it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::sleep;

use crate::error::Result;
use crate::model::{End, Event};
use crate::run::RunRef;
use crate::store::Journal;

/// Far longer than a watchdog waits, so that a working one always acts first.
const OLD_HEARTBEAT: SignedDuration = SignedDuration::from_mins(5);
/// After the machine has slept, a healthy supervisor beats again within this time.
const SECOND_LOOK: Duration = Duration::from_secs(3);
/// For the system to free the locks of what was killed.
const TIME_TO_DIE: Duration = Duration::from_millis(500);

/// Kills a supervisor whose heartbeat is old and stays so, and its watchdog. Says whether there
/// was one.
pub async fn end_if_frozen(run: &RunRef) -> bool {
    let beat = run.heartbeat();
    let is_old = beat.is_some_and(|beat| Timestamp::now().duration_since(beat) >= OLD_HEARTBEAT);
    if run.supervisor().is_none() || !is_old {
        return false;
    }
    sleep(SECOND_LOOK).await;
    if run.heartbeat() != beat {
        return false;
    }
    let mut has_killed = false;
    for pid in [run.watchdog(), run.supervisor()].into_iter().flatten() {
        if kill_process(pid) {
            has_killed = true;
        }
    }
    sleep(TIME_TO_DIE).await;
    has_killed
}

/// Records that a crashed run will not be brought back.
pub fn abandon(run: &RunRef, reason: String) -> Result<()> {
    let (mut journal, state) = Journal::open(&run.files())?;
    run.kill_jobs();
    if state.is_open() {
        let end = End::Failed { reason };
        journal.write(vec![Event::Ended { end }])?;
    }
    Ok(())
}

/// Says whether there was such a process.
pub(super) fn kill_process(pid: u32) -> bool {
    // A lock whose holder has yet to write its id reads as 0, which would name a whole group.
    pid > 1 && kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).is_ok()
}
