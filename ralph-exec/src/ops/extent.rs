//! How much a run has changed, and what the project now depends on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ralph_core::{CommitId, RepoPath, ecosystem};

use crate::error::Result;
use crate::git::Repo;

/// What some commits change, apart from the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extent {
    /// How many files.
    pub files: usize,
    /// How many lines they gain.
    pub added: usize,
    /// How many they lose.
    pub removed: usize,
    /// Each manifest that names new packages, with those.
    pub new_dependencies: Vec<(RepoPath, Vec<String>)>,
    /// Changed files of dependencies that Ralph does not read, such as lock files.
    pub unread_manifests: Vec<RepoPath>,
}

/// `plan` are the paths of the plan's files, from the top of the repository.
pub fn extent(repo: &Repo, [from, to]: [&CommitId; 2], plan: &[PathBuf]) -> Result<Extent> {
    let counts = repo.git.run(&[
        "diff-tree",
        "-r",
        "-z",
        "--numstat",
        "--no-renames",
        from,
        to,
    ])?;
    let mut extent = Extent::default();
    for line in counts.split_terminator('\0') {
        let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        if plan.contains(&path.into()) {
            continue;
        }
        extent.files += 1;
        // A binary file has dashes for its counts.
        extent.added += added.parse().unwrap_or(0);
        extent.removed += removed.parse().unwrap_or(0);

        let path = RepoPath::from(path);
        if !ecosystem::is_dependency_file(&repo.project.to_project(&path)) {
            continue;
        }
        match (packages(repo, from, &path)?, packages(repo, to, &path)?) {
            (Some(old), Some(new)) if new.is_subset(&old) => {}
            (Some(old), Some(new)) => extent
                .new_dependencies
                .push((path, new.difference(&old).cloned().collect())),
            _ => extent.unread_manifests.push(path),
        }
    }
    Ok(extent)
}

fn packages(repo: &Repo, commit: &CommitId, path: &RepoPath) -> Result<Option<BTreeSet<String>>> {
    let tree = repo.objects.tree_of(commit)?;
    if repo.objects.entry(&tree, path)?.is_none() {
        return Ok(Some(BTreeSet::new()));
    }
    let text = repo.objects.file(&tree, path)?;
    let names =
        text.and_then(|text| ecosystem::dependencies(&repo.project.to_project(path), &text));
    Ok(names.map(BTreeSet::from_iter))
}
