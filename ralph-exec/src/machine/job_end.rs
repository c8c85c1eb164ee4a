//! What follows from the end of a job.

use ralph_core::Usage;

use super::decisions::Decisions;
use super::input::JobEnd;
use super::task_state::TaskState;
use super::{acceptance, added_tasks, after_agent, after_audit, after_gate, early_start};
use crate::model::{End, Ending, Event, JobId, Outcome, Stage};

pub fn decide(run: &mut Decisions, job: JobId, end: JobEnd) {
    let Some(active) = run.state.jobs.get(&job).cloned() else {
        return;
    };
    // A task that has moved on, as by an order, no longer owns the job.
    let task = active.task.and_then(|id| run.state.task(&id));
    let task = task.filter(|task| task.job == Some(job)).cloned();
    run.emit(finished(job, &end));

    match (end, task) {
        (JobEnd::Failed(reason), _) => run.stop(End::Failed { reason }),
        (JobEnd::Done(outcome), task) => after_outcome(run, task, active.agent, *outcome),
        (JobEnd::Landed { notice }, Some(task)) => after_gate::landed(run, task, notice),
        (JobEnd::TaskUnreadable(cause), Some(task)) => park_unreadable(run, &task, cause),
        (JobEnd::Cancelled, _) | (_, None) => {}
    }
}

fn finished(job: JobId, end: &JobEnd) -> Event {
    let outcome = match end {
        JobEnd::Done(outcome) => Some(&**outcome),
        _ => None,
    };
    let (usage, ending) = match outcome {
        Some(Outcome::Agent(result)) => (result.usage, Some(&result.ending)),
        Some(Outcome::Audit(result)) => (result.launch.usage, Some(&result.launch.ending)),
        Some(Outcome::Replan(result)) => (result.usage, None),
        Some(Outcome::Acceptance(result)) => (result.launch.usage, Some(&result.launch.ending)),
        _ => (Usage::default(), None),
    };
    Event::Finished {
        job,
        usage,
        agent_completed: ending == Some(&Ending::Done),
        agent_crashed: matches!(ending, Some(Ending::Failed(_))),
    }
}

fn after_outcome(
    run: &mut Decisions,
    task: Option<TaskState>,
    agent: Option<String>,
    outcome: Outcome,
) {
    match (outcome, task) {
        (Outcome::Baseline(result), _) => after_gate::baseline(run, result),
        (Outcome::Acceptance(result), _) => {
            let agent = agent.expect("an agent's job is started with an agent");
            acceptance::decide(run, &agent, *result);
        }
        (Outcome::Agent(result), Some(task)) => {
            let agent = agent.expect("an agent's job is started with an agent");
            after_agent::decide(run, &task, &agent, result);
        }
        (Outcome::RedGate(result), Some(task)) => after_gate::red(run, &task, result),
        (Outcome::Experiments(result), Some(task)) => after_gate::experiments(run, &task, result),
        (Outcome::Audit(result), Some(task)) => {
            let agent = agent.expect("an agent's job is started with an agent");
            after_audit::decide(run, &task, &agent, *result);
        }
        (Outcome::Rebase(result), Some(task)) => early_start::after_rebase(run, &task, result),
        (Outcome::GreenGate(result), Some(task)) => after_gate::green(run, &task, result),
        (Outcome::Replan(result), Some(task)) => {
            added_tasks::after_replan(run, &task, result.advice);
        }
        (_, None) => {}
    }
}

/// An agent without the spec would build the wrong thing. Parking with a question keeps the work.
fn park_unreadable(run: &mut Decisions, task: &TaskState, cause: String) {
    if let Some(candidate) = task.stage.candidate() {
        let stage = Stage::Parked {
            candidate: candidate.clone(),
            question: Some(cause),
        };
        run.move_to(&task.entry.id, stage);
    }
}
