//! Making and merging commits, with no checkout.

use std::time::Duration;

use ralph_core::text::head;
use ralph_core::{CommitId, RepoPath, TreeId};

use super::command::Git;
use super::objects::Objects;
use crate::error::{Error, Result};

const SIGNING_TIME: Duration = Duration::from_mins(1);
const MAX_SUBJECT_BYTES: usize = 200;

/// A commit that is about to be made.
pub struct NewCommit<'a> {
    pub tree: &'a TreeId,
    pub parents: &'a [&'a CommitId],
    pub message: &'a str,
    /// `commit-tree` ignores the user's setting, so the caller says.
    pub sign: bool,
}

impl NewCommit<'_> {
    pub fn store(&self, objects: &Objects) -> Result<CommitId> {
        let mut args = vec!["commit-tree", self.tree];
        for parent in self.parents {
            args.extend(["-p", parent]);
        }
        let commit = if self.sign {
            args.extend(["-S", "-m", self.message]);
            let signed = objects.git.run_within(&args, SIGNING_TIME)?;
            if !signed.succeeded() {
                return Err(Error::SigningFailed(signed.complaint()));
            }
            CommitId::from(signed.stdout.trim())
        } else {
            let message = format!("{}\n", self.message);
            CommitId::from(objects.git.run_with_input(&args, message.as_bytes())?)
        };
        Ok(commit)
    }
}

/// Two commits, merged.
pub struct MergedTree {
    /// It has markers in the files that conflict, where git can mark them.
    pub tree: TreeId,
    pub conflicts: Vec<RepoPath>,
}

pub fn merge(git: &Git, ours: &CommitId, theirs: &CommitId) -> Result<MergedTree> {
    let args = [
        "merge-tree",
        "--write-tree",
        "--name-only",
        "--no-messages",
        // Amending a repository's first commit leaves nothing in common.
        "--allow-unrelated-histories",
        "-z",
        ours,
        theirs,
    ];
    let printed = git.run_allowing_status_1(&args, &[])?;
    let mut fields = printed.split('\0').filter(|field| !field.is_empty());
    let Some(tree) = fields.next() else {
        return Err(Error::Git {
            command: "merge-tree".into(),
            message: format!("{ours} and {theirs} cannot be merged; one of them may be gone"),
        });
    };
    Ok(MergedTree {
        tree: tree.into(),
        conflicts: fields.map(RepoPath::from).collect(),
    })
}

/// `onto` with the change from `from` to its descendant `to`.
pub fn cherry_pick(
    objects: &Objects,
    from: Option<&CommitId>,
    to: &CommitId,
    onto: &CommitId,
) -> Result<MergedTree> {
    // As a child of `from`, the files of `onto` merge with only that change.
    let new_files = NewCommit {
        tree: &objects.tree_of(onto)?,
        parents: from.as_slice(),
        message: "The files to pick a change onto",
        sign: false,
    };
    merge(&objects.git, &new_files.store(objects)?, to)
}

/// A line with the short id and the subject of `commit` and of its first parents, `count` in all.
pub fn recent_history(objects: &Objects, commit: &CommitId, count: usize) -> Result<String> {
    let mut history = String::new();
    let mut id = commit.clone();
    for _ in 0..count {
        let commit = objects.commit(&id)?;
        let subject = commit.message.lines().next().unwrap_or("");
        history += &format!("{} {}\n", id.short(8), head(subject, MAX_SUBJECT_BYTES));
        match commit.first_parent {
            // A shallow clone lacks the parents of its oldest commits.
            Some(parent) if objects.stored_size(&parent)?.is_some() => id = parent,
            _ => break,
        }
    }
    Ok(history)
}
