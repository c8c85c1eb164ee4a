//! Filling the caches: from the user's own, and from registries that need the user's login.

use std::fs;

use ralph_core::CommitId;
use ralph_core::checks::Instrumented;
use ralph_core::ecosystem::{self, Download};
use ralph_core::results::Exit;
use ralph_core::text::stable_hash;

use super::caches::Filled;
use super::pool::Purpose;
use super::prepared::Environments;
use super::shell::Shell;
use super::worktrees::Worktrees;
use crate::error::{AtPath, Result};
use crate::git::{self, Repo};
use crate::os::files;
use crate::os::sandbox::home;

/// What one commit needs in the caches.
pub struct Order<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    pub shell: &'a Shell<'a>,
    pub commit: &'a CommitId,
}

impl Order<'_> {
    /// `manifests` gives all that says which dependencies the commit has.
    pub fn fill(&self, purpose: Purpose, manifests: impl FnOnce() -> Result<String>) -> Result<()> {
        if !self.environments.confinement.enabled {
            return Ok(());
        }
        let mut progress = self.environments.filled.lock();
        if self.environments.downloads_with_logins() {
            let hash = stable_hash(manifests()?);
            if progress.tried.insert(hash) {
                self.seed(Purpose::Downloads, &mut progress)?;
                self.download(hash)?;
                progress.seeded.retain(|(of, _)| *of == Purpose::Downloads);
            }
        }
        self.seed(purpose, &mut progress)
    }

    fn seed(&self, purpose: Purpose, progress: &mut Filled) -> Result<()> {
        let caches = self.environments.caches(purpose);
        let downloaded = self.environments.caches(Purpose::Downloads);
        for seed in git::read_project(self.repo, self.commit, ecosystem::seeds)? {
            if !progress.seeded.insert((purpose, seed.folder)) {
                continue;
            }
            caches.remove_dead_links(&seed)?;
            caches.take_in(&seed, &home::of_user(seed.folder))?;
            if purpose != Purpose::Downloads {
                caches.take_in(&seed, &downloaded.0.join(seed.folder))?;
            }
        }
        Ok(())
    }

    /// It has a worktree and caches that no code of the project's has ever run in. If it fails, so
    /// will the set-up or the check, which are judged.
    fn download(&self, manifests: u64) -> Result<()> {
        let caches = self.environments.caches(Purpose::Downloads);
        let stamp = caches.0.join(format!("fetched-{manifests:016x}"));
        let downloads = git::read_project(self.repo, self.commit, ecosystem::downloads)?;
        if downloads.is_empty() || stamp.exists() {
            return Ok(());
        }
        let lease = self.worktrees.pool.lease(Purpose::Downloads, None);
        let commit = self.commit;
        let worktree = self.worktrees.check_out(&lease.folder, commit, commit)?;
        let place = self
            .environments
            .prepare(self.repo, worktree, &lease, commit, commit)?;
        let mut has_all = true;
        for download in downloads {
            has_all &= self.is_as_user_has_it(&download)? && {
                let script = Instrumented {
                    command: download.command.clone(),
                    ..Instrumented::default()
                };
                self.shell.run(&place, &download.command, &script)?.exit == Exit::Code(0)
            };
        }
        // What it installed is of no use, and may be large.
        files::remove(&place.worktree.root)?;
        if has_all {
            fs::write(&stamp, "").at(&stamp)?;
        }
        Ok(())
    }

    fn is_as_user_has_it(&self, download: &Download) -> Result<bool> {
        let objects = &self.repo.objects;
        let Some(users) = self.repo.head()? else {
            return Ok(false);
        };
        let (users, own) = (objects.tree_of(&users)?, objects.tree_of(self.commit)?);
        for name in download.steered_by {
            // Tools look for their settings in the folders above the project too.
            let project = self.repo.project.prefix();
            let folders = project.match_indices('/').map(|(end, _)| &project[..=end]);
            for folder in folders.chain([""]) {
                let path = format!("{folder}{name}").into();
                if objects.entry(&users, &path)? != objects.entry(&own, &path)? {
                    let note = format!("{path} has changed, so nothing is fetched with your login");
                    self.shell.log.line(&note);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
