//! The part of the file system that a confined command sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What a command may do with a file, or with a folder and all that is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It is not there.
    Hidden,
    /// It may be read and run.
    Read,
    /// It may be changed too.
    Write,
}

/// Rules by real path. The rule nearest to a file holds for it, and a file with none is hidden.
#[derive(Clone, Debug, Default)]
pub struct View {
    rules: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to those paths, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    /// A path that does not exist needs no rule. Of two rules for one path, the wider holds.
    pub fn set(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        if access != Access::Hidden && real != path {
            self.record_links(path);
        }
        let rule = self.rules.entry(real).or_insert(access);
        *rule = access.max(*rule);
    }

    fn record_links(&mut self, path: &Path) {
        for step in path.ancestors() {
            if let Ok(target) = step.read_link()
                && let (Some(folder), Some(name)) = (step.parent(), step.file_name())
                && let Ok(folder) = folder.canonicalize()
                && self
                    .links
                    .insert(folder.join(name), target.clone())
                    .is_none()
            {
                self.record_links(&folder.join(target));
            }
        }
    }

    /// What holds for a real path.
    pub fn access(&self, path: &Path) -> Access {
        let nearest = path.ancestors().find_map(|path| self.rules.get(path));
        nearest.copied().unwrap_or(Access::Hidden)
    }

    /// The rules that change anything, each after those of the folders above it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let rules = self.rules.iter();
        rules
            .map(|(path, access)| (path.as_path(), *access))
            .filter(|(path, access)| {
                path.parent()
                    .is_none_or(|above| self.access(above) != *access)
            })
    }

    /// The links that lie in hidden folders, and must be made anew.
    pub fn hidden_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        let links = self.links.iter();
        links.filter(|(place, _)| self.access(place) == Access::Hidden)
    }
}
