//! From the tasks of a file to the pieces of work that can each end green.

use std::collections::HashMap;
use std::ops::Range;

use super::{Checklist, Kind, Task};

/// Tasks that land in one commit. Usually one task; tests that are meant to fail join the work that follows.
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
        let mut units: Vec<Unit> = vec![];
        while let start = units.last().map_or(0, |unit| unit.members.end)
            && start < self.tasks.len()
        {
            let members = start..self.end_of_unit(start);
            units.push(Unit { task: join(&self.tasks[members.clone()]), members });
        }
        let owners = units.iter().flat_map(|unit| {
            unit.members.clone().map(|member| (self.tasks[member].id.as_str(), unit.task.id.clone()))
        });
        let owner: HashMap<&str, String> = owners.collect();
        for Unit { task, .. } in &mut units {
            for ids in [&mut task.needs, &mut task.after] {
                *ids = ids.iter().map(|id| owner[id.as_str()].clone()).filter(|id| *id != task.id).collect();
                ids.dedup();
            }
        }
        units
    }

    fn end_of_unit(&self, start: usize) -> usize {
        let runs = Task::is_for_agents;
        let tests = self.tasks[start..].iter().take_while(|task| task.ends_red && runs(task)).count();
        let rest = &self.tasks[start + tests..];
        let Some(next) = rest.first().filter(|next| tests > 0 && runs(next)) else { return start + 1 };
        // In a phase the tests cover all of its work, and pass only once that is all there.
        let in_phase = next.order.in_phase && next.has_own_id;
        let same_phase = |task: &&Task| in_phase && task.group == next.group && runs(task) && !task.ends_red;
        start + tests + rest.iter().take_while(same_phase).count().max(1)
    }
}

fn join(tasks: &[Task]) -> Task {
    let Some(lead) = tasks.iter().find(|task| !task.ends_red).filter(|_| tasks.len() > 1) else {
        return tasks[0].clone();
    };
    let all = |field: fn(&Task) -> &Vec<String>| tasks.iter().flat_map(field).cloned().collect();
    let steps: String =
        tasks.iter().map(|task| format!("- {} {}\n{}\n", task.id, task.title, task.detail)).collect();
    Task {
        // With other steps it is other work, and must not be taken for what has landed.
        title: format!("{} ({} steps)", lead.title, tasks.len()),
        has_own_id: false,
        detail: format!("These steps land together, the tests first:\n\n{steps}"),
        needs: all(|task| &task.needs),
        after: all(|task| &task.after),
        files: all(|task| &task.files),
        verify: all(|task| &task.verify),
        manual_steps: all(|task| &task.manual_steps),
        kind: Some(Kind::Behaviour),
        ..lead.clone()
    }
}
