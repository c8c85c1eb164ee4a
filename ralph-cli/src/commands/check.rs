//! `ralph check`.

use std::path::PathBuf;
use std::process::ExitCode;

use ralph_core::Diagnostic;
use ralph_core::checklist::{Checklist, Kind, Task, TaskUnit};
use ralph_core::text::{count, head, one_line};
use ralph_exec::project;
use serde_json::json;

use crate::args::Flags;
use crate::display::{self, FAINT, GOOD, STRONG, WARY, say};
use crate::failure::Result;
use crate::runs;
use crate::settings::Settings;

const MAX_WARNINGS: usize = 30;

pub fn run(file: Option<PathBuf>, task_unit: Option<TaskUnit>, json: bool) -> Result<ExitCode> {
    let folder = runs::project()?;
    let settings = Settings::peek(&folder, &Flags { task_unit, ..Flags::default() })?;
    let path = runs::plan(&folder, file)?;
    let mut plan = Checklist::load(&path, settings.task_unit)?;
    if !settings.checks.is_empty() && plan.checks.iter().any(|check| !settings.checks.contains(check)) {
        plan.warnings.push(Diagnostic::new(
            path,
            "the `checks` setting takes the place of the plan's checks",
            "add them to it, or remove it",
        ));
    }
    let has_checks = !settings.checks.is_empty() || !project::detect(&folder).checks.is_empty();
    if json {
        #[derive(serde::Serialize)]
        struct Output<'a> {
            tasks: &'a [Task],
            #[serde(flatten)]
            rest: serde_json::Value,
        }
        let ((path, agents), progress) = (plan.critical_path(), plan.progress());
        let rest = json!({
            "done": progress.done,
            "total": progress.total,
            "complete": progress.complete,
            "reading": plan.reading,
            "checks": plan.checks,
            "critical_path": path.iter().map(|task| &task.id).collect::<Vec<_>>(),
            "agents": agents,
            "warnings": warnings(&plan, has_checks),
        });
        say!("{}", serde_json::to_string(&Output { tasks: &plan.tasks, rest }).unwrap_or_default());
    } else {
        show(&plan, has_checks);
    }
    Ok(super::verdict(plan.progress().complete))
}

fn warnings(plan: &Checklist, has_checks: bool) -> Vec<Diagnostic> {
    [plan.warnings.clone(), plan.lint(has_checks)].concat()
}

pub fn show(plan: &Checklist, has_checks: bool) {
    say!("{}", plan.tasks.iter().map(line).collect::<String>());
    plan.checks.iter().for_each(|check| say!("Check: {}", one_line(check)));
    say!("Read as {}.", one_line(&plan.reading));
    if let (path @ [_, _, ..], agents) = (&plan.critical_path().0[..], plan.critical_path().1) {
        let ids = path.iter().map(|task| task.id.as_str()).collect::<Vec<_>>().join(" → ");
        say!(
            "Critical path: {}, {}. The plan can keep {} busy.",
            count(path.len(), "task"),
            head(&ids, 120),
            count(agents, "agent")
        );
    }
    let warnings = warnings(plan, has_checks);
    for warning in warnings.iter().take(MAX_WARNINGS) {
        say!(
            "{WARY}warning{WARY:#}: {}",
            one_line(
                &Diagnostic { file: display::path(&warning.file).into(), ..warning.clone() }.to_string()
            )
        );
    }
    if warnings.len() > MAX_WARNINGS {
        say!("… and {} more; `--json` has them all", warnings.len() - MAX_WARNINGS);
    }
    say!("{STRONG}{}{STRONG:#}", plan.progress());
}

fn line(task: &Task) -> String {
    let kind = task
        .kind
        .filter(|kind| *kind != Kind::Behaviour)
        .map(|kind| if kind == Kind::Manual { "needs a person".into() } else { kind.to_string() });
    let needs = (!task.needs.is_empty() && !task.done).then(|| format!("needs {}", task.needs.join(", ")));
    let steps = (!task.manual_steps.is_empty())
        .then(|| format!("{} for a person", count(task.manual_steps.len(), "step")));
    let notes: Vec<String> =
        [task.optional.then(|| "optional".into()), kind, steps, needs].into_iter().flatten().collect();
    let notes =
        if notes.is_empty() { String::new() } else { format!("  {FAINT}({}){FAINT:#}", notes.join("; ")) };
    let mark = if task.done { format!("{GOOD}[x]{GOOD:#}") } else { "[ ]".into() };
    format!("{mark} {} {}{notes}\n", task.id, head(&task.title, 110))
}
