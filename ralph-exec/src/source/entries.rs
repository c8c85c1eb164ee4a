//! From a checklist's tasks to the run's, and what an edit of the checklist does to those.

use std::collections::{HashMap, HashSet};

use ralph_core::TaskId;
use ralph_core::checklist::{
    AddedTask, Criterion, Identity, Kind, Task, Unit, recognise, says_the_same,
};

use super::reading::Reading;
use crate::machine::{State, TaskState};
use crate::model::{AgentChoice, Event, Origin, Selection, Stage, TaskEntry};

/// Which of the plan's tasks the user asked for.
#[derive(Clone, Debug, Default)]
pub struct TaskChoice {
    /// Ids as typed. With none, all are chosen.
    pub only: Vec<String>,
    /// Whether optional tasks are run too.
    pub optional: bool,
}

/// The run's id for one unit of the checklist.
pub struct AssignedId {
    pub id: TaskId,
    /// Whether the run knew the task already, under this id.
    pub is_known: bool,
}

/// A task that the run knows keeps its id. A new one gets the id in the file, or a numbered form
/// of it if that belongs to other work.
pub fn assign_ids(units: &[Unit], state: &State) -> Vec<AssignedId> {
    // A task that was added during a run is in the user's copy once that run is merged.
    let is_in_plan = |entry: &&TaskEntry| {
        entry.origin == Origin::Plan || units.iter().any(|unit| unit.task.id == entry.id)
    };
    let known: Vec<&TaskEntry> = state
        .tasks
        .iter()
        .map(|task| &task.entry)
        .filter(is_in_plan)
        .collect();
    let old: Vec<Identity> = known.iter().map(|entry| entry.identity.clone()).collect();
    let new: Vec<Identity> = units.iter().map(|unit| unit.task.identity()).collect();
    let matches = recognise(&old, &new);

    let mut taken: HashSet<TaskId> = HashSet::new();
    for &index in matches.iter().flatten() {
        taken.insert(known[index].id.clone());
    }
    for task in &state.tasks {
        let is_unmerged = task.landing().is_some() && state.has_unmerged_commits();
        if task.entry.origin != Origin::Plan || task.is_under_way() || is_unmerged {
            taken.insert(task.entry.id.clone());
        }
    }

    let assign = |(unit, found): (&Unit, Option<usize>)| AssignedId {
        id: match found {
            Some(index) => known[index].id.clone(),
            None => take_free_id(&unit.task.id, &mut taken),
        },
        is_known: found.is_some(),
    };
    units.iter().zip(matches).map(assign).collect()
}

fn plan_entries(state: &State) -> impl Iterator<Item = &TaskEntry> {
    let entries = state.tasks.iter().map(|task| &task.entry);
    entries.filter(|entry| entry.origin == Origin::Plan)
}

fn take_free_id(wanted: &TaskId, taken: &mut HashSet<TaskId>) -> TaskId {
    let mut id = wanted.clone();
    let mut number = 1;
    while !taken.insert(id.clone()) {
        number += 1;
        id = format!("{wanted}-{number}").into();
    }
    id
}

/// One entry for each unit.
pub fn entries(reading: &Reading, ids: &[AssignedId], choice: &TaskChoice) -> Vec<TaskEntry> {
    let Reading {
        checklist, units, ..
    } = reading;
    let run_id_of: HashMap<&TaskId, &TaskId> = units
        .iter()
        .zip(ids)
        .map(|(unit, assigned)| (&unit.task.id, &assigned.id))
        .collect();
    let to_run_ids = |ids: &[TaskId]| ids.iter().map(|id| run_id_of[id].clone()).collect();

    let entry = |(unit, assigned): (&Unit, &AssignedId)| {
        let task = &unit.task;
        let members = &checklist.tasks[unit.members.clone()];
        TaskEntry {
            id: assigned.id.clone(),
            identity: task.identity(),
            kind: task.kind,
            needs: to_run_ids(&task.needs),
            after: to_run_ids(&task.after),
            covers: task.covers.clone(),
            files: task.files.clone(),
            verify: task.verify.clone(),
            choice: AgentChoice {
                agent: task.agent.clone(),
                model: task.model.clone(),
            },
            manual_steps: task.manual_steps.clone(),
            boxes: members.iter().map(Task::open_boxes).sum(),
            criteria: reading.criteria(task).ok(),
            selection: selection(task, is_named(&assigned.id, members, choice), choice),
            origin: Origin::Plan,
        }
    };
    units.iter().zip(ids).map(entry).collect()
}

/// The tasks that were split off or found during the run, as the plan is to have them.
pub fn added_tasks(state: &State, about_to_land: &[&TaskId]) -> Vec<AddedTask> {
    let mut added: Vec<AddedTask> = vec![];
    for task in state.tasks.iter().filter(|task| task.is_required()) {
        let entry = &task.entry;
        let (Origin::Split(text) | Origin::Acceptance(text)) = &entry.origin else {
            continue;
        };
        // What it needs of the plan's own tasks had landed before it arose.
        let mut needs = entry.needs.clone();
        needs.retain(|need| added.iter().any(|earlier| earlier.id == *need));
        added.push(AddedTask {
            id: entry.id.clone(),
            title: entry.title().into(),
            done: task.is_done() || about_to_land.contains(&&entry.id),
            kind: entry.kind,
            needs,
            covers: entry.covers.clone(),
            detail: text.detail.clone(),
        });
    }
    added
}

fn is_named(id: &TaskId, members: &[Task], choice: &TaskChoice) -> bool {
    choice.only.iter().any(|typed| {
        let is_typed = |id: &TaskId| typed.eq_ignore_ascii_case(id);
        is_typed(id) || members.iter().any(|member| is_typed(&member.id))
    })
}

fn selection(task: &Task, is_named: bool, choice: &TaskChoice) -> Selection {
    let is_asked_for = choice.optional || is_named;
    if task.done {
        Selection::Ticked
    } else if task.may_stay_open() && !is_asked_for {
        Selection::Optional
    } else if !choice.only.is_empty() && !is_named {
        Selection::Unchosen
    } else if task.optional && !is_asked_for {
        Selection::SeemsOptional
    } else if task.kind == Some(Kind::Manual) {
        Selection::Manual
    } else {
        Selection::Open
    }
}

/// The events that take `state` to a plan with these entries. There are none if it has that plan.
pub fn events_for(entries: Vec<TaskEntry>, ids: &[AssignedId], state: &State) -> Vec<Event> {
    let mut events = vec![];
    for (entry, assigned) in entries.iter().zip(ids) {
        match state.task(&entry.id) {
            Some(earlier) if assigned.is_known && earlier.entry.origin != Origin::Plan => {}
            Some(earlier) if assigned.is_known => events.extend(effects_of_edit(earlier, entry)),
            Some(_) => events.push(Event::Forgotten {
                task: entry.id.clone(),
            }),
            None => {}
        }
    }
    let current = plan_entries(state).filter(|entry| entry.selection != Selection::Removed);
    if !events.is_empty() || !current.eq(&entries) {
        events.push(Event::Planned { tasks: entries });
    }
    events
}

fn effects_of_edit(earlier: &TaskState, edited: &TaskEntry) -> Vec<Event> {
    let id = &edited.id;
    let move_to = |stage: Stage| Event::Moved {
        task: id.clone(),
        stage,
    };
    let was_started = earlier.entry.selection == Selection::Open && earlier.stage != Stage::Waiting;
    let has_new_verify = edited
        .verify
        .iter()
        .any(|command| !earlier.entry.verify.contains(command));
    // A run that an earlier version began has read fewer of the plan's commands.
    let has_landed_unticked = earlier.landing().is_some()
        && earlier.entry.criteria.is_some()
        && edited.selection != Selection::Ticked;
    let asks_for_more = was_started
        && (has_new_criteria(&earlier.entry, edited) || (has_new_verify && has_landed_unticked));
    // A task that was read back from the branch has only its commit's word for its title.
    let is_reworded = was_started
        && earlier.entry.boxes != usize::MAX
        && edited.selection != Selection::Ticked
        && !says_the_same(earlier.entry.title(), edited.title());
    let changed_kind = earlier.is_under_way() && earlier.entry.kind != edited.kind;
    let is_in_chain = earlier.stage.onto().is_some() && !earlier.is_landing_now();

    if asks_for_more || changed_kind {
        let text = format!("{id} has new criteria, so it starts again");
        vec![Event::Notice { text }, move_to(Stage::Waiting)]
    } else if is_reworded {
        let text = format!(
            "{id} was reworded, so it starts again. If it asks for nothing new, tick it yourself"
        );
        vec![Event::Notice { text }, move_to(Stage::Waiting)]
    } else if is_in_chain
        && (&earlier.entry.verify, &earlier.entry.needs) != (&edited.verify, &edited.needs)
    {
        // It was checked with the old commands, or may now have to wait.
        vec![move_to(earlier.stage.unchained())]
    } else {
        vec![]
    }
}

fn has_new_criteria(earlier: &TaskEntry, edited: &TaskEntry) -> bool {
    let is_new = match (&earlier.criteria, &edited.criteria) {
        (Some(known), Some(now)) => {
            let is_known = |one: &Criterion| {
                known.contains(one) || known.iter().any(|old| says_the_same(old, one))
            };
            !now.iter().all(is_known)
        }
        _ => false,
    };
    is_new || edited.boxes > earlier.boxes
}
