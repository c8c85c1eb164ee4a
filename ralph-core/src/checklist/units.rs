//! From the tasks of a file to the pieces of work that can each end green.

use std::collections::HashMap;
use std::ops::Range;

use super::plan::Checklist;
use super::task::{Criterion, Kind, Task};
use crate::ids::TaskId;

/// Tasks that land in one commit. Usually one task; tests that are meant to fail join the work that
/// follows.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The tasks as one.
    pub task: Task,
    /// The indexes of the tasks that it covers.
    pub members: Range<usize>,
}

impl Checklist {
    /// The plan as pieces of work, in order.
    pub fn units(&self) -> Vec<Unit> {
        let mut units = vec![];
        let mut unit_id_of: HashMap<&str, TaskId> = HashMap::new();
        let mut start = 0;
        while start < self.tasks.len() {
            let end = start + first_unit_length(&self.tasks[start..]);
            let task = merge(&self.tasks[start..end]);
            for member in &self.tasks[start..end] {
                unit_id_of.insert(&member.id, task.id.clone());
            }
            units.push(Unit {
                task,
                members: start..end,
            });
            start = end;
        }
        for Unit { task, .. } in &mut units {
            task.needs = other_units(&task.needs, &task.id, &unit_id_of);
            task.after = other_units(&task.after, &task.id, &unit_id_of);
        }
        units
    }
}

/// How many of `tasks`, from the first, land together.
fn first_unit_length(tasks: &[Task]) -> usize {
    let red_count = tasks
        .iter()
        .take_while(|task| task.ends_red && task.is_for_agents())
        .count();
    let rest = &tasks[red_count..];
    let Some(work) = rest.first() else {
        return 1;
    };
    if red_count == 0 || !work.is_for_agents() {
        return 1;
    }
    if !(work.order.in_phase && work.has_own_id) {
        return red_count + 1;
    }
    // In a phase the tests cover all of its work, and pass only once that is all there.
    let work_count = rest
        .iter()
        .take_while(|task| task.group == work.group && task.is_for_agents() && !task.ends_red)
        .count();
    red_count + work_count
}

/// `tasks` as one, named after the first that is not meant to end red.
fn merge(tasks: &[Task]) -> Task {
    if let [only] = tasks {
        return only.clone();
    }
    let lead = tasks
        .iter()
        .find(|task| !task.ends_red)
        .expect("failing tests are only joined with the work that follows");
    let steps: String = tasks
        .iter()
        .map(|task| format!("- {} {}\n{}\n", task.id, task.title, task.detail))
        .collect();
    Task {
        // With other steps it is other work, and must not be taken for what has landed.
        title: format!("{} ({} steps)", lead.title, tasks.len()),
        has_own_id: false,
        detail: format!("These steps land together, the tests first:\n\n{steps}"),
        needs: concat(tasks, |task| &task.needs),
        after: concat(tasks, |task| &task.after),
        covers: concat(tasks, |task| &task.covers),
        files: concat(tasks, |task| &task.files),
        verify: concat(tasks, |task| &task.verify),
        manual_steps: concat(tasks, |task| &task.manual_steps),
        criteria: tasks.iter().flat_map(criteria_or_title).collect(),
        kind: Some(Kind::Behaviour),
        ..lead.clone()
    }
}

fn criteria_or_title(task: &Task) -> Vec<Criterion> {
    if task.criteria.is_empty() {
        return vec![task.title.as_str().into()];
    }
    task.criteria.clone()
}

fn concat<T: Clone>(tasks: &[Task], field: fn(&Task) -> &Vec<T>) -> Vec<T> {
    tasks.iter().flat_map(field).cloned().collect()
}

/// The ids of the units that hold `task_ids`, apart from `own_id`.
fn other_units(
    task_ids: &[TaskId],
    own_id: &TaskId,
    unit_id_of: &HashMap<&str, TaskId>,
) -> Vec<TaskId> {
    let mut unit_ids: Vec<TaskId> = task_ids
        .iter()
        .map(|id| unit_id_of[id.as_str()].clone())
        .filter(|id| id != own_id)
        .collect();
    unit_ids.dedup();
    unit_ids
}
