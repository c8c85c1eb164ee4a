//! Which tasks could take their next step, most urgent first. Each is known by its position.

use std::cmp::Reverse;
use std::path::Path;

use ralph_core::ecosystem;

use super::early_start;
use super::state::State;
use crate::model::{BaselineStatus, Limits, Step, TaskEntry};

/// Started tasks that no job is working on, and whose next step is `wanted`.
pub fn idle_tasks(state: &State, wanted: impl Fn(Step) -> bool) -> Vec<usize> {
    let tasks = &state.tasks;
    let mut idle = vec![];
    for (position, task) in tasks.iter().enumerate() {
        if task.is_under_way()
            && task.job.is_none()
            && task.stage.step().is_some_and(&wanted)
            && !early_start::is_held(state, position)
        {
            idle.push(position);
        }
    }
    // Repaired work goes first, so that the tip does not move under it again.
    idle.sort_by_key(|&position| {
        Reverse((
            tasks[position].is_in_repair(),
            tasks.longest_chain_from(position),
        ))
    });
    idle
}

/// Unstarted tasks that may start. The one with the longest chain of tasks behind it is first.
pub fn ready_tasks(state: &State, limits: &Limits) -> Vec<usize> {
    let tasks = &state.tasks;
    let mut ready = unblocked_tasks(state);
    match state.baseline.status {
        BaselineStatus::Red => ready.retain(|&position| tasks[position].mends_checks()),
        // Nothing can be built in a project that its first task failed to create.
        BaselineStatus::EmptyProject if tasks.iter().any(|task| task.stage.is_parked()) => {
            ready.clear();
        }
        BaselineStatus::EmptyProject => ready.truncate(1),
        // One job at a time takes as long in any order, so the plan's own is kept.
        BaselineStatus::Ready | BaselineStatus::Unchecked if limits.jobs == 1 => {}
        BaselineStatus::Ready | BaselineStatus::Unchecked => {
            ready.sort_by_key(|&position| Reverse(tasks.longest_chain_from(position)));
        }
    }
    ready
}

/// Unstarted tasks whose needs have landed, and whose turn in the file has come.
fn unblocked_tasks(state: &State) -> Vec<usize> {
    let tasks = &state.tasks;
    let graph = tasks.graph();
    let mut cannot_land = vec![false; tasks.len()];
    // A task that is only next in the file does not wait for one that cannot land.
    let mut lets_next_start = vec![false; tasks.len()];
    let mut unblocked = vec![];
    for &position in &graph.order {
        let task = &tasks[position];
        let needs = &graph.needs[position];
        let earlier = &graph.after[position];

        cannot_land[position] = if task.is_unstarted()
            || (task.is_under_way() && early_start::is_held(state, position))
        {
            needs.iter().any(|&need| cannot_land[need])
        } else {
            !task.is_landed_or_ticked() && !task.is_under_way()
        };
        let has_its_turn = earlier.iter().all(|&other| lets_next_start[other]);
        lets_next_start[position] =
            has_its_turn && (task.is_landed_or_ticked() || cannot_land[position]);

        let has_its_needs = needs.iter().all(|&need| tasks[need].is_landed_or_ticked());
        if task.is_unstarted() && has_its_turn && has_its_needs {
            unblocked.push(position);
        }
    }
    unblocked
}

/// Whether a task may start beside those that are under way. Tasks that share files take turns.
pub fn may_run_beside_others(state: &State, limits: &Limits, position: usize) -> bool {
    // A stranded task may be waiting for this very one.
    let is_active = |other: &usize| {
        state.tasks[*other].is_under_way() && !early_start::is_stranded(state, *other)
    };
    let others = (0..state.tasks.len()).filter(is_active);
    let mut others = others.map(|other| &state.tasks[other]);
    if limits.jobs == 1 || state.baseline.status != BaselineStatus::Ready {
        return others.next().is_none();
    }
    !others.any(|other| shares_files(&state.tasks[position].entry, &other.entry))
}

/// A task that starts early builds on its needs' files, but takes turns with any other task that shares one.
pub fn may_start_early_beside_others(state: &State, position: usize) -> bool {
    let needs = &state.tasks.graph().needs[position];
    state.tasks.iter().enumerate().all(|(other, task)| {
        !task.is_under_way()
            || needs.contains(&other)
            || !shares_files(&state.tasks[position].entry, &task.entry)
    })
}

/// Manifests and lock files do not count: nearly every task names them, and few edits to them clash.
pub fn shares_files(one: &TaskEntry, other: &TaskEntry) -> bool {
    let is_shared = |theirs: &String| {
        one.files.iter().any(|own| {
            (covers(own, theirs) || covers(theirs, own))
                && !is_manifest(own)
                && !is_manifest(theirs)
        })
    };
    other.files.iter().any(is_shared)
}

fn is_manifest(file: &str) -> bool {
    ecosystem::is_dependency_file(&file.into())
}

/// Whether `outer`, a path, a folder or a pattern, could name `inner`.
fn covers(outer: &str, inner: &str) -> bool {
    match outer.split_once(['*', '?', '{']) {
        Some((before_wildcard, _)) => inner.starts_with(before_wildcard),
        None => Path::new(inner).starts_with(outer),
    }
}
