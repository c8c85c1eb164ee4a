//! `ralph exec` and `ralph do`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use ralph_core::checklist::Kind;
use ralph_core::files::write_atomically;
use ralph_core::text::{count, head, one_line, printable, slug, stable_hash};
use ralph_exec::unattended::Relaunch;
use ralph_exec::{Event, Options, Overview, Run, RunRef, State};
use tokio_util::sync::CancellationToken;

use super::{background, signals};
use crate::args::{ExecArgs, Format, Role};
use crate::display::live::Live;
use crate::display::report::Report;
use crate::display::{self, FAINT, WARY, exact, say, tell};
use crate::failure::{Doing, Failure, Result};
use crate::planner::{self, OnCall};
use crate::runs::{self, Request};
use crate::settings::Settings;

/// The command line of this process, as a shell would take it. It is shown in logs, so a `--wake` with a URL is left to fill in.
pub fn as_typed() -> String {
    let mut args: Vec<String> = vec![];
    for arg in std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()) {
        let has_url = arg.contains("://");
        args.push(match args.last() {
            Some(flag) if has_url && flag == "--wake" => "CMD".into(),
            _ if has_url && arg.starts_with("--wake=") => "--wake=CMD".into(),
            _ => arg,
        });
    }
    format!("ralph {}", shlex::try_join(args.iter().map(String::as_str)).unwrap_or_default())
}

pub async fn start(project: &Path, plan: PathBuf, exec: ExecArgs, again: String) -> Result<ExitCode> {
    let request = Request { exec, again };
    let run = prepare(project, plan, &request).await?;
    let reference = run.reference().clone();
    if request.exec.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let relaunch = Relaunch::here(&run, background::args(Role::Supervise, &reference), request.exec.detach)?;
    if request.exec.detach {
        return background::detach(&reference, &request, &relaunch).await;
    }
    let status =
        execute(run, &request, Some(relaunch), signals::interruption(Some(reference.clone()))?).await;
    background::deliver_later(&reference)?;
    status
}

/// Makes sure that the run can start, and says what it will do.
pub async fn prepare(project: &Path, plan: PathBuf, request: &Request) -> Result<Run> {
    let settings = Settings::load(project, &request.exec.flags)?;
    let mut options = request.options(&settings, project, plan)?;
    let stages: Vec<_> = [("re-plans", options.limits.replan), ("reviews", options.limits.review)]
        .into_iter()
        .filter(|(_, on)| *on)
        .map(|(stage, _)| stage)
        .collect();
    let planner = match if stages.is_empty() { None } else { Some(planner::choose(&settings).await) } {
        None => "off".into(),
        Some(Err(failure)) if settings.planner.is_some() => {
            format!("none, so no re-plan and no review: {failure}")
        }
        Some(Err(_)) => "none is set up, so no re-plan and no review".into(),
        Some(Ok(model)) => {
            let described = format!("{}; {}", model.name(), stages.join(" and "));
            options.advisor = Some(Arc::new(OnCall { model, prompts: options.prompts.clone() }));
            described
        }
    };
    let run = if request.exec.dry_run {
        Run::open(options.clone()).await?
    } else {
        Run::prepare(options.clone()).await?
    };
    let mut rows = describe(run.reference(), &run.overview(), &options, &settings);
    rows.insert(2, ("Planner", planner));
    if request.exec.dry_run {
        let overview = run.overview();
        rows.push(("Command", settings.agent()?.command_line(project, &overview.confinement)));
        rows.extend(overview.open.iter().map(|(id, title, _)| ("Order", format!("{id} {title}"))));
    }
    let mut previous = "";
    for (label, text) in &rows {
        let line = format!(
            "{FAINT}{:8}{FAINT:#} {}",
            if std::mem::replace(&mut previous, label) == *label { "" } else { label },
            printable(text)
        );
        if request.exec.json { tell!("{line}") } else { say!("{line}") }
    }
    run.overview()
        .reading
        .1
        .iter()
        .for_each(|warning| tell!("{WARY}warning{WARY:#}: {}", one_line(&warning.to_string())));
    Ok(run)
}

fn describe(
    run: &RunRef,
    overview: &Overview,
    options: &Options,
    settings: &Settings,
) -> Vec<(&'static str, String)> {
    let limits = &options.limits;
    let agents = if overview.agents.is_empty() {
        options.agent.name().into()
    } else {
        overview.agents.join(", falling back on ")
    };
    let confinement = match (options.sandbox, options.offline) {
        (false, _) => "OFF: agents and checks can do whatever you can",
        (true, true) => "on, with no network",
        (true, false) => "on",
    };
    let mut rows = vec![
        (
            "Plan",
            format!(
                "{}: {}, {} to do ({})",
                display::path(&run.plan),
                count(overview.total, "task"),
                overview.open.len(),
                overview.reading.0
            ),
        ),
        ("Agent", agents),
        ("Sandbox", confinement.into()),
        ("Branch", run.branch.clone()),
    ];
    rows.extend(overview.setup.clone().map(|setup| ("Set-up", setup)));
    rows.extend(overview.checks.iter().map(|check| ("Checks", check.clone())));
    rows.extend(overview.checks.is_empty().then(|| ("Checks", "none yet".into())));
    rows.extend(overview.open.iter().flat_map(|(id, _, verify)| {
        verify.iter().map(move |command| ("Verify", format!("{id}: {command}")))
    }));
    let spending = [
        limits.max_cost.map(|cost| format!(", ${cost:.2}")),
        limits.max_tokens.map(|tokens| format!(", {tokens} tokens")),
    ];
    let (attempts, heartbeat) = (count(limits.attempts as usize, "attempt"), exact(options.heartbeat));
    let in_all = exact(limits.max_time) + &spending.into_iter().flatten().collect::<String>();
    rows.push((
        "Limits",
        format!(
            "{}, {attempts} of {}, heartbeat {heartbeat}; in all {in_all}",
            count(limits.jobs, "job"),
            exact(options.attempt_time)
        ),
    ));
    rows.extend(settings.shared_environment().map(|file| ("Limits", format!("one job, because the copied {file} could point all agents at one database; `--jobs` overrides"))));
    rows
}

/// Carries the run out in the foreground. `relaunch` is saved once this process holds the run.
pub async fn execute(
    run: Run,
    request: &Request,
    relaunch: Option<Relaunch>,
    cancel: CancellationToken,
) -> Result<ExitCode> {
    let (reference, saved) = (run.reference().clone(), request.clone());
    let mut live = Live::new(&reference, request.exec.json);
    let held = reference.clone();
    let observe = move |record: &ralph_exec::Record, state: &State| {
        if let (Event::Opened { .. }, Some(relaunch)) = (&record.event, &relaunch) {
            // These only help later commands; a disk that cannot take them stops the run by itself.
            _ = (saved.save(&held), relaunch.save(&held));
        }
        live.show(record, state);
    };
    let state = run.execute(observe, cancel).await?;
    if request.exec.json { Ok(exit_code(&state)) } else { summarise(&reference, &state) }
}

pub fn summarise(run: &RunRef, state: &State) -> Result<ExitCode> {
    say!("\n{}", Report::render(&[Report::of(run, Format::Text)?], Format::Text, true)?);
    Ok(exit_code(state))
}

fn exit_code(state: &State) -> ExitCode {
    ExitCode::from(state.ended.as_ref().map_or(1, ralph_exec::End::exit_code))
}

/// Keeps the task as a plan of one, outside the repository.
pub async fn one_task(task: &str, kind: Option<Kind>, mut exec: ExecArgs) -> Result<ExitCode> {
    let (project, title) =
        (runs::project()?, head(&one_line(task.trim().lines().next().unwrap_or_default()), 100));
    if title.is_empty() {
        return Err(Failure::new(
            "the task is empty. Say what to do, as in `ralph do \"fix the login redirect\"`",
        ));
    }
    let name = Some(slug(&title)).filter(|name| !name.is_empty()).unwrap_or("task".into());
    let plan = Options::default_data()
        .join(format!("tasks/{:016x}/{name}.md", stable_hash(format!("{}\n{task}", project.display()))));
    let kind = kind.map(|kind| format!("  - kind: {kind}\n")).unwrap_or_default();
    let detail: String = ralph_core::prompts::fenced(task)
        .lines()
        .filter(|_| task.trim() != title)
        .map(|line| format!("  {line}\n"))
        .collect();
    write_atomically(&plan, format!("- [ ] T1 {}\n{kind}\n{detail}", ralph_core::prompts::inline(&title)))
        .doing("save the task")?;
    (exec.optional, exec.flags.task_unit) = (true, Some(ralph_core::checklist::TaskUnit::Box));
    start(&project, plan, exec, as_typed()).await
}
