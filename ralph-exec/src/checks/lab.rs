//! Git and the checks, as the rules of `ralph-core` ask for them.

use ralph_core::checks::Check;
use ralph_core::ecosystem::Pick;
use ralph_core::evidence::{Change, Edit, Lab, LabError};
use ralph_core::results::CheckRun;
use ralph_core::tree::ProjectFiles;
use ralph_core::{CommitId, ProjectPath, TreeId};

use super::checker::Checker;
use super::detection::list_project;
use crate::error::Result;
use crate::git::{self, Entry, NewCommit, Repo, TreeEdit};

impl Lab for Checker<'_> {
    fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>, LabError> {
        let objects = &self.repo.objects;
        let differences = git::diff(objects, &objects.tree_of(from)?, &objects.tree_of(to)?)?;
        let changes = differences.iter().map(|difference| Change {
            path: self.repo.project.to_project(&difference.path),
            is_new: difference.before.is_none(),
            is_deleted: difference.after.is_none(),
            is_executable: difference.after.as_ref().is_some_and(Entry::is_executable),
            is_submodule: difference
                .before
                .iter()
                .chain(&difference.after)
                .any(Entry::is_submodule),
        });
        Ok(changes.collect())
    }

    fn paths(&self, commit: &CommitId) -> Result<Vec<ProjectPath>, LabError> {
        let listing = list_project(self.repo, commit)?;
        let paths = listing.split_terminator('\0');
        Ok(paths
            .map(|path| self.repo.project.to_project(&path.into()))
            .collect())
    }

    fn read_project(
        &self,
        commit: &CommitId,
        read: &mut dyn FnMut(&dyn ProjectFiles),
    ) -> Result<(), LabError> {
        Ok(git::read_project(self.repo, commit, read)?)
    }

    fn text(&self, commit: &CommitId, path: &ProjectPath) -> Result<Option<String>, LabError> {
        let objects = &self.repo.objects;
        Ok(objects.file(&objects.tree_of(commit)?, &self.repo.project.to_repo(path))?)
    }

    fn edit(&self, commit: &CommitId, edits: &[Edit]) -> Result<CommitId, LabError> {
        let objects = &self.repo.objects;
        let old_tree = objects.tree_of(commit)?;
        let edits = edits
            .iter()
            .map(|edit| tree_edit(self.repo, &old_tree, edit));
        let tree = git::edit_tree(objects, &old_tree, &edits.collect::<Result<Vec<_>>>()?)?;
        if tree == old_tree {
            return Ok(commit.clone());
        }
        let edited = NewCommit {
            tree: &tree,
            parents: &[commit],
            message: "Take some files from another commit",
            sign: false,
        };
        Ok(edited.store(objects)?)
    }

    fn run(
        &self,
        commit: &CommitId,
        check: &Check,
        pick: &Pick,
        nth: u32,
    ) -> Result<CheckRun, LabError> {
        Ok(self.result(commit, check, pick, nth)?)
    }
}

fn tree_edit(repo: &Repo, tree: &TreeId, edit: &Edit) -> Result<TreeEdit> {
    let objects = &repo.objects;
    let (Edit::Copy { path, .. } | Edit::Write { path, .. }) = edit;
    let path = repo.project.to_repo(path);
    let entry = match edit {
        // A new file may have taken the name of a folder, whose own files are copied one by one.
        Edit::Copy { from, .. } => objects
            .entry(&objects.tree_of(from)?, &path)?
            .filter(|entry| !entry.is_tree()),
        Edit::Write { text, .. } => {
            let mut entry = objects.store(&path, text)?;
            if let Some(old) = objects.entry(tree, &path)?.filter(Entry::is_executable) {
                entry.mode = old.mode;
            }
            Some(entry)
        }
    };
    Ok(TreeEdit { path, entry })
}
