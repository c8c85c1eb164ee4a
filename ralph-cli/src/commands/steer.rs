//! The commands that give a run an order.

use std::time::Duration;

use ralph_core::nearest;
use ralph_exec::{RunRef, Steer};

use crate::args::OfTask;
use crate::display::say;
use crate::failure::{Failure, Result};
use crate::runs::{self, Request};

pub fn live(name: Option<&str>, order: Steer) -> Result<()> {
    let run = runs::find(name)?;
    run.steer(order.clone())?;
    let effect = if order == Steer::Pause {
        "is paused: agents at work finish, and no more start until `ralph resume`"
    } else {
        "is not paused"
    };
    say!("{} {effect}.{}", run.name, if_stopped(&run));
    Ok(())
}

pub async fn stop(run: &RunRef) -> Result<()> {
    if !run.state()?.is_open() {
        say!("{} is not running.", run.name);
        return Ok(());
    }
    if let Some(unsent) = run.stop()? {
        let courier = Request::of(run).courier(run);
        courier.post(&unsent);
        courier.deliver().await;
        super::background::deliver_later(run)?;
    }
    for _ in 0..1200 {
        if run.supervisor().or(run.watchdog()).is_none() {
            say!("{} is stopped, with its work saved.{}", run.name, if_stopped(run));
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Failure::new(format!(
        "{} has not stopped after a minute. Its supervisor is process {}",
        run.name,
        run.supervisor().unwrap_or_default()
    )))
}

pub fn task(target: &OfTask, effect: &str, order: impl FnOnce(String) -> Steer) -> Result<()> {
    let (run, id) = resolve(target)?;
    run.steer(order(id.clone()))?;
    say!("{id} {effect}.{}", if_stopped(&run));
    Ok(())
}

pub async fn take(target: &OfTask) -> Result<()> {
    let (run, id) = resolve(target)?;
    let folder = Request::of(&run).reopen(&run).await?.take_over(id.clone()).await?;
    say!(
        "{}\n{id} is yours, in that worktree. When it is done, run `ralph hand-back {id}{}`.",
        folder.display(),
        runs::argument(&run, "--run ")
    );
    Ok(())
}

pub async fn hand_back(target: &OfTask) -> Result<()> {
    let (run, id) = resolve(target)?;
    // The worktree is about to go, and may be where this was typed.
    _ = std::env::set_current_dir(&run.project);
    Request::of(&run).reopen(&run).await?.hand_back(id.clone()).await?;
    say!("{id} is back in the queue for the gates.{}", if_stopped(&run));
    Ok(())
}

fn resolve(target: &OfTask) -> Result<(RunRef, String)> {
    let run = runs::find(target.run.as_deref())?;
    let id = known_id(&run, &target.task)?;
    Ok((run, id))
}

pub fn known_id(run: &RunRef, typed: &str) -> Result<String> {
    let state = run.state()?;
    let ids = || state.tasks.iter().map(|task| task.entry.id.as_str());
    ids().find(|id| id.eq_ignore_ascii_case(typed)).map(String::from).ok_or_else(|| {
        let cure = nearest(typed, ids())
            .map_or(format!("`ralph status {}` lists them", run.name), |id| format!("Did you mean `{id}`?"));
        Failure::new(format!("{} has no task `{typed}`. {cure}", run.name))
    })
}

fn if_stopped(run: &RunRef) -> String {
    if run.supervisor().is_some() { String::new() } else { format!(" `{}` goes on.", Request::of(run).again) }
}
