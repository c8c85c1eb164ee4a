//! Installing a worktree's dependencies, so that nothing stale can make a broken commit pass.

use std::fs;
use std::path::PathBuf;

use ralph_core::checks::Instrumented;
use ralph_core::ecosystem::Variable;
use ralph_core::results::{CheckRun, Exit};
use ralph_core::{CommitId, ecosystem};

use super::beside::STAMP;
use super::downloads::Order;
use super::own_home;
use super::pool::Purpose;
use super::prepared::{Environments, PreparedWorktree};
use super::shell::Shell;
use super::warm_start::{Paths, Template};
use super::worktrees::{Spared, Worktrees};
use crate::error::{AtPath, Result};
use crate::git::{self, Repo};
use crate::model::Setup;
use crate::os::files;

/// The command that installs the dependencies of the project in `commit`, if it needs one.
pub fn setup_command(repo: &Repo, commit: &CommitId, setup: &Setup) -> Result<Option<String>> {
    match setup {
        Setup::Detect => Ok(git::read_project(repo, commit, ecosystem::detect)?.setup),
        Setup::Command(command) => Ok(Some(command.clone())),
        Setup::Skip => Ok(None),
    }
}

/// One worktree, which holds `commit`, and is to be set up.
pub struct Installation<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    pub place: &'a PreparedWorktree<'a>,
    pub commit: &'a CommitId,
}

impl Installation<'_> {
    /// Runs the set-up command unless its last run here still holds, and gives its run if it fails.
    ///
    /// An install holds while the manifests are the same. But a command that also builds something
    /// from the source, as npm's `prepare` may, holds only for that very source. An agent can build
    /// for itself, so that matters only to the checks.
    pub fn run(&self, shell: &Shell, setup: &Setup) -> Result<Option<CheckRun>> {
        self.fill_caches(shell)?;
        let command = setup_command(self.repo, self.commit, setup)?;
        let last = files::read_text(&self.stamp_file())?;
        if command.is_none() && last.is_none() {
            return Ok(None);
        }
        let command = command.as_deref().unwrap_or("");
        let for_any_source = self.stamp(setup, command)?;
        let for_this_source = format!(
            "{for_any_source}{}",
            self.repo.objects.tree_of(self.commit)?
        );
        let spared = match last {
            Some(last) if last == for_any_source || last == for_this_source => return Ok(None),
            Some(last) if last.starts_with(&for_any_source) => Spared::Installs,
            _ => Spared::Caches,
        };
        let worktree = &self.place.worktree;
        match (self.place.purpose, spared) {
            (Purpose::Agent, Spared::Installs) => return Ok(None),
            (Purpose::Agent, _) => {}
            (Purpose::Checks | Purpose::Downloads, _) => {
                let commit = self.commit;
                self.worktrees.reset(worktree, commit, commit, spared)?;
                if self.place.confinement.enabled {
                    worktree.point_at(&worktree.private_git_dir())?;
                }
            }
        }

        // An install that fails half-way must not pass for the earlier one.
        files::remove(&self.stamp_file())?;
        if command.is_empty() {
            return Ok(None);
        }
        let script = Instrumented {
            command: command.into(),
            // Package managers then ask no questions.
            variables: vec![Variable::Set("CI", "true".into())],
            ..Instrumented::default()
        };
        let _activity = shell.log.busy(&format!("installing: {command}"));
        let mut run = shell.run(self.place, command, &script)?;
        if run.exit != Exit::Code(0) {
            run.is_failed_set_up = true;
            if self.place.confinement.enabled
                && let Some(wall) = self.environments.logins.wall_in(&run.output)
            {
                run.add_wall(wall);
            }
            return Ok(Some(run));
        }
        if let Some(home) = &self.place.confinement.home {
            own_home::keep_as_it_is(worktree, home)?;
        }
        let has_built = self.worktrees.remember_set_up_outputs(worktree)?;
        let stamp = if has_built {
            for_this_source
        } else {
            for_any_source
        };
        fs::write(self.stamp_file(), stamp).at(self.stamp_file())?;
        Ok(None)
    }

    pub fn fill_caches(&self, shell: &Shell) -> Result<()> {
        let order = Order {
            repo: self.repo,
            worktrees: self.worktrees,
            environments: self.environments,
            shell,
            commit: self.commit,
        };
        order.fill(self.place.purpose, || self.manifests())
    }

    /// Lets new worktrees start with what this one has installed and compiled, if none has yet.
    pub fn make_template(&self, shell: &Shell, setup: &Setup) -> Result<()> {
        let template = Template::in_pool(self.worktrees.pool.root());
        if template.exists() {
            return Ok(());
        }
        let worktree = &self.place.worktree;
        let mut portable = self.worktrees.portable(worktree)?;
        // Only in the sandbox is the old worktree out of reach, should a path to it be missed.
        if !self.place.confinement.enabled || *setup != Setup::Detect {
            portable.installs.clear();
        }
        if portable.caches.is_empty() && portable.installs.is_empty() {
            return Ok(());
        }
        let _activity = shell.log.busy("keeping the install for other worktrees");
        let origin = Paths {
            folder: worktree.folder.clone(),
            caches: self.environments.caches_of(self.place.purpose),
        };
        template.make(worktree, &portable, &origin)
    }

    /// All that an install depends on. A command of the user's own may go by `RALPH_SLOT`.
    fn stamp(&self, setup: &Setup, command: &str) -> Result<String> {
        let slot = match setup {
            Setup::Command(_) => self.place.number.to_string(),
            Setup::Detect | Setup::Skip => String::new(),
        };
        Ok(format!("{}\n{command}\n{slot}\n", self.manifests()?))
    }

    fn manifests(&self) -> Result<String> {
        let index = self.place.worktree.git.run(&["ls-files", "-s", "-z"])?;
        let is_dependency_file = |entry: &&str| {
            let path = entry.split_once('\t').map(|(_, path)| path.into());
            path.is_some_and(|path| ecosystem::is_dependency_file(&path))
        };
        Ok(index.split('\0').filter(is_dependency_file).collect())
    }

    fn stamp_file(&self) -> PathBuf {
        self.place.worktree.folder.join(STAMP)
    }
}
