//! Preparing a run and carrying it out in this process, for `ralph exec` or for a watchdog.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use ralph_core::text::{printable, some_of};
use ralph_exec::unattended::Relaunch;
use ralph_exec::{Event, Options, Record, Run, RunRef, StartedBy, State, WorkerStatus, forge};
use tokio_util::sync::CancellationToken;

use crate::display::live::LiveDisplay;
use crate::display::overview::Table;
use crate::failure::{Failure, Result};
use crate::hints::with_flags;
use crate::planner::{self, PlannerAdvisor};
use crate::request::Request;
use crate::settings::{self, Settings};
use crate::terminal::{print_warning, write_stderr, write_stdout};
use crate::{exit, outbox, report, workers};

/// Makes sure that the run can start, and says what it will do.
pub async fn prepare(
    project: &Path,
    plan: PathBuf,
    request: &Request,
    started_by: StartedBy,
) -> Result<Run> {
    let (run, table) = prepare_silently(project, plan, request, started_by).await?;
    if request.exec.json {
        write_stderr(&table.to_string());
    } else {
        write_stdout(&table.to_string());
    }
    for warning in &run.overview().warnings {
        print_warning(with_flags(warning));
    }
    Ok(run)
}

/// Gives the table of what it will do, in place of showing it.
pub async fn prepare_silently(
    project: &Path,
    plan: PathBuf,
    request: &Request,
    started_by: StartedBy,
) -> Result<(Run, Table)> {
    let settings = settings::load(project, &request.exec.flags)?;
    let mut options = request.options(&settings, project, plan)?;
    options.started_by = started_by;
    options.sinks.push(outbox::pull_request_sink());
    let workers = attach_workers(&mut options, &settings, request).await?;
    let planner = attach_advisor(&mut options, &settings).await;
    let run = if request.exec.dry_run {
        Run::open(options.clone()).await?
    } else {
        Run::prepare(options.clone()).await?
    };

    let overview = run.overview();
    let has_pull_request = request.exec.pr || forge::is_kept(run.reference());
    if has_pull_request || overview.closes_issues {
        forge::require_private_token(project, run.options()).await?;
    }
    let mut table = Table::of(run.reference(), overview, &options, &settings, planner);
    table.add_forge(has_pull_request, overview);
    if options.uses_workers() && !request.exec.dry_run {
        table.add_workers(&workers);
    }
    if request.exec.dry_run {
        let agent_command = settings
            .main_agent()?
            .command_line(project, &overview.confinement)?;
        table.add_dry_run(agent_command, overview);
    }
    Ok((run, table))
}

/// Has the run use other machines, if that is wanted, and by default all that they have room for.
async fn attach_workers(
    options: &mut Options,
    settings: &Settings,
    request: &Request,
) -> Result<Vec<WorkerStatus>> {
    if !settings.uses_workers() {
        return Ok(vec![]);
    }
    workers::attach(options, settings)?;
    if request.exec.dry_run {
        return Ok(vec![]);
    }
    let workers = match workers::list(settings).await {
        // Nobody is there to start it again, so it waits for the server as any job would.
        Err(_) if options.started_by == StartedBy::Watchdog => vec![],
        listed => listed?,
    };
    let usable = || workers.iter().filter(|worker| worker.problem.is_none());
    let agent = options.agent.name().to_owned();
    let with_agent = || usable().filter(|worker| worker.agents.contains(&agent));
    let offered = BTreeSet::from_iter(usable().flat_map(|worker| &worker.agents));
    if with_agent().next().is_none()
        && !offered.is_empty()
        && options.started_by == StartedBy::Person
    {
        return Err(Failure::new(format!(
            "no worker has the agent `{agent}` ready. They have {}; choose one with `--agent`",
            printable(&some_of(&Vec::from_iter(offered)))
        )));
    }
    let limits = &mut options.limits;
    if settings.jobs.is_none() && settings.env_file_forcing_one_job().is_none() {
        limits.jobs = limits
            .jobs
            .max(with_agent().map(|worker| worker.jobs).sum());
    }
    if settings.check_jobs.is_none() {
        let room = usable().map(|worker| worker.check_jobs).sum();
        limits.check_jobs = limits.check_jobs.max(room);
    }
    Ok(workers)
}

/// Makes the planner the run's advisor, if one is wanted and can be reached. Describes the outcome.
async fn attach_advisor(options: &mut Options, settings: &Settings) -> String {
    if !options.limits.replan {
        return "off".into();
    }
    match planner::choose_model(settings).await {
        Ok(model) => {
            let description = format!("{}; re-plans", model.name());
            let prompts = options.prompts.clone();
            options.advisor = Some(Arc::new(PlannerAdvisor { model, prompts }));
            description
        }
        Err(failure) if settings.planner.is_some() => {
            format!("none, so no re-plan: {failure}")
        }
        // Nobody asked for a planner, so a reason for each provider would be noise.
        Err(_) => "none is set up, so no re-plan".into(),
    }
}

/// Carries the run out and reports on it.
///
/// With a `relaunch`, that and the request are saved, but only once this process holds the run:
/// a start that is refused must not replace those of a run in progress.
pub async fn execute(
    run: Run,
    request: &Request,
    relaunch: Option<Relaunch>,
    cancel: CancellationToken,
) -> Result<ExitCode> {
    let reference = run.reference().clone();
    let state = run
        .execute(observer(&reference, request, relaunch), cancel)
        .await?;
    if !request.exec.json {
        report::print_summary(&reference)?;
    }
    Ok(exit::of_run(&state))
}

fn observer(
    run: &RunRef,
    request: &Request,
    relaunch: Option<Relaunch>,
) -> impl FnMut(&Record, &State) + use<> {
    let mut display = if request.exec.json {
        LiveDisplay::Json
    } else {
        LiveDisplay::for_people(run)
    };
    let run = run.clone();
    let request = request.clone();
    move |record, state| {
        if let Event::Opened { .. } = record.event
            && let Some(relaunch) = &relaunch
        {
            save_for_later_commands(&run, &request, relaunch);
        }
        display.show(record, state);
    }
}

/// The run itself needs neither file, so it goes on without them.
fn save_for_later_commands(run: &RunRef, request: &Request, relaunch: &Relaunch) {
    let folder = run.folder.display();
    if let Err(failure) = request.save(run) {
        print_warning(format!(
            "{failure}. Later commands will not know this run's flags; check {folder}"
        ));
    }
    if let Err(error) = relaunch.save(run) {
        print_warning(format!(
            "cannot save how to restart the run: {error}. `ralph monitor` may pass it over; check {folder}"
        ));
    }
}
