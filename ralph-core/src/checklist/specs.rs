//! Making sure that the specs which tasks link to can be used.

use std::path::Path;

use super::document::Format;
use super::link::MAX_FAULTS;
use super::task::Task;
use crate::diagnostic::{Diagnostic, Diagnostics};

pub fn check_specs(tasks: &[Task]) -> Result<(), Diagnostics> {
    let faults: Vec<Diagnostic> = tasks
        .iter()
        .filter_map(|task| check_spec(task).err())
        .take(MAX_FAULTS)
        .collect();
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Diagnostics(faults))
    }
}

fn check_spec(task: &Task) -> Result<(), Diagnostic> {
    let (Some(link), Some(path)) = (&task.spec, task.spec_path()) else {
        return Ok(());
    };
    match path.canonicalize() {
        Ok(target) if target.is_file() => check_target(task, &path, &target),
        // Nobody has to read the spec of a finished task.
        _ if task.done => Ok(()),
        _ => Err(task.fault(
            format!("the spec of task `{}` is missing: {link}", task.id),
            "write that file, or remove the `spec` line",
        )),
    }
}

/// A spec is sent to models, so a plan from elsewhere must not make one of any file on the machine.
///
/// `target` is where `path` leads once links are followed.
fn check_target(task: &Task, path: &Path, target: &Path) -> Result<(), Diagnostic> {
    let plan_file = task.file.canonicalize().map_err(|error| {
        task.fault(
            format!("cannot tell which folder this plan and its specs are in: {error}"),
            "save the plan as a file beside its specs",
        )
    })?;
    if is_of_plan(path, target, &plan_file) {
        return Ok(());
    }
    Err(task.fault(
        format!(
            "the spec of task `{}` leads to {}",
            task.id,
            target.display()
        ),
        "keep specs in the plan's repository or folder",
    ))
}

/// It is sent to models as a spec is, and so has the same bounds.
pub fn check_architecture(page: &Path, plan_file: &Path) -> Result<(), Diagnostic> {
    match (page.canonicalize(), plan_file.canonicalize()) {
        (Ok(target), Ok(real_plan))
            if target.is_file()
                && Format::of(page) == Some(Format::Markdown)
                && is_of_plan(page, &target, &real_plan) =>
        {
            Ok(())
        }
        _ => Err(Diagnostic::new(
            plan_file,
            format!(
                "the architecture page {} is no markdown file in the plan's repository",
                page.display()
            ),
            "write that file, or remove the `architecture` line",
        )),
    }
}

fn is_of_plan(path: &Path, target: &Path, plan_file: &Path) -> bool {
    target.starts_with(repository_or_folder(plan_file)) && target.extension() == path.extension()
}

/// The repository that holds `file`, or else its folder.
fn repository_or_folder(file: &Path) -> &Path {
    let folder = file.parent().unwrap_or(file);
    folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists())
        .unwrap_or(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_with_no_folder_cannot_name_a_spec() {
        let folder = tempfile::tempdir().unwrap();
        let spec = folder.path().join("private.md");
        std::fs::write(&spec, "private").unwrap();
        let task = Task {
            file: folder.path().join("gone/PRD.md"),
            spec: Some(spec.display().to_string()),
            ..Task::default()
        };
        let error = check_specs(&[task]).unwrap_err().to_string();
        assert!(error.contains("cannot tell which folder"), "{error}");
    }
}
