//! Tasks that are not in the plan: from a re-plan, from a reviewer, or to mend red checks.

use ralph_core::TaskId;
use ralph_core::checklist::{Identity, Kind};
use ralph_core::evidence::Refusal;
use ralph_core::text::{head, one_line};

use super::decisions::Decisions;
use super::state::State;
use super::task_state::TaskState;
use crate::model::{Advice, Event, NewTask, Origin, Selection, Stage, TaskEntry};

const MAX_TITLE_BYTES: usize = 200;
const MAX_QUESTION_BYTES: usize = 1000;
const MAX_GUIDANCE_BYTES: usize = 4000;

pub fn mend_checks(run: &mut Decisions, refusal: &Refusal) {
    let is_open_mend =
        |task: &TaskState| task.mends_checks() && task.is_required() && !task.is_landed_or_ticked();
    if run.state.tasks.iter().any(is_open_mend) {
        return;
    }
    let output = refusal.output();
    let mend = NewTask {
        title: "Make the checks pass".into(),
        detail: format!(
            "Before any work, {refusal}. Mend the cause, and weaken no check.\n\n{output}"
        ),
        kind: Kind::Refactor,
    };
    let task = entry(free_id(run.state, "M"), mend, Origin::Mend);
    run.emit(Event::Added { task, before: None });
}

pub fn feedback(run: &mut Decisions, id: TaskId, title: String, detail: String) {
    if run.state.task(&id).is_some() {
        return;
    }
    let kind = Kind::default();
    let task = TaskEntry {
        // A reviewer may ask for a rename. With no kind stated, the agent can claim one.
        kind: None,
        ..entry(
            id,
            NewTask {
                title,
                detail,
                kind,
            },
            Origin::Feedback,
        )
    };
    run.emit(Event::Added { task, before: None });
}

pub fn after_replan(run: &mut Decisions, task: &TaskState, advice: Result<Advice, String>) {
    let id = &task.entry.id;
    let Stage::Replanning { candidate } = task.stage.clone() else {
        return;
    };
    let question = match advice {
        Ok(Advice::Retry { guidance, first }) => {
            add_parts(run, &task.entry, first);
            run.emit(Event::Guided {
                task: id.clone(),
                text: head(&one_line(&guidance), MAX_GUIDANCE_BYTES),
            });
            run.restart(id, Stage::Waiting);
            return;
        }
        Ok(Advice::Ask(question)) => Some(head(&one_line(&question), MAX_QUESTION_BYTES)),
        Err(error) => {
            run.notice(format!("{id} could not be re-planned: {error}"));
            None
        }
    };
    let stage = Stage::Parked {
        candidate,
        question,
    };
    run.move_to(id, stage);
}

/// The first part needs what the whole task needs, and each later one the part before it.
fn add_parts(run: &mut Decisions, whole: &TaskEntry, parts: Vec<NewTask>) {
    let mut needs = whole.needs.clone();
    for part in parts.into_iter().take(Advice::MAX_PARTS) {
        let id = free_id(run.state, &format!("{}.", whole.id));
        let task = TaskEntry {
            needs,
            covers: whole.covers.clone(),
            ..entry(id.clone(), part, Origin::Split)
        };
        run.emit(Event::Added {
            task,
            before: Some(whole.id.clone()),
        });
        needs = vec![id];
    }
}

pub fn free_id(state: &State, prefix: &str) -> TaskId {
    let mut number = 1;
    while state.task(&format!("{prefix}{number}")).is_some() {
        number += 1;
    }
    format!("{prefix}{number}").into()
}

pub fn entry(id: TaskId, task: NewTask, origin: fn(NewTask) -> Origin) -> TaskEntry {
    let selection = if task.kind == Kind::Manual {
        Selection::Manual
    } else {
        Selection::Open
    };
    TaskEntry {
        id: id.clone(),
        identity: Identity {
            label: Some(id.to_string()),
            title: head(&one_line(&task.title), MAX_TITLE_BYTES),
            place: 0,
        },
        kind: Some(task.kind),
        selection,
        origin: origin(task),
        ..TaskEntry::default()
    }
}
