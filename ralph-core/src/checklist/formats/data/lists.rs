//! Finding a file's lists of tasks: bare, under a key, in phases or under a tag.

use std::collections::HashSet;

use super::done::{Marking, done_field};
use super::entry::{entries_of, read_entry, title};
use super::node::{Field, Node, Unreadable, Value, prose};
use super::{json, yaml};
use crate::checklist::document::{Document, Format};
use crate::checklist::formats::lines::LineIndex;
use crate::checklist::plan::{Checklist, Epic};
use crate::checklist::task::Task;
use crate::diagnostic::Diagnostic;
use crate::ids::TaskId;

/// Each entry under one of these is a task, whatever it holds.
const TASK_LISTS: &[&str] = &["userstories", "stories", "tasks"];
/// These hold tasks or phases even if no entry says whether it is done.
const OTHER_LISTS: &[&str] = &[
    "features",
    "items",
    "todos",
    "phases",
    "epics",
    "milestones",
    "subtasks",
];

/// Adds the tasks, checks and context of one file to `plan`.
pub fn read_data(
    document: &Document,
    document_index: usize,
    plan: &mut Checklist,
) -> Result<(), Diagnostic> {
    let mut reader = Reader {
        document,
        document_index,
        lines: LineIndex::of(&document.text),
        plan,
    };
    let read = reader.read();
    read.map_err(|fault| reader.diagnostic(fault.offset, &fault.message, fault.hint))
}

struct Reader<'a> {
    document: &'a Document,
    document_index: usize,
    lines: LineIndex,
    plan: &'a mut Checklist,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), Unreadable> {
        let (text, start) = (&self.document.text, self.document.content_start());
        let (root, format) = match self.document.format() {
            Format::Yaml => (yaml::parse(text, start)?, "YAML"),
            _ => (json::parse(text, start)?, "JSON"),
        };
        if matches!(root.value, Value::List(_)) {
            self.plan.reading = format!("{format}, one task for each entry");
            self.read_list(&root, "", "")?;
        } else if !lists_in(&root).is_empty() {
            self.read_map(&root, format)?;
        } else if let Some(tag) = self.choose_tag(&root) {
            self.read_map(
                &tag.node,
                &format!("Task Master {format}, tag `{}`", tag.key),
            )?;
        }
        redirect_needs_on_subtasks(&mut self.plan.tasks);
        Ok(())
    }

    fn read_map(&mut self, map: &Node, format: &str) -> Result<(), Unreadable> {
        let mut lists = lists_in(map);
        if let Some(named) = map.field(TASK_LISTS) {
            for other in lists.iter().filter(|other| other.key != named.key) {
                let message = format!(
                    "only `{}` is read as tasks, and not `{}`",
                    named.key, other.key
                );
                self.warn(
                    other.node.span.start,
                    &message,
                    "if those are tasks too, move them there",
                );
            }
            lists = vec![named];
        }
        let keys = Vec::from_iter(lists.iter().map(|list| list.key.as_str()));
        self.plan.reading = format!(
            "{format}, one task for each entry of `{}`",
            keys.join("`, `")
        );
        let others = map
            .fields()
            .iter()
            .filter(|field| !keys.contains(&field.key.as_str()));
        self.plan.context = prose(others);
        self.read_checks(map);
        for list in lists {
            self.read_list(&list.node, &list.key, "")?;
        }
        Ok(())
    }

    fn read_list(&mut self, list: &Node, key: &str, group: &str) -> Result<(), Unreadable> {
        let entries = entries_of(list)?;
        let usual_field = if key == "tasks" {
            "completed"
        } else {
            "passes"
        };
        let marking = Marking::of(entries, usual_field, self.document, self.document_index);
        let may_be_phases = !TASK_LISTS.contains(&key.to_lowercase().replace('_', "").as_str());
        for entry in entries {
            let inner = lists_in(entry);
            if may_be_phases && !inner.is_empty() {
                self.read_phase(entry, &inner, &marking)?;
                continue;
            }
            let (mut task, doubts) = read_entry(entry, &marking)?;
            task.file = self.document.path.clone();
            task.line = self.lines.number(entry.span.start);
            if task.group.is_empty() {
                task.group = group.into();
            }
            for doubt in doubts {
                self.plan
                    .warnings
                    .push(task.fault(doubt, "mend it if that is wrong"));
            }
            self.plan.tasks.push(task);
        }
        Ok(())
    }

    fn read_phase(
        &mut self,
        phase: &Node,
        lists: &[&Field],
        marking: &Marking,
    ) -> Result<(), Unreadable> {
        let name =
            title(phase).unwrap_or_else(|| format!("line {}", self.lines.number(phase.span.start)));
        let first_task = self.plan.tasks.len();
        for list in lists {
            self.read_list(&list.node, &list.key, &name)?;
        }
        let (earlier, own) = self.plan.tasks.split_at_mut(first_task);
        keep_ids_apart(earlier, own, self.plan.epics.len() + 1);
        let own_mark = done_field(phase);
        let is_prose = |field: &&Field| {
            lists
                .iter()
                .chain(&own_mark)
                .all(|other| other.key != field.key)
        };
        self.plan.context += &prose(phase.fields().iter().filter(is_prose));
        self.plan.epics.push(Epic {
            id: phase.text_of(&["id"]).unwrap_or("").into(),
            tasks: first_task..self.plan.tasks.len(),
            tick: if own_mark.is_some() {
                marking.tick(phase)?
            } else {
                None
            },
        });
        Ok(())
    }

    /// Of the fields that hold a plan, `master`, or else the first by name.
    fn choose_tag<'n>(&mut self, root: &'n Node) -> Option<&'n Field> {
        let has_tasks = |tag: &&Field| {
            lists_in(&tag.node)
                .iter()
                .any(|list| !list.node.items().is_empty())
        };
        let tags = Vec::from_iter(root.fields().iter().filter(has_tasks));
        let tag = *tags
            .iter()
            .min_by_key(|tag| (tag.key != "master", &tag.key))?;
        if tags.len() > 1 {
            let message = format!(
                "there are {} tags, and only `{}` is read",
                tags.len(),
                tag.key
            );
            let hint = "move another tag to a file of its own to run it";
            self.plan
                .warnings
                .push(Diagnostic::new(&self.document.path, message, hint));
        }
        Some(tag)
    }

    /// Another tool may give its gates another shape, so that is no reason to refuse the file.
    fn read_checks(&mut self, map: &Node) {
        let Some(Field { key, node }) = map.field(&["qualitygates", "checks"]) else {
            return;
        };
        let commands = node
            .items()
            .iter()
            .map(|item| item.text().map(String::from));
        match (&node.value, commands.collect()) {
            (Value::Null | Value::List(_), Some(commands)) => self.plan.checks = commands,
            _ => {
                let message = format!("`{key}` is not a list of commands, so it is ignored");
                self.warn(node.span.start, &message, r#"write it as `["npm test"]`"#);
            }
        }
    }

    fn warn(&mut self, offset: usize, message: &str, hint: &str) {
        self.plan
            .warnings
            .push(self.diagnostic(offset, message, hint));
    }

    fn diagnostic(&self, offset: usize, message: &str, hint: &str) -> Diagnostic {
        Diagnostic::new(&self.document.path, message, hint).at(self.lines.number(offset))
    }
}

/// The fields that hold tasks or phases: by their names, or since their entries can be done.
fn lists_in(map: &Node) -> Vec<&Field> {
    let holds_tasks = |field: &&Field| {
        let items = field.node.items();
        let can_be_done = |item: &Node| done_field(item).is_some() || !lists_in(item).is_empty();
        field.is_any_of(TASK_LISTS)
            || (field.is_any_of(OTHER_LISTS) && items.iter().any(|item| !item.fields().is_empty()))
            || items.iter().any(can_be_done)
    };
    map.fields().iter().filter(holds_tasks).collect()
}

/// A phase that numbers its tasks from the start again has its own number put before theirs.
fn keep_ids_apart(earlier: &[Task], own: &mut [Task], phase: usize) {
    let mut ids: HashSet<TaskId> = own.iter().map(|task| task.id.clone()).collect();
    ids.retain(|id| !id.is_empty());
    if !earlier.iter().any(|task| ids.contains(&task.id)) {
        return;
    }
    for task in own {
        for id in task
            .needs
            .iter_mut()
            .chain([&mut task.id])
            .filter(|id| ids.contains(*id))
        {
            *id = format!("{phase}.{id}").into();
        }
    }
}

/// A reference to a subtask, such as `3.2`, waits for its whole task.
fn redirect_needs_on_subtasks(tasks: &mut [Task]) {
    let ids: HashSet<TaskId> = tasks.iter().map(|task| task.id.clone()).collect();
    for task in tasks {
        for need in &mut task.needs {
            if !ids.contains(need)
                && let Some((whole, _part)) = need.split_once('.')
            {
                *need = whole.into();
            }
        }
        task.needs.retain(|need| *need != task.id);
    }
}
