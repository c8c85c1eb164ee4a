//! One entry of a list, as a task.

use super::done::{Marking, Status, done_field, status};
use super::node::{Field, Node, Unreadable, Value, prose};
use crate::checklist::formats::commands::{Wording, parse_commands};
use crate::checklist::formats::fields::parse_priority;
use crate::checklist::formats::titles::{needs_person, read_title};
use crate::checklist::task::Task;
use crate::ids::TaskId;
use crate::text::one_line;

const TITLES: &[&str] = &[
    "title",
    "name",
    "description",
    "task",
    "summary",
    "subject",
    "content",
    "text",
];
const CRITERIA: &[&str] = &[
    "acceptancecriteria",
    "acceptance",
    "criteria",
    "successcriteria",
    "definitionofdone",
    "steps",
];
const NEEDS: &[&str] = &["dependson", "dependencies", "needs", "blockedby"];
/// What tells Ralph when to do a task, and an agent nothing.
const BOOKKEEPING: &[&str] = &[
    "id",
    "title",
    "priority",
    "parallelgroup",
    "status",
    "subtasks",
];

/// The task, and what of the entry was not understood. It has no file or line yet.
pub fn read_entry(entry: &Node, marking: &Marking) -> Result<(Task, Vec<String>), Unreadable> {
    let mut task = describe(entry)?;
    let mut doubts = vec![];
    if let Some(Status::Unknown(word)) = status(entry) {
        doubts.push(format!("the status `{word}` is read as not done"));
    }
    let own_tick = marking.tick(entry)?;

    for criterion in texts_under(entry, CRITERIA) {
        task.verify.extend(commands_in_criterion(&criterion));
        if own_tick.is_some() && needs_person(&criterion) {
            task.manual_steps.push(criterion);
        } else if own_tick.is_some() {
            task.criteria.push(criterion.into());
        }
    }
    for line in texts_under(entry, &["verify"]) {
        let commands = parse_commands(&line, Wording::Native);
        if commands.is_empty() && own_tick.is_some() {
            doubts.push(format!("`verify` is not run, as it reads as prose: {line}"));
        }
        task.verify.extend(commands);
    }
    if let Some(subtasks) = entry.field(&["subtasks"]) {
        for subtask in entries_of(&subtasks.node)? {
            add_subtask(subtask, marking, &mut task)?;
        }
    }

    // The task's own field would speak for a person's steps too, so then it is left for the person.
    if task.manual_steps.is_empty() {
        task.ticks.extend(own_tick);
    } else {
        task.manual_ticks.extend(own_tick);
    }
    task.done = task.ticks.is_empty() && task.manual_steps.is_empty();
    Ok((task, doubts))
}

/// The maps in `list`, which may be null.
pub fn entries_of(list: &Node) -> Result<&[Node], Unreadable> {
    let stray = match &list.value {
        Value::Null => None,
        Value::List(items) => items
            .iter()
            .find(|item| !matches!(item.value, Value::Map(_))),
        _ => Some(list),
    };
    match stray {
        Some(stray) => Err(Unreadable {
            offset: stray.span.start,
            message: "expected a list of objects".into(),
            hint: "write each task as an object with a `title`",
        }),
        None => Ok(list.items()),
    }
}

pub fn title(entry: &Node) -> Option<String> {
    let titles = TITLES.iter().filter_map(|name| entry.text_of(&[name]));
    titles.map(one_line).find(|title| !title.is_empty())
}

/// What `entry` says of its task, apart from its criteria and how much of it is done.
fn describe(entry: &Node) -> Result<Task, Unreadable> {
    let Some(title) = title(entry) else {
        return Err(Unreadable {
            offset: entry.span.start,
            message: "this task has no title".into(),
            hint: "add a `title`",
        });
    };
    let mut task = Task {
        id: entry.text_of(&["id"]).unwrap_or("").into(),
        title,
        optional: is_set_aside(entry) || texts_under(entry, &["optional"]) == ["true"],
        priority: entry.text_of(&["priority"]).and_then(parse_priority),
        detail: detail(entry, BOOKKEEPING),
        span: entry.span.clone(),
        ..Task::default()
    };
    read_title(&mut task);
    // Here only `parallel_group` makes a task parallel, whatever its title says.
    let group = entry
        .text_of(&["parallelgroup"])
        .filter(|group| *group != "0");
    task.order.parallel = group.is_some();
    if let Some(group) = group {
        task.group = format!("group {group}");
    }
    if let Some(Field { node, .. }) = entry.field(NEEDS)
        && let Value::List(needs) = &node.value
    {
        task.needs = needs
            .iter()
            .map(|need| TaskId::from(need.inline()))
            .collect();
        task.order.states_all_needs = true;
    }
    Ok(task)
}

/// Every field but these goes to the agent, whether or not Ralph knows it.
fn detail(entry: &Node, left_out: &[&str]) -> String {
    let done_key = done_field(entry).map(|field| &field.key);
    let is_told = |field: &&Field| {
        let is_need = field.is_any_of(NEEDS) && matches!(field.node.value, Value::List(_));
        !field.is_any_of(left_out) && !is_need && Some(&field.key) != done_key
    };
    prose(entry.fields().iter().filter(is_told))
}

fn add_subtask(subtask: &Node, marking: &Marking, task: &mut Task) -> Result<(), Unreadable> {
    if is_set_aside(subtask) {
        return Ok(());
    }
    task.detail += &detail(subtask, &["id", "status"]);
    let Some(tick) = marking.tick(subtask)? else {
        return Ok(());
    };
    match title(subtask) {
        Some(title) if needs_person(&title) => {
            task.manual_steps.push(title);
            task.manual_ticks.push(tick);
        }
        title => {
            task.criteria.extend(title.map(Into::into));
            task.ticks.push(tick);
        }
    }
    Ok(())
}

/// The items of the fields with these names. A field that is no list is one item.
fn texts_under(entry: &Node, names: &[&str]) -> Vec<String> {
    let mut texts = vec![];
    for field in entry.fields().iter().filter(|field| field.is_any_of(names)) {
        match &field.node.value {
            Value::List(items) => texts.extend(items.iter().map(Node::inline)),
            _ => texts.push(field.node.inline()),
        }
    }
    texts.retain(|text| !text.is_empty());
    texts
}

fn is_set_aside(entry: &Node) -> bool {
    matches!(status(entry), Some(Status::SetAside))
}

/// Only a command with a remark counts, as in "`cargo test` passes".
fn commands_in_criterion(criterion: &str) -> Vec<String> {
    if criterion.starts_with('`') && !criterion.ends_with('`') {
        parse_commands(criterion, Wording::Foreign)
    } else {
        vec![]
    }
}
