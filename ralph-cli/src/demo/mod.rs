//! `ralph demo`: the real pipeline on a sample project, with a scripted planner and agent.

mod script;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use ralph_core::checklist::Checklist;
use ralph_exec::{CancellationToken, Confinement, End, Options, Run};
use ralph_plan::{Planner, Workspace};

use crate::display::live::Live;
use crate::display::{STRONG, say};
use crate::failure::{Doing, Failure, Result};

pub async fn run() -> Result<ExitCode> {
    let folder =
        tempfile::Builder::new().prefix("ralph-demo-").tempdir().doing("make a temporary folder")?.keep();
    let project = folder.join("words");
    create(&project)?;
    say!(
        "The planner and the agent in this demo are scripts, not models. All the rest is real:\ngit, the worktrees, the tests and the gates. Watch for T2, where the agent lies."
    );

    say!("\n{STRONG}$ ralph plan \"{}\"{STRONG:#}", script::GOAL);
    let planner = Planner::new(Arc::new(script::ScriptedPlanner), Workspace::open(&project));
    planner
        .plan(script::GOAL, "PRD.md", &mut |question| question.suggested.clone())
        .await?
        .write(&project, false)?;
    show_plan(&project)?;

    say!("\n{STRONG}$ ralph exec{STRONG:#}");
    let mut options = Options::new(&project, project.join("PRD.md"), Arc::new(script::ScriptedAgent));
    (options.data, options.sandbox, options.sign) =
        (folder.join("data"), Confinement::probe().await.is_ok(), Some(false));
    if !options.sandbox {
        say!("There is no sandbox here, so the demo's own tests run unconfined. `ralph doctor` says more.");
    }
    let run = Run::prepare(options.clone()).await?;
    let mut live = Live::new(run.reference(), false);
    let state = run.execute(move |record, state| live.show(record, state), CancellationToken::new()).await?;
    if state.ended != Some(End::Finished) {
        return Err(Failure::new(format!(
            "the demo did not finish. Run `ralph report` in {}",
            project.display()
        )));
    }

    say!("\n{STRONG}$ ralph merge{STRONG:#}");
    Run::open(options).await?.merge(CancellationToken::new()).await?;
    show_plan(&project)?;
    say!("\nTo look around: cd {} && git log --stat", project.display());
    Ok(ExitCode::SUCCESS)
}

fn show_plan(project: &Path) -> Result<()> {
    let plan = Checklist::load(project.join("PRD.md"), None)?;
    plan.tasks
        .iter()
        .for_each(|task| say!("[{}] {} {}", if task.done { 'x' } else { ' ' }, task.id, task.title));
    say!("{}", plan.progress());
    Ok(())
}

fn create(project: &Path) -> Result<()> {
    script::write(project, &script::PROJECT).doing("write the sample project")?;
    let steps = [
        "init -q",
        "config user.name Demo",
        "config user.email demo@example.com",
        "add -A",
        "-c core.hooksPath=/dev/null commit -q --no-gpg-sign -m Start",
    ];
    for step in steps {
        let mut git = Command::new("git");
        let status = git
            .args(step.split(' '))
            .current_dir(project)
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE")
            .status();
        if !status.doing("run git, which the demo needs")?.success() {
            return Err(Failure::new(format!("`git {step}` failed; the cause is above")));
        }
    }
    Ok(())
}
