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
    let mut args = vec!["ls-files", "-z", "-t", "-m", "-o", "--exclude-standard"];
    for pattern in excluded {
        args.extend(["-x", pattern]);
    }
    loop {
        let listing = worktree.git.bytes(&args, &[])?;
        let entries = listing.split(|byte| *byte == 0);
        let mut changed: Vec<ChangedFile> = entries.filter_map(parse_entry).collect();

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
            // A deleted file must leave the index before a folder of the same name can enter it.
            changed.sort_by_key(|file| file.is_new);
            return Ok(changed);
        }
    }
}

/// Reads a letter, which is `?` for a new file, a space and the path.
fn parse_entry(entry: &[u8]) -> Option<ChangedFile> {
    let [letter, b' ', path @ ..] = entry else {
        return None;
    };
    Some(ChangedFile {
        path: OsStr::from_bytes(path).into(),
        is_new: *letter == b'?',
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
