//! Showing what an agent would be told, without starting one.

use crate::agent::PromptVariables;
use crate::branch::RunBranch;
use crate::checks::{chosen_or_detected, is_empty_project};
use crate::error::{Error, Result};
use crate::machine::{State, TaskState};
use crate::model::{Rules, Selection};
use crate::source::TaskSource;
use crate::supervisor::prompt_variables;

/// The variables for the task `typed`, by default the first open one, if it started now.
pub fn preview_prompt(
    branch: &RunBranch,
    source: &dyn TaskSource,
    state: &State,
    rules: &Rules,
    typed: Option<&str>,
) -> Result<PromptVariables> {
    let is_wanted = |task: &&TaskState| match typed {
        Some(id) => task.entry.id.eq_ignore_ascii_case(id),
        None => task.entry.selection == Selection::Open && task.landing().is_none(),
    };
    let task = state
        .tasks
        .iter()
        .find(is_wanted)
        .ok_or(Error::NoOpenTask)?;

    let repo = &branch.repo;
    let Some(start) = branch.start_point()? else {
        return prompt_variables(repo, source, state, task, None, &rules.checks, true);
    };
    let checks = chosen_or_detected(repo, &start, &rules.checks)?;
    let is_empty = is_empty_project(repo, &start, &source.paths())?;
    let base = task.stage.candidate().map_or(&start, |work| &work.base);
    prompt_variables(repo, source, state, task, Some(base), &checks, is_empty)
}
