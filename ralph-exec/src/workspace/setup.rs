//! Installing a worktree's dependencies, once for each state of its manifests.

use std::fs;
use std::path::PathBuf;

use ralph_core::checks::Instrumented;
use ralph_core::evidence::Refusal;
use ralph_core::results::Exit;
use ralph_core::{CommitId, ecosystem, regex};

use super::prepared::PreparedWorktree;
use super::shell::Shell;
use crate::error::{AtPath, GateError, Result};
use crate::git::{self, Repo, Worktree};
use crate::model::Setup;
use crate::os::files;

/// The command that installs the dependencies of the project in `commit`, if it needs one.
pub fn setup_command(repo: &Repo, commit: &CommitId, setup: &Setup) -> Result<Option<String>> {
    match setup {
        Setup::Detect => Ok(git::read_project(repo, commit, ecosystem::detect)?.setup),
        Setup::Command(command) => Ok(Some(command.clone())),
        Setup::Skip => Ok(None),
    }
}

/// Runs `command`, unless it last ran here with the same number, manifests and lock files.
pub fn install_dependencies(
    place: &PreparedWorktree,
    shell: &Shell,
    command: &str,
) -> Result<(), GateError> {
    let stamp = stamp(place, command)?;
    let stamp_file = place.worktree.folder.join("set-up");
    if files::read_text(&stamp_file)?.as_ref() == Some(&stamp) {
        return Ok(());
    }
    // An install that fails half-way must not pass for the earlier one.
    files::remove(&stamp_file)?;

    let script = Instrumented {
        command: command.into(),
        ..Instrumented::default()
    };
    let run = shell.run(place, &place.confinement, command, &script)?;
    if run.exit != Exit::Code(0) {
        return Err(Refusal::SetUpFailed(Box::new(Refusal::of_check(&run))).into());
    }
    remember_what_is_installed(&place.worktree)?;
    fs::write(&stamp_file, stamp).at(&stamp_file)?;
    Ok(())
}

/// All that an install depends on.
fn stamp(place: &PreparedWorktree, command: &str) -> Result<String> {
    let index = place.worktree.git.run(&["ls-files", "-s", "-z"])?;
    let is_dependency_file = |entry: &&str| {
        let path = entry.split_once('\t').map(|(_, path)| path.into());
        path.is_some_and(|path| ecosystem::is_dependency_file(&path))
    };
    let manifests: String = index.split('\0').filter(is_dependency_file).collect();
    Ok(format!("{manifests}{command}{}", place.number))
}

/// The ignored files that are there just after the set-up command are spared from later cleaning.
fn remember_what_is_installed(worktree: &Worktree) -> Result<()> {
    let ignored = worktree.git.run(&[
        "ls-files",
        "-z",
        "-o",
        "-i",
        "--exclude-standard",
        "--directory",
    ])?;
    let never_kept = ecosystem::places(|places| places.never_kept);
    let mut patterns = String::new();
    for path in ignored.split_terminator('\0') {
        if !never_kept.iter().any(|name| path.contains(name)) {
            let literal = regex!(r"[*?\[\\]").replace_all(path, r"\$0");
            patterns += &format!("/{literal}\n");
        }
    }
    let path = installed_list(worktree);
    fs::write(&path, patterns).at(&path)
}

/// Patterns for what the set-up command made in this worktree.
pub(super) fn installed_patterns(worktree: &Worktree) -> Result<Vec<String>> {
    Ok(match files::read_text(&installed_list(worktree))? {
        Some(list) => list.lines().map(String::from).collect(),
        None => vec![],
    })
}

fn installed_list(worktree: &Worktree) -> PathBuf {
    worktree.folder.join("installed")
}
