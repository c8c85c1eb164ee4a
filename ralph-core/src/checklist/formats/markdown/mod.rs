//! Markdown task files. One task is a box, a heading with boxes under it, or the whole document.

mod boxes;
mod builder;
mod checks;
mod legend;
mod outline;
mod parse;
mod requirements;
mod scope;
mod sections;
mod settings;

pub use parse::MAX_DEPTH;

use boxes::read_boxes;
use builder::TaskBuilder;
use checks::read_checks;
use legend::take_out_legend;
use outline::Outline;
use parse::parse_outline;
use requirements::read_requirements;
use sections::{read_sections, task_sections};
use settings::read_settings;

use crate::checklist::document::Document;
use crate::checklist::plan::Checklist;
use crate::checklist::task::{Task, TaskUnit};
use crate::diagnostic::Diagnostics;

/// What people put in a box that is not done: nothing, or a sign for begun, dropped or blocked.
const OPEN_MARKS: [&str; 5] = ["", "~", "/", "-", "!"];

/// Adds the tasks, checks and context of one file to `plan`.
pub fn read_markdown(
    document: &Document,
    document_index: usize,
    unit: Option<TaskUnit>,
    plan: &mut Checklist,
) -> Result<(), Diagnostics> {
    let mut outline = parse_outline(document)?;
    plan.warnings
        .extend(take_out_legend(&mut outline, document));
    let first_task = plan.tasks.len();
    let mut builder = TaskBuilder::new(&outline, document, document_index, plan);
    let reading = read_tasks(&mut builder, unit);
    warn_of_unknown_marks(&mut builder);
    warn_of_doubtful_headings(&mut builder);
    read_checks(&mut builder);
    read_requirements(&mut builder);
    read_settings(&mut builder)?;
    builder.finish()?;

    if let Some(heading) = outline
        .headings
        .first()
        .filter(|heading| heading.level == 1)
        && document_index == 0
    {
        plan.title = outline.heading_title(heading);
    }
    plan.reading = format!("markdown, {reading}");
    plan.context += &text_outside(&plan.tasks[first_task..], &outline);
    Ok(())
}

/// Adds the tasks, and says in words what was taken for one.
fn read_tasks(builder: &mut TaskBuilder, unit: Option<TaskUnit>) -> &'static str {
    if unit == Some(TaskUnit::File) {
        read_whole_document(builder);
        return "the whole document as one task";
    }
    let sections = task_sections(builder.outline, unit);
    if !sections.is_empty() {
        read_sections(builder, &sections, unit);
        return "one task for each heading with boxes under it";
    }
    read_boxes(builder, unit);
    if unit == Some(TaskUnit::Leaf) {
        "one task for each innermost box"
    } else {
        "one task for each box"
    }
}

fn read_whole_document(builder: &mut TaskBuilder) {
    let outline = builder.outline;
    let content = &outline.text[outline.start..];
    if content.trim().is_empty() {
        return;
    }
    let mut task = builder.new_task(outline.start..outline.text.len(), None, &outline.items);
    for heading in &outline.headings {
        if let Some(checkbox) = &heading.checkbox
            && let Some(tick) = builder.tick(checkbox)
        {
            task.ticks.push(tick);
            task.done = false;
        }
    }
    task.title = match outline.headings.first() {
        Some(heading) => outline.heading_title(heading),
        None => {
            let path = &builder.document.path;
            let name = path.file_name().unwrap_or(path.as_os_str());
            format!("Carry out {}", name.display())
        }
    };
    task.detail = content.into();
    task.criteria
        .extend(super::criteria::criteria_without_boxes(content));
    builder.plan.tasks.push(task);
}

fn warn_of_unknown_marks(builder: &mut TaskBuilder) {
    let outline = builder.outline;
    for item in &outline.items {
        let checkbox = &item.checkbox;
        let mark = outline.text[checkbox.inside.clone()].trim();
        if !checkbox.done && !OPEN_MARKS.contains(&mark) {
            let message = format!("`[{mark}]` is read as not done");
            builder.warn(builder.diagnostic(checkbox.end, &message, "write `[x]` if it is done"));
        }
    }
}

/// "Future" may mean work for later, but is also what some code is called.
fn warn_of_doubtful_headings(builder: &mut TaskBuilder) {
    let outline = builder.outline;
    for (index, heading) in outline.headings.iter().enumerate() {
        let title = outline.heading_title(heading);
        let words = title.trim_matches(|c: char| !c.is_alphanumeric());
        let boxes = &outline.items[outline.items_in(&outline.section_without_subsections(index))];
        if words.eq_ignore_ascii_case("future") && boxes.iter().any(|item| !item.checkbox.done) {
            let message = "the tasks under `Future` are read as required";
            let hint = "if they are for later, call the heading `Future work (optional)`";
            builder.warn(builder.diagnostic(heading.span.start, message, hint));
        }
    }
}

/// What the document says before, between and after `tasks`.
fn text_outside(tasks: &[Task], outline: &Outline) -> String {
    let mut text = String::new();
    let mut copied_to = outline.start;
    for task in tasks {
        // Spans are not always in order: the closing task's is where its first criterion is.
        if copied_to < task.span.start {
            text.push_str(outline.text[copied_to..task.span.start].trim_start());
        }
        copied_to = copied_to.max(task.span.end);
    }
    text.push_str(&outline.text[copied_to..]);
    text
}
