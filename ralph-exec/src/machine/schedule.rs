//! Which jobs start now, and when the run is over.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, WaivedBy};
use ralph_core::text::count;

use super::acceptance;
use super::decisions::Decisions;
use super::landing_queue::{LandingQueue, QueueStep};
use super::ready::{idle_tasks, may_run_beside_others, ready_tasks};
use super::state::{ActiveJob, State};
use super::task_state::TaskState;
use crate::model::{
    AgentChoice, BaselineStatus, Candidate, End, Event, JobId, Limits, Roster, Stage, Step,
};

/// Gates are quick while they take at most this share of the agents' time. An agent that waits out
/// each red gate is then idle for at most half of it.
const QUICK_GATE_SHARE: f64 = 0.1;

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

    start_gates(run);
    let limit_reached = limit_reached(run.state, run.limits);
    if limit_reached.is_none() && !run.state.paused {
        start_replans(run);
        start_acceptance(run, roster);
        start_agents(run, roster);
        // An outdated merge has just gone back to the queue, in place of getting an agent.
        start_gates(run);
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
        start(run, None, Step::Baseline, None);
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
    state.tasks.iter().any(TaskState::is_under_way)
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
        start(run, None, Step::Acceptance, Some(agent));
    }
}

fn start(run: &mut Decisions, position: Option<usize>, step: Step, agent: Option<&str>) {
    run.emit(Event::Started {
        job: JobId(run.state.jobs_started + 1),
        task: position.map(|position| run.state.tasks[position].entry.id.clone()),
        step,
        agent: agent.map(String::from),
    });
}

fn requeue(run: &mut Decisions, position: usize, candidate: Candidate) {
    let id = run.state.tasks[position].entry.id.clone();
    run.move_to(&id, Stage::Queued { candidate });
}

fn start_gates(run: &mut Decisions) {
    for (position, candidate) in LandingQueue::of(run.state).overtaken() {
        requeue(run, position, candidate);
    }
    match LandingQueue::of(run.state).next_step() {
        Some(QueueStep::Land(position)) => start(run, Some(position), Step::Land, None),
        Some(QueueStep::Check(position)) if has_room_for_gate(run.state, run.limits) => {
            start(run, Some(position), Step::GreenGate, None);
        }
        Some(QueueStep::Check(_)) | None => {}
    }
    for position in idle_tasks(run.state, |step| step == Step::RedGate) {
        if has_room_for_gate(run.state, run.limits) {
            start(run, Some(position), Step::RedGate, None);
        }
    }
    // Mutants take long, so one place is kept free of them for the landing queue.
    let most_experiments = run.limits.check_jobs.saturating_sub(1).max(1);
    for position in idle_tasks(run.state, |step| step == Step::Experiments) {
        let running = run.state.running(|step| step == Step::Experiments);
        if has_room_for_gate(run.state, run.limits) && running < most_experiments {
            start(run, Some(position), Step::Experiments, None);
        }
    }
}

fn has_room_for_gate(state: &State, limits: &Limits) -> bool {
    if limits.jobs == 1 {
        state.jobs.is_empty()
    } else {
        state.running(Step::is_gate) < limits.check_jobs
    }
}

fn start_replans(run: &mut Decisions) {
    for position in idle_tasks(run.state, |step| step == Step::Replan) {
        if run.limits.jobs > 1 || run.state.jobs.is_empty() {
            start(run, Some(position), Step::Replan, None);
        }
    }
}

/// Started tasks get the free agents first, then new ones, longest chain first.
fn start_agents(run: &mut Decisions, roster: &Roster) {
    for position in idle_tasks(run.state, Step::is_agent) {
        if free_agents(run.state, run.limits) > 0 {
            continue_task(run, position, roster);
        }
    }
    if free_agents(run.state, run.limits) == 0 {
        return;
    }
    for position in ready_tasks(run.state, run.limits) {
        if free_agents(run.state, run.limits) <= agents_reserved(run.state, position) {
            break;
        }
        if may_run_beside_others(run.state, run.limits, position) {
            begin_task(run, position, roster);
        }
    }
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

/// How many agents `new_task` may not have, because a running gate is about to release more urgent
/// work. An agent cannot be interrupted, so one that is given away is gone for a whole launch.
fn agents_reserved(state: &State, new_task: usize) -> usize {
    let tasks = &state.tasks;
    let new_chain = tasks.longest_chain_from(new_task);
    let gates_are_quick = state.gate_seconds <= QUICK_GATE_SHARE * state.agent_seconds;
    let releases_more_urgent_work = |job: &&ActiveJob| {
        let Some(position) = job.task.as_ref().and_then(|id| tasks.position(id)) else {
            return false;
        };
        let chain = tasks.longest_chain_from(position);
        match job.step {
            // Its own build or audit comes next. Finishing what has begun is worth a short wait.
            Step::RedGate | Step::Experiments => gates_are_quick || chain > new_chain,
            // The tasks that wait for it come next, and their chains are one shorter than its own.
            Step::GreenGate | Step::Land => chain > new_chain + 1,
            _ => false,
        }
    };
    let jobs = state.jobs.values();
    jobs.filter(releases_more_urgent_work).count()
}

fn begin_task(run: &mut Decisions, position: usize, roster: &Roster) {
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
    let stage = Stage::for_fresh_agent(Candidate::new(run.state.opened_tip(), basis));
    if usable_agent(run, roster, position, &stage).is_some() {
        run.move_to(&id, stage);
        continue_task(run, position, roster);
    }
}

fn continue_task(run: &mut Decisions, position: usize, roster: &Roster) {
    let stage = &run.state.tasks[position].stage;
    let queue = LandingQueue::of(run.state);
    if matches!(stage, Stage::Repairing { .. }) && queue.has_repair_under_way() {
        return;
    }
    if let Some(unmerged) = queue.outdated_merge(stage) {
        requeue(run, position, unmerged);
    } else if let Some(step) = stage.step()
        && let Some(agent) = usable_agent(run, roster, position, stage)
    {
        start(run, Some(position), step, Some(&agent));
    }
}
