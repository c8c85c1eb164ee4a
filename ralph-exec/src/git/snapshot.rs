//! Reading a worktree's files into a tree. Commits, branches and the index there are ignored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ralph_core::TreeId;

use super::worktree::Worktree;
use crate::error::Result;
use crate::os::files;

/// A file that is not as it was when the worktree was last reset or read.
pub struct ChangedFile {
    /// From the top of the worktree. It need not be UTF-8.
    pub path: PathBuf,
    pub is_new: bool,
}

/// The changed, deleted and new files, the new ones last. Those that git ignores or that match
/// `excluded` are not new.
pub fn changed_files(worktree: &Worktree, excluded: &[String]) -> Result<Vec<ChangedFile>> {
    let mut new = vec!["ls-files", "-z", "-o", "--exclude-standard"];
    for pattern in excluded {
        new.extend(["-x", pattern]);
    }
    // Unlike `ls-files -m`, this looks at the files on all cores.
    let edited = [
        "diff",
        "--name-only",
        "--no-renames",
        "--ignore-submodules=dirty",
        "-z",
    ];
    // A file that was only touched is no change.
    let git = worktree.git.clone();
    let git = git.with_setting("diff.autoRefreshIndex=true");
    loop {
        let [edited, new] = git.side_by_side([&edited, &new])?;
        // A deleted file must leave the index before a folder of the same name can enter it.
        let changed = Vec::from_iter(listed(&edited, false).chain(listed(&new, true)));

        // A new folder with a repository of its own is listed as one entry, and its files would
        // be lost. So that repository goes, and the files are listed again.
        let mut has_nested_repository = false;
        for file in &changed {
            if file.path.as_os_str().as_bytes().ends_with(b"/") {
                files::remove(&worktree.root.join(&file.path).join(".git"))?;
                has_nested_repository = true;
            }
        }
        if !has_nested_repository {
            return Ok(changed);
        }
    }
}

fn listed(listing: &[u8], is_new: bool) -> impl Iterator<Item = ChangedFile> {
    let paths = listing.split(|byte| *byte == 0);
    let paths = paths.filter(|path| !path.is_empty());
    paths.map(move |path| ChangedFile {
        path: OsStr::from_bytes(path).into(),
        is_new,
    })
}

/// The worktree's tree, with `files` as they now are.
pub fn write_tree(worktree: &Worktree, files: &[ChangedFile]) -> Result<TreeId> {
    let mut paths = vec![];
    for file in files {
        paths.extend(file.path.as_os_str().as_bytes());
        paths.push(0);
    }
    let update = [
        "update-index",
        "--add",
        "--remove",
        "--replace",
        "-z",
        "--stdin",
    ];
    worktree.git.run_with_input(&update, &paths)?;
    Ok(worktree.git.run(&["write-tree"])?.into())
}
