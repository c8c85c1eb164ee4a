//! Giving tasks their ids and their order, and refusing a plan that cannot run.

use std::collections::{HashMap, HashSet};

use super::graph::Graph;
use super::plan::Checklist;
use super::task::{Optional, Task};
use crate::diagnostic::{Diagnostic, Diagnostics, nearest};
use crate::ids::TaskId;
use crate::text::one_line;

/// More faults than this are not worth finding: each hint searches the whole plan.
pub const MAX_FAULTS: usize = 20;
/// Each task of a parallel batch waits for every task of the last, so a bound keeps the graph
/// linear.
const MAX_BATCH: usize = 64;

/// Gives each task a unique id, and fills its `needs` and `after` with the ids of other tasks.
pub fn link_tasks(plan: &mut Checklist) -> Result<(), Diagnostics> {
    let mut faults = assign_ids(&mut plan.tasks);
    let ids = Ids::of(&plan.tasks);
    expand_epics(plan, &ids);
    for task in &mut plan.tasks {
        resolve_needs(task, &ids, &mut faults);
    }
    if !faults.is_empty() {
        return Err(Diagnostics(faults));
    }
    make_untitled_tasks_optional(plan);
    follow_mentions(plan, &ids);
    follow_file_order(&mut plan.tasks);
    match Graph::of_tasks(&plan.tasks) {
        Ok(_) => Ok(()),
        Err(cycle) => Err(cycle_fault(&plan.tasks, &cycle).into()),
    }
}

/// The ids of a plan, by their lower-case form.
struct Ids(HashMap<String, TaskId>);

impl Ids {
    fn of(tasks: &[Task]) -> Self {
        let entries = tasks
            .iter()
            .map(|task| (task.id.to_lowercase(), task.id.clone()));
        Self(entries.collect())
    }

    /// The id that `reference` means, spelt as its task spells it.
    fn resolve(&self, reference: &str) -> Option<&TaskId> {
        self.0.get(&reference.to_lowercase())
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(TaskId::as_str)
    }
}

/// Makes every id unique. Mere numbering may restart in each section, but a name may not repeat in
/// one file.
fn assign_ids(tasks: &mut [Task]) -> Vec<Diagnostic> {
    for task in tasks.iter_mut() {
        task.id = one_line(&task.id).into();
    }
    let needed: HashSet<String> = tasks
        .iter()
        .flat_map(|task| &task.needs)
        .map(|need| need.to_lowercase())
        .collect();

    let mut faults = vec![];
    let mut first_with_id: HashMap<String, usize> = HashMap::new();
    let mut without_id = vec![];
    for (index, task) in tasks.iter().enumerate() {
        let id = task.id.to_lowercase();
        if id.is_empty() {
            without_id.push(index);
        } else if let Some(&first) = first_with_id.get(&id) {
            let first = &tasks[first];
            let repeats_name = id.contains(char::is_alphabetic) && first.file == task.file;
            if (repeats_name || needed.contains(&id)) && faults.len() < MAX_FAULTS {
                faults.push(duplicate_id_fault(task, first));
            }
            without_id.push(index);
        } else {
            first_with_id.insert(id, index);
        }
    }

    for index in without_id {
        let mut id = format!("T{}", index + 1);
        while first_with_id.contains_key(&id.to_lowercase()) {
            id.push('b');
        }
        tasks[index].id = id.into();
        tasks[index].has_own_id = false;
    }
    faults
}

/// To need an epic is to need the tasks under it.
fn expand_epics(plan: &mut Checklist, ids: &Ids) {
    let mut members_of: HashMap<String, Vec<TaskId>> = HashMap::new();
    for epic in &plan.epics {
        // Where a task has the same id, the task is meant.
        if ids.resolve(&epic.id).is_some() {
            continue;
        }
        let members = plan.tasks[epic.tasks.clone()]
            .iter()
            .filter(|task| !task.optional)
            .map(|task| task.id.clone())
            .collect();
        members_of.insert(epic.id.to_lowercase(), members);
    }
    for task in &mut plan.tasks {
        for need in std::mem::take(&mut task.needs) {
            match members_of.get(&need.to_lowercase()) {
                Some(members) => task.needs.extend_from_slice(members),
                None => task.needs.push(need),
            }
        }
    }
}

fn resolve_needs(task: &mut Task, ids: &Ids, faults: &mut Vec<Diagnostic>) {
    for need in std::mem::take(&mut task.needs) {
        if let Some(id) = ids.resolve(&need) {
            task.needs.push(id.clone());
        } else if faults.len() < MAX_FAULTS {
            faults.push(unknown_need_fault(task, &need, ids));
        }
    }
}

fn make_untitled_tasks_optional(plan: &mut Checklist) {
    for task in &mut plan.tasks {
        if task.title.is_empty() {
            task.mark_optional(Optional::Stated);
            let hint = "write the task after the box, or remove it";
            plan.warnings
                .push(task.fault("this box has no title", hint));
        }
    }
}

/// Prose names dependencies too, but is not trusted so far as to close a cycle.
fn follow_mentions(plan: &mut Checklist, ids: &Ids) {
    let stated: Vec<Vec<TaskId>> = plan.tasks.iter().map(|task| task.needs.clone()).collect();
    for (task, stated) in plan.tasks.iter_mut().zip(&stated) {
        task.needs = without_repeats(stated.iter().chain(mentioned_ids(task, ids)));
    }
    if plan.tasks.iter().all(|task| task.order.mentions.is_empty()) {
        return;
    }
    let Err(cycle) = Graph::of_tasks(&plan.tasks) else {
        return;
    };

    let message = "the dependencies that the text mentions form a cycle, so only those on earlier tasks count";
    let warning = plan.tasks[cycle[0]].fault(message, "state them with `needs:`");
    plan.warnings.push(warning);
    let mut earlier = HashSet::new();
    for (task, stated) in plan.tasks.iter_mut().zip(&stated) {
        task.needs
            .retain(|need| stated.contains(need) || earlier.contains(need));
        earlier.insert(task.id.clone());
    }
}

/// The other tasks that the prose of `task` says it depends on.
fn mentioned_ids<'a>(task: &'a Task, ids: &'a Ids) -> impl Iterator<Item = &'a TaskId> {
    task.order
        .mentions
        .iter()
        .filter_map(|word| ids.resolve(word))
        .filter(|id| **id != task.id)
}

fn without_repeats<'a>(ids: impl Iterator<Item = &'a TaskId>) -> Vec<TaskId> {
    let mut seen = HashSet::new();
    ids.filter(|id| seen.insert(*id)).cloned().collect()
}

/// A task waits for the one before it, or for the whole parallel batch before it.
fn follow_file_order(tasks: &mut [Task]) {
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    if tasks.iter().all(|task| task.priority.is_some()) {
        order.sort_by_key(|index| tasks[*index].priority);
    }
    let mut previous_batch: Vec<usize> = vec![];
    let mut batch: Vec<usize> = vec![];
    for index in order {
        let joins_batch = batch.len() < MAX_BATCH
            && batch
                .last()
                .is_some_and(|last| can_run_together(&tasks[*last], &tasks[index]));
        if !joins_batch {
            previous_batch = std::mem::take(&mut batch);
        }
        batch.push(index);
        if !tasks[index].order.states_all_needs {
            tasks[index].after = previous_batch
                .iter()
                .map(|earlier| tasks[*earlier].id.clone())
                .collect();
        }
    }
}

fn can_run_together(a: &Task, b: &Task) -> bool {
    a.order.parallel && b.order.parallel && a.group == b.group && a.ends_red == b.ends_red
}

fn duplicate_id_fault(task: &Task, first: &Task) -> Diagnostic {
    task.fault(
        format!("the id `{}` is used twice", task.id),
        format!(
            "line {} has it too; give one of them another id",
            first.line
        ),
    )
}

fn unknown_need_fault(task: &Task, need: &str, ids: &Ids) -> Diagnostic {
    let message = format!(
        "task `{}` needs `{need}`, which is not in the plan",
        task.id
    );
    match nearest(need, ids.iter().filter(|id| task.id != *id)) {
        Some(id) => task.fault(message, format!("did you mean `{id}`?")),
        None => task.fault(message, "name a task by its id, or write `needs: none`"),
    }
}

fn cycle_fault(tasks: &[Task], cycle: &[usize]) -> Diagnostic {
    let first = &tasks[cycle[0]];
    let mut ids: Vec<&str> = cycle
        .iter()
        .map(|index| tasks[*index].id.as_str())
        .collect();
    ids.push(&first.id);
    first.fault(
        format!("these tasks wait on each other: {}", ids.join(" → ")),
        "remove one of these needs",
    )
}
