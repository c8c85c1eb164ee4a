//! `ralph monitor`: one pass over all runs, for what their own processes can no longer do.

use std::fs::{File, TryLockError};

use ralph_exec::{RunRef, unattended};

use crate::args::Role;
use crate::background::recovery::Trouble;
use crate::background::spawn;
use crate::failure::{OrCannot, Result};
use crate::runs;
use crate::terminal::errln;

pub async fn run() {
    runs::warn_of_unreadable();
    for run in runs::all() {
        if let Err(failure) = recover_if_needed(&run).await {
            errln!("{}: {failure}", run.name);
        }
    }
}

async fn recover_if_needed(run: &RunRef) -> Result<()> {
    let Some(relaunch) = spawn::relaunch_of(run)? else {
        return Ok(());
    };
    let Some(_lock) = try_lock(run)? else {
        return Ok(());
    };
    unattended::end_if_frozen(run).await;
    let state = run.state()?;
    if spawn::has_stranded_messages(run) || Trouble::of(run, &relaunch, &state).is_some() {
        // In a process of its own, to have the environment that the run was started with.
        // That process prints its own errors.
        relaunch
            .command(&spawn::arguments(Role::Recover, run))
            .status()
            .or_cannot(format!("run {}", relaunch.program.display()))?;
    }
    Ok(())
}

/// `None` while another pass is at this run.
fn try_lock(run: &RunRef) -> Result<Option<File>> {
    let lock = File::create(run.folder.join("monitor")).or_cannot("lock the run")?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).or_cannot("lock the run"),
    }
}
