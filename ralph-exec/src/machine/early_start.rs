//! Starting a task while its needs are still on their way to the run branch.
//!
//! Its agents work on top of the needs' unlanded work. Once it is built and they have landed, in
//! whatever form, it is carried over to the tip, and only there is it judged.

use std::cmp::Reverse;

use ralph_core::evidence::Refusal;

use super::attempts;
use super::decisions::Decisions;
use super::state::State;
use super::task_state::TaskState;
use crate::model::{BaselineStatus, Limits, Penalty, RebaseResult, Stage};

/// Unstarted tasks that wait only for needs which have passed their own tests, most urgent first.
pub fn candidates(state: &State, limits: &Limits) -> Vec<usize> {
    let tasks = &state.tasks;
    // What may have to be done again must not use up what the rest of the plan needs.
    let is_affordable = || state.spending.can_afford(state.usage_left(), limits);
    if limits.jobs == 1 || state.baseline.status != BaselineStatus::Ready || !is_affordable() {
        return vec![];
    }
    let may_start = |&position: &usize| {
        let task = &tasks[position];
        let mut earlier = tasks.graph().after[position].iter();
        task.is_unstarted()
            && !task.has_started_early
            && unlanded_needs(state, position).next().is_some()
            && unlanded_needs(state, position).all(has_passed_own_tests)
            && earlier.all(|&other| tasks[other].is_landed_or_ticked())
    };
    let mut candidates = Vec::from_iter((0..tasks.len()).filter(may_start));
    candidates.sort_by_key(|&position| Reverse(tasks.longest_chain_from(position)));
    candidates
}

/// Whether a task started early, and what it stands on has still to land.
pub fn is_uncertain(state: &State, position: usize) -> bool {
    state.tasks[position].is_early() && unlanded_needs(state, position).next().is_some()
}

/// Whether it cannot go on without a need that is far from landing: one that it started on and
/// that was refused since, or one that an edit gave it when it was already under way.
pub fn is_stranded(state: &State, position: usize) -> bool {
    let task = &state.tasks[position];
    (task.is_early() || is_built(task))
        && !unlanded_needs(state, position).all(has_passed_own_tests)
}

/// Whether a started task can take no step for now. It keeps its work meanwhile.
pub fn is_held(state: &State, position: usize) -> bool {
    is_stranded(state, position)
        || (is_built(&state.tasks[position]) && unlanded_needs(state, position).next().is_some())
}

fn is_built(task: &TaskState) -> bool {
    match &task.stage {
        Stage::Experimenting { candidate } => candidate.is_early(),
        Stage::Queued { .. } => true,
        _ => false,
    }
}

fn unlanded_needs(state: &State, position: usize) -> impl Iterator<Item = &TaskState> {
    let needs = state.tasks.graph().needs[position].iter();
    let needs = needs.map(|&need| &state.tasks[need]);
    needs.filter(|need| !need.is_landed_or_ticked())
}

fn has_passed_own_tests(task: &TaskState) -> bool {
    let is_on_its_way = match &task.stage {
        Stage::Auditing { .. } => true,
        Stage::Queued { candidate }
        | Stage::Checking { candidate, .. }
        | Stage::Landing { candidate, .. } => candidate.audit.passed().is_some(),
        _ => false,
    };
    is_on_its_way && task.is_under_way() && !task.is_early()
}

pub fn after_rebase(run: &mut Decisions, task: &TaskState, result: RebaseResult) {
    let stage = match (result, &task.stage) {
        (RebaseResult::Rebased(candidate), Stage::Borrowing { .. }) => {
            Stage::for_fresh_agent(*candidate)
        }
        (RebaseResult::Rebased(candidate), _) => {
            Stage::for_finished_work(*candidate, run.limits.audit)
        }
        (RebaseResult::NeedsRepair(merged), _) => {
            let refusal = Refusal::Conflicts(merged.conflicted_files().into());
            attempts::record(run, task, &refusal, Penalty::Free);
            Stage::for_fresh_agent(*merged)
        }
        (RebaseResult::NeedsConflict, _) => Stage::Waiting,
    };
    run.move_to(&task.entry.id, stage);
}
