//! Reading a document in which headings are the tasks, and the boxes under them their criteria.

use std::ops::Range;

use super::builder::TaskBuilder;
use super::outline::{Heading, Item, Outline};
use crate::checklist::formats::titles::TaskName;
use crate::checklist::task::TaskUnit;
use crate::diagnostic::Remedy;

/// A heading that is a task.
pub struct TaskSection {
    /// The index of the heading.
    heading: usize,
    /// The heading and all that belongs to it.
    span: Range<usize>,
}

/// The headings that are tasks. There are none if boxes are the tasks.
pub fn task_sections(outline: &Outline, unit: Option<TaskUnit>) -> Vec<TaskSection> {
    let mut sections: Vec<TaskSection> = vec![];
    for (index, heading) in outline.headings.iter().enumerate() {
        let span = match unit {
            Some(TaskUnit::Section) => outline.section_without_subsections(index),
            None if names_task(outline, heading) => outline.section(index),
            _ => continue,
        };
        if !has_box(outline, heading, &span) {
            continue;
        }
        // Where task headings nest, the inner ones are the tasks.
        if sections
            .last()
            .is_some_and(|outer| span.start < outer.span.end)
        {
            sections.pop();
        }
        sections.push(TaskSection {
            heading: index,
            span,
        });
    }
    sections
}

fn names_task(outline: &Outline, heading: &Heading) -> bool {
    heading.checkbox.is_some() || TaskName::of_heading(&outline.heading_title(heading)).is_some()
}

fn has_box(outline: &Outline, heading: &Heading, section: &Range<usize>) -> bool {
    heading.checkbox.is_some() || !outline.items_in(section).is_empty()
}

pub fn read_sections(builder: &mut TaskBuilder, sections: &[TaskSection], unit: Option<TaskUnit>) {
    for section in sections {
        add_section_task(builder, section);
    }
    warn_of_headings_without_boxes(builder);
    let outside = items_outside(builder.outline, sections);
    add_closing_task(builder, outside, unit);
}

fn add_section_task(builder: &mut TaskBuilder, section: &TaskSection) {
    let outline = builder.outline;
    let heading = &outline.headings[section.heading];
    let criteria = &outline.items[outline.items_in(&section.span)];
    let mut task = builder.new_task(section.span.clone(), heading.checkbox.as_ref(), criteria);

    // The task's own heading is no group, so only a phase above it counts.
    let scope_before = builder.scope_at(section.span.start.saturating_sub(1));
    task.group = if scope_before.in_phase {
        scope_before.group
    } else {
        String::new()
    };

    let title = outline.heading_title(heading);
    let name = TaskName::of_heading(&title).unwrap_or_else(|| TaskName::without_id(&title));
    builder.add_task(task, name, heading.span.end);
}

fn warn_of_headings_without_boxes(builder: &mut TaskBuilder) {
    let outline = builder.outline;
    for (index, heading) in outline.headings.iter().enumerate() {
        if names_task(outline, heading) && !has_box(outline, heading, &outline.section(index)) {
            let message = "this heading names a task but has no box, so it is left out";
            builder.warn(builder.diagnostic(heading.span.start, message, "add a box to it"));
        }
    }
}

fn items_outside<'a>(outline: &'a Outline, sections: &[TaskSection]) -> Vec<&'a Item> {
    let mut outside = vec![];
    let mut next = 0;
    for section in sections {
        let inside = outline.items_in(&section.span);
        outside.extend(&outline.items[next..inside.start]);
        next = inside.end;
    }
    outside.extend(&outline.items[next..]);
    outside
}

/// Boxes outside all task sections are acceptance criteria for the plan as a whole.
fn add_closing_task(builder: &mut TaskBuilder, outside: Vec<&Item>, unit: Option<TaskUnit>) {
    let (optional, required): (Vec<&Item>, Vec<&Item>) = outside
        .into_iter()
        .partition(|item| builder.scope_at(item.span.start).optional);
    let is_optional = required.is_empty();
    let criteria = if is_optional { optional } else { required };
    let Some(first) = criteria.first() else {
        return;
    };
    let start = first.span.start;
    let titles: Vec<String> = criteria
        .iter()
        .map(|item| builder.outline.item_title(item))
        .collect();
    if unit.is_none() && titles.iter().any(|title| TaskName::of_box(title).has_id()) {
        let message = "some headings name tasks, so the numbered boxes outside them were read as one closing task";
        let hint = "if each box is a task, choose the task unit `box`";
        let warning = builder.diagnostic(start, message, hint);
        builder.warn(warning.with_remedy(Remedy::UseBoxUnit));
    }

    let mut task = builder.new_task(start..start, None, criteria);
    task.title = "Meet the remaining criteria".into();
    task.detail = titles.iter().map(|title| format!("- {title}\n")).collect();
    task.optional = is_optional;
    // The heading over the first criterion does not speak for the others.
    task.ends_red = false;
    if task.open_boxes() > 0 {
        task.kind = None;
    }
    // It comes last, also in a plan that runs by priority.
    task.priority = builder
        .plan
        .tasks
        .iter()
        .filter_map(|other| other.priority)
        .max();
    builder.plan.tasks.push(task);
}
