//! Which checks a commit has, and whether it has a project at all.

use ralph_core::checks::Check;
use ralph_core::evidence::is_code;
use ralph_core::{CommitId, RepoPath, ecosystem};

use crate::error::Result;
use crate::git::{self, Repo};

/// The checks that were `chosen`, or with none those of the kind of project in `commit`.
pub fn chosen_or_detected(repo: &Repo, commit: &CommitId, chosen: &[Check]) -> Result<Vec<Check>> {
    if !chosen.is_empty() {
        return Ok(chosen.into());
    }
    let detected = git::read_project(repo, commit, ecosystem::detect)?;
    Ok(Check::each(&detected.checks))
}

/// Whether `commit` has no project yet: nothing but prose, settings and the plan.
pub fn is_empty_project(repo: &Repo, commit: &CommitId, plan_paths: &[RepoPath]) -> Result<bool> {
    Ok(!listing_has_code(&list_project(repo, commit)?, plan_paths))
}

/// The project's files in `commit`, as git prints them with `-z`.
pub(super) fn list_project(repo: &Repo, commit: &CommitId) -> Result<String> {
    let project = match repo.project.prefix() {
        "" => ".",
        prefix => prefix,
    };
    repo.git.run(&[
        "--literal-pathspecs",
        "ls-tree",
        "-r",
        "-z",
        "--name-only",
        commit,
        project,
    ])
}

/// `listing` is paths as git prints them with `-z`.
pub fn listing_has_code(listing: &str, plan_paths: &[RepoPath]) -> bool {
    let is_plan = |path: &str| plan_paths.iter().any(|own| own == path);
    let mut paths = listing.split_terminator('\0');
    paths.any(|path| is_code(path) && !is_plan(path))
}
