//! Finding task files, and the documents beside them, by the names that tools give them.

use std::path::{Path, PathBuf};

use super::document::Format;
use super::load::NO_TASK;
use super::plan::Checklist;
use crate::files::list_folder;

/// Where other tools keep their tasks. Case is ignored, and `*` stands for any name.
const USUAL_PATHS: &[&str] = &[
    "prd.json",
    "tasks.md",
    "tasks.json",
    "tasks.yaml",
    "tasks.yml",
    "prd.yaml",
    "feature_list.json",
    "todo.md",
    "plan.md",
    "implementation_plan.md",
    "fix_plan.md",
    "ralph_task.md",
    ".ralph/fix_plan.md",
    ".ralph/ralph-tasks.md",
    "scripts/ralph/prd.json",
    "tasks/prd.json",
    "tasks/tasks.md",
    "docs/plans/*",
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    ".taskmaster/tasks/tasks.json",
];

/// What other tools keep beside a `tasks.md`.
const COMPANION_NAMES: &[&str] = &[
    "proposal.md",
    "requirements.md",
    "spec.md",
    "design.md",
    "plan.md",
];

/// The task files in `folder` that have a usual name, relative to it. `PRD.md` alone, if it is
/// there.
pub fn find(folder: &Path) -> Vec<PathBuf> {
    let mut found = task_files_matching(folder, "prd.md");
    if found.is_empty() {
        found = USUAL_PATHS
            .iter()
            .flat_map(|pattern| task_files_matching(folder, pattern))
            .filter(|path| may_hold_tasks(path))
            .collect();
    }
    found
        .iter()
        .filter_map(|path| path.strip_prefix(folder).ok())
        .map(Path::to_owned)
        .collect()
}

fn task_files_matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for name in pattern.split('/') {
        paths = paths
            .iter()
            .flat_map(|parent| children_named(parent, name))
            .collect();
    }
    paths.retain(|path| path.is_file() && Format::of(path).is_some());
    paths
}

fn children_named(parent: &Path, name: &str) -> Vec<PathBuf> {
    // These paths are only guesses: `parent` may be a file, or none of Ralph's business.
    let Ok(mut children) = list_folder(parent) else {
        return vec![];
    };
    if name != "*" {
        children.retain(|child| {
            child
                .file_name()
                .is_some_and(|actual| actual.eq_ignore_ascii_case(name))
        });
    }
    children
}

/// A file with any other fault is still offered, so that its owner gets to see the fault.
fn may_hold_tasks(path: &Path) -> bool {
    match Checklist::load(path, None) {
        Ok(_) => true,
        Err(faults) => faults.0[0].message != NO_TASK,
    }
}

impl Checklist {
    /// The documents that every task builds on: the architecture page, and those that other tools
    /// keep beside a task file, such as `spec.md` and `design.md`.
    pub fn companions(&self) -> Vec<PathBuf> {
        let mut companions = Vec::from_iter(self.architecture.clone());
        for document in &self.documents {
            if !document.path.ends_with("tasks.md") {
                continue;
            }
            for name in COMPANION_NAMES {
                let path = document.path.with_file_name(name);
                let is_in_plan = self.documents.iter().any(|other| other.path == path);
                if path.is_file() && !path.is_symlink() && !is_in_plan {
                    companions.push(path);
                }
            }
        }
        companions
    }
}
