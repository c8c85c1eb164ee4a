//! Showing what an agent would be told, without starting one.

use crate::agent::PromptVariables;
use crate::branch::RunBranch;
use crate::checks::{chosen_or_detected, is_empty_project};
use crate::error::{Error, Result};
use crate::machine::{State, TaskState};
use crate::model::{Limits, Rules, Selection};
use crate::source::TaskSource;
use crate::supervisor::{PromptSetting, prompt_variables};

/// The variables for the task `typed`, by default the first open one, if it started now.
pub fn preview_prompt(
    branch: &RunBranch,
    source: &dyn TaskSource,
    state: &State,
    rules: &Rules,
    limits: &Limits,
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
    let start = branch.start_point()?;
    let (checks, project_is_empty) = match &start {
        Some(start) => (
            chosen_or_detected(repo, start, &rules.checks)?,
            is_empty_project(repo, start, &source.paths())?,
        ),
        None => (rules.checks.clone(), true),
    };
    let setting = PromptSetting {
        start: task
            .stage
            .candidate()
            .map(|work| &work.base)
            .or(start.as_ref()),
        checks: &checks,
        project_is_empty,
        limits,
    };
    prompt_variables(repo, source, state, task, &setting)
}
