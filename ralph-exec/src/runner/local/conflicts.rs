//! Handing a conflict to a repair agent, and gathering what shows whether it was resolved.

use ralph_core::evidence::{Basis, CONFLICT_LIST, GateError, ResolvedFile, judge_resolution};
use ralph_core::{CommitId, RepoPath, TreeId, regex};

use crate::error::Result;
use crate::git::{self, MergedTree, NewCommit, Repo};
use crate::model::{Candidate, TextFile};
use crate::runner::submission::Submission;

/// `merged` is the task's `own` work merged with `tip`. Gives that as the start of a repair.
pub fn for_repair(
    repo: &Repo,
    merged: MergedTree,
    tip: &CommitId,
    own: &CommitId,
    basis: &Basis,
) -> Result<Candidate> {
    let merged = list_unmarked(repo, merged, tip, own)?;
    let head = NewCommit {
        tree: &merged.tree,
        parents: &[tip, own],
        message: "Merge a task with the work that landed meanwhile",
        sign: false,
    }
    .store(&repo.objects)?;
    Ok(Candidate {
        frozen: head.clone(),
        conflicts: Some(merged.conflicts),
        ..Candidate::new(tip, basis.clone()).with_head(head)
    })
}

/// Adds to `merged` a list of the conflicts that git cannot mark. In a binary or a deleted file it
/// takes one side without a trace, and the other would be lost unseen.
fn list_unmarked(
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

pub fn require_resolved(submission: &Submission, candidate: &Candidate) -> Result<(), GateError> {
    let Submission {
        lab, repo, work, ..
    } = submission;
    let (base, head) = (
        repo.objects.tree_of(&work.base)?,
        repo.objects.tree_of(&work.head)?,
    );
    for change in lab.changes(&work.base, &work.head)? {
        let path = repo.project.to_repo(&change.path);
        let had_conflict = candidate.conflicted_files().contains(&path);
        // Git also merges files that are too large to read here, or are not UTF-8.
        let may_have_markers = match lab.text(&work.head, &change.path)? {
            Some(text) => regex!("(?m)^(<{7,}|>{7,}) ").is_match(&text),
            None => had_conflict,
        };
        let file = ResolvedFile {
            path: &change.path,
            is_new: change.is_new,
            had_conflict,
            gained_markers: may_have_markers && gained_markers(repo, &base, &head, &path)?,
        };
        judge_resolution(&file, &submission.rules.tests)?;
    }
    Ok(())
}

fn gained_markers(repo: &Repo, before: &TreeId, after: &TreeId, path: &RepoPath) -> Result<bool> {
    let markers = |tree| git::count_lines(&repo.git, tree, path, "^(<{7,}|>{7,}) ");
    Ok(markers(after)? > markers(before)?)
}
