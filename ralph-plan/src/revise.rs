//! Changing a plan by small edits, so that ids, ticks and what people wrote stay as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_core::checklist::{Checklist, Format, Kind, Task as ListedTask};
use ralph_core::prompts::{Prompts, inline};
use ralph_core::text::printable;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::error::{Defects, Error, Result, accept, defects_from};
use crate::model::Progress;
use crate::plan::{Task, missing_criteria};
use crate::planner::{Conversation, Planner};
use crate::render::{
    add_spec_file, checklist_entry, keep_later_request, redraw_graph, requests_in,
};
use crate::samples::check_overrides;

// The doc comments on these two types are part of what the model is told.

/// A change to a plan.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Revision {
    edits: Vec<Edit>,
    /// The ids of open tasks to take out.
    remove: Vec<String>,
    add: Vec<Task>,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    /// The path of one of the files that you were shown.
    file: String,
    /// Text that occurs exactly once in it.
    old: String,
    new: String,
}

impl Planner {
    /// Changes a markdown plan as `request` asks. Finished tasks, ids and all text that the change
    /// does not concern are kept.
    pub async fn revise(&self, draft: &Draft, request: &str) -> Result<Draft> {
        check_overrides(&self.prompts)?;
        if Format::of(&draft.prd).is_some_and(|format| format != Format::Markdown) {
            let reason = "only a markdown plan can be revised. Edit this one by hand";
            return Err(Error::Rejected(reason.into()));
        }
        // Models quote text with plain line ends, which must match for an edit to apply.
        let shown = with_unix_line_ends(draft);
        let before = shown.checklist()?;
        let files: Vec<Value> = shown
            .files
            .iter()
            .map(|(path, text)| json!({"path": path, "text": text}))
            .collect();
        let prompt = self
            .prompts
            .render("revise", json!({"request": request, "files": files}))?;
        let apply = |revision: Revision| revision.apply(shown.clone(), &before, &self.prompts);
        let mut revised = self
            .ask(&mut Conversation::default(), prompt, apply)
            .await?;
        if revised != shown {
            keep_later_request(&mut revised, request);
        }
        self.try_new_commands(&before, &revised.checklist()?).await;
        restore_line_ends(&mut revised, draft);
        Ok(revised)
    }

    /// The user may have asked for these very commands, so a failure is only a warning.
    async fn try_new_commands(&self, before: &Checklist, after: &Checklist) {
        let are_same = (&before.checks, &before.setup, &before.services)
            == (&after.checks, &after.setup, &after.services);
        if !are_same && let Some(machine) = &self.machine {
            self.report(Progress::TryingCommands);
            let faults = machine.try_commands(after).await;
            if !faults.is_empty() {
                self.report(Progress::CommandsFail(faults));
            }
        }
    }
}

fn with_unix_line_ends(draft: &Draft) -> Draft {
    let mut draft = draft.clone();
    for text in draft.files.values_mut() {
        *text = text.replace("\r\n", "\n");
    }
    draft
}

fn restore_line_ends(revised: &mut Draft, original: &Draft) {
    for (path, text) in &mut revised.files {
        let Some(old) = original.files.get(path) else {
            continue;
        };
        let is_unchanged = *text == old.replace("\r\n", "\n");
        if is_unchanged {
            text.clone_from(old);
        } else if old.contains("\r\n") {
            *text = text.replace('\n', "\r\n");
        }
    }
}

impl Revision {
    /// `draft` with this revision made. `before` is its checklist as it stands.
    fn apply(
        mut self,
        mut draft: Draft,
        before: &Checklist,
        prompts: &Prompts,
    ) -> Result<Draft, Defects> {
        self.check_added_tasks()?;
        if before.closes.is_some() {
            self.add.iter_mut().for_each(Task::drop_commands_and_rights);
        }
        for task in &self.add {
            add_spec_file(&mut draft, task, prompts).map_err(|error| vec![error.to_string()])?;
        }
        let text = self.add_and_remove_entries(&draft, before);
        draft.files.insert(draft.prd.clone(), text);

        let requests = requests_in(&draft.files[&draft.prd]);
        let mut defects = self.apply_edits(&mut draft, before);
        redraw_graph(&mut draft);
        match draft.checklist() {
            Ok(after) => defects.extend(self.forbidden_changes(before, &after, &draft)),
            Err(faults) => defects.extend(defects_from(faults)),
        }
        if requests_in(&draft.files[&draft.prd]) != requests {
            defects.push("the request is in the user's own words, and must stay as it is".into());
        }
        accept(draft, defects)
    }

    fn check_added_tasks(&self) -> Result<(), Defects> {
        let mut defects: Defects = self.add.iter().flat_map(Task::defects).collect();
        for task in &self.add {
            if task.lacks_spec() {
                defects.push(missing_criteria(&task.id));
            }
        }
        accept((), defects)
    }

    /// The text of the checklist without the removed tasks, and with the added ones after its last.
    fn add_and_remove_entries(&self, draft: &Draft, before: &Checklist) -> String {
        let mut text = draft.files[&draft.prd].clone();
        let last_task = before
            .tasks
            .iter()
            .max_by_key(|task| task.span.end)
            .expect("a checklist has a task");
        let end_of_tasks = text[..last_task.span.end].trim_end().len();
        let tasks_are_headings = text[last_task.span.clone()].starts_with('#');

        let mut added = String::new();
        for task in &self.add {
            if tasks_are_headings {
                added += &format!("\n\n### {} {}\n", task.id, inline(&task.title));
            }
            added += &format!("\n{}", checklist_entry(task, &draft.prd).trim_end());
        }
        text.insert_str(end_of_tasks, &added);

        let mut removed: Vec<&ListedTask> = before
            .tasks
            .iter()
            .filter(|task| self.remove.iter().any(|id| task.id == *id))
            .collect();
        // From the last, so that the spans of the others hold.
        removed.sort_by_key(|task| std::cmp::Reverse(task.span.start));
        for task in removed {
            // The added entries start within the blank lines that end the last task's span.
            remove_lines(&mut text, task.span.start, task.span.end.min(end_of_tasks));
        }
        text
    }

    fn apply_edits(&self, draft: &mut Draft, before: &Checklist) -> Defects {
        let finished_specs: Vec<PathBuf> = before
            .tasks
            .iter()
            .filter(|task| task.done)
            .filter_map(ListedTask::spec_path)
            .collect();
        let mut defects = vec![];
        for Edit { file, old, new } in &self.edits {
            let path = Path::new(file);
            let is_finished = finished_specs.iter().any(|spec| spec == path);
            let text = match draft.files.get_mut(path) {
                Some(text) if !is_finished => text,
                _ => {
                    defects.push(format!("{file} is not a file of an open task of this plan"));
                    continue;
                }
            };
            if text.matches(old.as_str()).count() == 1 {
                *text = text.replacen(old, &printable(new), 1);
            } else {
                defects.push(format!(
                    "in {file}, this does not occur exactly once: {old:?}"
                ));
            }
        }
        defects
    }

    /// What the revision changed that it was not free to.
    fn forbidden_changes(&self, before: &Checklist, after: &Checklist, draft: &Draft) -> Defects {
        let kept: Vec<&ListedTask> = before
            .tasks
            .iter()
            .filter(|task| task.done || !self.remove.iter().any(|id| task.id == *id))
            .collect();
        let not_added = after.tasks.iter().filter(|task| !self.adds(task));

        let mut defects = vec![];
        for (old, new) in kept.iter().zip(not_added) {
            let id = &old.id;
            if old.has_own_id && new.id != *id {
                // The tasks no longer pair up, so any other defect would mislead.
                return vec![format!("task {id} must keep its id and its place")];
            }
            if changes_progress(old, new) {
                defects.push(format!(
                    "task {id} must not be ticked, unticked or, once finished, changed"
                ));
            } else if new.spec != old.spec && has_dangling_spec(new, draft) {
                defects.push(format!("task {id} links to a spec that does not exist"));
            }
        }
        if before.closes.is_some()
            && !commands_and_rights(after).is_subset(&commands_and_rights(before))
        {
            let defect = "this plan is from an issue, so only a person may give it a command, `files` or a `kind`";
            defects.push(defect.into());
        }
        if after.closes != before.closes {
            defects.push("`closes` must stay as it is".into());
        }
        if after.tasks.len() != kept.len() + self.add.len() {
            let defect =
                "add and remove tasks only through `add` and `remove`, and remove no finished one";
            defects.push(defect.into());
        }
        defects
    }

    fn adds(&self, task: &ListedTask) -> bool {
        task.has_own_id && self.add.iter().any(|added| task.id == added.id)
    }
}

/// Each as a text, to be compared with those of another plan.
fn commands_and_rights(plan: &Checklist) -> BTreeSet<String> {
    let mut all = BTreeSet::from_iter(plan.checks.iter().chain(&plan.setup).cloned());
    all.extend(plan.services.iter().map(|service| format!("{service:?}")));
    for task in &plan.tasks {
        let kind = task
            .kind
            .filter(|kind| *kind != Kind::Manual)
            .map(|kind| kind.to_string());
        let own = [&task.verify, &task.files].into_iter().flatten();
        let own = own.chain(
            [&kind, &task.agent, &task.model, &task.closes]
                .into_iter()
                .flatten(),
        );
        all.extend(own.map(|one| format!("{} {one}", task.id)));
    }
    all
}

/// Removes `start..end` with its line end, but leaves any blank lines that it ends in.
fn remove_lines(text: &mut String, start: usize, end: usize) {
    let mut end = text[..end].trim_end().len().max(start);
    if text[end..].starts_with('\n') {
        end += 1;
    }
    text.replace_range(start..end, "");
}

/// Whether a task was ticked or unticked, or a finished one reworded.
fn changes_progress(old: &ListedTask, new: &ListedTask) -> bool {
    let is_reworded = new.title != old.title || new.detail != old.detail;
    new.done != old.done || (old.done && is_reworded)
}

fn has_dangling_spec(task: &ListedTask, draft: &Draft) -> bool {
    task.spec_path()
        .is_some_and(|spec| !draft.files.contains_key(&spec))
}
