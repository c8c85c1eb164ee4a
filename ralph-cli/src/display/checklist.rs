//! A plan as Ralph reads it: its tasks, its checks and what is doubtful in it.

use ralph_core::Diagnostic;
use ralph_core::checklist::{Checklist, Kind, Task};
use ralph_core::text::{count, head, one_line};

use crate::format::short_path;
use crate::hints::with_flags;
use crate::terminal::{BOLD, DIM, SUCCESS, WARNING, outln};

const MAX_WARNINGS: usize = 30;
const MAX_TITLE_BYTES: usize = 110;
const MAX_CRITICAL_PATH_BYTES: usize = 120;

/// `has_checks` is whether there are checks from elsewhere, so that the plan need name none.
pub fn warnings(plan: &Checklist, has_checks: bool) -> Vec<Diagnostic> {
    let advice = plan.lint(has_checks);
    plan.warnings
        .iter()
        .chain(&advice)
        .map(with_flags)
        .collect()
}

pub fn print(plan: &Checklist, warnings: &[Diagnostic]) {
    outln!("{}", plan.tasks.iter().map(task_line).collect::<String>());
    if !plan.requirements.is_empty() {
        let (all, uncovered) = (plan.requirements.len(), plan.uncovered().len());
        outln!(
            "Requirements: {} of {all} are covered by a task.",
            all - uncovered
        );
    }
    if let Some(setup) = &plan.setup {
        outln!("Set-up: {}", one_line(setup));
    }
    for service in &plan.services {
        outln!("Service {}: {}", service.name, one_line(&service.command));
    }
    for check in &plan.checks {
        outln!("Check: {}", one_line(check));
    }
    outln!("Read as {}.", one_line(&plan.reading));
    print_critical_path(plan);
    print_warnings(warnings);
    outln!("{BOLD}{}{BOLD:#}", plan.progress());
}

fn task_line(task: &Task) -> String {
    let checkbox = if task.done {
        format!("{SUCCESS}[x]{SUCCESS:#}")
    } else {
        "[ ]".to_owned()
    };
    let mut line = format!(
        "{checkbox} {} {}",
        task.id,
        head(&task.title, MAX_TITLE_BYTES)
    );
    let notes = task_notes(task);
    if !notes.is_empty() {
        line += &format!("  {DIM}({}){DIM:#}", notes.join("; "));
    }
    line + "\n"
}

fn task_notes(task: &Task) -> Vec<String> {
    let mut notes = Vec::new();
    if task.is_guessed_optional {
        notes.push("seems optional".to_owned());
    } else if task.optional {
        notes.push("optional".to_owned());
    }
    match task.kind {
        None | Some(Kind::Behaviour) => {}
        Some(Kind::Manual) => notes.push("needs a person".to_owned()),
        Some(kind) => notes.push(kind.to_string()),
    }
    if !task.manual_steps.is_empty() {
        notes.push(format!(
            "{} for a person",
            count(task.manual_steps.len(), "step")
        ));
    }
    if !task.needs.is_empty() && !task.done {
        notes.push(format!("needs {}", task.needs.join(", ")));
    }
    notes
}

fn print_critical_path(plan: &Checklist) {
    let (path, agents) = plan.critical_path();
    if path.len() < 2 {
        return;
    }
    let ids: Vec<&str> = path.iter().map(|task| task.id.as_str()).collect();
    outln!(
        "Critical path: {}, {}. The plan can keep {} busy.",
        count(path.len(), "task"),
        head(&ids.join(" → "), MAX_CRITICAL_PATH_BYTES),
        count(agents, "agent")
    );
}

fn print_warnings(warnings: &[Diagnostic]) {
    for warning in warnings.iter().take(MAX_WARNINGS) {
        let mut warning = warning.clone();
        warning.file = short_path(&warning.file).into();
        outln!(
            "{WARNING}warning{WARNING:#}: {}",
            one_line(&warning.to_string())
        );
    }
    if warnings.len() > MAX_WARNINGS {
        outln!(
            "… and {} more; `--json` has them all",
            warnings.len() - MAX_WARNINGS
        );
    }
}
