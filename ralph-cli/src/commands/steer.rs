//! The commands that give a run an order.

use std::time::Duration;

use ralph_exec::{Order, RunRef, TaskId, forge};

use crate::args::TaskArgs;
use crate::background::spawn;
use crate::failure::{Failure, Result};
use crate::outbox;
use crate::request::Request;
use crate::runs::{self, Selector};
use crate::terminal::{announce_if_slow, outln};

const STOP_POLL: Duration = Duration::from_millis(50);
/// A minute's worth.
const STOP_POLLS: u32 = 1200;

pub fn pause(run: &RunRef) -> Result<()> {
    run.steer(Order::Pause)?;
    let effect = "is paused: agents at work finish, and no more start until `ralph resume`";
    acknowledge(run, &run.name, effect);
    Ok(())
}

pub fn resume(run: &RunRef) -> Result<()> {
    run.steer(Order::Resume)?;
    acknowledge(run, &run.name, "is paused no longer");
    Ok(())
}

pub fn retry(args: &TaskArgs) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    run.steer(Order::Retry { task: id.clone() })?;
    acknowledge(&run, &id, "starts afresh");
    Ok(())
}

pub fn skip(args: &TaskArgs) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    run.steer(Order::Skip { task: id.clone() })?;
    acknowledge(&run, &id, "is set aside");
    Ok(())
}

pub fn tell(args: &TaskArgs, text: String) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    run.steer(Order::Tell {
        task: id.clone(),
        text,
    })?;
    acknowledge(&run, &id, "has the guidance, from its next agent on");
    Ok(())
}

pub async fn take(args: &TaskArgs) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    let reopened = Request::load(&run)?.reopen(&run).await?;
    let worktree = announce_if_slow("Making a worktree", reopened.take_over(id.clone())).await?;
    let selector = Selector::of(&run).as_flag();
    outln!("{}", worktree.display());
    outln!(
        "{id} is yours, in that worktree. When it is done, run `ralph hand-back {id}{selector}`."
    );
    Ok(())
}

pub async fn hand_back(args: &TaskArgs) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    // The worktree is about to go, and may be where this was typed.
    if let Err(error) = std::env::set_current_dir(&run.project) {
        // Opening the run needs the same folder, and reports what is wrong with it.
        tracing::debug!(%error, "cannot enter the project's folder");
    }
    let reopened = Request::load(&run)?.reopen(&run).await?;
    let is_queued = announce_if_slow("Saving your work", reopened.hand_back(id.clone())).await?;
    acknowledge(
        &run,
        &id,
        if is_queued {
            "is back in the queue for the gates"
        } else {
            "has no work of yours, so it goes back to the agents"
        },
    );
    Ok(())
}

pub async fn accept(args: &TaskArgs) -> Result<()> {
    let (run, id) = find_run_and_task(args)?;
    let reopened = Request::load(&run)?.reopen(&run).await?;
    reopened.accept(id.clone()).await?;
    // A supervisor tells the pull request itself.
    if run.supervisor().is_none() && forge::is_kept(&run) {
        let outbox = outbox::of(&run, &Request::load_or_warn(&run));
        outbox.post_progress();
        outbox.deliver().await;
        spawn::deliver_later(&run)?;
    }
    let state = run.state()?;
    let (done, total) = state.progress();
    if done == total && !state.is_open() {
        let selector = Selector::of(&run).as_argument();
        outln!(
            "{id} is accepted, and the plan is done. `ralph merge{selector}` brings the tick home."
        );
    } else {
        acknowledge(&run, &id, "is accepted");
    }
    Ok(())
}

pub async fn stop(run: &RunRef) -> Result<()> {
    if !run.state()?.is_open() {
        if run.is_on_workers() && run.supervisor().is_none() {
            Request::load_or_warn(run).leave_workers(run).await;
        }
        outln!("{} is not running.", run.name);
        return Ok(());
    }
    let request = Request::load_or_warn(run);
    // With no supervisor there to say that the run has stopped, that falls to this process.
    if let Some(message) = run.stop()? {
        request.leave_workers(run).await;
        let outbox = outbox::of(run, &request);
        outbox.post(&message);
        outbox.deliver().await;
        spawn::deliver_later(run)?;
    }
    wait_until_stopped(run).await?;
    if run.is_on_workers() {
        return Err(Failure::new(format!(
            "{} is stopped here, but its agents on the workers may go on. \
             Run this again when the server and `origin` are within reach",
            run.name
        )));
    }
    outln!(
        "{} is stopped, with its work saved. {}",
        run.name,
        how_to_resume(&request)
    );
    Ok(())
}

async fn wait_until_stopped(run: &RunRef) -> Result<()> {
    let mut polls = 0;
    while let Some(pid) = runs::holder(run) {
        if polls == STOP_POLLS {
            return Err(Failure::new(format!(
                "{} has not stopped after a minute. Its supervisor is process {pid}",
                run.name
            )));
        }
        tokio::time::sleep(STOP_POLL).await;
        polls += 1;
    }
    Ok(())
}

fn find_run_and_task(args: &TaskArgs) -> Result<(RunRef, TaskId)> {
    let run = runs::find(args.run.as_deref())?;
    let id = runs::find_task(&run, &args.task)?;
    Ok((run, id))
}

/// Says what an order did and, if nothing is running to act on it, how to resume the run.
fn acknowledge(run: &RunRef, subject: &str, effect: &str) {
    if run.supervisor().is_some() {
        outln!("{subject} {effect}.");
    } else {
        let request = Request::load_or_warn(run);
        outln!("{subject} {effect}. {}", how_to_resume(&request));
    }
}

fn how_to_resume(request: &Request) -> String {
    format!("`{}` goes on.", request.resume_command)
}
