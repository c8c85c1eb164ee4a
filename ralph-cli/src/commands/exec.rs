//! `ralph exec`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ralph_core::checklist::TaskUnit;
use ralph_exec::forge::{Destination, PullRequest, SINK_NAME, Tracker, is_kept};
use ralph_exec::notify::Undelivered;
use ralph_exec::unattended::Relaunch;
use ralph_exec::{Error, Options, Run, RunRef, StartedBy};

use crate::args::{ExecArgs, Role};
use crate::background::spawn;
use crate::failure::{Failure, Result};
use crate::request::Request;
use crate::runs::{self, Selector};
use crate::terminal::{announce_if_slow, outln, print_warning};
use crate::{execution, exit, forge, project, report, settings, signals};

pub async fn run(
    file: Option<PathBuf>,
    label: Option<String>,
    mut exec: ExecArgs,
) -> Result<ExitCode> {
    let project = project::current()?;
    let plan = match label {
        Some(label) => {
            // No setting may make the issues into other tasks.
            exec.flags.task_unit = Some(TaskUnit::Box);
            plan_of_issues(&project, &label, &exec).await?
        }
        None => project::find_plan(&project, file)?,
    };
    start(&project, plan, &Request::as_typed(exec)).await
}

async fn plan_of_issues(project: &Path, label: &str, exec: &ExecArgs) -> Result<PathBuf> {
    let settings = settings::load(project, &exec.flags)?;
    let read = async {
        let tracker = Tracker::of_origin(project, forge::patience(&settings)).await?;
        tracker.plan(label, &Options::default_data()).await
    };
    let plan = announce_if_slow("Reading the issues", read).await?;
    plan.warnings.iter().for_each(print_warning);
    Ok(plan.path)
}

/// Starts or resumes the run of `plan`: here, or under tmux if the request says so.
pub async fn start(project: &Path, plan: PathBuf, request: &Request) -> Result<ExitCode> {
    let request = &request.clone().with_agent(project).await?;
    if !request.exec.dry_run {
        consult_forge(project, &plan, request).await?;
    }
    let run = execution::prepare(project, plan, request, StartedBy::Person).await?;
    if request.exec.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let reference = run.reference().clone();
    // A run that crashed on other machines, and now goes on here, starts from their work.
    if !run.options().uses_workers()
        && reference.is_on_workers()
        && runs::holder(&reference).is_none()
    {
        Request::load_or_warn(&reference)
            .leave_workers(&reference)
            .await;
    }
    let supervise = spawn::arguments(Role::Supervise, &reference);
    let relaunch = Relaunch::here(&run, supervise, request.exec.detach)?;
    if request.exec.detach {
        return detach(&reference, request, &relaunch).await;
    }
    let cancel = signals::cancel_on_signal(&reference)?;
    let outcome = execution::execute(run, request, Some(relaunch), cancel).await;
    // A run that failed has a message to deliver too.
    spawn::deliver_later(&reference)?;
    let is_refused = |message: &Undelivered| message.sink == SINK_NAME && message.is_given_up;
    if outcome.is_ok() && request.exec.pr && reference.undelivered().iter().any(is_refused) {
        return Err(Failure::new(
            "the pull request is not up to date; the notes above say why",
        ));
    }
    outcome
}

/// Asks for the run's pull request if that is wanted, and takes in what others have pushed to it.
async fn consult_forge(project: &Path, plan: &Path, request: &Request) -> Result<()> {
    if !request.exec.pr && !RunRef::of_project(project)?.iter().any(is_kept) {
        return Ok(());
    }
    let settings = settings::load(project, &request.exec.flags)?;
    let opened = Run::open(request.options(&settings, project, plan.into())?).await?;
    let run = opened.reference();
    let catch_up = || async { PullRequest::of(run).await?.catch_up().await };
    if request.exec.pr {
        let to = Destination {
            remote: "origin",
            into: None,
        };
        forge::ask_for_pull_request(run, to, &settings).await?;
        forge::patience(&settings).retry(catch_up).await?;
    } else if is_kept(run)
        && let Err(error) = catch_up().await
    {
        // The work can be done without the forge.
        print_warning(Failure::from(error));
    }
    Ok(())
}

async fn detach(run: &RunRef, request: &Request, relaunch: &Relaunch) -> Result<ExitCode> {
    if let Some(pid) = runs::holder(run) {
        return Err(Error::RunInProgress { holder: Some(pid) }.into());
    }
    run.register(&Options::default_data())?;
    request.save(run)?;
    relaunch.save(run)?;
    let state = spawn::start_run(run, relaunch, Role::Watchdog).await?;
    if state.ended.is_some() {
        report::print_summary(run)?;
        return Ok(exit::of_run(&state));
    }
    let selector = Selector::of(run).as_argument();
    outln!(
        "\n{} is running under tmux; you can close this terminal.",
        run.name
    );
    outln!("  ralph attach{selector}  # look at it");
    outln!("  ralph wait{selector}  # wait for its end");
    outln!("  ralph stop{selector}  # save and stop");
    Ok(ExitCode::SUCCESS)
}
