//! Moving the run branch. Only the process that holds the run's journal may.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::commit_message::Style;
use ralph_core::{CommitId, RepoPath, TreeId};

use super::wording::own_message;
use crate::error::{Error, Result};
use crate::git::{self, NewCommit, Repo};
use crate::model::TextFile;

pub struct RunBranch {
    pub repo: Arc<Repo>,
    pub name: String,
    /// Whether its commits are signed.
    pub sign: bool,
    pub style: Style,
    /// The id that a template gets for a commit of no task, such as that of the plan.
    pub first_task: String,
    /// The prefix of the refs that keep the run's unlanded work.
    pub refs: String,
    /// The folder of the run's own worktrees.
    pub worktrees: PathBuf,
}

pub enum MergeResult {
    Merged(CommitId),
    Conflicts(Vec<RepoPath>),
}

impl RunBranch {
    /// `None` until the branch has been made.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        Ok(self.repo.branch(&self.name)?.map(|branch| branch.tip))
    }

    /// The commit that work would start from now. `None` in a repository with no commit.
    pub fn start_point(&self) -> Result<Option<CommitId>> {
        Ok(match (self.tip()?, self.repo.head()?) {
            (Some(tip), Some(head)) if self.repo.is_ancestor(&tip, &head)? => Some(head),
            (tip, head) => tip.or(head),
        })
    }

    /// Fails if the user has the branch checked out.
    pub fn require_free(&self) -> Result<()> {
        if self.repo.current_branch()?.as_ref() == Some(&self.name) {
            return Err(self.checked_out_in(&self.repo.root));
        }
        let branch = self.repo.branch(&self.name)?;
        self.require_no_checkout(branch.and_then(|branch| branch.checkout))
    }

    /// Moves the branch from `tip` to `commit`. Commits that others put on it are unverified, so
    /// they are set aside, and the notice says where.
    pub fn advance(&self, tip: &CommitId, commit: &CommitId) -> Result<Option<String>> {
        let Some(found) = self.repo.branch(&self.name)? else {
            self.point_at(commit, None)?;
            return Ok(None);
        };
        if found.tip == *commit {
            return Ok(None);
        }
        self.require_no_checkout(found.checkout)?;
        let mut notice = None;
        if found.tip != *tip {
            let kept_as = format!("{}/foreign-{}", self.refs, found.tip.short(12));
            self.repo.set_ref(&kept_as, &found.tip, None)?;
            let name = &self.name;
            notice = Some(format!(
                "something else moved {name}; its commits are kept as {kept_as}"
            ));
        }
        self.point_at(commit, Some(&found.tip))?;
        Ok(notice)
    }

    /// Commits the plan and its specs, unless the branch has them as they are. Gives the new tip.
    pub fn publish_plan(&self, files: &[TextFile], tip: &CommitId) -> Result<CommitId> {
        git::again_if_pruned(&self.repo, |_| self.commit_plan(files, tip))
    }

    fn commit_plan(&self, files: &[TextFile], tip: &CommitId) -> Result<CommitId> {
        let objects = &self.repo.objects;
        let old_tree = objects.tree_of(tip)?;
        let tree = git::with_files(objects, &old_tree, files)?;
        if tree == old_tree {
            return Ok(tip.clone());
        }
        let message = match objects.entry(&old_tree, &files[0].path)? {
            Some(_) => "Update the plan",
            None => "Add the plan",
        };
        let commit = self.commit(&tree, &[tip], message)?;
        self.advance(tip, &commit)?;
        Ok(commit)
    }

    /// Merges `parents`. A conflict in the plan is no conflict: the file gets its text in `plan`.
    pub fn merge(
        &self,
        parents: [&CommitId; 2],
        mut plan: Vec<TextFile>,
        message: &str,
    ) -> Result<MergeResult> {
        let mut merged = git::merge(&self.repo.git, parents[0], parents[1])?;
        plan.retain(|file| merged.conflicts.contains(&file.path));
        merged
            .conflicts
            .retain(|path| plan.iter().all(|file| file.path != *path));
        if !merged.conflicts.is_empty() {
            return Ok(MergeResult::Conflicts(merged.conflicts));
        }
        let tree = git::with_files(&self.repo.objects, &merged.tree, &plan)?;
        Ok(MergeResult::Merged(self.commit(&tree, &parents, message)?))
    }

    /// A commit that people will see, so it is signed if they sign.
    pub fn commit(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let commit = NewCommit {
            tree,
            parents,
            message: &own_message(&self.repo, &self.style, &self.first_task, message)?,
            sign: self.sign,
        }
        .store(&self.repo.objects)?;
        // A branch is about to point at it, and must never point at what was pruned.
        git::keep(&self.repo, &format!("{}/latest", self.refs), &commit)?;
        Ok(commit)
    }

    pub(super) fn point_at(&self, commit: &CommitId, expected: Option<&CommitId>) -> Result<()> {
        tracing::debug!(branch = self.name, %commit, "moving the run branch");
        let name = format!("refs/heads/{}", self.name);
        self.repo.set_ref(&name, commit, expected)
    }

    /// An agent may have switched to the branch in its own worktree, which is reset anyway.
    fn require_no_checkout(&self, checkout: Option<PathBuf>) -> Result<()> {
        let Some(place) = checkout else {
            return Ok(());
        };
        let own_worktrees = self.worktrees.canonicalize();
        if own_worktrees.is_ok_and(|own| place.starts_with(own)) {
            return Ok(());
        }
        Err(self.checked_out_in(&place))
    }

    fn checked_out_in(&self, place: &Path) -> Error {
        Error::BranchCheckedOut {
            branch: self.name.clone(),
            place: place.into(),
        }
    }
}
