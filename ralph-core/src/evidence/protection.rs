//! What no agent may change, and putting back what a refusal objects to.

use super::lab::{Change, Edit, GateError, Lab, LabError};
use super::refusal::Refusal;
use super::sides::Sides;
use super::terms::{GateRules, TaskScope, Work};
use crate::ids::{CommitId, ProjectPath};
use crate::prompts;

/// The work without its edits to the plan, and the files that had any. Only Ralph ticks boxes, and
/// such an edit is never part of a task.
pub fn without_plan_edits(
    lab: &dyn Lab,
    rules: &GateRules,
    work: &Work,
) -> Result<(CommitId, Vec<ProjectPath>), LabError> {
    let changes = lab.changes(&work.base, &work.head)?.into_iter();
    let mut edited: Vec<ProjectPath> = changes.map(|change| change.path).collect();
    edited.retain(|path| rules.plan_paths.contains(path));
    let edits: Vec<Edit> = edited
        .iter()
        .map(|path| Edit::copy(path, &work.base))
        .collect();
    Ok((lab.edit(&work.head, &edits)?, edited))
}

/// Refuses work that changed a protected file. That change may have been a part of the task, so the
/// rest of the work does not land without it.
pub fn require_no_protected_change(
    lab: &dyn Lab,
    rules: &GateRules,
    task: &TaskScope,
    work: &Work,
) -> Result<(), GateError> {
    let is_protected = |change: &Change| {
        let path = &change.path;
        change.is_submodule
            || rules.protected.matches(path)
            || (configures_ralph(path) && !task.lists(path))
    };
    let changes = lab.changes(&work.base, &work.head)?.into_iter();
    let files: Vec<ProjectPath> = changes
        .filter(is_protected)
        .map(|change| change.path)
        .collect();
    if files.is_empty() {
        return Ok(());
    }
    Err(Refusal::ProtectedFilesChanged(files).into())
}

fn configures_ralph(path: &ProjectPath) -> bool {
    path.file_name() == "ralph.toml" || path.starts_with(&format!("{}/", prompts::OVERRIDES))
}

/// The refused work without the changes that `refusal` objects to, for the next agent to go on
/// with. Of a file that holds both judge and product, the product stays.
pub fn put_back(
    lab: &dyn Lab,
    rules: &GateRules,
    work: &Work,
    refusal: &Refusal,
) -> Result<CommitId, LabError> {
    let files = refusal.offending_files();
    if files.is_empty() {
        return Ok(work.head.clone());
    }
    if let Refusal::ProtectedFilesChanged(_) = refusal {
        let edits: Vec<Edit> = files
            .iter()
            .map(|path| Edit::copy(path, &work.base))
            .collect();
        return lab.edit(&work.head, &edits);
    }
    let sides = Sides::new(lab, rules, work)?;
    let changes = sides.judge_changes(&work.frozen, &work.head)?;
    let mut edits = vec![];
    for path in files {
        match changes.iter().find(|change| change.path == *path) {
            Some(change) => edits.extend(change.undo.clone()),
            // Only a run showed that this file is a part of the judge.
            None if sides.judge_part(path).is_none() => edits.push(Edit::copy(path, &work.frozen)),
            None => {}
        }
    }
    lab.edit(&work.head, &edits)
}
