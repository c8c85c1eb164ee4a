//! Which task waits for which.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::task::Task;
use crate::ids::TaskId;

/// Dependencies by index, free of cycles.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// For each task, those that must land first.
    pub needs: Vec<Vec<usize>>,
    /// For each task, those that go first by the file's order, where `needs` does not say
    /// otherwise.
    pub after: Vec<Vec<usize>>,
    /// Every task, each after all that it waits for.
    pub order: Vec<usize>,
}

impl Graph {
    /// Links `(id, needs, after)` triples, ignoring unknown ids. The error is a cycle of needs.
    pub fn new<'a>(
        nodes: impl Iterator<Item = (&'a TaskId, &'a [TaskId], &'a [TaskId])> + Clone,
    ) -> Result<Self, Vec<usize>> {
        let index_of: HashMap<&TaskId, usize> = nodes
            .clone()
            .enumerate()
            .map(|(index, (id, ..))| (id, index))
            .collect();
        let mut needs = vec![];
        let mut after = vec![];
        for (_, need_ids, after_ids) in nodes {
            needs.push(indexes(need_ids, &index_of));
            after.push(indexes(after_ids, &index_of));
        }

        let order = topological_order(&needs, &after);
        if order.len() < needs.len() {
            return Err(find_cycle(&needs, &order));
        }
        drop_overruled_edges(&mut after, &order);
        Ok(Self {
            needs,
            after,
            order,
        })
    }

    /// The graph of a plan's tasks.
    pub fn of_tasks(tasks: &[Task]) -> Result<Self, Vec<usize>> {
        let nodes = tasks
            .iter()
            .map(|task| (&task.id, &task.needs[..], &task.after[..]));
        Self::new(nodes)
    }

    /// Everything that `task` waits for directly.
    pub fn before(&self, task: usize) -> impl Iterator<Item = usize> {
        self.needs[task].iter().chain(&self.after[task]).copied()
    }

    /// For each task, how many open tasks are in the longest chain that starts with it.
    pub fn chains(&self, is_open: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut chains = vec![0; self.order.len()];
        for &task in self.order.iter().rev() {
            if is_open(task) {
                chains[task] += 1;
            }
            for earlier in self.before(task) {
                chains[earlier] = chains[earlier].max(chains[task]);
            }
        }
        chains
    }

    /// The longest chain of open tasks, in order.
    pub fn critical_path(&self, is_open: impl Fn(usize) -> bool) -> Vec<usize> {
        // For each task, how many open tasks are in the longest chain that ends with it.
        let mut depth = vec![0; self.order.len()];
        for &task in &self.order {
            let deepest_before = self.before(task).map(|earlier| depth[earlier]).max();
            depth[task] = deepest_before.unwrap_or(0);
            if is_open(task) {
                depth[task] += 1;
            }
        }

        let mut path = vec![];
        let mut next = (0..depth.len()).max_by_key(|task| depth[*task]);
        while let Some(task) = next {
            if is_open(task) {
                path.push(task);
            }
            next = self.before(task).max_by_key(|earlier| depth[*earlier]);
        }
        path.reverse();
        path
    }
}

fn indexes(ids: &[TaskId], index_of: &HashMap<&TaskId, usize>) -> Vec<usize> {
    ids.iter()
        .filter_map(|id| index_of.get(id).copied())
        .collect()
}

/// One kind of edge, and how far a sort has worked through it.
struct Edges {
    /// For each task, those that wait for it.
    followers: Vec<Vec<usize>>,
    /// For each task, how many of those that it waits for are not yet placed.
    unmet: Vec<usize>,
}

impl Edges {
    fn new(waits_for: &[Vec<usize>]) -> Self {
        let mut followers = vec![vec![]; waits_for.len()];
        for (task, earlier_tasks) in waits_for.iter().enumerate() {
            for &earlier in earlier_tasks {
                followers[earlier].push(task);
            }
        }
        let unmet = waits_for.iter().map(Vec::len).collect();
        Self { followers, unmet }
    }

    /// Notes that `task` is placed.
    fn release(&mut self, task: usize) {
        for &follower in &self.followers[task] {
            self.unmet[follower] -= 1;
        }
    }
}

/// A task whose needs are met. The least goes first, so the order of the fields matters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    breaks_file_order: bool,
    task: usize,
}

/// A topological order that honours `after` too, except where that would contradict `needs`.
///
/// Tasks that are in a cycle of needs, or that wait for one, are left out.
fn topological_order(needs: &[Vec<usize>], after: &[Vec<usize>]) -> Vec<usize> {
    let mut placed = vec![false; needs.len()];
    let mut to_examine: Vec<usize> = (0..needs.len()).collect();
    let mut needs = Edges::new(needs);
    let mut after = Edges::new(after);
    let mut ready = BinaryHeap::new();
    let mut order = vec![];
    loop {
        for task in to_examine.drain(..) {
            if needs.unmet[task] == 0 {
                let breaks_file_order = after.unmet[task] > 0;
                ready.push(Reverse(Ready {
                    breaks_file_order,
                    task,
                }));
            }
        }
        let Some(Reverse(Ready { task, .. })) = ready.pop() else {
            return order;
        };
        // A task is queued anew whenever one of its edges is met, so it can come up again.
        if placed[task] {
            continue;
        }
        placed[task] = true;
        order.push(task);
        for edges in [&mut needs, &mut after] {
            edges.release(task);
            to_examine.extend(&edges.followers[task]);
        }
    }
}

/// A cycle among the tasks that are missing from `partial_order`.
fn find_cycle(needs: &[Vec<usize>], partial_order: &[usize]) -> Vec<usize> {
    let placed: HashSet<usize> = partial_order.iter().copied().collect();
    let mut task = (0..needs.len())
        .find(|task| !placed.contains(task))
        .expect("the order is partial");
    let mut path = vec![];
    let mut position_in_path = HashMap::new();
    while !position_in_path.contains_key(&task) {
        position_in_path.insert(task, path.len());
        path.push(task);
        task = *needs[task]
            .iter()
            .find(|need| !placed.contains(need))
            .expect("an unplaced task has an unplaced need");
    }
    path.split_off(position_in_path[&task])
}

/// Removes the edges of `after` that `order` had to go against.
fn drop_overruled_edges(after: &mut [Vec<usize>], order: &[usize]) {
    let mut position = vec![0; order.len()];
    for (index, &task) in order.iter().enumerate() {
        position[task] = index;
    }
    for (task, earlier_tasks) in after.iter_mut().enumerate() {
        earlier_tasks.retain(|earlier| position[*earlier] < position[task]);
    }
}
