//! Freeing the disk that a run uses.

use std::path::{Path, PathBuf};

use super::takeover::PERSONS;
use super::worktree;
use crate::error::{At, Result};
use crate::git::{Git, Repo};
use crate::journal::Journal;
use crate::registry::{RunRef, entries};

/// What cleaning a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cleaned {
    /// Nothing of the run is left.
    Removed,
    /// Its worktrees and logs are gone. Its branch, refs and journal are kept, because they hold unmerged work.
    Trimmed,
    /// Its worktrees and logs are gone. The rest is kept until its messages have been delivered.
    Undelivered,
}

pub fn clean(run: &RunRef, data: &Path, everything: bool) -> Result<Cleaned> {
    let (repo, pool) = (Repo::open(&run.project)?, run.worktrees(data));
    let (_lock, state) = Journal::open(&run.folder)?;
    run.kill_jobs();
    remove_pool(&repo.git, &pool)?;
    _ = std::fs::remove_dir_all(run.folder.join("logs"));
    let tip = repo.branch(&run.branch)?;
    let is_home =
        tip.as_ref().is_none_or(|(tip, _)| repo.head().is_some_and(|head| repo.is_ancestor(tip, &head)));
    let has_loose_work = state
        .tasks
        .iter()
        .any(|task| !task.is_in() && (task.stage != crate::Stage::Waiting || !task.failures.is_empty()));
    let refs = repo.git.run(&["for-each-ref", "--format=delete %(refname)", &run.refs()])?;
    let is_spent = is_home
        && (state.merged || state.base == state.tip)
        && !has_loose_work
        && !refs.contains("/foreign-")
        && entries(&pool).is_empty();
    if !everything && !is_spent {
        return Ok(Cleaned::Trimmed);
    }
    if !everything && !run.undelivered().is_empty() {
        return Ok(Cleaned::Undelivered);
    }
    entries(&pool).iter().try_for_each(|slot| worktree::remove(&repo.git, slot))?;
    repo.git.feed(
        &["update-ref", "--stdin"],
        refs.lines().map(|line| format!("{line}\n")).collect::<String>().as_bytes(),
    )?;
    if tip.is_some_and(|(_, place)| place.is_none()) {
        repo.git.run(&["branch", "-D", &run.branch])?;
    }
    _ = (std::fs::remove_dir(&pool), std::fs::remove_file(run.registration(data)));
    std::fs::remove_dir_all(&run.folder).at(&run.folder)?;
    Ok(Cleaned::Removed)
}

/// Removes the worktrees, except those with work that is in no commit: a person's, or a crashed agent's.
pub fn remove_pool(git: &Git, pool: &Path) -> Result<()> {
    let holds_work = |slot: &PathBuf| {
        slot.join("occupant").exists()
            || slot.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PERSONS))
    };
    entries(pool).iter().filter(|slot| !holds_work(slot)).try_for_each(|slot| worktree::remove(git, slot))
}
