//! From files on disk to a checklist.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checklist, MAX_TASKS, TaskUnit, json, markdown, validate};
use crate::{Diagnostic, Diagnostics, files};

const NO_TASK: &str = "there is no task here";

/// One file of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Where it is.
    pub path: PathBuf,
    /// All of it, with any byte-order mark.
    pub text: String,
}

impl Document {
    /// Reads a file, or every markdown file of a folder in order of name.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Diagnostic> {
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            paths = children(path);
            paths.retain(|path| path.is_file() && has_extension(path, "md"));
        }
        paths.into_iter().map(|path| Ok(Self { text: files::read_text(&path)?, path })).collect()
    }

    /// The offset at which the content starts.
    pub(super) fn start(&self) -> usize {
        self.text.len() - self.text.trim_start_matches('\u{feff}').len()
    }
}

impl Checklist {
    /// Reads and validates a file or a folder, and makes sure that the specs of open tasks exist.
    pub fn load(path: impl AsRef<Path>, unit: Option<TaskUnit>) -> Result<Self, Diagnostics> {
        let plan = Self::from_documents(path.as_ref(), Document::read_all(path.as_ref())?, unit)?;
        let faults = validate::unusable_specs(&plan);
        if faults.is_empty() { Ok(plan) } else { Err(Diagnostics(faults)) }
    }

    /// Reads and validates `text` as the content of `path`, without touching the disk.
    pub fn parse(path: impl AsRef<Path>, text: impl Into<String>) -> Result<Self, Diagnostics> {
        let document = Document { path: path.as_ref().into(), text: text.into() };
        Self::from_documents(path.as_ref(), vec![document], None)
    }

    fn from_documents(
        path: &Path,
        documents: Vec<Document>,
        unit: Option<TaskUnit>,
    ) -> Result<Self, Diagnostics> {
        let mut plan = Self::default();
        for (index, document) in documents.iter().enumerate() {
            if has_extension(&document.path, "json") {
                json::read(document, index, &mut plan)?;
            } else {
                markdown::read(document, index, unit, &mut plan)?;
            }
        }
        if documents.len() > 1 {
            plan.reading = format!("{} markdown files, in order of name", documents.len());
        }
        plan.documents = documents;
        if plan.tasks.is_empty() {
            let hint = "write each as `- [ ] title`, outside code blocks and comments, \
                        or run the whole document as one job with `--task-unit file`";
            return Err(Diagnostic::new(path, NO_TASK, hint).into());
        }
        if plan.tasks.len() > MAX_TASKS {
            let message = format!("{} tasks are over the limit of {MAX_TASKS}", plan.tasks.len());
            return Err(Diagnostic::new(path, message, "split the plan").into());
        }
        validate::link(&mut plan)?;
        Ok(plan)
    }

    /// The documents that other tools keep beside a task file, such as `spec.md` and `design.md`.
    pub fn companions(&self) -> Vec<PathBuf> {
        let names = ["proposal.md", "requirements.md", "spec.md", "design.md", "plan.md"];
        let task_files = self.documents.iter().filter(|document| document.path.ends_with("tasks.md"));
        let beside = task_files.flat_map(|document| names.map(|name| document.path.with_file_name(name)));
        beside
            .filter(|path| {
                path.is_file() && !path.is_symlink() && self.documents.iter().all(|own| own.path != *path)
            })
            .collect()
    }
}

/// The task files in `folder` that have a usual name, relative to it. `PRD.md` alone, if it is there.
pub fn find(folder: &Path) -> Vec<PathBuf> {
    const USUAL: &str = "prd.json tasks.md tasks.json todo.md plan.md implementation_plan.md fix_plan.md \
        ralph_task.md .ralph/fix_plan.md .ralph/ralph-tasks.md scripts/ralph/prd.json tasks/prd.json tasks/tasks.md \
        docs/plans/* specs/*/tasks.md .kiro/specs/*/tasks.md openspec/changes/*/tasks.md .taskmaster/tasks/tasks.json";
    let matching = |pattern: &str| {
        let mut found = pattern.split('/').fold(vec![folder.to_owned()], |parents, part| {
            let named = |path: &PathBuf| {
                part == "*" || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(part))
            };
            parents.iter().flat_map(|parent| children(parent)).filter(named).collect()
        });
        found.retain(|path| path.is_file() && (has_extension(path, "md") || has_extension(path, "json")));
        found
    };
    let mut found = matching("prd.md");
    if found.is_empty() {
        found = USUAL.split_whitespace().flat_map(matching).collect();
        found.retain(|path| !Checklist::load(path, None).is_err_and(|faults| faults.0[0].message == NO_TASK));
    }
    found.iter().filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned())).collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    // Shorter numbers first, so that `2-api.md` comes before `10-docs.md`.
    paths.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        crate::regex!("[0-9]+")
            .replace_all(&name, |number: &regex::Captures| format!("{:0>12}", &number[0]))
            .into_owned()
    });
    paths
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Finds the line of an offset in logarithmic time.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let ends_line =
            |at: &usize| bytes[*at] == b'\n' || (bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        Self([0].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect())
    }

    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset)
    }

    pub fn starts(&self) -> &[usize] {
        &self.0
    }
}
