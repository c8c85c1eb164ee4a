//! Advice on a valid plan that agents may still not finish.

use std::collections::{HashMap, HashSet};

use super::document::Document;
use super::graph::Graph;
use super::plan::{Checklist, Requirement};
use super::task::Task;
use crate::diagnostic::{Diagnostic, Remedy};
use crate::files::read_text;

const MAX_FILES: usize = 12;
const MAX_CRITERIA: usize = 20;
/// How many tasks back to look for an ordering, which keeps the search linear in the plan.
const SEARCH_BUDGET: usize = 500;

impl Checklist {
    /// What is likely to go wrong with the open tasks. `has_checks` says whether the project has
    /// checks of its own.
    pub fn lint(&self, has_checks: bool) -> Vec<Diagnostic> {
        let graph = self.graph();
        let mut open = graph.order.clone();
        open.retain(|index| self.tasks[*index].is_for_agents());

        let mut advice = self.lint_requirements();
        if !has_checks && self.checks.is_empty() {
            advice.extend(lint_unverified(&self.tasks, &open));
        }
        let mut last_to_change: HashMap<&str, usize> = HashMap::new();
        for index in open {
            let task = &self.tasks[index];
            advice.extend(lint_task(task));
            // A run would not start.
            advice.extend(task.spec_path().and_then(|spec| read_text(&spec).err()));
            for file in &task.files {
                let previous = last_to_change.insert(file, index);
                if let Some(other) = previous
                    && !waits_for(&graph, index, other)
                {
                    advice.push(unordered_change(&self.tasks[other], task, file));
                }
            }
        }
        advice
    }

    /// The longest chain of open tasks, and how many agents the plan can keep busy on average.
    pub fn critical_path(&self) -> (Vec<&Task>, usize) {
        let path: Vec<&Task> = self
            .graph()
            .critical_path(|index| self.tasks[index].is_for_agents())
            .into_iter()
            .map(|index| &self.tasks[index])
            .collect();
        let open_count = self
            .tasks
            .iter()
            .filter(|task| task.is_for_agents())
            .count();
        let busy_agents = open_count.div_ceil(path.len().max(1));
        (path, busy_agents)
    }

    /// The requirements that no required task covers.
    pub fn uncovered(&self) -> Vec<&Requirement> {
        let required = self.tasks.iter().filter(|task| task.done || !task.optional);
        let covered: HashSet<&String> = required.flat_map(|task| &task.covers).collect();
        let requirements = self.requirements.iter();
        requirements
            .filter(|one| !covered.contains(&one.id))
            .collect()
    }

    fn lint_requirements(&self) -> Vec<Diagnostic> {
        let mut advice = vec![];
        let mut known = HashSet::new();
        let Some(Document { path: file, .. }) = self.documents.first() else {
            return advice;
        };
        for Requirement { id, .. } in &self.requirements {
            if !known.insert(id) {
                let message = format!("two requirements have the id `{id}`");
                advice.push(Diagnostic::new(file, message, "give one of them another"));
            }
        }
        for requirement in self.uncovered() {
            let hint = format!("add a task for it, or `covers: {}` to one", requirement.id);
            advice.push(Diagnostic::new(
                file,
                format!("no task covers “{requirement}”"),
                hint,
            ));
        }
        for task in &self.tasks {
            for id in task.covers.iter().filter(|id| !known.contains(id)) {
                let message = format!("`{}` covers `{id}`, which is no requirement", task.id);
                advice.push(task.fault(
                    message,
                    format!("list it under `## Requirements`, as `- {id} …`"),
                ));
            }
        }
        advice
    }

    fn graph(&self) -> Graph {
        // Loading refuses a cycle. If a caller has since edited one in, there is no order to advise
        // on.
        Graph::of_tasks(&self.tasks).unwrap_or_default()
    }
}

/// One piece of advice for all of the `open` tasks that have no command of their own.
fn lint_unverified(tasks: &[Task], open: &[usize]) -> Option<Diagnostic> {
    let mut unverified = open
        .iter()
        .map(|index| &tasks[*index])
        .filter(|task| task.verify.is_empty());
    let first = unverified.next()?;
    let message = format!(
        "nothing can verify `{}`, nor {} more",
        first.id,
        unverified.count()
    );
    let hint = "add a `## Checks` section, or give the run a check";
    Some(first.fault(message, hint).with_remedy(Remedy::AddChecks))
}

fn lint_task(task: &Task) -> Vec<Diagnostic> {
    let mut advice = vec![];
    if task.files.len() > MAX_FILES || task.open_boxes() > MAX_CRITERIA {
        let message = format!("`{}` looks too large for one conversation", task.id);
        advice.push(task.fault(message, "split it"));
    }
    if task.ends_red {
        let message = format!("`{}` is meant to end red", task.id);
        advice.push(task.fault(
            message,
            "it runs as the tests phase of the work that follows",
        ));
    }
    advice
}

fn unordered_change(earlier: &Task, later: &Task, file: &str) -> Diagnostic {
    later.fault(
        format!(
            "`{}` and `{}` both change {file}, in no stated order",
            earlier.id, later.id
        ),
        "they will take turns; add `needs` if the order matters",
    )
}

/// Whether `task` waits for `other`, or may do so beyond the search's budget.
fn waits_for(graph: &Graph, task: usize, other: usize) -> bool {
    let mut seen = HashSet::from([task]);
    let mut pending = vec![task];
    while let Some(next) = pending.pop() {
        if next == other || seen.len() > SEARCH_BUDGET {
            return true;
        }
        for earlier in graph.before(next) {
            if seen.insert(earlier) {
                pending.push(earlier);
            }
        }
    }
    false
}
