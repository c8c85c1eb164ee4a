//! Which jobs start now, and when the run is over.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, WaivedBy};
use ralph_core::text::count;

use super::decisions::Decisions;
use super::ready::{idle_tasks, may_run_beside_others, may_start_early_beside_others, ready_tasks};
use super::state::State;
use super::task_state::TaskState;
use super::{acceptance, early_start, gates};
use crate::model::{
    AgentChoice, BaselineStatus, Candidate, End, Event, Limits, Roster, Stage, Step,
};

const MAX_PARKED_IN_A_ROW: u32 = 3;

pub fn decide(run: &mut Decisions, roster: &Roster) {
    if run.now >= run.state.time_limit(run.limits) {
        let reason = format!(
            "the time limit was reached; raise `{}`, or run the same command again",
            run.limits.max_time_name
        );
        run.stop(End::Stopped { reason });
    }
    if let Some(end) = run.state.stopping.clone() {
        if run.state.jobs.is_empty() {
            run.emit(Event::Ended { end });
        }
        return;
    }
    if run.state.baseline.status == BaselineStatus::Unchecked {
        start_baseline(run);
        return;
    }

    gates::start(run);
    let limit_reached = limit_reached(run.state, run.limits);
    if limit_reached.is_none() && !run.state.paused {
        start_replans(run);
        start_acceptance(run, roster);
        start_agents(run, roster);
        // Some tasks have just been sent to be merged, in place of getting an agent.
        gates::start(run);
    }
    let can_go_on = limit_reached.is_none() && has_work(run.state, run.limits);
    if run.state.jobs.is_empty() && !can_go_on {
        end(run, limit_reached);
    }
}

fn start_baseline(run: &mut Decisions) {
    if !run.state.jobs.is_empty() {
        return;
    }
    if has_work(run.state, run.limits) || run.state.has_unchecked_commits {
        run.start(None, Step::Baseline, None);
    } else {
        let end = ending(run.state);
        run.emit(Event::Ended { end });
    }
}

fn end(run: &mut Decisions, limit_reached: Option<&str>) {
    let end = match (ending(run.state), limit_reached) {
        (End::Stopped { .. }, Some(reason)) => End::Stopped {
            reason: reason.into(),
        },
        (end, _) => end,
    };
    run.emit(Event::Ended { end });
}

/// Why no more agents may start, if that is so. Work that is paid for still goes through the gates.
fn limit_reached(state: &State, limits: &Limits) -> Option<&'static str> {
    if state.spending.has_reached_cost_limit(limits) {
        Some("the cost limit was reached; run the same command again to allow as much again")
    } else if state.spending.has_reached_token_limit(limits) {
        Some("the token limit was reached; run the same command again to allow as many again")
    } else if state.spending.cannot_keep_token_limit(limits) {
        Some(
            "an agent ended without reporting its tokens, so the token limit cannot be kept; use a time limit",
        )
    } else if state.parked_in_a_row >= MAX_PARKED_IN_A_ROW {
        Some("three tasks in a row were parked, which points to one cause behind them all")
    } else {
        acceptance::limit_reached(state)
    }
}

fn ending(state: &State) -> End {
    let (done, total) = state.progress();
    if done == total {
        return acceptance::objection(state)
            .map_or(End::Finished, |reason| End::Stopped { reason });
    }
    let left = count(total - done, "task");
    if state.tasks.iter().filter(|task| task.is_in_doubt()).count() == total - done {
        return End::Stopped {
            reason: format!("the auditor left {left} for a person to accept"),
        };
    }
    let is_for_person = |task: &&TaskState| task.is_required() && task.awaits_person();
    if state.tasks.iter().filter(is_for_person).count() == total - done {
        return End::Stopped {
            reason: format!("only a person can do the {left} left"),
        };
    }
    End::Stopped {
        reason: format!("no agent can go further with the {left} left"),
    }
}

fn has_work(state: &State, limits: &Limits) -> bool {
    let can_go_on = |position: usize| {
        state.tasks[position].is_under_way() && !early_start::is_held(state, position)
    };
    (0..state.tasks.len()).any(can_go_on)
        || !ready_tasks(state, limits).is_empty()
        || acceptance::is_due(state)
}

fn start_acceptance(run: &mut Decisions, roster: &Roster) {
    if free_agents(run.state, run.limits) == 0 || !acceptance::is_due(run.state) {
        return;
    }
    let any = AgentChoice::default();
    let mut auditors = roster.in_order(Step::Audit, &any).into_iter();
    if let Some(agent) = auditors.find(|agent| !run.state.is_waiting(agent, run.now)) {
        run.start(None, Step::Acceptance, Some(agent));
    }
}

fn start_replans(run: &mut Decisions) {
    for position in idle_tasks(run.state, |step| step == Step::Replan) {
        if run.limits.jobs > 1 || run.state.jobs.is_empty() {
            run.start(Some(position), Step::Replan, None);
        }
    }
}

/// Started tasks get the free agents first, then new ones, longest chain first. Work on top of
/// needs that have yet to land gets only the agents that are left.
fn start_agents(run: &mut Decisions, roster: &Roster) {
    let (uncertain, certain): (Vec<usize>, Vec<usize>) = idle_tasks(run.state, Step::is_agent)
        .into_iter()
        .partition(|&position| early_start::is_uncertain(run.state, position));
    for position in certain {
        if free_agents(run.state, run.limits) > 0 {
            continue_task(run, position, roster);
        }
    }
    if free_agents(run.state, run.limits) == 0 {
        return;
    }
    for position in ready_tasks(run.state, run.limits) {
        if !has_agent_for(run, position) {
            return;
        }
        if may_run_beside_others(run.state, run.limits, position) {
            begin_task(run, position, roster, Stage::for_fresh_agent);
        }
    }
    for position in uncertain {
        if free_agents(run.state, run.limits) > 0 {
            continue_task(run, position, roster);
        }
    }
    for position in early_start::candidates(run.state, run.limits) {
        if has_agent_for(run, position) && may_start_early_beside_others(run.state, position) {
            begin_task(run, position, roster, |candidate| Stage::Borrowing {
                candidate,
            });
        }
    }
}

fn has_agent_for(run: &Decisions, new_task: usize) -> bool {
    free_agents(run.state, run.limits) > agents_reserved(run.state, new_task)
}

/// The best agent for `stage` of a task whose service is not being waited out.
fn usable_agent(
    run: &Decisions,
    roster: &Roster,
    position: usize,
    stage: &Stage,
) -> Option<String> {
    let agents = roster.in_order(stage.step()?, &run.state.tasks[position].entry.choice);
    let usable = agents
        .into_iter()
        .find(|agent| !run.state.is_waiting(agent, run.now));
    usable.map(String::from)
}

fn free_agents(state: &State, limits: &Limits) -> usize {
    let taken = if limits.jobs == 1 {
        state.jobs.len()
    } else {
        state.running(Step::is_agent)
    };
    limits.jobs.saturating_sub(taken)
}

/// How many agents `new_task` may not have, because a quick job is about to release more urgent
/// work. An agent cannot be interrupted, so one that is given away is gone for a whole launch.
fn agents_reserved(state: &State, new_task: usize) -> usize {
    let tasks = &state.tasks;
    let new_chain = tasks.longest_chain_from(new_task);
    let is_early = !state.unmet_needs(&tasks[new_task].entry.id).is_empty();
    let is_quick = |step| state.pace.is_quick(step) != Some(false);
    let releases_more_urgent_work = |(position, task): &(usize, &TaskState)| {
        match task.stage.step() {
            _ if !task.is_under_way() => false,
            // An agent was free when it started early, and no other early start may count on that one.
            _ if matches!(task.stage, Stage::Borrowing { .. }) => is_early,
            _ if task.job.is_none() => false,
            // Its own build or audit comes next. Finishing what has begun is worth a short wait.
            Some(step @ (Step::RedGate | Step::Experiments)) => is_quick(step),
            // The tasks that wait for it come next, and their chains are one shorter than its own.
            Some(Step::Stack | Step::GreenGate | Step::Land) => {
                is_quick(Step::GreenGate) && tasks.longest_chain_from(*position) > new_chain + 1
            }
            _ => false,
        }
    };
    tasks
        .iter()
        .enumerate()
        .filter(releases_more_urgent_work)
        .count()
}

fn begin_task(
    run: &mut Decisions,
    position: usize,
    roster: &Roster,
    first_stage: fn(Candidate) -> Stage,
) {
    let entry = &run.state.tasks[position].entry;
    // The task that creates a project has no test runner to fail with.
    let basis = if run.state.baseline.status == BaselineStatus::EmptyProject {
        Basis::Waived {
            kind: Kind::Chore,
            by: WaivedBy::Ralph,
        }
    } else {
        entry.stated_basis()
    };
    let id = entry.id.clone();
    let candidate = Candidate::new(run.state.opened_tip(), basis);
    let for_agent = Stage::for_fresh_agent(candidate.clone());
    if usable_agent(run, roster, position, &for_agent).is_some() {
        run.move_to(&id, first_stage(candidate));
        continue_task(run, position, roster);
    }
}

fn continue_task(run: &mut Decisions, position: usize, roster: &Roster) {
    let task = &run.state.tasks[position];
    if matches!(task.stage, Stage::Repairing { .. }) && has_repair_under_way(run.state) {
        return;
    }
    if let Some(stage) = to_merge_anew(run.state, &task.stage) {
        run.move_to(&task.entry.id.clone(), stage);
    } else if let Some(step) = task.stage.step().filter(|step| step.is_agent())
        && let Some(agent) = usable_agent(run, roster, position, &task.stage)
    {
        run.start(Some(position), step, Some(&agent));
    }
}

/// Whether one repair has begun and not landed. A second would only conflict with it again.
fn has_repair_under_way(state: &State) -> bool {
    state.tasks.iter().any(|task| {
        let is_repaired = task.stage.step().is_some_and(|step| step != Step::Repair);
        task.is_in_repair() && (task.job.is_some() || is_repaired)
    })
}

/// A conflict whose repair has not begun is merged anew if the tip has moved. A clash is not, since
/// seeing it again would take a run of the checks, during which the tip moves on.
fn to_merge_anew(state: &State, stage: &Stage) -> Option<Stage> {
    let Stage::Repairing {
        candidate,
        unmerged: Some(unmerged),
    } = stage
    else {
        return None;
    };
    let tip = state.opened_tip();
    let is_outdated = candidate.base != *tip && !candidate.conflicted_files().is_empty();
    is_outdated.then(|| Stage::Ejected {
        candidate: (**unmerged).clone(),
        onto: tip.clone(),
        commit: None,
    })
}
