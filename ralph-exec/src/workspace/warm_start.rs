//! Starting a new worktree with what the first checks installed and compiled.
//!
//! That is copied into a template, which no command ever runs in. A new worktree gets a copy of the
//! template before it gets any source, so all its source is newer than anything built from it.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::beside;
use crate::error::{AtPath, Result};
use crate::git::Worktree;
use crate::os::files::{self, name_of, names_in};

/// Scripts and lists of paths are smaller than this.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// The folders of a template.
const CACHES: &str = "caches";
const INSTALLS: &str = "installs";
const BESIDE: &str = "beside";
/// The folder in which a copy is made, so that one which is cut short is never used.
const UNFINISHED: &str = "unfinished";

/// What a worktree has that another can start with.
pub struct Portable {
    /// From the top of the worktree. They are copied as they are.
    pub caches: Vec<String>,
    /// Likewise, but their text may name the worktree.
    pub installs: Vec<String>,
}

/// The places of one worktree that an install may name.
#[derive(Serialize, Deserialize)]
pub struct Paths {
    /// The folder that holds the worktree.
    pub folder: PathBuf,
    /// Its download caches.
    pub caches: PathBuf,
}

pub struct Template {
    folder: PathBuf,
}

impl Template {
    /// The template among the worktrees in `root`.
    pub fn in_pool(root: &Path) -> Self {
        Self {
            folder: root.join("template"),
        }
    }

    /// Where it was made, unless it has not been made or the worktrees have been moved since.
    fn origin(&self) -> Option<Paths> {
        let origin: Paths = files::read_json_hint(&self.folder.join("origin"))?;
        let here = self.folder.canonicalize().ok()?;
        (origin.folder.parent() == here.parent()).then_some(origin)
    }

    pub fn exists(&self) -> bool {
        self.origin().is_some()
    }

    pub fn make(&self, worktree: &Worktree, portable: &Portable, origin: &Paths) -> Result<()> {
        files::remove(&self.folder)?;
        for (part, paths) in [(CACHES, &portable.caches), (INSTALLS, &portable.installs)] {
            for path in paths.iter().map(|path| path.trim_end_matches('/')) {
                let to = files::clear_place(&self.folder.join(part), path.as_ref())?;
                copy_all(&worktree.root.join(path), &to, &[])?;
            }
        }
        for name in beside::ALL {
            let from = worktree.folder.join(name);
            if from.exists() && !portable.installs.is_empty() {
                copy_all(&from, &self.folder.join(BESIDE).join(name), &[])?;
            }
        }
        fs::create_dir_all(&self.folder).at(&self.folder)?;
        files::write_json(&self.folder.join("origin"), origin)
    }

    /// `worktree` must have no files yet.
    pub fn copy_to(&self, worktree: &Worktree, own: &Paths) -> Result<()> {
        let Some(origin) = self.origin() else {
            return Ok(());
        };
        // Only the ends differ. They are plain letters, so no quoting of a whole path can hide them.
        let end = |paths: &Paths, within| format!("/{}/{within}/", name_of(&paths.folder));
        let caches = |paths: &Paths| format!("{}/", paths.caches.display());
        let renames = [
            (end(&origin, "tree"), end(own, "tree")),
            (end(&origin, "home"), end(own, "home")),
            (caches(&origin), caches(own)),
        ];

        let unfinished = worktree.folder.join(UNFINISHED);
        let (within, around) = (unfinished.join("within"), unfinished.join(BESIDE));
        for (part, to, renames) in [
            (CACHES, &within, &[][..]),
            (INSTALLS, &within, &renames),
            (BESIDE, &around, &renames),
        ] {
            fs::create_dir_all(to).at(to)?;
            if self.folder.join(part).exists() {
                copy_all(&self.folder.join(part), to, renames)?;
            }
        }
        for name in names_in(&within)? {
            fs::rename(within.join(&name), worktree.root.join(&name)).at(&worktree.root)?;
        }
        for name in beside::ALL {
            let moved = fs::rename(around.join(name), worktree.folder.join(name));
            files::unless_missing(moved).at(&worktree.folder)?;
        }
        files::remove(&unfinished)
    }
}

/// Copies a file, a link or a whole folder. In links and in text, each old name becomes its new one.
fn copy_all(from: &Path, to: &Path, renames: &[(String, String)]) -> Result<()> {
    let parent = to.parent().expect("a copy lies in a folder");
    fs::create_dir_all(parent).at(parent)?;
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry.map_err(std::io::Error::from).at(from)?;
        let original = entry.path();
        let within = original.strip_prefix(from).expect("it was found there");
        // Going through the components drops the slash that an empty path adds.
        let copy = PathBuf::from_iter(to.join(within).components());
        if entry.file_type().is_dir() {
            fs::create_dir_all(&copy).at(&copy)?;
        } else if entry.file_type().is_symlink() {
            let target = original.read_link().at(original)?;
            let renamed = target.to_str().and_then(|text| renamed(text, renames));
            symlink(renamed.map_or(target, PathBuf::from), &copy).at(&copy)?;
        } else if entry.file_type().is_file() {
            copy_file(original, &copy, renames).at(original)?;
        }
    }
    Ok(())
}

/// Build tools go by the times of files, so those are kept.
fn copy_file(from: &Path, to: &Path, renames: &[(String, String)]) -> std::io::Result<()> {
    let original = from.metadata()?;
    let mut modified = original.modified()?;
    let mut new_text = None;
    if !renames.is_empty() && original.len() <= MAX_REWRITTEN_BYTES {
        let text = String::from_utf8(fs::read(from)?).ok();
        new_text = text.and_then(|text| renamed(&text, renames));
    }
    if let Some(text) = new_text {
        fs::write(to, text)?;
        fs::set_permissions(to, original.permissions())?;
        // Python would otherwise use what it compiled from the old text.
        modified += Duration::from_secs(1);
    } else {
        fs::copy(from, to)?;
    }
    File::open(to)?.set_modified(modified)
}

/// `None` if the text has none of the old names.
fn renamed(text: &str, renames: &[(String, String)]) -> Option<String> {
    let mut changed: Option<String> = None;
    for (old, new) in renames {
        let text = changed.as_deref().unwrap_or(text);
        if text.contains(old) {
            changed = Some(text.replace(old, new));
        }
    }
    changed
}
