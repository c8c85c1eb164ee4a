//! Handing a conflict to a repair agent, and gathering what shows whether it was resolved.

use ralph_core::evidence::{
    CONFLICT_LIST, ConflictedTest, judge_conflicted_test, judge_resolution,
};
use ralph_core::{CommitId, RepoPath, TreeId};

use crate::error::{GateError, Result};
use crate::git::{self, MergedTree, Repo};
use crate::model::{Candidate, TextFile};
use crate::runner::guard::GuardedWork;

/// So that a large change is not in memory all at once.
const FILES_READ_AT_ONCE: usize = 64;

/// Adds to `merged` a list of the conflicts that git cannot mark. In a binary or a deleted file it
/// takes one side without a trace, and the other would be lost unseen.
pub fn list_unmarked(
    repo: &Repo,
    mut merged: MergedTree,
    tip: &CommitId,
    own: &CommitId,
) -> Result<MergedTree> {
    let tip = repo.objects.tree_of(tip)?;
    let own = repo.objects.tree_of(own)?;
    let mut list = String::new();
    for path in &merged.conflicts {
        if !gained_markers(repo, &tip, &merged.tree, path)? {
            list += &format!(
                "\n{:?}\n  landed meanwhile: {}\n  this task: {}\n",
                path.as_str(),
                how_to_see(repo, &tip, path)?,
                how_to_see(repo, &own, path)?
            );
        }
    }
    if list.is_empty() {
        return Ok(merged);
    }
    let file = TextFile {
        path: repo.project.to_repo(&CONFLICT_LIST.into()),
        text: format!(
            "Git could not merge these files. \
             Make each what both tasks need, then delete this list.\n{list}"
        ),
        is_executable: false,
    };
    merged.conflicts.push(file.path.clone());
    merged.tree = git::with_files(&repo.objects, &merged.tree, &[file])?;
    Ok(merged)
}

fn how_to_see(repo: &Repo, tree: &TreeId, path: &RepoPath) -> Result<String> {
    Ok(match repo.objects.entry(tree, path)? {
        Some(entry) => format!("git cat-file -p {}", entry.id),
        None => "no file at this path".into(),
    })
}

/// Any work may hold markers, and not only a repair, since agents run git too.
pub fn require_resolved(
    repo: &Repo,
    candidate: &Candidate,
    work: &GuardedWork,
) -> Result<(), GateError> {
    let conflicts = candidate.conflicted_files();
    let base = repo.objects.tree_of(&candidate.base)?;
    for differences in work.changes.chunks(FILES_READ_AT_ONCE) {
        let changes = git::read_changes(repo, differences, |_| true)?;
        for (difference, change) in differences.iter().zip(&changes) {
            let counted_by_git = if conflicts.contains(&difference.path) {
                Some(gained_markers(repo, &base, &work.tree, &difference.path)?)
            } else {
                None
            };
            judge_resolution(change, counted_by_git, &work.tests)?;
        }
    }
    for path in conflicts {
        if work.tests.may_hold_tests(&repo.project.to_project(path)) {
            require_assertions(repo, candidate, &work.tree, path)?;
        }
    }
    Ok(())
}

fn gained_markers(repo: &Repo, before: &TreeId, after: &TreeId, path: &RepoPath) -> Result<bool> {
    let markers = |tree| git::count_lines(&repo.git, tree, path, "^(<{7,}|>{7,}) ");
    Ok(markers(after)? > markers(before)?)
}

fn require_assertions(
    repo: &Repo,
    candidate: &Candidate,
    resolved: &TreeId,
    path: &RepoPath,
) -> Result<(), GateError> {
    let objects = &repo.objects;
    // The merge's second parent is the task's own work, whose parent is where both sides started.
    let ancestor = match repo.resolve(&format!("{}^2^", candidate.frozen))? {
        Some(commit) => objects.file(&objects.tree_of(&commit)?, path)?,
        None => None,
    };
    let merged = objects.file(&objects.tree_of(&candidate.frozen)?, path)?;
    let resolved = objects.file(resolved, path)?;
    // A version that is not there, or is not text, has no assertions.
    Ok(judge_conflicted_test(&ConflictedTest {
        path,
        ancestor: ancestor.as_deref().unwrap_or(""),
        merged: merged.as_deref().unwrap_or(""),
        resolved: resolved.as_deref().unwrap_or(""),
    })?)
}
