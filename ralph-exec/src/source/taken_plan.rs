//! The plan as the run last took it in, and telling an edit of it from a switch or a stash.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use ralph_core::files::read_text;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::git::Repo;
use crate::os::files::{read_json, write_json};
use crate::store::RunFolder;

/// The texts of a plan's documents and specs.
#[derive(Clone, Serialize, Deserialize)]
pub struct TakenPlan {
    /// The user's branch at the time, unless they were on none.
    branch: Option<String>,
    /// The plan's file or folder. Paths start at the top of the repository, unless they lie outside.
    path: PathBuf,
    texts: BTreeMap<PathBuf, String>,
}

impl TakenPlan {
    pub(super) fn new<'a>(
        repo: &Repo,
        path: &Path,
        texts: impl Iterator<Item = (&'a PathBuf, &'a String)>,
    ) -> Result<Self> {
        let stored = |path: &Path| {
            let path = without_dots(path);
            path.strip_prefix(&repo.root).unwrap_or(&path).to_owned()
        };
        Ok(Self {
            branch: repo.current_branch()?,
            path: stored(path),
            texts: texts
                .map(|(path, text)| (stored(path), text.clone()))
                .collect(),
        })
    }

    pub fn read(run: &RunFolder) -> Result<Option<Self>> {
        read_json(&run.taken_plan())
    }

    pub(super) fn write(&self, run: &RunFolder) -> Result<()> {
        write_json(&run.taken_plan(), self)
    }

    /// Its files, from the top of the repository.
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.texts.into_keys().collect()
    }

    /// Whether the file or folder at `path` is this plan, moved there.
    pub fn has_moved_to(&self, repo: &Repo, path: &Path) -> bool {
        let mut documents = self.texts.iter().filter_map(|(own, text)| {
            let within = own.strip_prefix(&self.path).ok()?;
            Some((path.join(within).components().collect::<PathBuf>(), text))
        });
        !repo.root.join(&self.path).exists()
            && documents.all(|(moved, text)| read_text(&moved).is_ok_and(|found| found == *text))
    }

    /// Why the user's copy is not this plan, if the reason is anything but an edit.
    pub(super) fn displacement(&self, repo: &Repo, path: &Path) -> Result<Option<&'static str>> {
        if !path.exists() {
            return Ok(Some("your copy of the plan is gone"));
        }
        if repo.root.join(&self.path) != path {
            return Ok(None);
        }
        for (file, text) in &self.texts {
            let on_disk = read_text(&repo.root.join(file)).ok();
            if file.is_absolute() || on_disk.as_ref() == Some(text) {
                continue;
            }
            let committed = text_in(repo, "HEAD", file)?;
            let is_as_committed = on_disk.as_deref().map(comparable) == committed;
            if repo.current_branch()? != self.branch
                && (is_as_committed || self.own_branch_differs(repo, file, &committed)?)
            {
                return Ok(Some("a switch of branch has changed your copy of the plan"));
            }
            if is_as_committed && is_stashed(repo, file, text)? {
                return Ok(Some("your changes to the plan are in a stash"));
            }
        }
        Ok(None)
    }

    /// If so, an edit on the present branch is an edit of another version.
    fn own_branch_differs(
        &self,
        repo: &Repo,
        file: &Path,
        committed: &Option<String>,
    ) -> Result<bool> {
        let Some(name) = &self.branch else {
            return Ok(false);
        };
        match repo.branch(name)? {
            Some(branch) => Ok(text_in(repo, &branch.tip, file)? != *committed),
            None => Ok(false),
        }
    }

    /// Writes its files under `folder`, each with its whole path, and gives the plan's path there.
    pub(super) fn restore(&self, repo: &Repo, folder: &Path) -> Result<PathBuf> {
        let copy_of = |path: &Path| {
            let original = repo.root.join(path);
            folder.join(original.strip_prefix("/").unwrap_or(&original))
        };
        // Specs must lie within the plan's repository.
        fs::create_dir(folder.join(".git")).at(folder)?;
        for (path, text) in &self.texts {
            let copy = copy_of(path);
            fs::create_dir_all(copy.with_file_name("")).at(&copy)?;
            fs::write(&copy, text).at(&copy)?;
        }
        Ok(copy_of(&self.path))
    }
}

fn is_stashed(repo: &Repo, file: &Path, text: &str) -> Result<bool> {
    for stash in repo.git.run(&["stash", "list", "--format=%H"])?.lines() {
        // Its third parent holds the untracked files.
        for revision in [stash.to_owned(), format!("{stash}^3")] {
            let was_committed = || text_in(repo, &format!("{stash}^1"), file);
            let stashed = text_in(repo, &revision, file)?;
            if stashed == Some(comparable(text)) && stashed != was_committed()? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn text_in(repo: &Repo, revision: &str, file: &Path) -> Result<Option<String>> {
    let name = format!("{revision}:{}", file.display());
    let text = repo.git.ask(&["cat-file", "blob", &name])?;
    Ok(text.as_deref().map(comparable))
}

/// Git may change the ends of lines.
fn comparable(text: &str) -> String {
    text.replace('\r', "").trim_end().into()
}

/// `path` with each `..` taken as it reads.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
