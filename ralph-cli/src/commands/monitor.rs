//! `ralph monitor`: one pass over all runs, for what their own processes can no longer do.

use std::fs::File;

use ralph_exec::unattended::{Health, Relaunch};
use ralph_exec::wake::{Courier, Happening, Wake};
use ralph_exec::{End, RunRef, State};

use super::background;
use crate::args::Role;
use crate::display::{say, tell};
use crate::failure::{Doing, Failure, Result};
use crate::runs::{self, Request};

pub async fn run() {
    for run in runs::all() {
        visit(&run).await.unwrap_or_else(|failure| tell!("{}: {failure}", run.name));
    }
}

/// A run is tended by a process of its own, which has the environment that the run was started with.
async fn visit(run: &RunRef) -> Result<()> {
    let Some(relaunch) = background::relaunch_of(run) else { return Ok(()) };
    let lock = File::create(run.folder.join("monitor")).doing("lock the run")?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    run.end_if_frozen().await;
    let state = run.state()?;
    let has_post = run.supervisor().is_none() && !run.undelivered().is_empty();
    if has_post || run.health(&state) == Health::Crashed || is_unwatched(run, &relaunch, &state) {
        let mut tend = relaunch.command(&background::args(Role::Tend, run));
        tend.status().doing(format!("run {}", relaunch.program.display()))?;
    }
    Ok(())
}

fn is_unwatched(run: &RunRef, relaunch: &Relaunch, state: &State) -> bool {
    relaunch.is_detached && state.is_open() && run.watchdog().is_none()
}

pub async fn tend(run: &RunRef, relaunch: &Relaunch, courier: &Courier) -> Result<()> {
    let state = run.state()?;
    let is_crashed = run.health(&state) == Health::Crashed;
    if is_crashed && relaunch.is_detached {
        match bring_back(run, relaunch).await {
            Ok(state) => {
                let has_failed = matches!(state.ended, Some(End::Failed { .. } | End::Refused { .. }));
                say!(
                    "{}: {}",
                    run.name,
                    if has_failed { "it could not go on; see `ralph report`" } else { "brought back" }
                );
                return Ok(());
            }
            Err(failure) => {
                run.kill_jobs();
                let crash = state.updated.to_string();
                courier.post_once(&crash, &Wake::new(Happening::NeedsPerson, &run.name, &state));
                say!("{}: {failure}", run.name);
            }
        }
    } else if is_crashed {
        courier.post(&Wake::new(Happening::Failed, &run.name, &state));
        run.abandon("its process was killed".into())?;
        say!(
            "{}: it was killed. Run `{}` in {} to go on",
            run.name,
            Request::of(run).again,
            relaunch.folder.display()
        );
    } else if is_unwatched(run, relaunch, &state) {
        // A watchdog without the keys could restart nothing, and the next pass reports a crash just as well.
        if relaunch.missing_keys().is_empty() {
            background::start_watchdog(run, relaunch, Role::Relief)?;
            say!("{}: it has a new watchdog", run.name);
        }
        return Ok(());
    }
    if !courier.deliver().await {
        say!("{}: a message could not be delivered yet; see `ralph status`", run.name);
    }
    Ok(())
}

async fn bring_back(run: &RunRef, relaunch: &Relaunch) -> Result<State> {
    match relaunch.missing_keys().join(" and ").as_str() {
        "" => background::launch(run, relaunch, Role::Relief).await,
        missing => Err(Failure::new(format!("it needs {missing}. Set that and run `ralph monitor` again"))),
    }
}
