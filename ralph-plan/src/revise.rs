//! Changing a plan by small edits, so that ids, ticks and what people wrote stay as they are.

use std::path::{Path, PathBuf};

use ralph_core::checklist::Checklist;
use ralph_core::prompts::Prompts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::plan::Task;
use crate::planner::Conversation;
use crate::{Draft, Error, Planner, Result};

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
    /// Changes a markdown plan as `request` asks. Finished tasks, ids and all text that the change does not concern are kept.
    pub async fn revise(&self, draft: &Draft, request: &str) -> Result<Draft> {
        crate::samples::check(&self.prompts)?;
        if draft.prd.extension().is_some_and(|extension| extension == "json") {
            return Err(Error::Rejected("only a markdown plan can be revised. Edit the JSON by hand".into()));
        }
        let plain = Draft {
            files: draft
                .files
                .iter()
                .map(|(path, text)| (path.clone(), text.replace("\r\n", "\n")))
                .collect(),
            ..draft.clone()
        };
        let before = plain.checklist()?;
        let files: Vec<_> =
            plain.files.iter().map(|(path, text)| json!({"path": path, "text": text})).collect();
        let prompt = self.prompts.render("revise", json!({"request": request, "files": files}))?;
        let apply = |revision: Revision| revision.apply(plain.clone(), &before, &self.prompts);
        let mut revised = self.ask(&mut Conversation::default(), prompt, apply).await?;
        for (path, text) in &mut revised.files {
            match draft.files.get(path) {
                Some(old) if plain.files.get(path) == Some(text) => text.clone_from(old),
                Some(old) if old.contains("\r\n") => *text = text.replace('\n', "\r\n"),
                _ => {}
            }
        }
        Ok(revised)
    }
}

impl Revision {
    fn apply(&self, mut draft: Draft, before: &Checklist, prompts: &Prompts) -> Result<Draft, Vec<String>> {
        let mut defects: Vec<String> = self.add.iter().flat_map(Task::defects).collect();
        defects.extend(
            self.add
                .iter()
                .filter(|task| task.lacks_spec())
                .map(|task| format!("task {} has no acceptance criteria", task.id)),
        );
        if !defects.is_empty() {
            return Err(defects);
        }
        let mut text = draft.files[&draft.prd].clone();
        let last =
            before.tasks.iter().map(|task| task.span.clone()).max_by_key(|span| span.end).unwrap_or_default();
        let (end, is_section) = (text[..last.end].trim_end().len(), text[last].starts_with('#'));
        let mut added = String::new();
        for task in &self.add {
            let entry = draft.add_spec(task, prompts).map_err(|error| vec![error.to_string()])?;
            let heading = if is_section {
                format!("\n### {} {}\n\n", task.id, ralph_core::prompts::inline(&task.title))
            } else {
                String::new()
            };
            added += &format!("\n{heading}{}", entry.trim_end());
        }
        text.insert_str(end, &added);
        let mut removed: Vec<_> = before
            .tasks
            .iter()
            .filter(|task| self.remove.contains(&task.id))
            .map(|task| task.span.clone())
            .collect();
        removed.sort_by_key(|span| std::cmp::Reverse(span.start));
        for span in removed {
            let end = text[..span.end.min(end)].trim_end().len().max(span.start);
            text.replace_range(span.start..end + usize::from(text[end..].starts_with('\n')), "");
        }
        draft.files.insert(draft.prd.clone(), text);

        let finished: Vec<PathBuf> =
            before.tasks.iter().filter(|task| task.done).filter_map(|task| task.spec_path()).collect();
        for Edit { file, old, new } in &self.edits {
            match draft
                .files
                .get_mut(Path::new(file))
                .filter(|_| !finished.iter().any(|spec| spec == Path::new(file)))
            {
                Some(text) if text.matches(old.as_str()).count() == 1 => {
                    *text = text.replacen(old, &ralph_core::text::printable(new), 1)
                }
                Some(_) => defects.push(format!("in {file}, this does not occur exactly once: {old:?}")),
                None => defects.push(format!("{file} is not a file of an open task of this plan")),
            }
        }
        draft.redraw_graph();
        match draft.checklist() {
            Ok(after) => defects.extend(self.overreach(before, &after, &draft)),
            Err(faults) => defects.extend(faults.0.into_iter().map(|fault| fault.message)),
        }
        if defects.is_empty() { Ok(draft) } else { Err(defects) }
    }

    /// What the revision changed that it was not free to.
    fn overreach(&self, before: &Checklist, after: &Checklist, draft: &Draft) -> Vec<String> {
        let kept: Vec<_> =
            before.tasks.iter().filter(|task| task.done || !self.remove.contains(&task.id)).collect();
        let mut now = after
            .tasks
            .iter()
            .filter(|task| !(task.has_own_id && self.add.iter().any(|added| added.id == task.id)));
        let mut defects = vec![];
        for old in &kept {
            match now.next() {
                Some(new) if old.has_own_id && new.id != old.id => {
                    return vec![format!("task {} must keep its id and its place", old.id)];
                }
                Some(new)
                    if new.done != old.done
                        || (old.done && (&new.title, &new.detail) != (&old.title, &old.detail)) =>
                {
                    defects.push(format!(
                        "task {} must not be ticked, unticked or, once finished, changed",
                        old.id
                    ));
                }
                Some(new)
                    if new.spec != old.spec
                        && new.spec_path().is_some_and(|spec| !draft.files.contains_key(&spec)) =>
                {
                    defects.push(format!("task {} links to a spec that does not exist", old.id));
                }
                _ => {}
            }
        }
        if after.tasks.len() != kept.len() + self.add.len() {
            defects.push(
                "add and remove tasks only through `add` and `remove`, and remove no finished one".into(),
            );
        }
        defects
    }
}
