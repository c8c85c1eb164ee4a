//! `ralph check`.

use std::path::PathBuf;
use std::process::ExitCode;

use ralph_core::Diagnostic;
use ralph_core::checklist::{Checklist, Requirement, Task, TaskUnit};
use ralph_exec::project::detect;
use serde::Serialize;

use crate::display::checklist;
use crate::failure::Result;
use crate::format::json_line;
use crate::settings::{self, Flags, Settings};
use crate::terminal::outln;
use crate::{exit, project};

/// What `--json` prints.
#[derive(Serialize)]
struct JsonOutput<'a> {
    tasks: &'a [Task],
    done: usize,
    total: usize,
    complete: bool,
    reading: &'a str,
    checks: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    requirements: &'a [Requirement],
    critical_path: Vec<&'a str>,
    /// How many the plan can keep busy.
    agents: usize,
    warnings: &'a [Diagnostic],
}

pub fn run(file: Option<PathBuf>, task_unit: Option<TaskUnit>, json: bool) -> Result<ExitCode> {
    let project = project::current()?;
    let flags = Flags {
        task_unit,
        ..Flags::default()
    };
    let settings = settings::load_without_trust(&project, &flags)?;
    let path = project::find_plan(&project, file)?;
    let mut plan = Checklist::load(&path, settings.task_unit)?;
    if drops_a_check(&settings, &plan) {
        plan.warnings.push(Diagnostic::new(
            path,
            "the `checks` setting takes the place of the plan's checks",
            "add them to it, or remove it",
        ));
    }
    let has_checks = !settings.checks.is_empty() || !detect(&project).checks.is_empty();
    let warnings = checklist::warnings(&plan, has_checks);
    if json {
        print_json(&plan, &warnings);
    } else {
        checklist::print(&plan, &warnings);
    }
    Ok(exit::success_if(plan.progress().complete))
}

/// Whether the `checks` setting replaces the plan's checks and leaves one of them out.
fn drops_a_check(settings: &Settings, plan: &Checklist) -> bool {
    !settings.checks.is_empty()
        && plan
            .checks
            .iter()
            .any(|check| !settings.checks.contains(check))
}

fn print_json(plan: &Checklist, warnings: &[Diagnostic]) {
    let progress = plan.progress();
    let (critical_path, agents) = plan.critical_path();
    let output = JsonOutput {
        tasks: &plan.tasks,
        done: progress.done,
        total: progress.total,
        complete: progress.complete,
        reading: &plan.reading,
        checks: &plan.checks,
        requirements: &plan.requirements,
        critical_path: critical_path.iter().map(|task| task.id.as_str()).collect(),
        agents,
        warnings,
    };
    outln!("{}", json_line(&output));
}
