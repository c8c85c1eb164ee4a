//! What one task is, in a markdown file.

use std::ops::Range;

use super::outline::{Checkbox, Item, Outline};
use super::places::{Place, places};
use super::task::Order;
use super::{Checklist, Document, Kind, Mark, Task, TaskUnit, commands, fields};
use crate::text::one_line;
use crate::{Diagnostic, Diagnostics, regex};

/// Adds the tasks, checks and context of one file to `plan`.
pub fn read(
    document: &Document,
    index: usize,
    unit: Option<TaskUnit>,
    plan: &mut Checklist,
) -> Result<(), Diagnostics> {
    let outline = Outline::of(document)?;
    let first = plan.tasks.len();
    let places = places(&outline);
    let mut reader = Reader { outline: &outline, places, document, index, unit, plan, faults: vec![] };
    let sections = reader.task_sections();
    let reading = match unit {
        Some(TaskUnit::File) => reader.whole_file(),
        _ if sections.is_empty() => reader.boxes(),
        _ => reader.sections(&sections),
    };
    reader.warn_of_unknown_marks();
    let faults = reader.faults;
    plan.reading = format!("markdown, {reading}");
    plan.checks.extend(commands::checks(&outline));
    let mut copied = outline.start;
    for task in &plan.tasks[first..] {
        plan.context.push_str(outline.text.get(copied..task.span.start).unwrap_or_default().trim_start());
        copied = copied.max(task.span.end);
    }
    plan.context.push_str(&outline.text[copied..]);
    if faults.is_empty() { Ok(()) } else { Err(Diagnostics(faults)) }
}

struct Reader<'a> {
    outline: &'a Outline<'a>,
    places: Vec<Place>,
    document: &'a Document,
    index: usize,
    unit: Option<TaskUnit>,
    plan: &'a mut Checklist,
    faults: Vec<Diagnostic>,
}

impl Reader<'_> {
    /// The headings that are tasks, each with its section.
    fn task_sections(&self) -> Vec<(usize, Range<usize>)> {
        let outline = self.outline;
        let section = |index: usize| match self.unit {
            Some(TaskUnit::Section) => {
                let next = outline.headings.get(index + 1);
                Some(
                    outline.headings[index].span.start
                        ..next.map_or(outline.text.len(), |next| next.span.start),
                )
            }
            None if self.names_task(index) => Some(outline.section(index)),
            _ => None,
        };
        let has_box = |(index, span): &(usize, Range<usize>)| {
            outline.headings[*index].checkbox.is_some() || !outline.items_in(span).is_empty()
        };
        let mut sections: Vec<_> = (0..outline.headings.len())
            .filter_map(|index| Some((index, section(index)?)))
            .filter(has_box)
            .collect();
        // Where task headings nest, the inner ones are the tasks.
        let starts: Vec<usize> = sections.iter().skip(1).map(|(_, span)| span.start).collect();
        let mut next_starts = starts.into_iter();
        sections.retain(|(_, span)| next_starts.next().is_none_or(|next| next >= span.end));
        sections
    }

    fn names_task(&self, index: usize) -> bool {
        let heading = &self.outline.headings[index];
        heading.checkbox.is_some()
            || fields::heading_id(&one_line(&self.outline.text[heading.words.clone()])).is_some()
    }

    fn sections(&mut self, sections: &[(usize, Range<usize>)]) -> &'static str {
        let outline = self.outline;
        let mut outside = vec![];
        let mut next_item = 0;
        for (index, span) in sections {
            let (heading, items) = (&outline.headings[*index], outline.items_in(span));
            outside.extend(next_item..items.start);
            next_item = items.end;
            let mut task = self.task(span.clone(), heading.checkbox.as_ref(), items);
            let words = one_line(&outline.text[heading.words.clone()]);
            let (id, title) = fields::heading_id(&words).unwrap_or((String::new(), &words));
            (task.id, task.title) = (id, title.into());
            task.group = self
                .place(span.start.saturating_sub(1))
                .filter(|place| place.in_phase)
                .map(|place| place.group.clone())
                .unwrap_or_default();
            self.finish(task, heading.span.end..span.end);
        }
        outside.extend(next_item..outline.items.len());
        self.warn_of_boxless_sections(sections);
        self.closing_task(&outside);
        "one task for each heading with boxes under it"
    }

    /// Boxes outside all task sections are acceptance criteria for the plan as a whole.
    fn closing_task(&mut self, items: &[usize]) {
        let outline = self.outline;
        let is_required =
            |item: &usize| !self.place(outline.items[*item].span.start).is_some_and(|place| place.optional);
        let required: Vec<usize> = items.iter().copied().filter(is_required).collect();
        let items = if required.is_empty() { items } else { &required };
        let Some(start) = items.first().map(|first| outline.items[*first].span.start) else { return };
        let criteria: Vec<String> =
            items.iter().map(|item| one_line(&outline.text[outline.items[*item].words.clone()])).collect();
        if self.unit.is_none() && criteria.iter().any(|criterion| !fields::box_id(criterion).0.is_empty()) {
            let message =
                "some headings name tasks, so the numbered boxes outside them were read as one closing task";
            self.warn(start, message.into(), "if each box is a task, pass `--task-unit box`");
        }
        let task = self.task(start..start, None, items.iter().copied());
        self.plan.tasks.push(Task {
            title: "Meet the remaining criteria".into(),
            detail: criteria.iter().map(|criterion| format!("- {criterion}\n")).collect(),
            kind: task.kind.filter(|_| task.marks.is_empty()),
            optional: required.is_empty(),
            ends_red: false,
            priority: self.plan.tasks.iter().filter_map(|task| task.priority).max(),
            ..task
        });
    }

    fn whole_file(&mut self) -> &'static str {
        let outline = self.outline;
        if !outline.text[outline.start..].trim().is_empty() {
            let mut task = self.task(outline.start..outline.text.len(), None, 0..outline.items.len());
            let open = outline
                .headings
                .iter()
                .filter_map(|heading| heading.checkbox.as_ref())
                .filter(|checkbox| !checkbox.done);
            task.marks.extend(open.map(|checkbox| self.mark(checkbox)));
            task.done &= task.marks.is_empty();
            let heading =
                outline.headings.first().map(|heading| one_line(&outline.text[heading.words.clone()]));
            task.title = heading.unwrap_or_else(|| {
                format!("Carry out {}", self.document.path.file_name().unwrap_or_default().display())
            });
            task.detail = outline.text[outline.start..].into();
            self.plan.tasks.push(task);
        }
        "the whole document as one task"
    }

    fn boxes(&mut self) -> &'static str {
        let first = self.plan.tasks.len();
        self.siblings(0..self.outline.items.len(), None);
        if self.unit.is_none() && self.plan.tasks[first..].iter().any(|task| task.marks.len() > 1) {
            let message = "boxes are nested, and those under a task were read as its criteria";
            self.plan.warnings.push(Diagnostic::new(
                &self.document.path,
                message,
                "if they are tasks, pass `--task-unit leaf`",
            ));
        }
        if self.unit == Some(TaskUnit::Leaf) {
            "one task for each innermost box"
        } else {
            "one task for each box"
        }
    }

    fn siblings(&mut self, items: Range<usize>, parent: Option<&Place>) {
        let outline = self.outline;
        let mut next = items.start;
        while next < items.end {
            let item = &outline.items[next];
            let words = one_line(&outline.text[item.words.clone()]);
            let under = next + 1..self.end_of_family(next, &words).clamp(next + 1, items.end);
            next = under.end;
            let is_parent = self.is_parent(&words, &under);
            // Where every child is optional, as Kiro writes its tests, the work itself is the parent's.
            let has_own_work = is_parent
                && !item.checkbox.optional
                && outline.items[under.clone()].iter().all(|child| child.checkbox.optional);
            if is_parent && !has_own_work {
                let (first, optional) = (
                    self.plan.tasks.len(),
                    item.checkbox.optional || parent.is_some_and(|parent| parent.optional),
                );
                self.siblings(under, Some(&Place::under_box(&words, optional)));
                self.plan.families.push((fields::box_id(&words).0, first..self.plan.tasks.len()));
                if !item.checkbox.done {
                    self.plan.parents.push((self.mark(&item.checkbox), first..self.plan.tasks.len()));
                }
                continue;
            }
            let mut span = item.span.clone();
            if has_own_work {
                (next, span.end) = (under.start, span.end.min(outline.items[under.start].span.start));
            }
            let mut task = self.task(span.clone(), Some(&item.checkbox), under);
            (task.id, task.title) = fields::box_id(&words);
            if let Some(parent) = parent {
                task.group = parent.group.clone();
                task.optional |= parent.optional;
            }
            self.finish(task, item.words.end..span.end);
        }
    }

    /// The index after an item's descendants. `2.1` belongs to `2.` even when it is not indented.
    fn end_of_family(&self, index: usize, words: &str) -> usize {
        let outline = self.outline;
        let nested = outline.items_in(&outline.items[index].span).end;
        if self.unit.is_some() || !words.starts_with(|c: char| c.is_ascii_digit()) {
            return nested;
        }
        let prefix = format!("{}.", fields::box_id(words).0);
        let is_child = |item: &&Item| {
            let rest = outline.text[item.words.clone()].trim_start().strip_prefix(&prefix);
            rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        nested + outline.items[nested..].iter().take_while(is_child).count()
    }

    fn is_parent(&self, words: &str, under: &Range<usize>) -> bool {
        let has_id = |index: usize| {
            !fields::box_id(&one_line(&self.outline.text[self.outline.items[index].words.clone()]))
                .0
                .is_empty()
        };
        !under.is_empty()
            && match self.unit {
                None => {
                    has_id(under.start) || regex!(r"(?i)^[\W\d]*(epic|phase|milestone)\b").is_match(words)
                }
                unit => unit == Some(TaskUnit::Leaf),
            }
    }

    fn task(
        &self,
        span: Range<usize>,
        own: Option<&Checkbox>,
        criteria: impl Iterator<Item = usize>,
    ) -> Task {
        let outline = self.outline;
        let place = self.place(span.start).cloned().unwrap_or_default();
        let mut task = Task {
            file: self.document.path.clone(),
            line: outline.lines.number(span.start),
            optional: place.optional || own.is_some_and(|checkbox| checkbox.optional),
            kind: place.manual.then_some(Kind::Manual),
            ends_red: place.tests_first,
            order: Order { in_phase: place.in_phase, ..Order::default() },
            group: place.group,
            span,
            ..Task::default()
        };
        let mut has_box = own.is_some();
        for item in criteria.map(|index| &outline.items[index]) {
            has_box = true;
            if item.checkbox.done || item.checkbox.optional {
                continue;
            }
            let words = one_line(&outline.text[item.words.clone()]);
            if fields::needs_person(&words) || self.place(item.span.start).is_some_and(|place| place.manual) {
                task.manual_steps.push(words);
            } else {
                task.marks.push(self.mark(&item.checkbox));
            }
        }
        if task.marks.is_empty() && !task.manual_steps.is_empty() && own.is_none_or(|own| own.done) {
            task.kind = Some(Kind::Manual);
        }
        task.marks.extend(own.filter(|own| !own.done).map(|own| self.mark(own)));
        task.done = has_box && task.marks.is_empty() && task.manual_steps.is_empty();
        task
    }

    fn finish(&mut self, mut task: Task, detail: Range<usize>) {
        let detail = detail.start.min(detail.end)..detail.end;
        task.detail = self.outline.text[detail.clone()].trim_matches(['\r', '\n']).trim_end().into();
        fields::read_title(&mut task);
        let lines = self.outline.lines_in(detail).filter(|(_, inert)| !inert).map(|(line, _)| line);
        self.faults.extend(fields::read_detail(lines, &mut task));
        self.plan.tasks.push(task);
    }

    fn place(&self, offset: usize) -> Option<&Place> {
        let after = self.outline.headings.partition_point(|heading| heading.span.start <= offset);
        self.places.get(after.checked_sub(1)?)
    }

    fn mark(&self, checkbox: &Checkbox) -> Mark {
        Mark { document: self.index, range: checkbox.inside.clone(), ticked: "x" }
    }

    fn warn(&mut self, offset: usize, message: String, hint: &str) {
        self.plan
            .warnings
            .push(Diagnostic::new(&self.document.path, message, hint).at(self.outline.lines.number(offset)));
    }

    fn warn_of_unknown_marks(&mut self) {
        for checkbox in self.outline.items.iter().map(|item| &item.checkbox).filter(|checkbox| !checkbox.done)
        {
            let mark = self.outline.text[checkbox.inside.clone()].trim();
            if !["", "~", "/", "-", "!"].contains(&mark) {
                self.warn(
                    checkbox.end,
                    format!("`[{mark}]` is read as not done"),
                    "write `[x]` if it is done",
                );
            }
        }
    }

    fn warn_of_boxless_sections(&mut self, sections: &[(usize, Range<usize>)]) {
        for (index, heading) in self.outline.headings.iter().enumerate() {
            let taken = sections.binary_search_by_key(&index, |(own, _)| *own).is_ok();
            if !taken
                && heading.checkbox.is_none()
                && self.names_task(index)
                && self.outline.items_in(&self.outline.section(index)).is_empty()
            {
                self.warn(
                    heading.span.start,
                    "this heading names a task but has no box, so it is left out".into(),
                    "add a box to it",
                );
            }
        }
    }
}
