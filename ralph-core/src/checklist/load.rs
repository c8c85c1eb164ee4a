//! From documents to a valid checklist.

use std::path::Path;

use super::document::{Document, Format};
use super::formats::{read_data, read_markdown};
use super::link::link_tasks;
use super::plan::Checklist;
use super::specs::{check_architecture, check_specs};
use super::task::{Kind, Task, TaskUnit};
use crate::diagnostic::{Diagnostic, Diagnostics, Remedy};
use crate::text::some_of;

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
        if let Some(page) = &plan.architecture {
            check_architecture(page, &plan.documents[0].path)?;
        }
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

    pub(super) fn from_documents(
        path: &Path,
        documents: Vec<Document>,
        unit: Option<TaskUnit>,
    ) -> Result<Self, Diagnostics> {
        let mut plan = Self {
            task_unit: unit,
            ..Self::default()
        };
        for (index, document) in documents.iter().enumerate() {
            match document.format() {
                Format::Markdown => read_markdown(document, index, unit, &mut plan)?,
                Format::Json | Format::Yaml => read_data(document, index, &mut plan)?,
            }
        }
        if documents.len() > 1 {
            plan.reading = format!("{} markdown files, in order of name", documents.len());
        }
        plan.documents = documents;
        check_task_count(path, plan.tasks.len())?;
        link_tasks(&mut plan)?;
        plan.warnings.extend(guesses(&plan.tasks));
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

/// What was kept from the agents for its wording, which only its author can be sure of.
fn guesses(tasks: &[Task]) -> Vec<Diagnostic> {
    let open = || tasks.iter().filter(|task| !task.done);
    let is_guessed_manual = |task: &&Task| {
        !task.manual_steps.is_empty() || (task.kind == Some(Kind::Manual) && !task.states_kind)
    };
    let warning = |tasks: Vec<&Task>, message: &str, hint: &str| {
        let title = |task: &&Task| task.manual_steps.first().unwrap_or(&task.title).clone();
        let titles = Vec::from_iter(tasks.iter().map(title));
        Some(
            tasks
                .first()?
                .fault(format!("{message}: {}", some_of(&titles)), hint),
        )
    };
    let manual = warning(
        open().filter(is_guessed_manual).collect(),
        "these read as work for a person, so no agent gets them",
        "if an agent can do one, reword it or give it a `kind`",
    );
    let optional = warning(
        open().filter(|task| task.is_guessed_optional).collect(),
        "by their heading these seem optional, so they are skipped, and the plan is not complete",
        "if they are optional, end the heading with `(optional)`; if they are required, reword it",
    );
    manual.into_iter().chain(optional).collect()
}
