//! Which checks start now, and which task lands.

use super::decisions::Decisions;
use super::landing_chain::LandingChain;
use super::ready::idle_tasks;
use super::state::State;
use crate::model::{BaselineStatus, Limits, Stage, Step};

pub fn start(run: &mut Decisions) {
    requeue_strays(run);
    land_head(run);
    for position in due_at_green_gate(run.state) {
        start_if_room(run, position, Step::GreenGate);
    }
    if let Some(position) = next_to_stack(run.state) {
        start_if_room(run, position, Step::Stack);
    }
    for step in [Step::Rebase, Step::RedGate] {
        for position in idle_tasks(run.state, |own| own == step) {
            start_if_room(run, position, step);
        }
    }
    // Mutants take long, so one place is kept free of them for the landing chain.
    let most_experiments = run.limits.check_jobs.saturating_sub(1).max(1);
    for position in idle_tasks(run.state, |step| step == Step::Experiments) {
        if run.state.running(|step| step == Step::Experiments) < most_experiments {
            start_if_room(run, position, Step::Experiments);
        }
    }
}

/// This also stops their checks, since a task that moves disowns its job.
fn requeue_strays(run: &mut Decisions) {
    let chain = LandingChain::of(run.state);
    let strays = chain.strays();
    for (id, stage) in
        Vec::from_iter(strays.map(|task| (task.entry.id.clone(), task.stage.unchained())))
    {
        run.move_to(&id, stage);
    }
}

fn land_head(run: &mut Decisions) {
    let head = LandingChain::of(run.state).tasks().next();
    if let Some(head) = head
        && head.stage.step() == Some(Step::Land)
        && run.state.running(|step| step == Step::Land) == 0
    {
        let position = run.state.tasks.position(&head.entry.id);
        run.start(position, Step::Land, None);
    }
}

/// The chain from its head, and then the ejected tasks whose failure can now be explained.
fn due_at_green_gate(state: &State) -> Vec<usize> {
    let idle = idle_tasks(state, |step| step == Step::GreenGate);
    let chain = LandingChain::of(state);
    let links = chain
        .tasks()
        .filter_map(|task| state.tasks.position(&task.entry.id));
    let is_to_explain = |position: &usize| match &state.tasks[*position].stage {
        Stage::Ejected { onto, .. } => state.has_landed(onto),
        _ => false,
    };
    let ejected = idle.iter().copied().filter(is_to_explain);
    links
        .filter(|link| idle.contains(link))
        .chain(ejected)
        .collect()
}

/// One at a time, since each goes on top of the one before.
fn next_to_stack(state: &State) -> Option<usize> {
    // A task that founds or mends the checks changes the rules for those after it.
    let must_land_alone = state.baseline.status != BaselineStatus::Ready
        && LandingChain::of(state).tasks().next().is_some();
    if must_land_alone || state.running(|step| step == Step::Stack) > 0 {
        return None;
    }
    idle_tasks(state, |step| step == Step::Stack)
        .first()
        .copied()
}

fn start_if_room(run: &mut Decisions, position: usize, step: Step) {
    if has_room(run.state, run.limits, step) {
        run.start(Some(position), step, None);
    }
}

/// While the gates for a task's own tests are quick, one of them may run beside `check_jobs` others.
/// An agent would otherwise wait minutes for a run of a second.
fn has_room(state: &State, limits: &Limits, step: Step) -> bool {
    if limits.jobs == 1 {
        return state.jobs.is_empty();
    }
    let is_quick = |step| {
        // A rebase runs no more than a red gate does.
        let like = if step == Step::Rebase {
            Step::RedGate
        } else {
            step
        };
        matches!(like, Step::RedGate | Step::Experiments) && state.pace.is_quick(like) == Some(true)
    };
    let has_quick_one = is_quick(step) || state.running(is_quick) > 0;
    let extra_places = usize::from(has_quick_one && limits.check_jobs > 1);
    state.running(Step::is_gate) < limits.check_jobs + extra_places
}
