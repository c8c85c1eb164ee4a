//! Giving a worktree the submodules that the user has checked out, and no others.

use std::fs;
use std::path::Path;
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};

use super::command::Git;
use crate::error::{Error, Result};
use crate::os::files;

const TIME_LIMIT: Duration = Duration::from_mins(30);

/// `git` and `git_dir` are those of the worktree at `root`, and `users` is the user's checkout.
pub fn update(git: &Git, root: &Path, git_dir: &Path, users: &Path) -> Result<()> {
    if !root.join(".gitmodules").is_file() {
        return Ok(());
    }
    remove_forged(git, root, &git_dir.join("modules"))?;
    update_within(root, users)
}

/// Each comes from the user's own clone of it, so that no network and no login is needed.
fn update_within(own: &Path, users: &Path) -> Result<()> {
    if !own.join(".gitmodules").is_file() {
        return Ok(());
    }
    let git = Git::new(own);
    let list = [
        "config",
        "-z",
        "-f",
        ".gitmodules",
        "--get-regexp",
        r"^submodule\..*\.path$",
    ];
    for setting in git.run_allowing_status_1(&list, &[])?.split('\0') {
        let Some((submodule, path)) = setting.split_once(".path\n") else {
            continue;
        };
        let clone = users.join(path);
        if !clone.join(".git").exists() || !is_submodule(&git, path)? {
            continue;
        }
        let url = Git::new(&clone).run(&["rev-parse", "--absolute-git-dir"])?;
        let from_clone = git.clone().with_setting(format!("{submodule}.url={url}"));
        let update = [
            "submodule",
            "update",
            "--init",
            "--force",
            "--checkout",
            "--",
            path,
        ];
        let updated = from_clone
            .with_setting("protocol.file.allow=always")
            .run_within(&update, TIME_LIMIT)?;
        if !updated.succeeded() {
            return Err(Error::Git {
                command: "submodule update".into(),
                message: updated.complaint(),
            });
        }
        update_within(&own.join(path), &clone)?;
    }
    Ok(())
}

/// `.gitmodules` may name any path, and an agent may have written it.
fn is_submodule(git: &Git, path: &str) -> Result<bool> {
    let entry = git.ask(&["--literal-pathspecs", "ls-files", "--stage", "--", path])?;
    Ok(entry.is_some_and(|entry| entry.starts_with("160000 ") && entry.lines().count() == 1))
}

/// A submodule's `.git` lies within reach of confined code, and git is about to obey the settings that
/// it leads to. A submodule whose `.git` leads out of `modules` is checked out anew.
fn remove_forged(git: &Git, root: &Path, modules: &Path) -> Result<()> {
    let index = git.run(&["ls-files", "-z", "--stage"])?;
    let submodules = index
        .split('\0')
        .filter(|entry| entry.starts_with("160000 "))
        .filter_map(|entry| entry.split_once('\t'));
    let is_forged = |link: &DirEntry| {
        let pointer = fs::read_to_string(link.path()).ok();
        let target = pointer
            .as_deref()
            .and_then(|text| text.strip_prefix("gitdir: "));
        let target = target.map(|target| link.path().with_file_name(target.trim_end()));
        let real = target.and_then(|target| target.canonicalize().ok());
        !link.file_type().is_file() || !real.is_some_and(|real| real.starts_with(modules))
    };
    for (_, path) in submodules {
        let folder = root.join(path);
        let mut links = WalkDir::new(&folder).into_iter().flatten();
        if links.any(|entry| entry.file_name() == ".git" && is_forged(&entry)) {
            files::remove(&folder)?;
        }
    }
    Ok(())
}
