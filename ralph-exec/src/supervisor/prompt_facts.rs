//! Gathering what a prompt is rendered with.

use ralph_core::CommitId;

use crate::agent::{PromptVariables, RunFacts};
use crate::error::Result;
use crate::git::{self, Repo};
use crate::machine::{State, TaskState};
use crate::model::{Limits, Rules};
use crate::source::TaskSource;
use crate::store::LastingNotes;

const RECENT_COMMITS: usize = 6;

/// Where the facts for a prompt come from.
pub struct PromptSetting<'a> {
    pub repo: &'a Repo,
    pub source: &'a dyn TaskSource,
    pub state: &'a State,
    pub rules: &'a Rules,
    /// The commit that the work starts from, unless the repository has none yet.
    pub start: Option<&'a CommitId>,
}

impl<'a> PromptSetting<'a> {
    pub fn run_facts(&self) -> Result<RunFacts<'a>> {
        let history = match self.start {
            Some(commit) => git::recent_history(&self.repo.objects, commit, RECENT_COMMITS)?,
            None => String::new(),
        };
        Ok(RunFacts {
            state: self.state,
            rules: self.rules,
            context: self.source.context()?,
            history,
            lasting_notes: LastingNotes::within(&self.repo.common_dir).read()?,
        })
    }

    pub fn variables(&self, task: &TaskState, limits: &Limits) -> Result<PromptVariables> {
        let text = self.source.task_text(&task.entry)?;
        Ok(PromptVariables::new(
            self.run_facts()?,
            task,
            text,
            task.may_claim(limits),
        ))
    }
}
