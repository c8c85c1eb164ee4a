//! Which task waits for which.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::Task;

/// Dependencies by index, free of cycles.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// For each task, those that must land first.
    pub needs: Vec<Vec<usize>>,
    /// For each task, those that go first by the file's order, where `needs` does not say otherwise.
    pub after: Vec<Vec<usize>>,
    /// Every task, each after all that it waits for.
    pub order: Vec<usize>,
}

impl Graph {
    /// Links `(id, needs, after)` triples, ignoring unknown ids. The error is a cycle of needs.
    pub fn new<'a>(
        nodes: impl Iterator<Item = (&'a str, &'a [String], &'a [String])> + Clone,
    ) -> Result<Self, Vec<usize>> {
        let index: HashMap<&str, usize> = nodes.clone().map(|(id, ..)| id).zip(0..).collect();
        let find =
            |ids: &[String]| ids.iter().filter_map(|id| index.get(id.as_str()).copied()).collect::<Vec<_>>();
        let (needs, mut after): (Vec<_>, Vec<_>) =
            nodes.map(|(_, needs, after)| (find(needs), find(after))).unzip();
        let order = sort(&needs, &after)?;
        let mut position = vec![0; order.len()];
        order.iter().enumerate().for_each(|(at, task)| position[*task] = at);
        for (task, earlier) in after.iter_mut().enumerate() {
            earlier.retain(|other| position[*other] < position[task]);
        }
        Ok(Self { needs, after, order })
    }

    /// The graph of a plan's tasks.
    pub fn of_tasks(tasks: &[Task]) -> Result<Self, Vec<usize>> {
        Self::new(tasks.iter().map(|task| (task.id.as_str(), &task.needs[..], &task.after[..])))
    }

    /// Everything that `task` waits for directly.
    pub fn before(&self, task: usize) -> impl Iterator<Item = usize> {
        self.needs[task].iter().chain(&self.after[task]).copied()
    }

    /// For each task, how many open tasks are in the longest chain that starts with it.
    pub fn chains(&self, is_open: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut chains = vec![0; self.order.len()];
        for &task in self.order.iter().rev() {
            chains[task] += usize::from(is_open(task));
            for earlier in self.before(task) {
                chains[earlier] = chains[earlier].max(chains[task]);
            }
        }
        chains
    }

    /// The longest chain of open tasks, in order.
    pub fn critical_path(&self, is_open: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut depth = vec![0; self.order.len()];
        for &task in &self.order {
            depth[task] = self.before(task).map(|earlier| depth[earlier]).max().unwrap_or(0)
                + usize::from(is_open(task));
        }
        let last = (0..depth.len()).max_by_key(|task| depth[*task]);
        let back =
            std::iter::successors(last, |task| self.before(*task).max_by_key(|earlier| depth[*earlier]));
        let mut path: Vec<_> = back.filter(|task| is_open(*task)).collect();
        path.reverse();
        path
    }
}

/// A topological order that honours `after` too, except where that would contradict `needs`.
fn sort(needs: &[Vec<usize>], after: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut followers = vec![vec![]; needs.len()];
    for (task, (needs, after)) in needs.iter().zip(after).enumerate() {
        needs.iter().for_each(|earlier| followers[*earlier].push((task, true)));
        after.iter().for_each(|earlier| followers[*earlier].push((task, false)));
    }
    let mut unmet: Vec<(usize, usize)> =
        needs.iter().zip(after).map(|(needs, after)| (needs.len(), after.len())).collect();
    let entry = |task: usize, unmet: (usize, usize)| (unmet.0 == 0).then_some(Reverse((unmet.1 > 0, task)));
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter_map(|task| entry(task, unmet[task])).collect();
    let (mut order, mut placed) = (vec![], vec![false; needs.len()]);
    while let Some(Reverse((_, task))) = ready.pop() {
        if std::mem::replace(&mut placed[task], true) {
            continue;
        }
        order.push(task);
        for &(follower, is_need) in &followers[task] {
            *(if is_need { &mut unmet[follower].0 } else { &mut unmet[follower].1 }) -= 1;
            ready.extend(entry(follower, unmet[follower]));
        }
    }
    let Some(mut task) = placed.iter().position(|placed| !placed) else { return Ok(order) };
    let (mut path, mut seen_at) = (vec![], HashMap::new());
    while !seen_at.contains_key(&task) {
        seen_at.insert(task, path.len());
        path.push(task);
        task = needs[task]
            .iter()
            .copied()
            .find(|need| !placed[*need])
            .expect("an unplaced task has an unplaced need");
    }
    Err(path.split_off(seen_at[&task]))
}
