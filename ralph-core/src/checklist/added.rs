//! Writing tasks that arose during a run into the plan's own text.

use super::document::{Document, Format};
use super::plan::Checklist;
use super::task::{Kind, Task};
use crate::ids::TaskId;
use crate::prompts::{fenced, inline};

const HEADING: &str = "## Added during the run";

/// A task that the plan's files do not have yet.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the fields are those of a `Task`")]
pub struct AddedTask {
    pub id: TaskId,
    pub title: String,
    pub done: bool,
    pub kind: Option<Kind>,
    pub needs: Vec<TaskId>,
    pub covers: Vec<String>,
    pub detail: String,
}

impl Checklist {
    /// `documents`, which are this plan's, with `added` at their end.
    ///
    /// They are left as they are if they would not then read as the same tasks and these. So are
    /// JSON and YAML, which follow another tool's schema.
    pub fn with_added(&self, documents: Vec<Document>, added: &[AddedTask]) -> Vec<Document> {
        let is_markdown = |last: &&Document| last.format() == Format::Markdown;
        let Some(last) = documents
            .last()
            .filter(is_markdown)
            .filter(|_| !added.is_empty())
        else {
            return documents;
        };
        for as_headings in [false, true] {
            let mut longer = documents.clone();
            longer[documents.len() - 1].text += &addition(&last.text, added, as_headings);
            let read = Self::from_documents(&last.path, longer.clone(), self.task_unit);
            if read.is_ok_and(|read| self.has_only_gained(&read.tasks, added)) {
                return longer;
            }
        }
        documents
    }

    fn has_only_gained(&self, read: &[Task], added: &[AddedTask]) -> bool {
        let (new, old): (Vec<&Task>, Vec<&Task>) = read
            .iter()
            .partition(|task| added.iter().any(|added| added.id == task.id));
        let is_as_meant = |(read, meant): (&&Task, &AddedTask)| {
            !read.optional && read.done == meant.done && read.verify.is_empty()
        };
        let titles = self.tasks.iter().map(|task| &task.title);
        titles.eq(old.iter().map(|task| &task.title))
            && new.len() == added.len()
            && new.iter().zip(added).all(is_as_meant)
    }
}

fn addition(text: &str, added: &[AddedTask], as_headings: bool) -> String {
    let mut addition = String::new();
    if !text.ends_with('\n') {
        addition.push('\n');
    }
    if !text.lines().any(|line| line == HEADING) {
        addition += &format!("\n{HEADING}\n");
    }
    for task in added {
        if as_headings {
            addition += &format!("\n### Task {}: {}\n", task.id, inline(&task.title));
        }
        addition += &entry(task);
    }
    if text.contains("\r\n") {
        return addition.replace('\n', "\r\n");
    }
    addition
}

fn entry(task: &AddedTask) -> String {
    let mark = if task.done { 'x' } else { ' ' };
    let needs = if task.needs.is_empty() {
        "none".into()
    } else {
        task.needs.join(", ")
    };
    let mut entry = format!(
        "\n- [{mark}] {} {}\n  - needs: {needs}\n",
        task.id,
        inline(&task.title)
    );
    if let Some(kind) = task.kind {
        entry += &format!("  - kind: {kind}\n");
    }
    if !task.covers.is_empty() {
        entry += &format!("  - covers: {}\n", task.covers.join(", "));
    }
    // A model wrote this. In a code block it can name no command and grant no file.
    entry.push('\n');
    for line in fenced(&task.detail).lines() {
        entry += format!("  {line}").trim_end();
        entry.push('\n');
    }
    entry
}
