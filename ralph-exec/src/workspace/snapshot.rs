//! Making a commit of the files in a worktree, less what must not land.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::evidence::{Objection, TestPaths, WrittenFile, objection_to};
use ralph_core::{CommitId, ProjectPath, RepoPath, regex};
use serde::{Deserialize, Serialize};

use super::screening::{added_secret, stored_bytes};
use crate::error::{AtPath, Result};
use crate::git::{self, ChangedFile, NewCommit, Repo, Worktree};
use crate::model::JobId;
use crate::os::files::{self, unless_missing};
use crate::os::secrets::Secrets;

/// Who is working in a worktree. It is kept beside the worktree meanwhile, so that the work can be
/// saved after a crash.
#[derive(Serialize, Deserialize)]
pub struct Occupant {
    pub job: JobId,
    /// The parent of the commit that will hold the work.
    pub base: CommitId,
    /// Commits that the files may equal, which are then used instead of a new one.
    pub known: Vec<CommitId>,
    /// The task's `files`, which may look like secrets.
    pub named: Vec<String>,
    /// The task's id and title, by which a person finds its saved work.
    #[serde(default)]
    pub task: String,
}

impl Occupant {
    /// For work that belongs to no job that Ralph knows of.
    pub fn without_job(base: CommitId, named: Vec<String>) -> Self {
        Self {
            job: JobId::NONE,
            base,
            known: vec![],
            named,
            task: String::new(),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = occupant_file(folder);
        fs::write(&path, serde_json::to_vec(self).at(&path)?).at(&path)
    }

    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        files::read_json(&occupant_file(folder))
    }

    pub(super) fn remove(folder: &Path) -> Result<()> {
        files::remove(&occupant_file(folder))
    }
}

/// Whether the worktree in `folder` may have work that is in no commit.
pub fn is_occupied(folder: &Path) -> bool {
    occupant_file(folder).exists()
}

fn occupant_file(folder: &Path) -> PathBuf {
    folder.join("occupant")
}

/// Which files are no part of the work.
pub struct SnapshotRules<'a> {
    pub tests: &'a TestPaths,
    /// Patterns for what tools generate, and for what is kept between tasks.
    pub excluded: Vec<String>,
    /// The files that Ralph copied in.
    pub copied: &'a BTreeSet<ProjectPath>,
    pub secrets: &'a Secrets,
}

pub struct Snapshot {
    pub commit: CommitId,
    /// Whether the files differ from those of every commit that the occupant knew.
    pub is_new: bool,
    /// Files that may not land as they are. The commit has them as they were, if at all.
    pub left_out: Vec<(ProjectPath, Objection)>,
}

pub fn snapshot(
    repo: &Repo,
    worktree: &Worktree,
    occupant: &Occupant,
    rules: &SnapshotRules,
) -> Result<Snapshot> {
    worktree.unlock()?;
    let changed = git::changed_files(worktree, &rules.excluded)?;
    let caches = cache_folders(&changed);
    let mut taken = vec![];
    let mut left_out = vec![];
    for file in changed {
        let path = repo
            .project
            .to_project(&file.path.to_string_lossy().as_ref().into());
        let on_disk = worktree.root.join(&file.path);
        let is_in_cache = caches.iter().any(|cache| file.path.starts_with(cache));
        if file.is_new && (is_in_cache || is_litter(&path, &on_disk, rules.copied)) {
            continue;
        }
        match screen(repo, worktree, &file, &path, occupant, rules)? {
            Some(objection) => left_out.push((path, objection)),
            None => taken.push(file),
        }
    }

    let tree = git::write_tree(worktree, &taken)?;
    for path in named_but_ignored(worktree, occupant, rules)? {
        left_out.push((repo.project.to_project(&path), Objection::Ignored));
    }
    // A known commit may have been pruned since a crash, and is then no match.
    let has_tree = |commit: &&CommitId| repo.objects.tree_of(commit).is_ok_and(|own| own == tree);
    let known = occupant.known.iter().find(has_tree);
    let commit = match known {
        Some(commit) => commit.clone(),
        None => NewCommit {
            tree: &tree,
            parents: &[&occupant.base],
            message: format!("Work of job {} {}", occupant.job, occupant.task).trim_end(),
            sign: false,
        }
        .store(&repo.objects)?,
    };
    Ok(Snapshot {
        commit,
        is_new: known.is_none(),
        left_out,
    })
}

/// Any other ignored file is taken for the output of a build, but the task asks for these.
fn named_but_ignored(
    worktree: &Worktree,
    occupant: &Occupant,
    rules: &SnapshotRules,
) -> Result<Vec<RepoPath>> {
    let mut written = vec![];
    for name in &occupant.named {
        let file = worktree.project.join(name);
        let is_within = !name.starts_with('/') && !name.contains("..");
        if is_within && file.is_file() && !rules.copied.contains(name.as_str()) {
            written.push(file.to_string_lossy().into_owned());
        }
    }
    if written.is_empty() {
        return Ok(vec![]);
    }
    let mut args = vec![
        "--literal-pathspecs",
        "ls-files",
        "-z",
        "-o",
        "-i",
        "--exclude-standard",
        "--",
    ];
    args.extend(written.iter().map(String::as_str));
    let listing = worktree.git.run(&args)?;
    Ok(listing.split_terminator('\0').map(RepoPath::from).collect())
}

/// Tools mark their caches with a file of this name.
fn cache_folders(changed: &[ChangedFile]) -> Vec<PathBuf> {
    changed
        .iter()
        .filter(|file| file.path.ends_with("CACHEDIR.TAG"))
        .filter_map(|file| file.path.parent())
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(PathBuf::from)
        .collect()
}

/// What Ralph copied in, and the empty stand-ins that claude's sandbox leaves when it is killed.
fn is_litter(path: &ProjectPath, on_disk: &Path, copied: &BTreeSet<ProjectPath>) -> bool {
    let stand_in = || {
        regex!(
            r"(?x) (^|/) \.( bash_profile | bashrc | gitconfig | gitmodules | idea | mcp\.json
                | profile | ripgreprc | vscode | zprofile | zshrc | claude/.* )$"
        )
    };
    let is_empty = on_disk.symlink_metadata().is_ok_and(|file| file.len() == 0);
    copied.contains(path) || (is_empty && stand_in().is_match(path))
}

fn screen(
    repo: &Repo,
    worktree: &Worktree,
    file: &ChangedFile,
    path: &ProjectPath,
    occupant: &Occupant,
    rules: &SnapshotRules,
) -> Result<Option<Objection>> {
    let on_disk = worktree.root.join(&file.path);
    let Some(metadata) = unless_missing(on_disk.symlink_metadata()).at(&on_disk)? else {
        return Ok(None);
    };
    // A secret can stand in a new name or in a link, which has no other content.
    let mut names = String::from(if file.is_new { path } else { "" });
    if metadata.is_symlink() {
        names += &on_disk.read_link().at(&on_disk)?.to_string_lossy();
    }
    for secret in rules.secrets.found_in(&names) {
        if !repo.holds_text(&occupant.base, secret)? {
            return Ok(Some(Objection::AddsSecret));
        }
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    let written = WrittenFile {
        path,
        is_new: file.is_new,
        bytes: stored_bytes(worktree, &file.path, metadata.len())?,
        is_listed: occupant.named.iter().any(|named| named == path.as_str()),
        adds: added_secret(repo, &on_disk, &occupant.base, rules.secrets)?,
    };
    Ok(objection_to(&written, rules.tests))
}
