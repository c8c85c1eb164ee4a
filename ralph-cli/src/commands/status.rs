//! `ralph status`.

use ralph_core::text::head;
use ralph_exec::RunRef;

use crate::display::phase::TaskPhase;
use crate::display::status::{RunStatus, TaskStatus};
use crate::failure::Result;
use crate::format::json_line;
use crate::runs;
use crate::terminal::{BOLD, DIM, WARNING, errln, outln};

const MAX_ACTIVITY_BYTES: usize = 110;
const MAX_TITLE_BYTES: usize = 60;
const MAX_DETAIL_BYTES: usize = 200;

/// Lists the named run with all its tasks, or every run with the tasks that need a person.
pub fn run(name: Option<&str>, json: bool) -> Result<()> {
    let runs = match name {
        Some(_) => vec![runs::find(name)?],
        None => {
            runs::warn_of_unreadable();
            runs::all()
        }
    };
    let statuses = read_statuses(&runs);
    if json {
        outln!("{}", json_line(&serde_json::json!({"runs": statuses})));
        return Ok(());
    }
    if runs.is_empty() {
        outln!("There are no runs on this machine. `ralph exec` starts one.");
    }
    for status in &statuses {
        print_run(unique_name(status, &statuses), status);
        for task in &status.tasks {
            let is_stuck = matches!(task.phase, TaskPhase::Parked | TaskPhase::Blocked);
            if name.is_some() || is_stuck {
                print_task(task);
            }
        }
    }
    Ok(())
}

/// A run that cannot be read is reported, and does not hide the others.
fn read_statuses(runs: &[RunRef]) -> Vec<RunStatus> {
    let mut statuses = Vec::new();
    for run in runs {
        match run.state() {
            Ok(state) => statuses.push(RunStatus::of(run, &state)),
            Err(error) => errln!("{}: {error}", run.name),
        }
    }
    statuses
}

/// The run's name, or its id if another has the same name.
fn unique_name<'a>(status: &'a RunStatus, all: &[RunStatus]) -> &'a str {
    let with_this_name = all.iter().filter(|other| other.name == status.name).count();
    if with_this_name == 1 {
        &status.name
    } else {
        &status.id
    }
}

fn print_run(name: &str, status: &RunStatus) {
    outln!("{BOLD}{name}{BOLD:#}  {}", status.summary());
    outln!("  {DIM}{}{DIM:#}", status.project);
    if let Some(cause) = &status.cause {
        outln!("  {}", head(cause, MAX_DETAIL_BYTES));
    }
    for worker in &status.workers {
        outln!("  worker {}", head(worker, MAX_DETAIL_BYTES));
    }
    for job in &status.activity {
        outln!("  {}", head(job, MAX_ACTIVITY_BYTES));
    }
    for wait in &status.waiting {
        outln!("  {WARNING}{wait}{WARNING:#}");
    }
    for sink in &status.undelivered {
        outln!("  {WARNING}not delivered to the {sink}{WARNING:#}");
    }
}

fn print_task(task: &TaskStatus) {
    let title = head(&task.title, MAX_TITLE_BYTES);
    let detail = head(&task.detail, MAX_DETAIL_BYTES);
    outln!(
        "  {:6} {:12} {title}  {DIM}{detail}{DIM:#}",
        task.id,
        task.phase
    );
}
