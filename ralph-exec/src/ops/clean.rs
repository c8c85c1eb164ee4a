//! Freeing the disk that a run uses.

use std::path::{Path, PathBuf};

use super::takeover::is_persons_worktree;
use crate::error::Result;
use crate::git::{self, Git, Repo};
use crate::machine::{State, TaskState};
use crate::model::{Origin, Stage};
use crate::notify;
use crate::os::files::{self, entries};
use crate::store::{Journal, RunFolder, registry};
use crate::workspace::is_occupied;

/// What cleaning a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cleaned {
    /// Nothing of the run is left.
    Removed,
    /// Its worktrees and logs are gone. Its branch, refs and journal hold unmerged work, and stay.
    Trimmed,
    /// Its worktrees and logs are gone. The rest stays until its messages have been delivered.
    Undelivered,
    /// Its worktrees and logs are gone. The rest stays for the files in this folder, which no commit has.
    HoldsLeftOut(PathBuf),
}

/// With `force`, the run goes even if it holds unmerged work or a message.
pub fn clean(
    repo: &Repo,
    run: &RunFolder,
    branch: &str,
    data: &Path,
    force: bool,
) -> Result<Cleaned> {
    let (_journal, state) = Journal::open(run)?;
    let worktrees = run.worktrees(data);
    run.kill_jobs();
    remove_idle_worktrees(&repo.git, &worktrees)?;
    files::remove(&run.logs())?;

    let refs = repo
        .git
        .run(&["for-each-ref", "--format=%(refname)", &run.refs()])?;
    if !force {
        let holds_work = has_unmerged_commits(repo, branch, &state)?
            || state.tasks.iter().any(is_unfinished)
            || refs.contains("/foreign-")
            || refs.contains("/unclaimed-")
            || !entries(&worktrees)?.is_empty();
        if holds_work {
            return Ok(Cleaned::Trimmed);
        }
        if run.left_out().exists() {
            return Ok(Cleaned::HoldsLeftOut(run.left_out()));
        }
        let messages = notify::undelivered(run);
        if messages.iter().any(|message| !message.is_given_up) {
            return Ok(Cleaned::Undelivered);
        }
    }

    for folder in entries(&worktrees)? {
        git::remove_worktree(&repo.git, &folder)?;
    }
    files::remove(&worktrees)?;
    let deletions: String = refs
        .lines()
        .map(|name| format!("delete {name}\n"))
        .collect();
    repo.git
        .run_with_input(&["update-ref", "--stdin"], deletions.as_bytes())?;
    let found = repo.branch(branch)?;
    if found.is_some_and(|found| found.checkout.is_none()) {
        repo.git.run(&["branch", "-D", branch])?;
    }
    registry::unregister(run, data)?;
    files::remove(&run.path)?;
    Ok(Cleaned::Removed)
}

/// Removes the worktrees, except those with work that is in no commit: a person's, or a crashed
/// agent's.
pub(super) fn remove_idle_worktrees(git: &Git, worktrees: &Path) -> Result<()> {
    for folder in entries(worktrees)? {
        if !is_occupied(&folder) && !is_persons_worktree(&folder) {
            git::remove_worktree(git, &folder)?;
        }
    }
    Ok(())
}

/// Only a branch of the user's counts as holding them. `HEAD` may be detached, and the branch of
/// another run may be removed in its turn.
fn has_unmerged_commits(repo: &Repo, branch: &str, state: &State) -> Result<bool> {
    if !state.merged && state.has_unmerged_commits() {
        return Ok(true);
    }
    let Some(branch) = repo.branch(branch)? else {
        return Ok(false);
    };
    let holders = repo.branches_with(&branch.tip)?;
    let is_of_a_run = |name: &String| RunFolder::new(repo, name).path.exists();
    Ok(holders.iter().all(is_of_a_run))
}

fn is_unfinished(task: &TaskState) -> bool {
    let was_started = task.stage != Stage::Waiting || !task.failures.is_empty();
    let is_to_accept = task.landing().is_some() && task.awaits_person();
    // Not every format of plan can hold a task that the run added.
    let is_added = task.entry.origin != Origin::Plan && task.is_required();
    is_to_accept || ((was_started || is_added) && !task.is_landed_or_ticked())
}
