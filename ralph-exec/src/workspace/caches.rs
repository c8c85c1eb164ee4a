//! Download caches of Ralph's own, so that confined code never writes what the user will run.
//!
//! Each project has one set for agents and one for checks. An agent's edit to a downloaded package
//! thus reaches no check.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ralph_core::ecosystem::{self, Seed};
use walkdir::WalkDir;

use super::pool::Purpose;
use crate::error::{AtPath, Result};
use crate::os::files::{self, unless_missing};
use crate::os::sandbox::home::Entry;
use crate::os::{Access, Confinement};

/// A link takes as much room as a file of this size. Tools also rewrite the small files that they
/// keep among their archives, such as locks and lists.
const SMALLEST_LINKED_BYTES: u64 = 4096;

/// What a run has done so far to fill the caches.
#[derive(Default)]
pub struct Filled {
    /// The hashes of the manifests for which a download was tried.
    pub tried: HashSet<u64>,
    /// The folders that are up to date in each set.
    pub seeded: HashSet<(Purpose, &'static str)>,
}

/// One set of caches, laid out as in a home folder.
pub struct Caches(pub PathBuf);

impl Caches {
    pub fn create(&self) -> Result<()> {
        for cache in ecosystem::home(|home| home.caches) {
            files::make_real_folder(&self.0, cache.as_ref())?;
        }
        Ok(())
    }

    /// Puts them in the place of the user's.
    pub fn give_to(&self, confinement: &mut Confinement) {
        confinement.allow(&self.0, Access::Write);
        let mut paths = ecosystem::home(|home| home.caches);
        paths.extend(ecosystem::home(|home| home.cache_locks));
        for path in paths {
            let link = Entry::Link(self.0.join(path));
            confinement.home_contents.put(path, link);
        }
    }

    /// Adds what the folder `source` has and its twin here lacks.
    pub fn take_in(&self, seed: &Seed, source: &Path) -> Result<()> {
        // What cannot be read is simply downloaded again.
        for entry in WalkDir::new(source).into_iter().flatten() {
            let within = entry
                .path()
                .strip_prefix(source)
                .expect("it was found there");
            let path = Path::new(seed.folder).join(within);
            if entry.path().is_dir() {
                files::make_real_folder(&self.0, &path)?;
                continue;
            }
            let Ok(original) = entry.path().metadata() else {
                continue;
            };
            let place = self.0.join(&path);
            let own = unless_missing(place.metadata()).at(&place)?;
            let is_older = |own: &fs::Metadata| own.modified().ok() < original.modified().ok();
            if own.is_some_and(|own| seed.is_immutable || !is_older(&own)) {
                continue;
            }
            files::remove(&place)?;
            if seed.is_immutable && original.len() >= SMALLEST_LINKED_BYTES {
                symlink(entry.path(), &place).at(&place)?;
            } else {
                fs::copy(entry.path(), &place).at(&place)?;
            }
        }
        Ok(())
    }

    /// The user may have emptied their own cache since, and no tool could write through such a link.
    pub fn remove_dead_links(&self, seed: &Seed) -> Result<()> {
        let folder = files::make_real_folder(&self.0, seed.folder.as_ref())?;
        for entry in WalkDir::new(folder).into_iter().flatten() {
            if entry.path_is_symlink() && !entry.path().exists() {
                files::remove(entry.path())?;
            }
        }
        Ok(())
    }
}
