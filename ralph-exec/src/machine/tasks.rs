//! The tasks of a run, and which waits for which.

use std::collections::HashMap;
use std::ops::Deref;

use ralph_core::TaskId;
use ralph_core::checklist::Graph;

use super::task_state::TaskState;
use crate::model::{BaselineStatus, Origin, Selection, TaskEntry};

/// The tasks of the plan in order, then those added during the run and those removed from the
/// plan. It reads as a slice.
#[derive(Clone, Debug, Default)]
pub struct Tasks {
    list: Vec<TaskState>,
    positions: HashMap<TaskId, usize>,
    graph: Graph,
    /// For each task, the length of the longest chain of open tasks that starts with it.
    chains: Vec<usize>,
}

impl Deref for Tasks {
    type Target = [TaskState];

    fn deref(&self) -> &[TaskState] {
        &self.list
    }
}

impl<'a> IntoIterator for &'a Tasks {
    type Item = &'a TaskState;
    type IntoIter = std::slice::Iter<'a, TaskState>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl Tasks {
    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub(super) fn by_id_mut(&mut self, id: &str) -> Option<&mut TaskState> {
        let position = self.position(id)?;
        self.list.get_mut(position)
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The length of the longest chain of open tasks that starts with this one. The longer, the
    /// more urgent the task.
    pub(super) fn longest_chain_from(&self, position: usize) -> usize {
        self.chains[position]
    }

    /// Every task, each after all that it waits for.
    pub(crate) fn in_running_order(&self) -> impl Iterator<Item = &TaskState> {
        let order = self.graph.order.iter();
        order.map(|position| &self.list[*position])
    }

    /// Takes in the plan as it now is. A task that has left it is remembered while it has work, in
    /// case an edit brings it back. [`link`](Self::link) must follow.
    pub(super) fn replace_plan(&mut self, entries: Vec<TaskEntry>, has_unmerged_commits: bool) {
        let mut earlier: Vec<Option<TaskState>> = self.list.drain(..).map(Some).collect();
        for entry in entries {
            let position = self.position(&entry.id);
            let task = match position.and_then(|position| earlier[position].take()) {
                Some(known) => TaskState { entry, ..known },
                None => TaskState::new(entry),
            };
            self.list.push(task);
        }
        for mut task in earlier.into_iter().flatten() {
            if task.entry.origin == Origin::Plan {
                task.entry.selection = Selection::Removed;
            }
            let has_work = task.job.is_some()
                || task.stage.candidate().is_some()
                || (task.landing().is_some() && has_unmerged_commits);
            if task.entry.selection != Selection::Removed || has_work {
                self.list.push(task);
            }
        }
    }

    /// Adds a task, as a part of the task `whole` if one is named. [`link`](Self::link) must
    /// follow.
    pub(super) fn add(&mut self, task: TaskState, whole: Option<&TaskId>) {
        if let Some(whole) = whole.and_then(|id| self.by_id_mut(id)) {
            whole.parts.push(task.entry.id.clone());
        }
        self.list.push(task);
    }

    /// After a merge, only the plan's tasks and unfinished ones are still of interest.
    /// [`link`](Self::link) must follow.
    pub(super) fn drop_added_tasks(&mut self) {
        self.list.retain(|task| match task.entry.origin {
            Origin::Plan => true,
            Origin::Split(_) | Origin::Acceptance(_) | Origin::Feedback(_) => {
                task.is_required() && !task.is_done()
            }
            Origin::Mend(_) => task.is_in_doubt(),
        });
    }

    /// A merge ticks accepted tasks in the user's own copy, which speaks for them from then on.
    pub(super) fn settle_accepted(&mut self) {
        for task in self.list.iter_mut().filter(|task| task.is_accepted) {
            task.is_accepted = false;
            task.entry.selection = Selection::Ticked;
        }
    }

    pub(super) fn forget_jobs(&mut self) {
        for task in &mut self.list {
            task.job = None;
        }
    }

    /// Works out anew which task waits for which.
    pub(super) fn link(&mut self, baseline: BaselineStatus) {
        let ids = self.list.iter().map(|task| task.entry.id.clone());
        self.positions = ids.zip(0..).collect();
        self.retire_added_tasks(baseline);

        let needs: Vec<Vec<TaskId>> = self.list.iter().map(needs_of).collect();
        let tasks = || self.list.iter().map(|task| &task.entry).zip(&needs);
        // Each is a task, the tasks that it needs, and those that it only comes after.
        let as_stated = tasks().map(|(entry, needs)| (&entry.id, &needs[..], &entry.after[..]));
        // Merging a task that only writes tests with the one that makes them pass can make a cycle.
        // The needs then count only as a preferred order.
        let as_order = tasks().map(|(entry, needs)| (&entry.id, &[][..], &needs[..]));
        self.graph = Graph::new(as_stated)
            .or_else(|_cycle| Graph::new(as_order))
            .expect("a graph without needs has no cycle");

        let is_open = |position: usize| self.list[position].entry.selection == Selection::Open;
        self.chains = self.graph.chains(is_open);
    }

    /// An added task has lost its reason if it mends checks that pass, or if it is part of a task
    /// that is no longer open.
    fn retire_added_tasks(&mut self, baseline: BaselineStatus) {
        let orphans: Vec<TaskId> = self
            .list
            .iter()
            .filter(|task| matches!(task.entry.selection, Selection::Ticked | Selection::Removed))
            .flat_map(|task| task.parts.clone())
            .collect();
        for task in &mut self.list {
            let is_mended = task.mends_checks() && baseline == BaselineStatus::Ready;
            let is_orphan = task.entry.origin != Origin::Plan && orphans.contains(&task.entry.id);
            if task.landing().is_none() && (is_mended || is_orphan) {
                task.entry.selection = Selection::Removed;
            }
        }
    }
}

fn needs_of(task: &TaskState) -> Vec<TaskId> {
    if task.entry.selection == Selection::Removed {
        return vec![];
    }
    [&task.entry.needs[..], &task.parts[..]].concat()
}
