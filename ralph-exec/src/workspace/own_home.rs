//! How long what commands put in their home folder lasts.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::git::Worktree;
use crate::os::files;

/// Where tools that Ralph does not know keep their downloads, on Linux and on macOS.
const ALWAYS_KEPT_IN_HOME: [&str; 2] = [".cache", "Library"];

/// What the set-up command has put there lasts as long as the rest of its work.
pub fn keep_as_it_is(worktree: &Worktree, home: &Path) -> Result<()> {
    files::write_json(&kept_in_home(worktree), &names_in(home)?)
}

/// Nothing that one command left there may be what makes a later check pass.
pub fn emptied(worktree: &Worktree) -> Result<PathBuf> {
    let home = files::make_real_folder(&worktree.folder, "home".as_ref())?;
    let mut kept = Vec::from(ALWAYS_KEPT_IN_HOME.map(PathBuf::from));
    kept.extend(
        files::read_json_hint::<Vec<PathBuf>>(&kept_in_home(worktree))
            .into_iter()
            .flatten(),
    );
    for name in names_in(&home)? {
        if !kept.contains(&name) {
            files::remove(&home.join(name))?;
        }
    }
    Ok(home)
}

fn kept_in_home(worktree: &Worktree) -> PathBuf {
    worktree.folder.join("installed-in-home")
}

fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).at(folder)?;
    entries
        .map(|entry| Ok(entry.at(folder)?.file_name().into()))
        .collect()
}
