//! Making tasks out of parts of an outline, whatever counts as one task.

use std::ops::Range;

use super::outline::{Checkbox, Item, Outline};
use super::scope::{Scope, heading_scopes};
use crate::checklist::document::Document;
use crate::checklist::formats::criteria::criteria_without_boxes;
use crate::checklist::formats::fields::read_fields;
use crate::checklist::formats::titles::{TaskName, needs_person, read_title};
use crate::checklist::plan::Checklist;
use crate::checklist::task::{Kind, Optional, OrderHints, Task, Tick};
use crate::diagnostic::{Diagnostic, Diagnostics};

/// Adds the tasks of one document to a plan.
pub struct TaskBuilder<'a> {
    pub outline: &'a Outline<'a>,
    pub document: &'a Document,
    pub plan: &'a mut Checklist,
    document_index: usize,
    /// One for each heading.
    scopes: Vec<Scope>,
    faults: Vec<Diagnostic>,
}

impl<'a> TaskBuilder<'a> {
    pub fn new(
        outline: &'a Outline<'a>,
        document: &'a Document,
        document_index: usize,
        plan: &'a mut Checklist,
    ) -> Self {
        Self {
            outline,
            document,
            plan,
            document_index,
            scopes: heading_scopes(outline),
            faults: vec![],
        }
    }

    /// A task over `span`, as far as its boxes and the headings above it tell. It has no name yet.
    pub fn new_task<'i>(
        &self,
        span: Range<usize>,
        own_box: Option<&Checkbox>,
        criteria: impl IntoIterator<Item = &'i Item>,
    ) -> Task {
        let mut task = self.task_in_scope(span);
        let mut has_box = own_box.is_some();
        for criterion in criteria {
            has_box = true;
            self.add_criterion(criterion, &mut task);
        }
        if let Some(own_box) = own_box {
            task.mark_optional(Optional::stated_if(own_box.optional));
            task.ticks.extend(self.tick(own_box));
        }
        if task.ticks.is_empty() {
            if task.manual_steps.is_empty() {
                task.done = has_box;
            } else {
                task.kind = Some(Kind::Manual);
            }
        }
        task
    }

    fn task_in_scope(&self, span: Range<usize>) -> Task {
        let scope = self.scope_at(span.start);
        Task {
            file: self.document.path.clone(),
            line: self.outline.lines.number(span.start),
            optional: scope.optional != Optional::No,
            is_guessed_optional: scope.optional == Optional::Guessed,
            kind: scope.manual.then_some(Kind::Manual),
            ends_red: scope.tests_first,
            order: OrderHints {
                in_phase: scope.in_phase,
                ..OrderHints::default()
            },
            group: scope.group,
            span,
            ..Task::default()
        }
    }

    fn add_criterion(&self, criterion: &Item, task: &mut Task) {
        if criterion.checkbox.done || criterion.checkbox.optional {
            return;
        }
        let title = self.outline.item_title(criterion);
        if needs_person(&title) || self.scope_at(criterion.span.start).manual {
            task.manual_steps.push(title);
            task.manual_ticks.extend(self.tick(&criterion.checkbox));
        } else {
            task.criteria.push(title.into());
            task.ticks.extend(self.tick(&criterion.checkbox));
        }
    }

    /// Names `task`, reads its title and what follows `title_end`, and adds it to the plan.
    pub fn add_task(&mut self, mut task: Task, name: TaskName, title_end: usize) {
        task.id = name.id.into();
        task.title = name.title;
        read_title(&mut task);

        let detail = title_end.min(task.span.end)..task.span.end;
        task.detail = self.outline.text[detail.clone()]
            .trim_start_matches(['\r', '\n'])
            .trim_end()
            .into();
        task.criteria.extend(criteria_without_boxes(&task.detail));
        let lines = self.outline.lines_in(detail);
        let lines = lines.map(|line| (line.text, line.is_code_or_comment));
        let findings = read_fields(lines, &mut task);
        self.faults.extend(findings.faults);
        self.plan.warnings.extend(findings.warnings);
        self.plan.tasks.push(task);
    }

    /// What the headings above `offset` say.
    pub fn scope_at(&self, offset: usize) -> Scope {
        let headings = &self.outline.headings;
        let above = headings.partition_point(|heading| heading.span.start <= offset);
        match self.scopes[..above].last() {
            Some(scope) => scope.clone(),
            None => Scope::default(),
        }
    }

    /// The edit that ticks `checkbox`, unless it is ticked already.
    pub fn tick(&self, checkbox: &Checkbox) -> Option<Tick> {
        if checkbox.done {
            return None;
        }
        Some(Tick {
            document: self.document_index,
            range: checkbox.inside.clone(),
            replacement: "x".into(),
        })
    }

    /// A diagnostic on the line that holds `offset`.
    pub fn diagnostic(&self, offset: usize, message: &str, hint: &str) -> Diagnostic {
        Diagnostic::new(&self.document.path, message, hint).at(self.outline.lines.number(offset))
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.plan.warnings.push(warning);
    }

    /// Fails with every fault that was found in the tasks' fields.
    pub fn finish(self) -> Result<(), Diagnostics> {
        if self.faults.is_empty() {
            Ok(())
        } else {
            Err(Diagnostics(self.faults))
        }
    }
}
