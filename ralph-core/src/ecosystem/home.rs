//! What an ecosystem's tools need of the user's account. Confined code gets that and no more.

use super::variable::Variable;

/// Paths start at the home folder.
#[derive(Clone, Debug, Default)]
pub struct Home {
    /// Installed programs that no folder on `PATH` leads to. Confined code may read them.
    pub toolchains: &'static [&'static str],
    /// Where tools keep their downloads. Confined code gets folders of Ralph's own there.
    pub caches: &'static [&'static str],
    /// Files outside those folders that lock them.
    pub cache_locks: &'static [&'static str],
    /// What Ralph's caches take from the user's, so that nothing is downloaded twice.
    pub seeds: &'static [Seed],
    /// The tools' settings. Confined code gets copies with no login in them.
    pub settings: &'static [&'static str],
    /// Files that hold nothing but logins, which only a [`Download`] gets.
    pub logins: &'static [&'static str],
    /// Each variable that moves one of these paths, with the path that it stands in for.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// Each variable that names a folder whose path the tool builds into its results, with that folder.
    /// Results can pass from one worktree to another only if the path is the same in both.
    pub at_one_path: &'static [(&'static str, &'static str)],
    /// The variables that configure the tools. A `*` at either end stands for any text.
    pub variables: &'static [&'static str],
}

/// A part of a cache that can start another.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    /// A file that a project has if it uses this cache.
    pub used_with: &'static str,
    /// The folder.
    pub folder: &'static str,
    /// Whether its files never change once written, so that a link serves as well as a copy.
    pub is_immutable: bool,
}

impl Home {
    /// For an ecosystem to start from.
    pub(super) const NOTHING: Self = Self {
        toolchains: &[],
        caches: &[],
        cache_locks: &[],
        seeds: &[],
        settings: &[],
        logins: &[],
        moved_by: &[],
        at_one_path: &[],
        variables: &[],
    };
}

impl Seed {
    pub(super) const fn archives(used_with: &'static str, folder: &'static str) -> Self {
        Self {
            used_with,
            folder,
            is_immutable: true,
        }
    }

    pub(super) const fn index(used_with: &'static str, folder: &'static str) -> Self {
        Self {
            used_with,
            folder,
            is_immutable: false,
        }
    }
}

/// A package manager's own way to fill its cache. It gets the user's logins, so it must run no
/// install script, and nothing else that an agent could have written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Download {
    /// A shell command, for the project's folder.
    pub command: String,
    /// The project's files that could make the command run code. They must be the user's own.
    pub steered_by: &'static [&'static str],
    /// Variables that make later commands use what it fetched.
    pub then: Vec<Variable>,
}
