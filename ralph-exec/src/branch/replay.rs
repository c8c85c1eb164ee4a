//! Carrying the run's own commits over when the user's branch no longer has what they stand on.
//!
//! A merge would bring back the commits that the user has dropped, amended or left on another branch.

use ralph_core::{CommitId, RepoPath};

use super::locate::Span;
use super::run_branch::RunBranch;
use crate::error::{Error, Result};
use crate::git::{self, NewCommit};

/// The run's commits on top of `head`, unless `head` has their base. No branch is moved.
pub fn replay(
    branch: &RunBranch,
    span: &Span,
    head: &CommitId,
    plan: &[RepoPath],
) -> Result<Option<Span>> {
    let repo = &branch.repo;
    if repo.is_ancestor(&span.base, head)? || !repo.is_ancestor(&span.base, &span.tip)? {
        return Ok(None);
    }
    let own = [
        "rev-list",
        "--reverse",
        "--first-parent",
        "--no-merges",
        &span.tip,
        "--not",
        &span.base,
        head,
    ];
    let mut tip = head.clone();
    for commit in repo.git.run(&own)?.lines().map(CommitId::from) {
        tip = pick(branch, span, &commit, &tip, plan)?;
    }
    let before = format!("{}/before-replay-{}", branch.refs, span.tip.short(12));
    git::keep(repo, &before, &span.tip)?;
    git::keep(repo, &format!("{}/latest", branch.refs), &tip)?;
    let base = head.clone();
    Ok(Some(Span { base, tip }))
}

fn pick(
    branch: &RunBranch,
    span: &Span,
    commit: &CommitId,
    onto: &CommitId,
    plan: &[RepoPath],
) -> Result<CommitId> {
    let objects = &branch.repo.objects;
    let original = objects.commit(commit)?;
    let message = original.message.trim_end();
    let merged = git::cherry_pick(objects, original.first_parent.as_ref(), commit, onto)?;

    let (in_plan, files): (Vec<_>, Vec<_>) = merged
        .conflicts
        .into_iter()
        .partition(|path| plan.contains(path));
    if !files.is_empty() {
        return Err(Error::ReplayConflicts {
            branch: branch.name.clone(),
            base: span.base.short(12).into(),
            subject: message.lines().take(1).collect(),
            files,
        });
    }
    let own_tree = objects.tree_of(commit)?;
    let mut edits = vec![];
    for path in in_plan {
        let entry = objects.entry(&own_tree, &path)?;
        edits.push(git::TreeEdit { path, entry });
    }
    let tree = git::edit_tree(objects, &merged.tree, &edits)?;
    if tree == objects.tree_of(onto)? && !message.contains("\nRalph-Task: ") {
        return Ok(onto.clone());
    }
    NewCommit {
        tree: &tree,
        parents: &[onto],
        message,
        sign: branch.sign,
    }
    .store(objects)
}
