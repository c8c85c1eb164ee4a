//! Showing what an agent would be told, without starting one.

use crate::agent::PromptVariables;
use crate::branch::RunBranch;
use crate::checks::{chosen_or_detected, is_empty_project};
use crate::error::{Error, Result};
use crate::machine::{State, TaskState};
use crate::model::{BaselineStatus, Limits, Rules, Selection};
use crate::source::TaskSource;
use crate::supervisor::PromptSetting;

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
    let mut rules = rules.clone();
    rules.baseline = BaselineStatus::EmptyProject;
    if let Some(start) = &start {
        rules.checks = chosen_or_detected(repo, start, &rules.checks)?;
        if !is_empty_project(repo, start, &source.paths())? {
            rules.baseline = BaselineStatus::Ready;
        }
    }
    let base = task.stage.candidate().map(|work| &work.base);
    let setting = PromptSetting {
        repo,
        source,
        state,
        rules: &rules,
        start: base.or(start.as_ref()),
    };
    setting.variables(task, limits)
}
