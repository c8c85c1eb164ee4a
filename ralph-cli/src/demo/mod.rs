//! `ralph demo`: the real pipeline on a sample project, with a scripted planner and agent.

mod sample;
mod script;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::checklist::Checklist;
use ralph_exec::{CancellationToken, Confinement, End, Options, Run};
use ralph_plan::{Planner, Question, Workspace};

use self::script::{ScriptedAgent, ScriptedPlanner};
use crate::display::live::LiveDisplay;
use crate::failure::{Failure, OrCannot, Result};
use crate::terminal::{BOLD, outln};

const PLAN: &str = "PRD.md";

pub async fn run() -> Result<()> {
    // It is kept, for the user to look around in.
    let folder = tempfile::Builder::new()
        .prefix("ralph-demo-")
        .tempdir()
        .or_cannot("make a temporary folder")?
        .keep();
    let project = folder.join("words");
    sample::create(&project)?;
    outln!(
        "The planner and the agents in this demo are scripts, not models. All the rest is real:\n\
         git, the worktrees, the tests and the gates. Watch for T2, where the agent lies,\n\
         and for T3, where it fits the code to its test."
    );

    outln!("\n{BOLD}$ ralph plan \"{}\"{BOLD:#}", sample::GOAL);
    write_plan(&project).await?;
    print_plan(&project)?;

    outln!("\n{BOLD}$ ralph exec{BOLD:#}");
    let options = options(&project, folder.join("data")).await;
    execute(&options).await?;

    outln!("\n{BOLD}$ ralph merge{BOLD:#}");
    Run::open(options)
        .await?
        .merge(CancellationToken::new())
        .await?;
    print_plan(&project)?;
    outln!(
        "\nTo look around: cd {} && git log --stat",
        project.display()
    );
    Ok(())
}

async fn write_plan(project: &Path) -> Result<()> {
    let planner = Planner::new(Arc::new(ScriptedPlanner), Workspace::open(project));
    let mut accept_suggestion = |question: &Question| question.suggested.clone();
    let draft = planner
        .plan(sample::GOAL, PLAN, &mut accept_suggestion)
        .await?;
    Ok(draft.write(project, false)?)
}

/// With its own `data` folder, the demo stays out of the user's list of runs.
async fn options(project: &Path, data: PathBuf) -> Options {
    let mut options = Options::new(project, project.join(PLAN), Arc::new(ScriptedAgent));
    options.data = data;
    options.sign = Some(false);
    options.sandbox = Confinement::probe().await.is_ok();
    if !options.sandbox {
        outln!(
            "There is no sandbox here, so the demo's own tests run unconfined. `ralph doctor` says more."
        );
    }
    options
}

async fn execute(options: &Options) -> Result<()> {
    let run = Run::prepare(options.clone()).await?;
    let mut display = LiveDisplay::for_people(run.reference());
    let state = run
        .execute(
            move |record, state| display.show(record, state),
            CancellationToken::new(),
        )
        .await?;
    if state.ended != Some(End::Finished) {
        return Err(Failure::new(format!(
            "the demo did not finish. Run `ralph report` in {}",
            options.project.display()
        )));
    }
    Ok(())
}

fn print_plan(project: &Path) -> Result<()> {
    let plan = Checklist::load(project.join(PLAN), None)?;
    for task in &plan.tasks {
        let tick = if task.done { 'x' } else { ' ' };
        outln!("[{tick}] {} {}", task.id, task.title);
    }
    outln!("{}", plan.progress());
    Ok(())
}
