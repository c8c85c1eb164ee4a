//! What must hold before anything is spent.

use std::sync::Arc;

use ralph_core::RepoPath;
use ralph_core::prompts::Prompts;

use crate::agent::{Advisor, Agent, PromptVariables};
use crate::branch::RunBranch;
use crate::checks::{chosen_or_detected, is_empty_project, listing_has_code};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::machine::State;
use crate::model::{Limits, Rules, Selection};
use crate::source::TaskSource;
use crate::workspace::checkout;

/// A run that is about to start.
pub struct Preflight<'a> {
    pub branch: &'a RunBranch,
    pub source: &'a dyn TaskSource,
    pub state: &'a State,
    pub rules: &'a Rules,
    /// The files to copy into each worktree.
    pub copy: &'a [String],
    pub prompts: &'a Prompts,
}

impl Preflight<'_> {
    /// Fails with the first thing that would keep the run from working.
    pub fn run(&self) -> Result<()> {
        let branch = self.branch;
        let repo = &branch.repo;
        let plan_paths = self.source.paths();
        require_identity(repo)?;
        require_valid_name(repo, &branch.name)?;
        branch.require_free()?;
        require_commit(repo, &plan_paths)?;
        require_checks(branch, self.rules, &plan_paths)?;
        require_copied_files(repo, self.copy)?;
        if branch.sign {
            branch.commit(&repo.objects.empty_tree()?, &[], "Test the signing key")?;
        }
        require_readable_specs(self.source, self.state)?;
        PromptVariables::try_overrides(self.prompts)
    }
}

fn require_identity(repo: &Repo) -> Result<()> {
    for identity in ["GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"] {
        if repo.git.ask(&["var", identity])?.is_none() {
            return Err(Error::NoGitIdentity);
        }
    }
    Ok(())
}

fn require_valid_name(repo: &Repo, branch: &str) -> Result<()> {
    let name = format!("refs/heads/{branch}");
    if branch.starts_with('-') || repo.git.ask(&["check-ref-format", &name])?.is_none() {
        return Err(Error::InvalidBranchName(branch.into()));
    }
    Ok(())
}

/// A repository with no commit is fine only if it has no code that agents would miss.
fn require_commit(repo: &Repo, plan_paths: &[RepoPath]) -> Result<()> {
    if repo.head()?.is_some() {
        return Ok(());
    }
    let listing = repo
        .git
        .run(&["ls-files", "-z", "-co", "--exclude-standard"])?;
    if listing_has_code(&listing, plan_paths) {
        return Err(Error::NoCommit);
    }
    Ok(())
}

/// Only an empty project may do without, since its first task creates them.
fn require_checks(branch: &RunBranch, rules: &Rules, plan_paths: &[RepoPath]) -> Result<()> {
    let repo = &branch.repo;
    if let Some(start) = branch.start_point()?
        && chosen_or_detected(repo, &start, &rules.checks)?.is_empty()
        && !is_empty_project(repo, &start, plan_paths)?
    {
        return Err(Error::NoChecks);
    }
    Ok(())
}

pub fn require_copied_files(repo: &Repo, copy: &[String]) -> Result<()> {
    for path in copy {
        if checkout::named_by(repo, path)?.is_empty() {
            return Err(Error::CopyNotFound(path.clone()));
        }
    }
    Ok(())
}

fn require_readable_specs(source: &dyn TaskSource, state: &State) -> Result<()> {
    let mut has_open_task = false;
    for task in &state.tasks {
        if task.entry.selection == Selection::Open && task.landing().is_none() {
            source.task_text(&task.entry)?;
            has_open_task = true;
        }
    }
    if has_open_task {
        source.context()?;
    }
    Ok(())
}

/// A limit that cannot be measured would be no limit.
pub fn require_measurable_limits(
    limits: &Limits,
    agents: &[Arc<dyn Agent>],
    advisor: Option<&dyn Advisor>,
) -> Result<()> {
    for agent in agents {
        let name = agent.name().to_owned();
        if limits.max_cost.is_some() && !agent.reports_cost() {
            return Err(Error::CostUnknown { agent: name });
        }
        if limits.max_tokens.is_some() && !agent.reports_tokens() {
            return Err(Error::TokensUnknown { agent: name });
        }
    }
    if let Some(advisor) = advisor
        && limits.replan
        && limits.max_cost.is_some()
        && !advisor.reports_cost()
    {
        return Err(Error::AdvisorCostUnknown);
    }
    Ok(())
}
