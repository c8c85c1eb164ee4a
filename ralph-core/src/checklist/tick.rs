//! Ticking tasks in the text of their files.

use super::document::Document;
use super::plan::Checklist;
use super::task::{Task, Tick};

impl Checklist {
    /// The plan's files with the chosen tasks ticked, and every other byte as it was.
    ///
    /// The box of an epic is ticked with its last task. A step that needs a person is never ticked.
    pub fn ticked(&self, chosen: impl Fn(&Task) -> bool) -> Vec<Document> {
        let is_chosen: Vec<bool> = self
            .tasks
            .iter()
            .map(|task| !task.done && chosen(task))
            .collect();

        let mut ticks: Vec<&Tick> = vec![];
        for (index, task) in self.tasks.iter().enumerate() {
            if is_chosen[index] {
                ticks.extend(&task.ticks);
            }
        }
        for epic in &self.epics {
            if let Some(tick) = &epic.tick
                && completes_epic(
                    &self.tasks[epic.tasks.clone()],
                    &is_chosen[epic.tasks.clone()],
                )
            {
                ticks.push(tick);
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

/// Whether ticking the chosen ones among an epic's `tasks` closes the last that it requires.
fn completes_epic(tasks: &[Task], is_chosen: &[bool]) -> bool {
    let leaves_none_open = tasks.iter().zip(is_chosen).all(|(task, is_chosen)| {
        let becomes_done = *is_chosen && task.manual_steps.is_empty();
        task.done || task.optional || becomes_done
    });
    is_chosen.contains(&true) && leaves_none_open
}

fn apply_ticks(document: &Document, mut ticks: Vec<&Tick>) -> Document {
    ticks.sort_by_key(|tick| tick.range.start);
    let mut text = String::with_capacity(document.text.len());
    let mut copied_to = 0;
    for tick in ticks {
        text.push_str(&document.text[copied_to..tick.range.start]);
        text.push_str(tick.replacement);
        copied_to = tick.range.end;
    }
    text.push_str(&document.text[copied_to..]);
    Document {
        path: document.path.clone(),
        text,
    }
}
