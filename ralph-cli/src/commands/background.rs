//! Runs that nobody watches: `--detach`, `attach`, and the roles that Ralph starts itself in.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use ralph_core::text::slug;
use ralph_exec::unattended::{Relaunch, Tmux, watch_over};
use ralph_exec::wake::Courier;
use ralph_exec::{Event, RunRef, State};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{exec, monitor};
use crate::args::Role;
use crate::display::{self, events, log_tail, say};
use crate::failure::{Doing, Failure, Result};
use crate::runs::{self, Request};

/// How long a message is tried again after its run has ended. `ralph monitor` takes over from there.
const PATIENCE: Duration = Duration::from_hours(6);
const WATCHDOG_START: Duration = Duration::from_secs(10);
const OVERVIEW: &str = "overview";

pub fn args(role: Role, run: &RunRef) -> Vec<String> {
    let role = role.to_possible_value().map(|role| role.get_name().to_owned()).unwrap_or_default();
    vec!["background".into(), role, run.folder.to_string_lossy().into()]
}

pub async fn detach(run: &RunRef, request: &Request, relaunch: &Relaunch) -> Result<ExitCode> {
    if let Some(pid) = run.supervisor().or(run.watchdog()) {
        return Err(Failure::new(format!(
            "this run is in progress, held by process {pid}. Follow it with `ralph watch`, or end it with `ralph stop`"
        )));
    }
    run.register(&ralph_exec::Options::default_data())?;
    request.save(run)?;
    relaunch.save(run)?;
    let state = launch(run, relaunch, Role::Watchdog).await?;
    if state.ended.is_some() {
        return exec::summarise(run, &state);
    }
    let name = runs::argument(run, "");
    say!("\n{} is running under tmux; you can close this terminal.", run.name);
    say!(
        "  ralph attach{name}  # look at it\n  ralph wait{name}  # wait for its end\n  ralph stop{name}  # save and stop"
    );
    Ok(ExitCode::SUCCESS)
}

/// Starts the watchdog under tmux, and returns once the checks have passed or the run has ended.
pub async fn launch(run: &RunRef, relaunch: &Relaunch, role: Role) -> Result<State> {
    let mut follower = run.follow();
    follower.catch_up(|_, _| {})?;
    _ = std::fs::remove_file(run.supervisor_log());
    start_watchdog(run, relaunch, role)?;
    let (began, mut has_started) = (Instant::now(), false);
    loop {
        // The watchdog makes the log only once it holds its lock.
        let is_gone =
            (run.supervisor_log().exists() || began.elapsed() > WATCHDOG_START) && run.watchdog().is_none();
        follower.catch_up(|record, state| {
            events::line(record, state).filter(|_| !has_started).into_iter().for_each(|line| say!("{line}"));
            has_started |= matches!(record.event, Event::Checked { .. } | Event::Ended { .. });
        })?;
        if has_started {
            return Ok(follower.state);
        }
        if is_gone {
            return Err(Failure::new(format!(
                "the run did not start. Run it without `--detach` to see more.\n\n{}",
                log_tail(&run.supervisor_log(), 2000)
            )));
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub fn start_watchdog(run: &RunRef, relaunch: &Relaunch, role: Role) -> Result<()> {
    let args = args(role, run);
    Ok(Tmux::of(run).start(relaunch, "watchdog", &args.iter().map(String::as_str).collect::<Vec<_>>())?)
}

/// Leaves the messages that are still waiting to a process of their own.
pub fn deliver_later(run: &RunRef) -> Result<()> {
    let is_needed = !run.undelivered().is_empty() && run.supervisor().is_none();
    let relaunch = relaunch_of(run).filter(|_| is_needed);
    Ok(relaunch.map_or(Ok(()), |relaunch| relaunch.spawn_detached(&args(Role::Deliver, run)))?)
}

/// How `run` was started. An upgrade may have moved the program since, and then this one takes its place.
pub fn relaunch_of(run: &RunRef) -> Option<Relaunch> {
    let relaunch = Relaunch::of(run)?;
    let program = Some(relaunch.program.clone()).filter(|program| program.exists());
    Some(Relaunch { program: program.or_else(|| std::env::current_exe().ok())?, ..relaunch })
}

pub async fn run(role: Role, folder: &Path) -> Result<ExitCode> {
    let run = RunRef::at(folder)?;
    let request = Request::of(&run);
    if role == Role::Supervise {
        // No signal is caught: one that ends it, as at a shutdown, must leave the run open to be brought back.
        let prepared = exec::prepare(&run.project, run.plan.clone(), &request).await?;
        return exec::execute(prepared, &request, None, CancellationToken::new()).await;
    }
    let relaunch = relaunch_of(&run).ok_or_else(|| {
        Failure::new(format!(
            "{} was not started by this program. Run `ralph exec` in {}",
            run.name,
            run.project.display()
        ))
    })?;
    let courier = request.courier(&run);
    match role {
        Role::Watchdog | Role::Relief => watchdog(&run, &relaunch, &courier, role == Role::Watchdog).await?,
        Role::Tend => monitor::tend(&run, &relaunch, &courier).await?,
        Role::Deliver | Role::Supervise => courier.persist(PATIENCE).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn watchdog(run: &RunRef, relaunch: &Relaunch, courier: &Courier, may_begin: bool) -> Result<()> {
    // The loss of the tmux server is no reason to stop. Ctrl-C in this window is.
    let (_hangup, mut interrupt) =
        (signal(SignalKind::hangup()), signal(SignalKind::interrupt()).doing("listen for signals")?);
    let stopped = run.clone();
    tokio::spawn(async move {
        interrupt.recv().await;
        if let Ok(Some(unsent)) = stopped.stop() {
            Request::of(&stopped).courier(&stopped).post(&unsent);
        }
    });
    say!("Watching over {}. Ctrl-C here stops the run.", run.name);
    let tmux = Tmux::of(run);
    let mut shown = BTreeMap::new();
    let watched = watch_over(run, relaunch, courier, may_begin, |state| {
        let wanted = agent_windows(state);
        if wanted != shown {
            show_agents(&tmux, run, relaunch, &wanted);
            shown = wanted;
        }
    })
    .await;
    display::ring();
    show_agents(&tmux, run, relaunch, &BTreeMap::new());
    tmux.release();
    courier.persist(PATIENCE).await;
    Ok(watched?)
}

/// The tasks that agents are working on, by the names of their windows.
fn agent_windows(state: &State) -> BTreeMap<String, String> {
    let tasks = state.jobs.values().filter(|job| job.step.is_agent()).filter_map(|job| job.task.clone());
    tasks.map(|task| (format!("task-{}", slug(&task)), task)).collect()
}

/// Gives each working agent a window, by name, and closes the others.
fn show_agents(tmux: &Tmux, run: &RunRef, relaunch: &Relaunch, wanted: &BTreeMap<String, String>) {
    let open = tmux.windows();
    open.iter()
        .filter(|window| window.starts_with("task-") && !wanted.contains_key(*window))
        .for_each(|window| tmux.close(window));
    for (window, task) in wanted.iter().filter(|(window, _)| !open.is_empty() && !open.contains(window)) {
        _ = tmux.open(relaunch, window, &["logs", &run.id, "--follow", &format!("--task={task}")], false);
    }
}

pub fn attach(run: &RunRef) -> Result<()> {
    let Some(relaunch) = relaunch_of(run).filter(|_| run.watchdog().is_some() && display::is_interactive())
    else {
        return crate::dashboard::run(Some(&run.id));
    };
    let (tmux, watch) = (Tmux::of(run), ["watch", run.id.as_str()]);
    if tmux.windows().is_empty() {
        tmux.start(&relaunch, OVERVIEW, &watch)?;
        show_agents(&tmux, run, &relaunch, &agent_windows(&run.state()?));
    } else {
        tmux.close(OVERVIEW);
        tmux.open(&relaunch, OVERVIEW, &watch, true)?;
    }
    Err(tmux.command().arg("attach").exec()).doing("run tmux")
}
