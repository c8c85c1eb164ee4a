//! Resolving a conflict in lock files with their own tools, which needs no agent.

use std::collections::HashSet;

use ralph_core::{CommitId, RepoPath, ecosystem, regex};

use crate::checks::Checker;
use crate::error::Result;
use crate::git::{self, MergedTree, NewCommit, Repo, TreeEdit};
use crate::model::TextFile;

/// The two commits that were merged, and the one that both come from.
pub struct Sides<'a> {
    pub base: &'a CommitId,
    pub landed: &'a CommitId,
    pub own: &'a CommitId,
}

/// `merged` with no conflict left, if all are in lock files that can be made anew. Otherwise as it is.
pub fn resolve(checker: &Checker, merged: MergedTree, sides: &Sides) -> Result<MergedTree> {
    let (repo, objects) = (checker.repo, &checker.repo.objects);
    let mut commands = vec![];
    let mut as_landed = vec![];
    for path in &merged.conflicts {
        let Some(command) = ecosystem::relock(&repo.project.to_project(path)) else {
            return Ok(merged);
        };
        commands.push((path, command));
        as_landed.push(TreeEdit {
            path: path.clone(),
            entry: objects.entry(&objects.tree_of(sides.landed)?, path)?,
        });
    }
    let mut tree = git::edit_tree(objects, &merged.tree, &as_landed)?;
    for (path, command) in commands {
        let commit = NewCommit {
            tree: &tree,
            parents: &[sides.landed],
            message: "Merge all but the lock files",
            sign: false,
        };
        let text = checker.regenerate(&commit.store(objects)?, path, command)?;
        match text {
            Some(text) if keeps_both_sides(repo, path, sides, &text)? => {
                let file = TextFile {
                    path: path.clone(),
                    text,
                    is_executable: false,
                };
                tree = git::with_files(objects, &tree, &[file])?;
            }
            _ => return Ok(merged),
        }
    }
    Ok(MergedTree {
        tree,
        conflicts: vec![],
    })
}

/// A task may have raised a version or dropped a package in the lock file alone, which the tool would
/// undo. So each name, version and hash that either side brought must be there, and none that the
/// task took out.
fn keeps_both_sides(repo: &Repo, path: &RepoPath, sides: &Sides, new: &str) -> Result<bool> {
    let text_in = |commit| {
        repo.git
            .ask(&["cat-file", "blob", &format!("{commit}:{path}")])
    };
    let (Some(landed), Some(own)) = (text_in(sides.landed)?, text_in(sides.own)?) else {
        return Ok(false);
    };
    let base = text_in(sides.base)?;
    let base = words(base.as_deref().unwrap_or(""));
    let (landed, own, new) = (words(&landed), words(&own), words(new));
    let brought = &(&landed | &own) - &base;
    let taken_out = &base - &own;
    Ok(brought.is_subset(&new) && taken_out.is_disjoint(&new))
}

fn words(text: &str) -> HashSet<&str> {
    let words = regex!(r"[A-Za-z0-9_.+-]+").find_iter(text);
    words.map(|word| word.as_str()).collect()
}
