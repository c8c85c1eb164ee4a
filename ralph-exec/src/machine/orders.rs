//! Orders from a person, on a live or a stopped run.

use ralph_core::evidence::Basis;
use ralph_core::{TaskId, nearest};

use super::decisions::Decisions;
use super::state::State;
use super::{acceptance, added_tasks};
use crate::model::{Candidate, End, Event, Order, Stage};

/// Why `order` makes no sense for a run in `state`, if it does not.
pub fn objection(order: &Order, state: &State) -> Option<String> {
    let id = order.task()?;
    let Some(task) = state.task(id) else {
        let ids = state.tasks.iter().map(|task| task.entry.id.as_str());
        return Some(match nearest(id, ids) {
            Some(guess) => format!("this run has no task `{id}`; did you mean `{guess}`?"),
            None => format!("this run has no task `{id}`"),
        });
    };
    if let Order::Accept { .. } = order
        && !task.is_done()
    {
        let objection = format!("`{id}` has not landed, so there is nothing in it to accept");
        return (!task.awaits_person()).then_some(objection);
    }
    if task.is_landed_or_ticked() || task.is_landing_now() {
        if task.awaits_person() {
            return Some(format!(
                "`{id}` has landed already, so add a task to the plan to change it"
            ));
        }
        return Some(format!("`{id}` is done already"));
    }
    match order {
        Order::HandBack { .. } if !matches!(task.stage, Stage::TakenOver { .. }) => {
            Some(format!("`{id}` has not been taken over"))
        }
        Order::Take { .. } if task.is_under_way() && state.is_open() => {
            Some(format!("`{id}` is under way; skip it first"))
        }
        _ => None,
    }
}

pub fn obey(run: &mut Decisions, order: Order) {
    if let Some(objection) = objection(&order, run.state) {
        run.notice(objection);
        return;
    }
    match order {
        Order::Pause => run.emit(Event::Paused { paused: true }),
        Order::Resume => run.emit(Event::Paused { paused: false }),
        Order::Stop => run.stop(End::Interrupted),
        Order::Skip { task } => run.move_to(&task, Stage::Skipped),
        Order::Retry { task } => run.restart(&task, Stage::Waiting),
        Order::Tell { task, text } => tell(run, &task, text),
        Order::Take { task } => take(run, &task),
        Order::HandBack { task, candidate } => hand_back(run, &task, *candidate),
        Order::Accept { task } => accept(run, task),
        Order::AddFeedback {
            task,
            title,
            detail,
        } => added_tasks::feedback(run, task, title, detail),
    }
}

/// Work that is handed back untouched, and was never seen red, is still the agents' to do.
fn hand_back(run: &mut Decisions, task: &TaskId, candidate: Candidate) {
    let stage = if candidate.is_finished() {
        Stage::Queued { candidate }
    } else if candidate.head == candidate.base {
        Stage::Waiting
    } else {
        Stage::for_fresh_agent(candidate)
    };
    run.restart(task, stage);
}

fn accept(run: &mut Decisions, task: TaskId) {
    run.emit(Event::Accepted { task });
    let (done, total) = run.state.progress();
    if done == total
        && acceptance::objection(run.state).is_none()
        && matches!(run.state.ended, Some(End::Stopped { .. }))
    {
        run.emit(Event::Ended { end: End::Finished });
    }
}

fn tell(run: &mut Decisions, id: &TaskId, text: String) {
    run.emit(Event::Guided {
        task: id.clone(),
        text,
    });
    if let Some(task) = run.state.task(id)
        && task.stage.is_parked()
    {
        run.restart(id, task.stage.unparked());
    }
}

fn take(run: &mut Decisions, id: &TaskId) {
    let candidate = match run.state.task(id).and_then(|task| task.work_so_far()) {
        Some(candidate) => candidate.clone(),
        None => Candidate::new(run.state.opened_tip(), Basis::Pending),
    };
    run.move_to(id, Stage::TakenOver { candidate });
}
