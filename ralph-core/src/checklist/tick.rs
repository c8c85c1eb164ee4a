//! Ticking tasks in the text of their files.

use super::document::Document;
use super::plan::Checklist;
use super::task::{Task, Tick};

impl Checklist {
    /// The plan's files with the chosen tasks ticked, and every other byte as it was.
    ///
    /// The box of an epic is ticked with its last task. A step that needs a person is never ticked.
    pub fn ticked(&self, chosen: impl Fn(&Task) -> bool) -> Vec<Document> {
        self.ticked_and_accepted(chosen, |_| false)
    }

    /// As [`ticked`](Self::ticked), and with every box of the tasks that a person has `accepted`.
    pub fn ticked_and_accepted(
        &self,
        chosen: impl Fn(&Task) -> bool,
        accepted: impl Fn(&Task) -> bool,
    ) -> Vec<Document> {
        let mut ticks: Vec<&Tick> = vec![];
        let mut becomes_done = vec![false; self.tasks.len()];
        for (index, task) in self.tasks.iter().enumerate().filter(|(_, task)| !task.done) {
            if accepted(task) {
                ticks.extend(task.ticks.iter().chain(&task.manual_ticks));
                becomes_done[index] = true;
            } else if chosen(task) {
                ticks.extend(&task.ticks);
                becomes_done[index] = task.manual_steps.is_empty();
            }
        }
        for epic in &self.epics {
            if completes_epic(
                &self.tasks[epic.tasks.clone()],
                &becomes_done[epic.tasks.clone()],
            ) {
                ticks.extend(&epic.tick);
            }
        }

        let mut ticks_by_document = vec![vec![]; self.documents.len()];
        for tick in ticks {
            ticks_by_document[tick.document].push(tick);
        }
        self.documents
            .iter()
            .zip(ticks_by_document)
            .map(|(document, ticks)| apply_ticks(document, ticks))
            .collect()
    }
}

/// Whether those of an epic's `tasks` that become done are the last that it requires.
fn completes_epic(tasks: &[Task], becomes_done: &[bool]) -> bool {
    let mut tasks = tasks.iter().zip(becomes_done);
    becomes_done.contains(&true)
        && tasks.all(|(task, becomes_done)| task.done || task.may_stay_open() || *becomes_done)
}

fn apply_ticks(document: &Document, mut ticks: Vec<&Tick>) -> Document {
    ticks.sort_by_key(|tick| tick.range.start);
    let mut text = String::with_capacity(document.text.len());
    let mut copied_to = 0;
    for tick in ticks {
        text.push_str(&document.text[copied_to..tick.range.start]);
        text.push_str(&tick.replacement);
        copied_to = tick.range.end;
    }
    text.push_str(&document.text[copied_to..]);
    Document {
        path: document.path.clone(),
        text,
    }
}
