//! Advice on a valid plan that agents may still not finish.

use std::collections::HashMap;

use super::{Checklist, Graph, Task};
use crate::Diagnostic;

const MAX_FILES: usize = 12;
const MAX_CRITERIA: usize = 20;
/// How many tasks back to look for an ordering, which keeps the search linear in the plan.
const SEARCH_BUDGET: usize = 500;

impl Checklist {
    /// What is likely to go wrong with the open tasks. `has_checks` says whether the project has checks of its own.
    pub fn lint(&self, has_checks: bool) -> Vec<Diagnostic> {
        let graph = self.graph();
        let mut advice = vec![];
        let mut last_to_touch: HashMap<&str, usize> = HashMap::new();
        let open = || {
            graph
                .order
                .iter()
                .map(|index| (*index, &self.tasks[*index]))
                .filter(|(_, task)| task.is_for_agents())
        };
        let mut unverified =
            open().filter(|(_, task)| task.verify.is_empty() && !has_checks && self.checks.is_empty());
        if let Some((_, task)) = unverified.next() {
            let message = format!("nothing can verify `{}`, nor {} more", task.id, unverified.count());
            advice.push(task.fault(message, "add a `## Checks` section, or pass `--check`"));
        }
        for (index, task) in open() {
            if task.files.len() > MAX_FILES || task.marks.len() > MAX_CRITERIA {
                advice.push(
                    task.fault(format!("`{}` looks too large for one conversation", task.id), "split it"),
                );
            }
            if task.ends_red {
                advice.push(task.fault(
                    format!("`{}` is meant to end red", task.id),
                    "it runs as the tests phase of the work that follows",
                ));
            }
            for file in &task.files {
                if let Some(other) =
                    last_to_touch.insert(file, index).filter(|other| !waits_for(&graph, index, *other))
                {
                    let message = format!(
                        "`{}` and `{}` both change {file}, in no stated order",
                        self.tasks[other].id, task.id
                    );
                    advice
                        .push(task.fault(message, "they will take turns; add `needs` if the order matters"));
                }
            }
        }
        advice
    }

    /// The longest chain of open tasks, and how many agents the plan can keep busy on average.
    pub fn critical_path(&self) -> (Vec<&Task>, usize) {
        let path = self.graph().critical_path(|index| self.tasks[index].is_for_agents());
        let open = self.tasks.iter().filter(|task| task.is_for_agents()).count();
        (path.iter().map(|index| &self.tasks[*index]).collect(), open.div_ceil(path.len().max(1)))
    }

    fn graph(&self) -> Graph {
        Graph::of_tasks(&self.tasks).unwrap_or_default()
    }
}

/// Whether `task` waits for `other`, or may do so beyond the search's budget.
fn waits_for(graph: &Graph, task: usize, other: usize) -> bool {
    let (mut seen, mut pending) = (std::collections::HashSet::from([task]), vec![task]);
    while let Some(next) = pending.pop() {
        if next == other || seen.len() > SEARCH_BUDGET {
            return true;
        }
        pending.extend(graph.before(next).filter(|earlier| seen.insert(*earlier)));
    }
    false
}
