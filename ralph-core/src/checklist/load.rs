//! From documents to a valid checklist.

use std::path::Path;

use super::document::{Document, has_extension};
use super::formats::{read_json, read_markdown};
use super::link::link_tasks;
use super::plan::Checklist;
use super::specs::check_specs;
use super::task::TaskUnit;
use crate::diagnostic::{Diagnostic, Diagnostics, Remedy};

/// The most tasks in one checklist.
pub const MAX_TASKS: usize = 50_000;

/// The message for a file that can be read, but is no checklist.
pub(super) const NO_TASK: &str = "there is no task here";

impl Checklist {
    /// Reads and validates a file or a folder, and makes sure that the specs of open tasks exist.
    pub fn load(path: impl AsRef<Path>, unit: Option<TaskUnit>) -> Result<Self, Diagnostics> {
        let path = path.as_ref();
        let plan = Self::from_documents(path, Document::read_all(path)?, unit)?;
        check_specs(&plan.tasks)?;
        Ok(plan)
    }

    /// Reads and validates `text` as the content of `path`, without touching the disk.
    pub fn parse(path: impl AsRef<Path>, text: impl Into<String>) -> Result<Self, Diagnostics> {
        let path = path.as_ref();
        let document = Document {
            path: path.into(),
            text: text.into(),
        };
        Self::from_documents(path, vec![document], None)
    }

    fn from_documents(
        path: &Path,
        documents: Vec<Document>,
        unit: Option<TaskUnit>,
    ) -> Result<Self, Diagnostics> {
        let mut plan = Self::default();
        for (index, document) in documents.iter().enumerate() {
            if has_extension(&document.path, "json") {
                read_json(document, index, &mut plan)?;
            } else {
                read_markdown(document, index, unit, &mut plan)?;
            }
        }
        if documents.len() > 1 {
            plan.reading = format!("{} markdown files, in order of name", documents.len());
        }
        plan.documents = documents;
        check_task_count(path, plan.tasks.len())?;
        link_tasks(&mut plan)?;
        Ok(plan)
    }
}

fn check_task_count(path: &Path, count: usize) -> Result<(), Diagnostic> {
    if count == 0 {
        let hint = "write each as `- [ ] title`, outside code blocks and comments, \
                    or run the whole document as one job with the task unit `file`";
        let fault = Diagnostic::new(path, NO_TASK, hint);
        return Err(fault.with_remedy(Remedy::WriteTasksOrUseFileUnit));
    }
    if count > MAX_TASKS {
        let message = format!("{count} tasks are over the limit of {MAX_TASKS}");
        return Err(Diagnostic::new(path, message, "split the plan"));
    }
    Ok(())
}
