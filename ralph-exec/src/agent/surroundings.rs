//! What an agent is told of the run's other tasks.

use ralph_core::text::head;

use crate::machine::{State, TaskState};

const MAX_OTHER_TASKS: usize = 60;
const MAX_TITLE_BYTES: usize = 120;
const MAX_NOTES: usize = 12;

/// A line for each. Of a long plan, those nearest to `own`.
pub fn other_tasks(state: &State, own: Option<&TaskState>) -> Vec<String> {
    let is_own = |task: &TaskState| own.is_some_and(|own| own.entry.id == task.entry.id);
    let mut tasks = Vec::from_iter(
        state
            .tasks
            .iter()
            .filter(|task| task.is_required() || is_own(task)),
    );
    let place = tasks.iter().position(|task| is_own(task)).unwrap_or(0);
    tasks.retain(|task| !is_own(task));

    let last_start = tasks.len().saturating_sub(MAX_OTHER_TASKS);
    let start = place.saturating_sub(MAX_OTHER_TASKS / 2).min(last_start);
    let line = |task: &&TaskState| {
        let progress = if task.is_landed_or_ticked() {
            " (done)"
        } else {
            ""
        };
        format!(
            "{} {}{progress}",
            task.entry.id,
            head(task.entry.title(), MAX_TITLE_BYTES)
        )
    };
    let mut lines = Vec::from_iter(tasks.iter().skip(start).take(MAX_OTHER_TASKS).map(line));
    if last_start > 0 {
        lines.push(format!(
            "and {last_start} more, which are further away in the plan"
        ));
    }
    lines
}

/// The last note of each task that landed lately, and then those of `own`. Any other is about work
/// that was replaced since, or that is not in the agent's folder.
pub fn current_notes(state: &State, own: Option<&TaskState>) -> Vec<String> {
    let mut landed = Vec::from_iter(state.tasks.iter().filter(|task| task.landing().is_some()));
    landed.sort_by_key(|task| task.since);
    // A task that starts early has the work of its needs before that has landed.
    let unlanded = own
        .iter()
        .flat_map(|task| state.unmet_needs(&task.entry.id));
    landed.extend(unlanded.filter_map(|need| state.task(need)));
    let of_landed = landed
        .into_iter()
        .filter_map(|task| Some((task, task.notes.last()?)));
    let of_own = own
        .into_iter()
        .flat_map(|task| task.notes.iter().map(move |note| (task, note)));
    let notes = Vec::from_iter(of_landed.chain(of_own));
    let latest = &notes[notes.len().saturating_sub(MAX_NOTES)..];
    latest
        .iter()
        .map(|(task, note)| format!("{}: {note}", task.entry.id))
        .collect()
}
