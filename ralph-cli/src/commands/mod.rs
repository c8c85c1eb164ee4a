//! One module for each family of commands.

mod background;
mod check;
mod doctor;
pub mod exec;
mod finish;
mod follow;
mod monitor;
mod plan;
mod prompts;
mod setup;
mod signals;
mod steer;

use std::process::ExitCode;

use ralph_exec::Steer;

use crate::args::Command;
use crate::failure::Result;
use crate::runs::{self, find};
use crate::{dashboard, demo};

pub async fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo => return demo::run().await,
        Command::Exec { file, exec } => {
            let project = runs::project()?;
            return exec::start(&project, runs::plan(&project, file)?, exec, exec::as_typed()).await;
        }
        Command::Run { plan, exec } => return plan::then_execute(&plan, exec).await,
        Command::Do { task, kind, exec } => return exec::one_task(&task, kind, exec).await,
        Command::Check { file, task_unit, json } => return check::run(file, task_unit, json),
        Command::Wait(run) => return follow::wait(&find(run.name.as_deref())?).await,
        Command::Doctor => return doctor::run().await,
        Command::Prompts { action } => return prompts::run(action).await,
        Command::Notify { test, wake } => return setup::notify(test, wake).await,
        Command::Background { role, folder } => return background::run(role, &folder).await,
        Command::Plan { plan, revise, planner } => plan::run(&plan, revise, planner).await?,
        Command::Merge { run, no_sandbox } => finish::merge(&find(run.name.as_deref())?, no_sandbox).await?,
        Command::Report { run, all, format } => {
            finish::report(&if all { runs::all() } else { vec![find(run.name.as_deref())?] }, format)?
        }
        Command::Pr { run, remote } => finish::pull_request(&find(run.name.as_deref())?, &remote)?,
        Command::Clean { run, all, force } => finish::clean(run.name.as_deref(), all, force)?,
        Command::Status { run, json } => follow::status(run.name.as_deref(), json)?,
        Command::Watch(run) => dashboard::run(run.name.as_deref())?,
        Command::Attach(run) => background::attach(&find(run.name.as_deref())?)?,
        Command::Logs { run, task, follow } => {
            follow::logs(&find(run.name.as_deref())?, task.as_deref(), follow).await?
        }
        Command::Pause(run) => steer::live(run.name.as_deref(), Steer::Pause)?,
        Command::Resume(run) => steer::live(run.name.as_deref(), Steer::Resume)?,
        Command::Stop(run) => steer::stop(&find(run.name.as_deref())?).await?,
        Command::Retry(task) => steer::task(&task, "starts afresh", |task| Steer::Retry { task })?,
        Command::Skip(task) => steer::task(&task, "is set aside", |task| Steer::Skip { task })?,
        Command::Tell { task, text } => {
            steer::task(&task, "has the guidance, from its next agent on", |task| Steer::Tell { task, text })?
        }
        Command::Take(task) => steer::take(&task).await?,
        Command::HandBack(task) => steer::hand_back(&task).await?,
        Command::Monitor => monitor::run().await,
        Command::Init => setup::init()?,
        Command::Trust => setup::trust()?,
        Command::Completions { shell } => setup::completions(shell),
        Command::Man => setup::man()?,
        Command::Schema => setup::schema(),
    }
    Ok(ExitCode::SUCCESS)
}

/// 0 if all is well, and 1 if not.
fn verdict(is_well: bool) -> ExitCode {
    ExitCode::from(u8::from(!is_well))
}
