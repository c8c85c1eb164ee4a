//! Runs that nobody watches: `--detach`, `attach`, `monitor`, and the roles that Ralph starts itself in.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use ralph_core::text::slug;
use ralph_exec::unattended::{Health, Relaunch, Tmux, watch_over};
use ralph_exec::wake::{Courier, Happening, Wake};
use ralph_exec::{Event, RunRef, State, Steer};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::exec;
use crate::args::Role;
use crate::display::{self, events, log_tail, say, tell};
use crate::failure::{Doing, Failure, Result};
use crate::runs::{self, Request};
use crate::settings::Settings;

/// How long a message is tried again after its run has ended. `ralph monitor` takes over from there.
const PATIENCE: Duration = Duration::from_hours(6);
const WATCHDOG_START: Duration = Duration::from_secs(10);
const OVERVIEW: &str = "overview";

pub fn args(role: Role, run: &RunRef) -> Vec<String> {
    let role = role.to_possible_value().map(|role| role.get_name().to_owned()).unwrap_or_default();
    vec!["background".into(), role, run.folder.to_string_lossy().into()]
}

pub async fn detach(run: &RunRef, request: &Request) -> Result<ExitCode> {
    if let Some(pid) = run.supervisor().or(run.watchdog()) {
        return Err(Failure::new(format!(
            "this run is in progress, held by process {pid}. Follow it with `ralph watch`, or end it with `ralph stop`"
        )));
    }
    let relaunch = Relaunch::here(args(Role::Supervise, run), true)?;
    run.register(&ralph_exec::Options::default_data())?;
    request.save(run)?;
    relaunch.save(run)?;
    let state = launch(run, &relaunch).await?;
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
async fn launch(run: &RunRef, relaunch: &Relaunch) -> Result<State> {
    let mut follower = run.follow();
    follower.catch_up(|_, _| {})?;
    _ = std::fs::remove_file(run.supervisor_log());
    Tmux::of(run).start(
        relaunch,
        "watchdog",
        &args(Role::Watchdog, run).iter().map(String::as_str).collect::<Vec<_>>(),
    )?;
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

pub async fn run(role: Role, folder: &Path) -> Result<ExitCode> {
    let run = RunRef::at(folder)?;
    let request = Request::of(&run);
    if role == Role::Supervise {
        // No signal is caught: one that ends it, as at a shutdown, must leave the run open to be brought back.
        let prepared = exec::prepare(&run.project, run.plan.clone(), &request).await?;
        return exec::execute(prepared, &request, None, CancellationToken::new()).await;
    }
    let relaunch = Relaunch::of(&run).ok_or_else(|| {
        Failure::new(format!(
            "{} was not started by this program. Run `ralph exec` in {}",
            run.name,
            run.project.display()
        ))
    })?;
    let courier = Courier::new(run.clone(), Settings::load(&run.project, &request.exec.flags)?.sinks()?);
    match role {
        Role::Watchdog => watchdog(&run, &relaunch, &courier).await?,
        Role::Tend => tend(&run, &relaunch, &courier).await?,
        Role::Deliver | Role::Supervise => courier.persist(PATIENCE).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn watchdog(run: &RunRef, relaunch: &Relaunch, courier: &Courier) -> Result<()> {
    // The loss of the tmux server is no reason to stop. Ctrl-C in this window is.
    let (_hangup, mut interrupt) =
        (signal(SignalKind::hangup()), signal(SignalKind::interrupt()).doing("listen for signals")?);
    let stopped = run.clone();
    tokio::spawn(async move { interrupt.recv().await.map(|()| stopped.steer(Steer::Stop)) });
    say!("Watching over {}. Ctrl-C here stops the run.", run.name);
    let tmux = Tmux::of(run);
    let mut shown = BTreeMap::new();
    let watched = watch_over(run, relaunch, courier, |state| {
        let agents = state.jobs.values().filter(|job| job.step.is_agent()).filter_map(|job| job.task.clone());
        let wanted: BTreeMap<String, String> =
            agents.map(|task| (format!("task-{}", slug(&task)), task)).collect();
        if wanted != shown {
            show_agents(&tmux, run, relaunch, &wanted);
            shown = wanted;
        }
    })
    .await;
    show_agents(&tmux, run, relaunch, &BTreeMap::new());
    tmux.release();
    courier.persist(PATIENCE).await;
    Ok(watched?)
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
    let Some(relaunch) = Relaunch::of(run).filter(|_| run.watchdog().is_some() && display::is_interactive())
    else {
        return crate::dashboard::run(Some(&run.id));
    };
    let (tmux, watch) = (Tmux::of(run), ["watch", run.id.as_str()]);
    if tmux.windows().is_empty() {
        tmux.start(&relaunch, OVERVIEW, &watch)?;
    } else {
        tmux.close(OVERVIEW);
        tmux.open(&relaunch, OVERVIEW, &watch, true)?;
    }
    Err(tmux.command().arg("attach").exec()).doing("run tmux")
}

/// Each run is tended by a process of its own, which has the environment that the run was started with.
pub async fn monitor() -> Result<()> {
    for run in runs::all() {
        run.end_if_frozen().await;
        let needs_care = |state: State| {
            run.health(&state) == Health::Crashed
                || (run.supervisor().is_none() && !run.undelivered().is_empty())
        };
        let tended = run.state().map_err(Failure::from).and_then(|state| {
            match Relaunch::of(&run).filter(|_| needs_care(state)) {
                Some(relaunch) => relaunch
                    .command(&args(Role::Tend, &run))
                    .status()
                    .map(drop)
                    .doing(format!("run {}", relaunch.program.display())),
                None => Ok(()),
            }
        });
        tended.unwrap_or_else(|failure| tell!("{}: {failure}", run.name));
    }
    Ok(())
}

async fn tend(run: &RunRef, relaunch: &Relaunch, courier: &Courier) -> Result<()> {
    let (state, missing, told) = (run.state()?, relaunch.missing_keys(), run.folder.join("needs-key"));
    if run.health(&state) == Health::Crashed {
        if !relaunch.is_detached {
            courier.post(&Wake::new(Happening::Failed, &run.name, &state));
            run.abandon("its process was killed".into())?;
            say!(
                "{}: it was killed. Run `{}` in {} to go on",
                run.name,
                Request::of(run).again,
                relaunch.folder.display()
            );
        } else if missing.is_empty() {
            _ = std::fs::remove_file(told);
            launch(run, relaunch).await?;
            say!("{}: brought back", run.name);
            return Ok(());
        } else {
            run.kill_jobs();
            std::fs::File::create_new(told)
                .iter()
                .for_each(|_| courier.post(&Wake::new(Happening::NeedsPerson, &run.name, &state)));
            say!("{}: it needs {}. Set that and run `ralph monitor` again", run.name, missing.join(" and "));
        }
    }
    if !courier.deliver().await {
        say!("{}: a message could not be delivered yet; see `ralph status`", run.name);
    }
    Ok(())
}
