//! Finding the project that a folder is in, and what kind it is.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::ecosystem;
pub use ralph_core::ecosystem::Commands;
use ralph_core::tree::ProjectFiles;

use crate::error::Result;
use crate::git::Git;
use crate::os::files::{entries, name_of, unless_missing};
use crate::os::sandbox::named_outside_home;

/// The project that `folder` is in: the nearest folder with settings or a plan, or else with a
/// manifest, or else the top of the repository.
pub fn root(folder: &Path) -> PathBuf {
    let is_top = |folder: &&Path| folder.join(".git").exists();
    let top = folder.ancestors().find(is_top).unwrap_or(folder);
    let nearest_with = |names: &[&str]| {
        let mut within_repository = folder.ancestors().take_while(|up| up.starts_with(top));
        within_repository.find(|up| names.iter().any(|name| up.join(name).is_file()))
    };
    nearest_with(&["ralph.toml", "PRD.md"])
        .or_else(|| nearest_with(&ecosystem::places(|places| places.manifests)))
        .unwrap_or(top)
        .into()
}

/// Whether nobody else committed `file`, and no commit of it came from a remote. An author's name
/// alone proves nothing, since anyone can commit under any. If git cannot tell, the answer is no.
pub fn is_users_own(project: &Path, file: &str) -> bool {
    has_only_users_commits(&Git::new(project), file).unwrap_or_else(|error| {
        tracing::debug!(%error, file, "its authors cannot be told");
        false
    })
}

fn has_only_users_commits(git: &Git, file: &str) -> Result<bool> {
    let authors = |filter: &[&str]| {
        let log = ["log", "--no-show-signature", "--full-history", "--all"];
        git.run(&[&log, &["--format=%ae"][..], filter, &["--", file]].concat())
    };
    let user = git.run(&["var", "GIT_AUTHOR_IDENT"])?;
    let all = authors(&[])?;
    let all_are_users = all
        .lines()
        .all(|email| user.contains(&format!("<{email}>")));
    Ok(all_are_users && authors(&["--not", "--remotes"])? == all)
}

/// Whether this set-up command names a path that the sandbox would open for it.
pub fn setup_opens_paths(command: &str) -> bool {
    !named_outside_home(command).is_empty()
}

/// The usual commands for the project in `folder`, going by its files on disk. A run goes by its
/// commit.
pub fn detect(folder: &Path) -> Commands {
    ecosystem::detect(&OnDisk(folder))
}

/// This only gives advice, so a file that cannot be read is traced and passed over.
struct OnDisk<'a>(&'a Path);

impl ProjectFiles for OnDisk<'_> {
    fn read(&self, path: &str) -> Option<String> {
        unless_missing(fs::read_to_string(self.0.join(path))).unwrap_or_else(|error| {
            tracing::warn!(path, %error, "this file cannot be read");
            None
        })
    }

    fn list(&self, folder: &str) -> Vec<String> {
        match entries(&self.0.join(folder)) {
            Ok(paths) => paths.iter().map(|path| name_of(path)).collect(),
            Err(error) => {
                tracing::warn!(%error, "this folder cannot be read");
                vec![]
            }
        }
    }
}
