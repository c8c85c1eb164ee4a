//! How long what commands put in their home folder lasts.

use std::path::{Path, PathBuf};

use super::beside::{HOME, KEPT_IN_HOME};
use crate::error::Result;
use crate::git::Worktree;
use crate::os::files::{self, names_in};
use crate::os::sandbox::home::Contents;

/// Where tools that Ralph does not know keep their downloads, on Linux and on macOS.
const ALWAYS_KEPT_IN_HOME: [&str; 2] = [".cache", "Library"];

/// What the set-up command has put there lasts as long as the rest of its work.
pub fn keep_as_it_is(worktree: &Worktree, home: &Path) -> Result<()> {
    files::write_json(&kept_in_home(worktree), &names_in(home)?)
}

pub fn as_it_is(worktree: &Worktree) -> Result<PathBuf> {
    files::make_real_folder(&worktree.folder, HOME.as_ref())
}

/// The home folder, with no more than `contents` and what is kept. Nothing that one command left
/// there may be what makes a later check pass.
pub fn emptied(worktree: &Worktree, contents: &Contents) -> Result<PathBuf> {
    let home = as_it_is(worktree)?;
    let mut kept = Vec::from(ALWAYS_KEPT_IN_HOME.map(PathBuf::from));
    kept.extend(
        files::read_json_hint::<Vec<PathBuf>>(&kept_in_home(worktree))
            .into_iter()
            .flatten(),
    );
    for name in names_in(&home)? {
        if !kept.contains(&name) {
            contents.remove_others(&home, &name)?;
        }
    }
    Ok(home)
}

fn kept_in_home(worktree: &Worktree) -> PathBuf {
    worktree.folder.join(KEPT_IN_HOME)
}
