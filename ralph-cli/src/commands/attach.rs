//! `ralph attach`.

use std::os::unix::process::CommandExt;

use ralph_exec::RunRef;
use ralph_exec::unattended::{Relaunch, Tmux};

use crate::background::spawn;
use crate::background::windows::AgentWindows;
use crate::dashboard;
use crate::failure::{OrCannot, Result};
use crate::terminal::is_interactive;

const DASHBOARD_WINDOW: &str = "overview";

/// Enters the run's tmux session. A run that is not detached has none, and gets the dashboard.
pub fn run(run: &RunRef) -> Result<()> {
    if run.watchdog().is_some()
        && is_interactive()
        && let Some(relaunch) = spawn::relaunch_of(run)?
    {
        enter_session(run, &relaunch)
    } else {
        dashboard::run(Some(&run.id))
    }
}

fn enter_session(run: &RunRef, relaunch: &Relaunch) -> Result<()> {
    let tmux = Tmux::of(run);
    let watch = ["watch", run.id.as_str()];
    let is_server_lost = tmux.windows().is_empty();
    if is_server_lost {
        tmux.start(relaunch, DASHBOARD_WINDOW, &watch)?;
        AgentWindows::of(&run.state()?).show(run, relaunch);
    } else {
        tmux.close(DASHBOARD_WINDOW);
        tmux.open(relaunch, DASHBOARD_WINDOW, &watch, true)?;
    }
    // tmux replaces this process, so this returns only if it cannot be started.
    let error = tmux.command().arg("attach").exec();
    Err(error).or_cannot("run tmux")
}
