//! JSON task files: `prd.json`, ralphy's `tasks`, and Task Master's `tasks.json`.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::commands::{Wording, parse_command};
use super::fields::parse_priority;
use super::lines::LineIndex;
use super::titles::{needs_person, read_title};
use crate::checklist::document::Document;
use crate::checklist::plan::Checklist;
use crate::checklist::task::{Task, Tick};
use crate::diagnostic::Diagnostic;
use crate::ids::TaskId;
use crate::text::one_line;

/// The fields that are passed on to agents as prose.
const PLAN_PROSE: &[&str] = &["project", "name", "description", "overview"];
const TASK_PROSE: &[&str] = &[
    "description",
    "details",
    "acceptanceCriteria",
    "testStrategy",
    "notes",
];
const SUBTASK_PROSE: &[&str] = &["title", "description", "details"];

/// An object whose values still point into the file, so that a tick can replace one of them.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A task or a subtask, as the file has it.
struct Entry<'a> {
    span: Range<usize>,
    fields: Object<'a>,
}

/// The field in which a format says that a task is done.
#[derive(Clone, Copy)]
enum DoneField {
    Passes,
    Completed,
    Status,
}

impl DoneField {
    const ALL: [Self; 3] = [Self::Passes, Self::Completed, Self::Status];

    /// The one that the entries use, or else the one that is usual in a list under `list_key`.
    fn of_list(entries: &[Entry], list_key: &str) -> Self {
        let used = Self::ALL
            .into_iter()
            .find(|field| entries.iter().any(|entry| field.is_in(entry)));
        match used {
            Some(field) => field,
            None if list_key == "tasks" => Self::Completed,
            None => Self::Passes,
        }
    }

    /// The one that its list uses, unless the entry has only another.
    fn of_entry(entry: &Entry, of_list: Self) -> Self {
        if of_list.is_in(entry) {
            return of_list;
        }
        Self::ALL
            .into_iter()
            .find(|field| field.is_in(entry))
            .unwrap_or(of_list)
    }

    fn is_in(self, entry: &Entry) -> bool {
        entry.fields.contains_key(self.key())
    }

    fn key(self) -> &'static str {
        match self {
            Self::Passes => "passes",
            Self::Completed => "completed",
            Self::Status => "status",
        }
    }

    /// Whether the JSON text `value` says done. `None` if it says neither that nor the opposite.
    fn says_done(self, value: &str) -> Option<bool> {
        let value = value.to_lowercase();
        match self {
            Self::Status => Some(value == r#""done""# || value == r#""completed""#),
            Self::Passes | Self::Completed => match value.as_str() {
                "true" => Some(true),
                "false" | "null" => Some(false),
                _ => None,
            },
        }
    }

    fn done_value(self) -> &'static str {
        match self {
            Self::Passes | Self::Completed => "true",
            Self::Status => r#""done""#,
        }
    }

    /// What to insert before the first key of an entry that lacks this field.
    fn done_member(self) -> &'static str {
        match self {
            Self::Passes => r#""passes": true, "#,
            Self::Completed => r#""completed": true, "#,
            Self::Status => r#""status": "done", "#,
        }
    }
}

/// Adds the tasks, checks and context of one file to `plan`.
pub fn read_json(
    document: &Document,
    document_index: usize,
    plan: &mut Checklist,
) -> Result<(), Diagnostic> {
    let reader = Reader {
        document,
        document_index,
        lines: LineIndex::of(&document.text),
    };
    let mut root = reader.root()?;
    let mut format = String::from("JSON");
    if list_key(&root).is_none()
        && let Some(tag) = reader.choose_tag(&root, &mut plan.warnings)
    {
        format = format!("Task Master JSON, tag `{}`", tag.name);
        root = tag.fields;
    }
    let Some(key) = list_key(&root) else {
        return Ok(());
    };
    plan.reading = format!("{format}, one task for each entry of `{key}`");
    plan.context = prose(&root, PLAN_PROSE);
    plan.checks = reader.checks(&root, &mut plan.warnings);

    let entries = reader.entries(root[key])?;
    let usual_field = DoneField::of_list(&entries, key);
    for entry in &entries {
        let done_field = DoneField::of_entry(entry, usual_field);
        plan.tasks.push(reader.task(entry, done_field)?);
    }
    redirect_needs_on_subtasks(&mut plan.tasks);
    Ok(())
}

/// One of the separate lists in a Task Master file.
struct Tag<'a> {
    name: String,
    fields: Object<'a>,
}

struct Reader<'a> {
    document: &'a Document,
    document_index: usize,
    lines: LineIndex,
}

impl<'a> Reader<'a> {
    fn root(&self) -> Result<Object<'a>, Diagnostic> {
        let content = &self.document.text[self.document.content_start()..];
        serde_json::from_str(content).map_err(|error| {
            let message = format!("this is not a JSON object: {error}");
            let hint = "mend it; Ralph reads an object with `userStories`, `stories` or `tasks`";
            Diagnostic::new(&self.document.path, message, hint).at(error.line().max(1))
        })
    }

    /// Of the tags that have tasks, `master`, or else the first by name.
    fn choose_tag(&self, root: &Object<'a>, warnings: &mut Vec<Diagnostic>) -> Option<Tag<'a>> {
        let mut tags = vec![];
        for (name, &value) in root {
            if let Ok(fields) = serde_json::from_str(value.get())
                && get::<Vec<Value>>(&fields, "tasks").is_some_and(|tasks| !tasks.is_empty())
            {
                let name = name.clone();
                tags.push(Tag { name, fields });
            }
        }
        let count = tags.len();
        let chosen = tags
            .iter()
            .position(|tag| tag.name == "master")
            .unwrap_or(0);
        let tag = tags.into_iter().nth(chosen)?;
        if count > 1 {
            let message = format!("there are {count} tags, and only `{}` is read", tag.name);
            let hint = "move another tag to a file of its own to run it";
            warnings.push(Diagnostic::new(&self.document.path, message, hint));
        }
        Some(tag)
    }

    /// Another tool may give its gates another shape, so that is no reason to refuse the file.
    fn checks(&self, root: &Object<'a>, warnings: &mut Vec<Diagnostic>) -> Vec<String> {
        let Some(gates) = root.get("qualityGates") else {
            return vec![];
        };
        match serde_json::from_str(gates.get()) {
            Ok(Some(commands)) => commands,
            Ok(None) => vec![],
            Err(_) => {
                let message = "`qualityGates` is not a list of commands, so it is ignored";
                let hint = r#"write it as `["npm test"]`"#;
                warnings.push(self.fault(self.span(gates).start, message, hint));
                vec![]
            }
        }
    }

    /// The objects in `list`, which may be `null`.
    fn entries(&self, list: &'a RawValue) -> Result<Vec<Entry<'a>>, Diagnostic> {
        if list.get() == "null" {
            return Ok(vec![]);
        }
        let values: Vec<&RawValue> =
            serde_json::from_str(list.get()).map_err(|_| self.shape_fault(list))?;
        let mut entries = vec![];
        for value in values {
            let fields = serde_json::from_str(value.get()).map_err(|_| self.shape_fault(value))?;
            let span = self.span(value);
            entries.push(Entry { span, fields });
        }
        Ok(entries)
    }

    fn task(&self, entry: &Entry<'a>, done_field: DoneField) -> Result<Task, Diagnostic> {
        let mut task = self.describe(entry)?;
        let own_tick = self.tick(entry, done_field)?;

        // Criteria in another shape still reach the agent, as part of the detail.
        let criteria: Vec<String> = get(&entry.fields, "acceptanceCriteria").unwrap_or_default();
        for criterion in &criteria {
            task.verify.extend(command_in_criterion(criterion));
            if own_tick.is_some() && needs_person(criterion) {
                task.manual_steps.push(one_line(criterion));
            } else if own_tick.is_some() {
                task.criteria.push(one_line(criterion).into());
            }
        }
        if let Some(subtasks) = entry.fields.get("subtasks") {
            for subtask in self.entries(subtasks)? {
                self.add_subtask(&subtask, done_field, &mut task)?;
            }
        }

        // The task's own field would speak for a person's steps too, so then it is left for the
        // person.
        if task.manual_steps.is_empty() {
            task.ticks.extend(own_tick);
        } else {
            task.manual_ticks.extend(own_tick);
        }
        task.done = task.ticks.is_empty() && task.manual_steps.is_empty();
        Ok(task)
    }

    /// What `entry` says of its task, apart from its criteria and how much of it is done.
    fn describe(&self, entry: &Entry<'a>) -> Result<Task, Diagnostic> {
        let fields = &entry.fields;
        let Some(title) = title(fields) else {
            return Err(self.fault(entry.span.start, "this task has no title", "add a `title`"));
        };
        let mut task = Task {
            id: text(fields, "id").into(),
            title: one_line(&title),
            file: self.document.path.clone(),
            line: self.lines.number(entry.span.start),
            optional: is_deferred_or_cancelled(fields),
            priority: parse_priority(&text(fields, "priority")),
            detail: prose(fields, TASK_PROSE),
            span: entry.span.clone(),
            ..Task::default()
        };
        read_title(&mut task);
        // Here only `parallel_group` makes a task parallel, whatever its title says.
        let group = parallel_group(fields);
        task.order.parallel = group.is_some();
        if let Some(group) = group {
            task.group = format!("group {group}");
        }
        if let Some(needs) = dependencies(fields) {
            task.needs = needs.into_iter().map(TaskId::from).collect();
            task.order.states_all_needs = true;
        }
        Ok(task)
    }

    fn add_subtask(
        &self,
        subtask: &Entry<'a>,
        done_field: DoneField,
        task: &mut Task,
    ) -> Result<(), Diagnostic> {
        if is_deferred_or_cancelled(&subtask.fields) {
            return Ok(());
        }
        task.detail += &prose(&subtask.fields, SUBTASK_PROSE);
        let Some(tick) = self.tick(subtask, done_field)? else {
            return Ok(());
        };
        match get::<String>(&subtask.fields, "title") {
            Some(title) if needs_person(&title) => {
                task.manual_steps.push(one_line(&title));
                task.manual_ticks.push(tick);
            }
            title => {
                task.criteria
                    .extend(title.map(|title| one_line(&title).into()));
                task.ticks.push(tick);
            }
        }
        Ok(())
    }

    /// The edit that marks `entry` as done, unless it is done or empty.
    fn tick(&self, entry: &Entry<'a>, field: DoneField) -> Result<Option<Tick>, Diagnostic> {
        let Some(value) = entry.fields.get(field.key()) else {
            return Ok(self.tick_by_inserting(entry, field));
        };
        let range = self.span(value);
        let Some(is_done) = field.says_done(value.get()) else {
            let message = format!("`{}` is neither true nor false", field.key());
            return Err(self.fault(range.start, &message, "write one of them, without quotes"));
        };
        if is_done {
            return Ok(None);
        }
        Ok(Some(Tick {
            document: self.document_index,
            range,
            replacement: field.done_value(),
        }))
    }

    fn tick_by_inserting(&self, entry: &Entry<'a>, field: DoneField) -> Option<Tick> {
        let first_key = entry.span.start + self.document.text[entry.span.clone()].find('"')?;
        Some(Tick {
            document: self.document_index,
            range: first_key..first_key,
            replacement: field.done_member(),
        })
    }

    /// Where `value` is in the file. It borrows from the file's text, so its address tells.
    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.document.text.as_ptr().addr();
        start..start + value.get().len()
    }

    fn shape_fault(&self, value: &RawValue) -> Diagnostic {
        let hint = r#"write each task as `{"title": …}`"#;
        self.fault(self.span(value).start, "expected a list of objects", hint)
    }

    fn fault(&self, offset: usize, message: &str, hint: &str) -> Diagnostic {
        Diagnostic::new(&self.document.path, message, hint).at(self.lines.number(offset))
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

/// The key under which `object` lists its tasks.
fn list_key(object: &Object) -> Option<&'static str> {
    ["userStories", "stories", "tasks"]
        .into_iter()
        .find(|key| object.contains_key(*key))
}

fn title(fields: &Object) -> Option<String> {
    ["title", "name", "description"]
        .iter()
        .filter_map(|key| get::<String>(fields, key))
        .find(|title| !title.trim().is_empty())
}

fn dependencies(fields: &Object) -> Option<Vec<String>> {
    let list = ["dependsOn", "dependencies", "depends_on"]
        .iter()
        .find_map(|key| get::<Vec<Value>>(fields, key))?;
    Some(list.iter().map(plain_text).collect())
}

fn parallel_group<'a>(fields: &Object<'a>) -> Option<&'a str> {
    match fields.get("parallel_group")?.get() {
        "0" | "null" => None,
        group => Some(group),
    }
}

fn is_deferred_or_cancelled(fields: &Object) -> bool {
    let status = text(fields, "status").to_lowercase();
    status == "deferred" || status == "cancelled"
}

/// Only a command with a remark counts, as in "`cargo test` passes".
fn command_in_criterion(criterion: &str) -> Option<String> {
    if criterion.starts_with('`') && !criterion.ends_with('`') {
        parse_command(criterion, Wording::Foreign)
    } else {
        None
    }
}

/// The field `key`, if it is a `T`. Tools use the same names for other things, so another type is
/// no fault.
fn get<T: DeserializeOwned>(object: &Object, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}

/// The field `key` as text, which is empty if there is no such field.
fn text(object: &Object, key: &str) -> String {
    plain_text(&get(object, key).unwrap_or(Value::Null))
}

fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The fields `keys` as labelled paragraphs or lists, for an agent to read.
fn prose(object: &Object, keys: &[&str]) -> String {
    let mut prose = String::new();
    for key in keys {
        let body = match get::<Vec<Value>>(object, key) {
            Some(items) => items
                .iter()
                .map(|item| format!("\n- {}", plain_text(item)))
                .collect(),
            None => text(object, key),
        };
        if !body.is_empty() {
            prose += &format!("{key}: {body}\n");
        }
    }
    prose
}
