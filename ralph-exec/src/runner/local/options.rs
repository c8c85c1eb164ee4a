//! What the owner of a machine chooses about the jobs that run on it.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::{Advisor, Agent};
use crate::model::Limits;
use crate::store::registry;

/// The settings of a [`LocalRunner`](super::LocalRunner). The run's rules are not among them: those
/// come with each job. Start from [`RunnerOptions::new`], whose defaults are safe.
#[derive(Clone)]
#[non_exhaustive]
pub struct RunnerOptions {
    /// The project's folder, within this machine's clone.
    pub project: PathBuf,
    /// The branch of the run whose jobs it does. It names the refs that keep their work.
    pub branch: String,
    /// The agents that jobs may ask for, by their names.
    pub agents: Vec<Arc<dyn Agent>>,
    /// Re-plans stuck tasks.
    pub advisor: Option<Arc<dyn Advisor>>,
    /// How many agents the run has at work at once, which bounds the number of worktrees.
    pub jobs: usize,
    /// The most agents on this machine, over all runs.
    pub machine_agents: Option<usize>,
    /// Ignored files to copy from the project's folder into each worktree.
    pub copy: Vec<String>,
    /// Ignored paths that survive in a worktree between tasks, as `.gitignore` patterns.
    pub keep: Vec<String>,
    /// Whether agents and checks are confined.
    pub sandbox: bool,
    /// Whether their commands have no network.
    pub offline: bool,
    /// Further files and folders that they may read.
    pub read: Vec<String>,
    /// Files and folders that they may not, wherever those lie.
    pub hidden: Vec<PathBuf>,
    /// Further folders that they may write.
    pub caches: Vec<String>,
    /// Further variables that they get. A `*` at either end of a name stands for any text.
    pub pass_env: Vec<String>,
    /// Where worktrees are kept.
    pub data: PathBuf,
}

impl RunnerOptions {
    /// The defaults for doing the jobs of the run on `branch` in `project`.
    pub fn new(
        project: impl Into<PathBuf>,
        branch: impl Into<String>,
        agent: Arc<dyn Agent>,
    ) -> Self {
        Self {
            project: project.into(),
            branch: branch.into(),
            agents: vec![agent],
            advisor: None,
            jobs: Limits::default().jobs,
            machine_agents: None,
            copy: vec![],
            keep: vec![],
            sandbox: true,
            offline: false,
            read: vec![],
            hidden: vec![],
            caches: vec![],
            pass_env: vec![],
            data: registry::default_data_folder(),
        }
    }
}
