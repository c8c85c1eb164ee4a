//! `ralph background`, the hidden command by which Ralph starts itself in a role.

use std::path::Path;
use std::process::ExitCode;

use ralph_exec::unattended::Relaunch;
use ralph_exec::{RunRef, StartedBy};
use tokio_util::sync::CancellationToken;

use crate::args::Role;
use crate::background::{recovery, spawn, watchdog};
use crate::execution;
use crate::failure::{Failure, Result};
use crate::outbox;
use crate::request::Request;

pub async fn run(role: Role, folder: &Path) -> Result<ExitCode> {
    let run = RunRef::at(folder)?;
    match role {
        Role::Supervise => return supervise(&run).await,
        Role::Watchdog | Role::ReplacementWatchdog => {
            let relaunch = required_relaunch(&run)?;
            let may_begin = role == Role::Watchdog;
            watchdog::run(&run, &relaunch, may_begin).await?;
        }
        Role::Recover => {
            let relaunch = required_relaunch(&run)?;
            recovery::run(&run, &relaunch, &Request::load_or_warn(&run)).await?;
        }
        Role::Deliver => {
            let outbox = outbox::of(&run, &Request::load_or_warn(&run));
            outbox.deliver_within(spawn::DELIVERY_TIME).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn supervise(run: &RunRef) -> Result<ExitCode> {
    let request = Request::load(run)?;
    // `ralph exec --detach` saves the request, so the first start after that is the person's.
    let started_by = if Request::is_unanswered(run) {
        StartedBy::Person
    } else {
        StartedBy::Watchdog
    };
    let prepared = execution::prepare(&run.project, run.plan.clone(), &request, started_by).await?;
    // No signal is caught: one that ends it, as at a shutdown, must leave the run open to be
    // brought back.
    let never_cancelled = CancellationToken::new();
    execution::execute(prepared, &request, None, never_cancelled).await
}

fn required_relaunch(run: &RunRef) -> Result<Relaunch> {
    spawn::relaunch_of(run)?.ok_or_else(|| {
        Failure::new(format!(
            "{} was not started by this program. Run `ralph exec` in {}",
            run.name,
            run.project.display()
        ))
    })
}
