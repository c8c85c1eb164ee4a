//! A home folder for confined commands, which holds what their tools look for and nothing else.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use ralph_core::ecosystem;

use crate::error::{AtPath, Result};
use crate::os::files::{self, under_home};

/// Where macOS keeps what Linux has in `.cache`.
const MAC_CACHES: &str = "Library/Caches";

#[derive(Clone, Debug)]
pub enum Entry {
    Link(PathBuf),
    Text(String),
}

impl Entry {
    fn is_at(&self, place: &Path) -> bool {
        match self {
            Self::Link(target) => place.read_link().is_ok_and(|found| found == *target),
            Self::Text(text) => {
                let is_as_long =
                    |found: fs::Metadata| found.is_file() && found.len() == text.len() as u64;
                place.symlink_metadata().is_ok_and(is_as_long)
                    && fs::read(place).is_ok_and(|found| found == text.as_bytes())
            }
        }
    }
}

/// What such a folder holds, by the path within it.
#[derive(Clone, Debug, Default)]
pub struct Contents(BTreeMap<PathBuf, Entry>);

impl Contents {
    /// In place of any earlier entry at that path.
    pub fn put(&mut self, path: impl AsRef<Path>, entry: Entry) {
        let path = path.as_ref();
        if cfg!(target_os = "macos")
            && let Ok(name) = path.strip_prefix(".cache")
        {
            self.0
                .insert(Path::new(MAC_CACHES).join(name), entry.clone());
        }
        self.0.insert(path.into(), entry);
    }

    /// Puts the entries into `home`. One that lies behind a link is there already.
    pub fn write_to(&self, home: &Path) -> Result<()> {
        for (path, entry) in &self.0 {
            if path.ancestors().skip(1).any(|up| self.0.contains_key(up)) {
                continue;
            }
            if let Some(parent) = path.parent() {
                files::make_real_folder(home, parent)?;
            }
            let place = home.join(path);
            if entry.is_at(&place) {
                continue;
            }
            files::remove(&place)?;
            match entry {
                Entry::Link(target) => symlink(target, &place).at(&place)?,
                Entry::Text(text) => fs::write(&place, text).at(&place)?,
            }
        }
        Ok(())
    }

    /// Removes whatever is at `path` in `home`, apart from the entries and the folders that lead to
    /// them. Those are needed again at once, and cost more to make than to look at.
    pub fn remove_others(&self, home: &Path, path: &Path) -> Result<()> {
        if self.0.contains_key(path) {
            return Ok(());
        }
        let place = home.join(path);
        let is_usable_folder = place
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir() && found.mode() & 0o700 == 0o700);
        if !is_usable_folder || !self.0.keys().any(|entry| entry.starts_with(path)) {
            return files::remove(&place);
        }
        for name in files::names_in(&place)? {
            self.remove_others(home, &path.join(name))?;
        }
        Ok(())
    }
}

/// Where the user has what would be at `path` in their home folder, had no variable moved it.
pub fn of_user(path: &str) -> PathBuf {
    let mut moves = ecosystem::home(|home| home.moved_by);
    moves.sort_by_key(|(_, moved)| std::cmp::Reverse(moved.len()));
    for (variable, moved) in moves {
        if let Ok(rest) = Path::new(path).strip_prefix(moved)
            && let Some(place) = env::var_os(variable).filter(|place| !place.is_empty())
        {
            // Going through the components drops a last slash.
            return Path::new(&place).join(rest).components().collect();
        }
    }
    match path.strip_prefix(".cache/") {
        Some(name) if cfg!(target_os = "macos") && !under_home(path).exists() => {
            under_home(MAC_CACHES).join(name)
        }
        _ => under_home(path),
    }
}

/// The path within the user's home folder, if it lies there.
pub fn within_users(path: &Path) -> Option<&Path> {
    let within = path.strip_prefix(env::home_dir()?).ok()?;
    let is_plain = within.components().next().is_some() && !within.iter().any(|name| name == "..");
    is_plain.then_some(within)
}
