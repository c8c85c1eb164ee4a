//! The commands that a report suggests.

use ralph_core::text::one_line;
use ralph_exec::{End, RunRef, Stage, State, TaskState, forge};
use serde::Serialize;

use crate::display::phase::RunPhase;
use crate::format::shell_quote;
use crate::request::Request;
use crate::runs::Selector;

#[derive(Serialize)]
pub struct NextStep {
    command: String,
    purpose: String,
}

impl NextStep {
    fn new(command: String, purpose: impl Into<String>) -> Self {
        Self {
            command,
            purpose: purpose.into(),
        }
    }
}

pub fn suggest(run: &RunRef, state: &State, phase: RunPhase) -> Vec<NextStep> {
    let selector = Selector::of(run);
    let mut steps = Vec::new();
    if let Some(task) = state.tasks.iter().find(|task| is_stuck(task)) {
        steps.extend(for_stuck_task(&task.entry.id, &selector));
    }
    for task in state.tasks.iter().filter(|task| is_to_accept(task)) {
        let command = format!(
            "ralph accept {}{}",
            shell_quote(&task.entry.id),
            selector.as_flag()
        );
        steps.push(NextStep::new(command, "tick it, once you have looked"));
    }
    steps.extend(for_run(run, state, phase, &selector));
    let has_landed_work = state.tasks.iter().any(|task| task.landing().is_some());
    let run_argument = selector.as_argument();
    if let Some(url) = forge::url_of(run) {
        let purpose = format!("answer CI and reviewers on {}", one_line(&url));
        steps.push(NextStep::new(
            format!("ralph pr{run_argument} --follow"),
            purpose,
        ));
    } else if forge::has_work_since_closing(run, state) {
        let purpose = "open a pull request for what has landed since the last was merged or closed";
        steps.push(NextStep::new(format!("ralph pr{run_argument}"), purpose));
    } else if has_landed_work && state.ended.is_some() && !state.merged && !forge::is_closed(run) {
        let purpose = format!("bring {} home", run.branch);
        steps.push(NextStep::new(format!("ralph merge{run_argument}"), purpose));
    }
    steps
}

/// Once the work is merged, a product with no services is simply in the user's checkout.
pub fn how_to_look(run: &RunRef, state: &State) -> Option<NextStep> {
    let services = &state.baseline.services;
    if !services.is_empty() {
        let command = format!("ralph serve{}", Selector::of(run).as_argument());
        return Some(NextStep::new(
            command,
            format!("start {} and try it", services.join(" and ")),
        ));
    }
    let command = format!("git switch --detach {}", shell_quote(&run.branch));
    (!state.merged).then(|| NextStep::new(command, "try it; `git switch -` comes back"))
}

fn is_to_accept(task: &TaskState) -> bool {
    task.awaits_person() && task.is_required()
}

fn is_stuck(task: &TaskState) -> bool {
    matches!(task.stage, Stage::Parked { .. }) && !task.is_landed_or_ticked()
}

fn for_stuck_task(id: &str, selector: &Selector) -> [NextStep; 3] {
    let id = shell_quote(id);
    let run_argument = selector.as_argument();
    let run_flag = selector.as_flag();
    [
        NextStep::new(
            format!("ralph logs{run_argument} --task {id}"),
            "see what happened",
        ),
        NextStep::new(
            format!("ralph tell {id} \"...\"{run_flag}"),
            "answer or guide it",
        ),
        NextStep::new(
            format!("ralph take {id}{run_flag}"),
            "or finish it yourself",
        ),
    ]
}

fn for_run(run: &RunRef, state: &State, phase: RunPhase, selector: &Selector) -> Vec<NextStep> {
    let resume = Request::load_or_warn(run).resume_command;
    let (done, total) = state.progress();
    let to_accept = state.tasks.iter().filter(|task| is_to_accept(task)).count();
    match &state.ended {
        Some(End::Stopped { .. }) if done + to_accept == total && to_accept > 0 => Vec::new(),
        Some(End::Finished) => Vec::new(),
        Some(End::Refused { .. }) => vec![
            NextStep::new(format!("{resume} --mend"), "have a first task mend it"),
            NextStep::new(
                format!("{resume} --check CMD"),
                "or name only the checks that should count",
            ),
        ],
        None if phase != RunPhase::Crashed => {
            let command = format!("ralph watch{}", selector.as_argument());
            vec![NextStep::new(command, "follow it")]
        }
        Some(_) | None => vec![NextStep::new(resume, "go on")],
    }
}
