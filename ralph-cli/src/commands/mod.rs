//! One module for each command, or for a few small ones of a kind.

mod attach;
mod background;
mod check;
mod clean;
mod doctor;
mod exec;
mod logs;
mod manual;
mod merge;
mod monitor;
mod one_task;
mod plan;
mod prompts;
mod pull_request;
mod report;
mod serve;
mod setup;
mod status;
mod steer;
mod wait;

use std::process::ExitCode;

use ralph_exec::RunRef;

use crate::args::{Command, RunArg};
use crate::failure::Result;
use crate::{dashboard, demo, runs, workers};

/// Runs a command. Most can only succeed or fail; those with an exit status of their own return it.
pub async fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo => demo::run().await?,
        Command::Plan {
            plan,
            revise,
            planner,
        } => plan::run(&plan, revise, planner).await?,
        Command::Exec { file, issues, exec } => return exec::run(file, issues, exec).await,
        Command::Merge { run, no_sandbox } => merge::run(&find(&run)?, no_sandbox).await?,

        Command::Serve { run } => serve::run(&find(&run)?).await?,
        Command::Run { plan, exec } => return plan::then_execute(&plan, exec).await,
        Command::Do { task, kind, exec } => return one_task::run(&task, kind, exec).await,
        Command::Check {
            file,
            task_unit,
            json,
        } => return check::run(file, task_unit, json),

        Command::Status { run, json } => status::run(run.as_deref(), json)?,
        Command::Watch(run) => dashboard::run(run.name.as_deref())?,
        Command::Attach(run) => attach::run(&find(&run)?)?,
        Command::Logs { run, task, follow } => {
            logs::run(&find(&run)?, task.as_deref(), follow).await?
        }
        Command::Wait(run) => return wait::run(&find(&run)?).await,
        Command::Report { run, all, format } => report::run(run.name.as_deref(), all, format)?,

        Command::Pause(run) => steer::pause(&find(&run)?)?,
        Command::Resume(run) => steer::resume(&find(&run)?)?,
        Command::Retry(task) => steer::retry(&task)?,
        Command::Skip(task) => steer::skip(&task)?,
        Command::Tell { task, text } => steer::tell(&task, text)?,
        Command::Take(task) => steer::take(&task).await?,
        Command::HandBack(task) => steer::hand_back(&task).await?,
        Command::Accept(task) => steer::accept(&task).await?,
        Command::Stop(run) => steer::stop(&find(&run)?).await?,

        Command::Init => setup::init()?,
        Command::Doctor { no_login } => return doctor::run(no_login).await,
        Command::Worker(args) => workers::serve(args).await?,
        Command::Trust => setup::trust()?,
        Command::Prompts { action } => return prompts::run(action).await,
        Command::Notify { test, wake } => return setup::notify(test, wake).await,
        Command::Monitor => monitor::run().await,
        Command::Pr(args) => return pull_request::run(&find(&args.run)?, &args).await,
        Command::Clean { run, all, force } => clean::run(run.name.as_deref(), all, force).await?,
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page()?,
        Command::Schema => manual::schema(),

        Command::Background { role, folder } => return background::run(role, &folder).await,
    }
    Ok(ExitCode::SUCCESS)
}

fn find(run: &RunArg) -> Result<RunRef> {
    runs::find(run.name.as_deref())
}
