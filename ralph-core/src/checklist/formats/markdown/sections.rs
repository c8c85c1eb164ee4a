//! Reading a document in which headings are the tasks, and the boxes under them their criteria.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::builder::TaskBuilder;
use super::outline::{Heading, Item, Outline};
use crate::checklist::formats::titles::TaskName;
use crate::checklist::task::{Optional, TaskUnit};
use crate::diagnostic::Remedy;

/// These number groups of tasks, in the languages in which that is most often seen.
const GROUP_WORDS: &[&str] = &[
    "phase",
    "epic",
    "milestone",
    "sprint",
    "stage",
    "wave",
    "week",
    "day",
    "part",
    "section",
    "chapter",
    "tier",
    "level",
    "priority",
    "p",
    "m",
    "v",
    "version",
    "release",
    "round",
    "batch",
    "fase",
    "фаза",
    "этап",
    "阶段",
    "フェーズ",
];

/// A heading that is a task.
pub struct TaskSection {
    /// The index of the heading.
    heading: usize,
    /// The heading and all that belongs to it.
    span: Range<usize>,
    name: TaskName,
}

/// The headings that are tasks. There are none if boxes are the tasks.
pub fn task_sections(outline: &Outline, unit: Option<TaskUnit>) -> Vec<TaskSection> {
    match unit {
        Some(TaskUnit::Section) => {
            let section =
                |index| with_boxes(outline, index, outline.section_without_subsections(index));
            (0..outline.headings.len()).filter_map(section).collect()
        }
        Some(_) => vec![],
        None => {
            let mut sections = named_sections(outline);
            if sections.is_empty() {
                sections = numbered_sections(outline);
            }
            add_siblings(outline, innermost(sections))
        }
    }
}

fn with_boxes(outline: &Outline, index: usize, span: Range<usize>) -> Option<TaskSection> {
    let heading = &outline.headings[index];
    let title = outline.heading_title(heading);
    has_box(outline, heading, &span).then(|| TaskSection {
        heading: index,
        span,
        name: TaskName::of_heading(&title).unwrap_or_else(|| TaskName::without_id(&title)),
    })
}

/// Those such as `Task 3` or `US-001`. A story that is the whole document, and lists tasks, is none.
fn named_sections(outline: &Outline) -> Vec<TaskSection> {
    let named = |(index, heading): (usize, &Heading)| {
        let section = names_task(outline, heading).then(|| outline.section(index))?;
        let is_whole = index == 0 && heading.level == 1 && section.end == outline.text.len();
        if is_whole && lists_tasks(outline, &section) {
            return None;
        }
        with_boxes(outline, index, section)
    };
    outline
        .headings
        .iter()
        .enumerate()
        .filter_map(named)
        .collect()
}

/// Headings that repeat one word with different numbers, unless they group tasks.
fn numbered_sections(outline: &Outline) -> Vec<TaskSection> {
    let mut series: BTreeMap<String, Vec<TaskSection>> = BTreeMap::new();
    for (index, heading) in outline.headings.iter().enumerate() {
        if let Some((word, name)) = TaskName::of_numbered_heading(&outline.heading_title(heading))
            && !GROUP_WORDS.contains(&word.as_str())
            && let Some(section) = with_boxes(outline, index, outline.section(index))
        {
            series
                .entry(word)
                .or_default()
                .push(TaskSection { name, ..section });
        }
    }
    let are_tasks = |sections: &Vec<TaskSection>| {
        let ids = HashSet::<&str>::from_iter(sections.iter().map(|section| &*section.name.id));
        sections.len() > 1
            && ids.len() == sections.len()
            && !sections
                .iter()
                .any(|section| lists_tasks(outline, &section.span))
    };
    let level = |sections: &Vec<TaskSection>| outline.headings[sections[0].heading].level;
    // Where two series nest, the inner one is of tasks.
    series
        .into_values()
        .filter(are_tasks)
        .max_by_key(level)
        .unwrap_or_default()
}

/// Whether the first box in `section` has the name of a task, and so is no criterion.
fn lists_tasks(outline: &Outline, section: &Range<usize>) -> bool {
    outline.items[outline.items_in(section)]
        .first()
        .is_some_and(|item| {
            let title = outline.item_title(item);
            TaskName::of_heading(&title).is_some()
                || TaskName::of_box(&title).id.contains(['T', '.'])
        })
}

/// Where task headings nest, the inner ones are the tasks.
fn innermost(all: Vec<TaskSection>) -> Vec<TaskSection> {
    let mut sections: Vec<TaskSection> = vec![];
    for section in all {
        sections.pop_if(|outer| section.span.start < outer.span.end);
        sections.push(section);
    }
    sections
}

/// A heading or two with boxes beside the tasks hold criteria for the whole plan. If there are more,
/// or they outnumber the tasks, they are tasks too and only lack an id.
fn add_siblings(outline: &Outline, mut sections: Vec<TaskSection>) -> Vec<TaskSection> {
    let Some(level) = sections
        .first()
        .map(|first| outline.headings[first.heading].level)
    else {
        return sections;
    };
    let overlaps_task = |span: &Range<usize>| {
        let next = sections.partition_point(|task| task.span.end <= span.start);
        sections
            .get(next)
            .is_some_and(|task| task.span.start < span.end)
    };
    let siblings: Vec<TaskSection> = (0..outline.headings.len())
        .filter(|index| outline.headings[*index].level == level)
        .filter_map(|index| with_boxes(outline, index, outline.section(index)))
        .filter(|sibling| !overlaps_task(&sibling.span))
        .collect();
    if siblings.len() > 2 || siblings.len() > sections.len() && siblings.len() > 1 {
        sections.extend(siblings);
        sections.sort_by_key(|section| section.heading);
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
    add_closing_tasks(builder, &outside, unit);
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

    builder.add_task(task, section.name.clone(), heading.span.end);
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

/// Boxes outside all task sections are acceptance criteria for the plan as a whole. Those that are
/// optional, or seem so, are a task apart.
fn add_closing_tasks(builder: &mut TaskBuilder, outside: &[&Item], unit: Option<TaskUnit>) {
    for (optional, title) in [
        (Optional::No, "Meet the remaining criteria"),
        (Optional::Guessed, "Meet the criteria that seem optional"),
        (Optional::Stated, "Meet the optional criteria"),
    ] {
        let mut criteria = outside.to_vec();
        criteria.retain(|item| builder.scope_at(item.span.start).optional == optional);
        add_closing_task(builder, title, criteria, unit);
    }
}

fn add_closing_task(
    builder: &mut TaskBuilder,
    title: &str,
    criteria: Vec<&Item>,
    unit: Option<TaskUnit>,
) {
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
    task.title = title.into();
    task.detail = titles.iter().map(|title| format!("- {title}\n")).collect();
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
