//! `ralph plan` and `ralph run`.

mod goal;
mod session;

use std::path::PathBuf;
use std::process::ExitCode;

use ralph_core::files::read_text;
use ralph_exec::Agent;

use self::session::Session;
use super::exec;
use crate::args::{ExecArgs, PlanArgs};
use crate::failure::{Failure, Result};
use crate::format::short_path;
use crate::request::Request;
use crate::settings::{self, Flags, PlannerFlags};
use crate::terminal::{confirm, is_interactive, outln};
use crate::{default_agent, project};

/// `ralph plan`: writes a plan, or changes the existing one as `revision` asks.
pub async fn run(args: &PlanArgs, revision: Option<String>, planner: PlannerFlags) -> Result<()> {
    let flags = Flags {
        planner,
        ..Flags::default()
    };
    let session = match revision {
        None => match write_new_plan(args, &flags).await? {
            Some(session) => session,
            None => return Ok(()),
        },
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
        .agent_named(&default_agent::choose(&settings).await?)?
        .preflight(settings.uses_sandbox())
        .await?;

    let Some(session) = write_new_plan(args, &exec.flags).await? else {
        return Ok(ExitCode::FAILURE);
    };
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

/// `None` if the user turned the plan down.
async fn write_new_plan(args: &PlanArgs, flags: &Flags) -> Result<Option<Session>> {
    let issue = match args.issue {
        Some(number) => Some(goal::issue(number, flags).await?),
        None => None,
    };
    let goal = match (&issue, &args.from) {
        (Some(issue), _) => goal::tidy(&format!("{}\n\n{}", issue.title, issue.text()))?,
        (None, Some(list)) => goal::tidy(&read_text(list)?)?,
        (None, None) => goal::read(args.goal.as_deref())?,
    };
    let path = project::current()?.join(&args.output);
    let is_the_list = |list: &PathBuf| list.canonicalize().ok() == path.canonicalize().ok();
    // A list is replaced by its own plan once the user has seen the difference, or has said not to ask.
    let may_replace = args.force
        || (args.from.as_ref().is_some_and(is_the_list) && (args.yes || is_interactive()));
    // Writing refuses this too, but only after the plan is paid for.
    if path.symlink_metadata().is_ok() && !may_replace {
        return Err(ralph_plan::Error::Exists(short_path(&path).into()).into());
    }
    let session = Session::new(args, flags, &goal).await?;
    match &args.from {
        Some(list) if !session.write_plan_from(list, &goal, args.force).await? => return Ok(None),
        Some(_) => {}
        None => {
            let url = issue.as_ref().map(|issue| issue.url.as_str());
            session.write_plan(&goal, url, args.force).await?;
        }
    }
    session.discuss().await?;
    Ok(Some(session))
}
