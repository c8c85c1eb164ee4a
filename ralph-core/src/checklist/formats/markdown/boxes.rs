//! Reading a document in which list items are the tasks.

use std::ops::Range;

use super::builder::TaskBuilder;
use super::outline::{Item, Outline};
use super::scope::Scope;
use crate::checklist::formats::titles::TaskName;
use crate::checklist::plan::Epic;
use crate::checklist::task::{Optional, Task, TaskUnit};
use crate::diagnostic::{Diagnostic, Remedy};
use crate::regex;

/// What a box is, given the boxes under it.
enum Role {
    /// A task, whose criteria they are.
    Task,
    /// A task, and each of them is an optional task after it. Kiro writes its tests so.
    TaskWithOptionalTasks,
    /// Only a group of tasks.
    Epic,
}

pub fn read_boxes(builder: &mut TaskBuilder, unit: Option<TaskUnit>) {
    let first_task = builder.plan.tasks.len();
    read_siblings(builder, 0..builder.outline.items.len(), None, unit);

    let has_criteria = builder.plan.tasks[first_task..]
        .iter()
        .any(|task| task.open_boxes() > 1);
    if unit.is_none() && has_criteria {
        let message = "boxes are nested, and those under a task were read as its criteria";
        let hint = "if they are tasks, choose the task unit `leaf`";
        let warning = Diagnostic::new(&builder.document.path, message, hint);
        builder.warn(warning.with_remedy(Remedy::UseLeafUnit));
    }
}

/// Reads the outermost of `items`, each with its descendants. `epic` is the one that they are
/// under.
fn read_siblings(
    builder: &mut TaskBuilder,
    items: Range<usize>,
    epic: Option<&Scope>,
    unit: Option<TaskUnit>,
) {
    let outline = builder.outline;
    let mut index = items.start;
    while index < items.end {
        let item = &outline.items[index];
        let end = end_of_descendants(outline, index, unit).clamp(index + 1, items.end);
        let descendants = &outline.items[index + 1..end];
        match role(outline, item, descendants, unit) {
            Role::Task => {
                let task = builder.new_task(item.span.clone(), Some(&item.checkbox), descendants);
                add_box_task(builder, task, item, epic);
                index = end;
            }
            Role::TaskWithOptionalTasks => {
                let own_span = item.span.start..item.span.end.min(descendants[0].span.start);
                let task = builder.new_task(own_span, Some(&item.checkbox), []);
                add_box_task(builder, task, item, epic);
                index += 1;
            }
            Role::Epic => {
                read_epic(builder, item, index + 1..end, epic, unit);
                index = end;
            }
        }
    }
}

fn add_box_task(builder: &mut TaskBuilder, mut task: Task, item: &Item, epic: Option<&Scope>) {
    if let Some(epic) = epic {
        task.group = epic.group.clone();
        task.mark_optional(epic.optional);
    }
    let name = TaskName::of_box(&builder.outline.item_title(item));
    builder.add_task(task, name, item.title.end);
}

fn read_epic(
    builder: &mut TaskBuilder,
    item: &Item,
    descendants: Range<usize>,
    outer_epic: Option<&Scope>,
    unit: Option<TaskUnit>,
) {
    let title = builder.outline.item_title(item);
    let inherited = outer_epic.map_or(Optional::No, |outer| outer.optional);
    let optional = inherited.max(Optional::stated_if(item.checkbox.optional));
    let first_task = builder.plan.tasks.len();
    read_siblings(
        builder,
        descendants,
        Some(&Scope::of_epic(&title, optional)),
        unit,
    );
    let epic = Epic {
        id: TaskName::of_box(&title).id,
        tasks: first_task..builder.plan.tasks.len(),
        tick: builder.tick(&item.checkbox),
    };
    builder.plan.epics.push(epic);
}

fn role(outline: &Outline, item: &Item, descendants: &[Item], unit: Option<TaskUnit>) -> Role {
    let Some(first_child) = descendants.first() else {
        return Role::Task;
    };
    let children_are_tasks = match unit {
        Some(unit) => unit == TaskUnit::Leaf,
        None => {
            TaskName::of_box(&outline.item_title(first_child)).has_id()
                || names_epic(&outline.item_title(item))
        }
    };
    if !children_are_tasks {
        Role::Task
    } else if !item.checkbox.optional && descendants.iter().all(|child| child.checkbox.optional) {
        Role::TaskWithOptionalTasks
    } else {
        Role::Epic
    }
}

fn names_epic(title: &str) -> bool {
    regex!(r"(?i)^[\W\d]*(epic|phase|milestone)\b").is_match(title)
}

/// The index after an item's descendants. `2.1` belongs to `2.` even when it is not indented.
fn end_of_descendants(outline: &Outline, index: usize, unit: Option<TaskUnit>) -> usize {
    let item = &outline.items[index];
    let end_of_nested = outline.items_in(&item.span).end;
    let title = outline.item_title(item);
    if unit.is_some() || !starts_with_digit(&title) {
        return end_of_nested;
    }
    let prefix = format!("{}.", TaskName::of_box(&title).id);
    let numbered_children = outline.items[end_of_nested..]
        .iter()
        .map(|next| outline.text[next.title.clone()].trim_start())
        .take_while(|title| title.strip_prefix(&prefix).is_some_and(starts_with_digit))
        .count();
    end_of_nested + numbered_children
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}
