//! `ralph plan` and `ralph run`.

mod goal;
mod session;

use std::process::ExitCode;

use ralph_exec::Agent;

use self::session::Session;
use super::exec;
use crate::args::{ExecArgs, PlanArgs};
use crate::failure::{Failure, Result};
use crate::format::short_path;
use crate::project;
use crate::request::Request;
use crate::settings::{self, Flags, PlannerFlags};
use crate::terminal::{confirm, is_interactive, outln};

/// `ralph plan`: writes a plan, or changes the existing one as `revision` asks.
pub async fn run(args: &PlanArgs, revision: Option<String>, planner: PlannerFlags) -> Result<()> {
    let flags = Flags {
        planner,
        ..Flags::default()
    };
    let session = match revision {
        None => write_new_plan(args, &flags).await?,
        Some(revision) => {
            let session = Session::new(args, &flags, &revision).await?;
            session.revise(&revision).await?;
            session
        }
    };
    outln!(
        "\nNext: read {}, then run `{}`",
        short_path(&session.plan_path()),
        session.exec_command()
    );
    Ok(())
}

/// `ralph run`: writes a plan and, once it is approved, executes it.
pub async fn then_execute(args: &PlanArgs, exec: ExecArgs) -> Result<ExitCode> {
    if !args.yes && !is_interactive() {
        return Err(Failure::new(
            "there is no terminal to approve the plan in. Pass `--yes`, or run `ralph plan` and then `ralph exec`",
        ));
    }
    let project = project::current()?;
    // An agent that cannot run is found out before the plan is paid for.
    let settings = settings::load(&project, &exec.flags)?;
    settings
        .main_agent()?
        .preflight(settings.uses_sandbox())
        .await?;

    let session = write_new_plan(args, &exec.flags).await?;
    let mut resume_command = session.exec_command();
    if !args.yes && !confirm("Start the agents?", true)? {
        outln!("The plan is kept. `{resume_command}` starts it");
        return Ok(ExitCode::FAILURE);
    }
    if let Some(agent) = &exec.flags.agent {
        resume_command += &format!(" --agent {agent}");
    }
    let request = Request {
        exec,
        resume_command,
    };
    exec::start(&project, session.plan_path(), &request).await
}

async fn write_new_plan(args: &PlanArgs, flags: &Flags) -> Result<Session> {
    let goal = goal::read(args.goal.as_deref())?;
    // Writing refuses this too, but only after the plan is paid for.
    let path = project::current()?.join(&args.output);
    if path.symlink_metadata().is_ok() && !args.force {
        return Err(ralph_plan::Error::Exists(short_path(&path).into()).into());
    }
    let session = Session::new(args, flags, &goal).await?;
    session.write_plan(&goal, args.force).await?;
    session.discuss().await?;
    Ok(session)
}
