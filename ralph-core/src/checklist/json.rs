//! JSON task files: `prd.json`, ralphy's `tasks`, and Task Master's `tasks.json`.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::source::Lines;
use super::{Checklist, Document, Mark, Task, commands, fields};
use crate::Diagnostic;
use crate::text::one_line;

/// An object whose values still point into the file, so that a tick can replace one of them.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// How a format says that a task is done.
struct Flag {
    key: &'static str,
    ticked: &'static str,
    /// What to insert in a task that lacks the key.
    inserted: &'static str,
}

const PASSES: Flag = Flag { key: "passes", ticked: "true", inserted: r#""passes": true, "# };
const COMPLETED: Flag = Flag { key: "completed", ticked: "true", inserted: r#""completed": true, "# };
const STATUS: Flag = Flag { key: "status", ticked: r#""done""#, inserted: r#""status": "done", "# };

/// Adds the tasks and context of one file to `plan`.
pub fn read(document: &Document, index: usize, plan: &mut Checklist) -> Result<(), Diagnostic> {
    let reader = Reader { document, index, lines: Lines::of(&document.text) };
    let mut root: Object = serde_json::from_str(&document.text[document.start()..]).map_err(|error| {
        let hint = "mend it; Ralph reads an object with `userStories`, `stories` or `tasks`";
        Diagnostic::new(&document.path, format!("this is not a JSON object: {error}"), hint)
            .at(error.line().max(1))
    })?;
    let list_key = |object: &Object| {
        ["userStories", "stories", "tasks"].into_iter().find(|key| object.contains_key(*key))
    };
    plan.reading = "JSON".into();
    if list_key(&root).is_none() {
        let tags = root.iter().filter_map(|(tag, value)| {
            Some((tag.clone(), serde_json::from_str::<Object>(value.get()).ok()?))
        });
        let mut tags: Vec<_> = tags
            .filter(|(_, tag)| get::<Vec<Value>>(tag, "tasks").is_some_and(|tasks| !tasks.is_empty()))
            .collect();
        tags.sort_by_key(|(tag, _)| tag != "master");
        if tags.len() > 1 {
            let message = format!("there are {} tags, and only `{}` is read", tags.len(), tags[0].0);
            plan.warnings.push(Diagnostic::new(
                &document.path,
                message,
                "move another tag to a file of its own to run it",
            ));
        }
        if let Some((tag, object)) = tags.into_iter().next() {
            plan.reading = format!("Task Master JSON, tag `{tag}`");
            root = object;
        }
    }
    let Some(key) = list_key(&root) else { return Ok(()) };
    plan.reading += &format!(", one task for each entry of `{key}`");
    plan.context = ["project", "name", "description", "overview"].map(|key| prose(&root, key)).concat();
    plan.checks = get(&root, "qualityGates").unwrap_or_default();
    let entries = reader.objects(root[key])?;
    let used = |flag: &&Flag| entries.iter().any(|(_, entry)| entry.contains_key(flag.key));
    let flag = [&PASSES, &COMPLETED, &STATUS].into_iter().find(used).unwrap_or(if key == "tasks" {
        &COMPLETED
    } else {
        &PASSES
    });
    for (span, entry) in &entries {
        let own = [flag, &PASSES, &COMPLETED, &STATUS].into_iter().find(|flag| entry.contains_key(flag.key));
        plan.tasks.push(reader.task(span.clone(), entry, own.unwrap_or(flag))?);
    }
    // A reference to a subtask, such as `3.2`, waits for its whole task.
    let ids: HashSet<String> = plan.tasks.iter().map(|task| task.id.clone()).collect();
    for task in &mut plan.tasks {
        let owner = |need: &String| {
            need.split_once('.')
                .filter(|_| !ids.contains(need))
                .map_or(need.clone(), |(owner, _)| owner.into())
        };
        task.needs = task.needs.iter().map(owner).filter(|need| *need != task.id).collect();
    }
    Ok(())
}

struct Reader<'a> {
    document: &'a Document,
    index: usize,
    lines: Lines,
}

impl<'a> Reader<'a> {
    fn task(&self, span: Range<usize>, entry: &Object<'a>, flag: &Flag) -> Result<Task, Diagnostic> {
        let mut titles = ["title", "name", "description"].iter().filter_map(|key| get::<String>(entry, key));
        let title = titles.find(|title| !title.trim().is_empty());
        let title = title.ok_or_else(|| self.fault(span.start, "this task has no title", "add a `title`"))?;
        let needs =
            ["dependsOn", "dependencies", "depends_on"].iter().find_map(|key| get::<Vec<Value>>(entry, key));
        let group = entry
            .get("parallel_group")
            .map(|group| group.get())
            .filter(|group| !["0", "null"].contains(group));
        let mut task = Task {
            id: get(entry, "id").map(|id| scalar(&id)).unwrap_or_default(),
            title: one_line(&title),
            file: self.document.path.clone(),
            line: self.lines.number(span.start),
            optional: is_set_aside(entry),
            priority: get(entry, "priority").and_then(|priority| fields::priority(&scalar(&priority))),
            group: group.map(|group| format!("group {group}")).unwrap_or_default(),
            detail: ["description", "details", "acceptanceCriteria", "testStrategy", "notes"]
                .map(|key| prose(entry, key))
                .concat(),
            marks: self.open_mark(&span, entry, flag)?.into_iter().collect(),
            span,
            ..Task::default()
        };
        fields::read_title(&mut task);
        task.order.parallel = group.is_some();
        task.order.stated = needs.is_some();
        task.needs = needs.iter().flatten().map(scalar).collect();
        let criteria: Vec<String> = get(entry, "acceptanceCriteria").unwrap_or_default();
        task.verify = criteria
            .iter()
            .filter(|text| text.starts_with('`') && !text.ends_with('`'))
            .filter_map(|text| commands::command(text, false))
            .collect();
        let own_marks = task.marks.len();
        task.manual_steps = criteria
            .iter()
            .filter(|text| own_marks > 0 && fields::needs_person(text))
            .map(|text| one_line(text))
            .collect();
        for (span, subtask) in
            entry.get("subtasks").map(|list| self.objects(list)).transpose()?.unwrap_or_default()
        {
            if !is_set_aside(&subtask) {
                task.detail += &["title", "description", "details"].map(|key| prose(&subtask, key)).concat();
                match (
                    self.open_mark(&span, &subtask, flag)?,
                    get::<String>(&subtask, "title").unwrap_or_default(),
                ) {
                    (Some(_), title) if fields::needs_person(&title) => {
                        task.manual_steps.push(one_line(&title))
                    }
                    (mark, _) => task.marks.extend(mark),
                }
            }
        }
        task.done = task.marks.is_empty() && task.manual_steps.is_empty();
        // The task's one flag would speak for those steps too, so it is left for the person.
        task.marks.drain(..if task.manual_steps.is_empty() { 0 } else { own_marks });
        Ok(task)
    }

    fn open_mark(
        &self,
        span: &Range<usize>,
        entry: &Object<'a>,
        flag: &Flag,
    ) -> Result<Option<Mark>, Diagnostic> {
        let Some(value) = entry.get(flag.key) else {
            let first_key = span.start + self.document.text[span.clone()].find('"').unwrap_or(1);
            return Ok((!entry.is_empty()).then_some(Mark {
                document: self.index,
                range: first_key..first_key,
                ticked: flag.inserted,
            }));
        };
        let range = self.span(value);
        match (flag.key == STATUS.key, value.get().to_lowercase().as_str()) {
            (true, r#""done""# | r#""completed""#) | (false, "true") => Ok(None),
            (true, _) | (false, "false" | "null") => {
                Ok(Some(Mark { document: self.index, range, ticked: flag.ticked }))
            }
            (false, _) => Err(self.fault(
                range.start,
                &format!("`{}` is neither true nor false", flag.key),
                "write one of them, without quotes",
            )),
        }
    }

    fn objects(&self, list: &'a RawValue) -> Result<Vec<(Range<usize>, Object<'a>)>, Diagnostic> {
        let fault = |value: &RawValue| {
            self.fault(
                self.span(value).start,
                "expected a list of objects",
                "write each task as `{\"title\": …}`",
            )
        };
        let entries: Option<Vec<&RawValue>> = serde_json::from_str(list.get()).map_err(|_| fault(list))?;
        let object = |entry: &'a RawValue| {
            Ok((self.span(entry), serde_json::from_str(entry.get()).map_err(|_| fault(entry))?))
        };
        entries.into_iter().flatten().map(object).collect()
    }

    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.document.text.as_ptr().addr();
        start..start + value.get().len()
    }

    fn fault(&self, offset: usize, message: &str, hint: &str) -> Diagnostic {
        Diagnostic::new(&self.document.path, message, hint).at(self.lines.number(offset))
    }
}

fn is_set_aside(entry: &Object) -> bool {
    get::<String>(entry, "status")
        .is_some_and(|status| ["deferred", "cancelled"].contains(&status.to_lowercase().as_str()))
}

fn get<T: DeserializeOwned>(object: &Object, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A field as a labelled paragraph or list, for an agent to read.
fn prose(object: &Object, key: &str) -> String {
    let text = match get(object, key) {
        Some(Value::Array(items)) => items.iter().map(|item| format!("\n- {}", scalar(item))).collect(),
        other => other.as_ref().map(scalar).unwrap_or_default(),
    };
    if text.is_empty() { text } else { format!("{key}: {text}\n") }
}
