//! Moving the run branch.

use std::path::Path;

use super::{Local, Work};
use crate::error::{Error, Result};
use crate::git::Blob;
use crate::job::Outcome;
use crate::machine::{Commit, Stage, State};
use crate::plan::Plan;

impl Work<'_> {
    pub fn land(&self) -> Result<Outcome> {
        let Stage::Landing { landing, .. } = &self.job.turn.stage else { return Ok(Outcome::Cancelled) };
        let notice = self.local.move_branch(&self.job.tip, &landing.commit)?;
        // The branch has moved, and nothing may keep the journal from saying so.
        _ = self.stored_suite(&landing.commit).and_then(|suite| self.accept(&landing.commit, suite));
        Ok(Outcome::Landed { notice })
    }
}

impl Local {
    /// Moves the branch from `tip` to `commit`. Commits that others put on it are unverified, so they are set aside.
    pub fn move_branch(&self, tip: &Commit, commit: &Commit) -> Result<Option<String>> {
        let (objects, branch) = (&self.repo.objects, &self.run.branch);
        let found = self.repo.branch(branch)?;
        let now = found.as_ref().map(|(now, _)| now.as_str());
        if now == Some(commit) {
            return Ok(None);
        }
        if let Some(place) =
            found.as_ref().and_then(|(_, place)| place.as_ref()).filter(|place| !self.pool.contains(place))
        {
            return Err(self.checked_out(place));
        }
        let mut notice = None;
        if let Some(foreign) = now.filter(|now| now != tip) {
            let name = format!("{}/foreign-{}", self.run.refs(), &foreign[..12]);
            objects.set_ref(&name, foreign, None)?;
            notice = Some(format!("something else moved {branch}; its commits are kept as {name}"));
        }
        objects.set_ref(&format!("refs/heads/{branch}"), commit, now)?;
        Ok(notice)
    }

    /// Commits the plan and its specs on the run branch, unless they are there as they are. Gives the new tip.
    pub fn publish_plan(&self, plan: &Plan, state: &State, tip: &Commit) -> Result<Commit> {
        let (objects, files) = (&self.repo.objects, plan.files(state));
        let tree = self.with_files(tip, &files)?;
        if tree == objects.tree_of(tip)? {
            return Ok(tip.clone());
        }
        let is_new = objects.resolve(&format!("{tip}:{}", files[0].0))?.is_none();
        let commit = self.repo.commit(
            &tree,
            &[tip],
            if is_new { "Add the plan" } else { "Update the plan" },
            self.signs,
        )?;
        self.move_branch(tip, &commit)?;
        Ok(commit)
    }

    /// A merge of `parents`, or the files that conflict. One of the plan's `files` that conflicts gets the text given here.
    pub fn merge_commit(
        &self,
        mut files: Vec<(String, String)>,
        parents: [&str; 2],
        message: &str,
    ) -> Result<Result<Commit, Vec<String>>> {
        let (tree, mut conflicts) = self.repo.objects.merge(parents[0], parents[1])?;
        files.retain(|(path, _)| conflicts.contains(path));
        conflicts.retain(|path| files.iter().all(|(own, _)| own != path));
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        self.repo.commit(&self.with_files(&tree, &files)?, &parents, message, self.signs).map(Ok)
    }

    /// `tree` with these texts at these paths.
    pub(super) fn with_files(&self, tree: &str, files: &[(String, String)]) -> Result<String> {
        let objects = &self.repo.objects;
        let differing = files.iter().filter(|(path, text)| objects.file(tree, path).as_ref() != Some(text));
        let store = |(path, text): &(String, String)| {
            let executable = self
                .repo
                .root
                .join(path)
                .metadata()
                .is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o100 != 0);
            let blob = objects.store(path, text)?;
            Ok((path.clone(), Some(if executable { Blob { mode: "100755".into(), ..blob } } else { blob })))
        };
        objects.edit(tree, &differing.map(store).collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn require_free_branch(&self) -> Result<()> {
        match self.repo.branch(&self.run.branch)? {
            Some((_, Some(place))) if !self.pool.contains(&place) => Err(self.checked_out(&place)),
            _ => Ok(()),
        }
    }

    pub(super) fn checked_out(&self, place: &Path) -> Error {
        let cause = format!(
            "the run branch {} is checked out in {}, where moving it would show as changes",
            self.run.branch,
            place.display()
        );
        Error::unready(cause, "Switch to another branch there, then run the same command again")
    }
}
