//! Clearing up after a run, and after one that crashed.

use std::fs;

use ralph_core::evidence::TestPaths;

use super::worktrees::Worktrees;
use crate::error::{AtPath, BestEffort, Result};
use crate::git::Repo;
use crate::os::files::{self, entries};
use crate::store::RunFolder;

/// Clears up after an earlier supervisor, and saves its agents' interrupted work. Gives the refs
/// that hold that work. The caller must be the only one who is working on the run.
pub fn recover(
    repo: &Repo,
    run: &RunFolder,
    worktrees: &Worktrees,
    tests: &TestPaths,
) -> Result<Vec<String>> {
    clear_previous_run(repo, run)?;
    let mut saved = vec![];
    for folder in worktrees.pool.discover()? {
        saved.extend(worktrees.save_interrupted(&folder, tests)?);
    }
    Ok(saved)
}

/// Ends its processes, and removes its locks and its check results.
fn clear_previous_run(repo: &Repo, run: &RunFolder) -> Result<()> {
    run.kill_jobs();
    // The machine may have changed since, so no earlier result stands.
    files::remove(&run.results())?;
    // Only the run itself moves these refs, so a lock on one is what a crash left.
    for path in entries(&repo.common_dir.join(run.refs()))? {
        if path.extension().is_some_and(|end| end == "lock") {
            files::remove(&path)?;
        }
    }
    for folder in [run.logs(), run.results()] {
        fs::create_dir_all(&folder).at(&folder)?;
    }
    Ok(())
}

/// Removes what is of use only while the run lasts.
pub fn close(run: &RunFolder) {
    run.remove_temporary_folders()
        .or_warn("remove the run's temporary folders");
    files::remove(&run.results()).or_warn("remove the run's check results");
}
