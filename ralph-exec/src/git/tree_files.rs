//! Showing trees to the rules of `ralph-core`, which know nothing of git.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use ralph_core::tree::ProjectFiles;
use ralph_core::{CommitId, TreeId};

use super::objects::{Listing, folder_and_name};
use super::repo::Repo;
use crate::error::{Error, Result};

/// Lets `read` look at the project's files in `commit`. If git fails meanwhile, that is the
/// result: a file that could not be read must not pass for one that is missing.
pub fn read_project<T>(
    repo: &Repo,
    commit: &CommitId,
    read: impl FnOnce(&dyn ProjectFiles) -> T,
) -> Result<T> {
    let files = TreeFiles {
        repo,
        tree: repo.objects.tree_of(commit)?,
        listings: RefCell::default(),
        failure: RefCell::new(None),
    };
    let answer = read(&files);
    match files.failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(answer),
    }
}

struct TreeFiles<'a> {
    repo: &'a Repo,
    tree: TreeId,
    /// The folders that have been read, since every ecosystem looks in the same few.
    listings: RefCell<HashMap<String, Rc<Listing>>>,
    failure: RefCell<Option<Error>>,
}

impl TreeFiles<'_> {
    /// `folder` is a path in the repository.
    fn listing(&self, folder: &str) -> Result<Rc<Listing>> {
        let mut listings = self.listings.borrow_mut();
        if !listings.contains_key(folder) {
            let listing = self.repo.objects.list_folder(&self.tree, folder)?;
            listings.insert(folder.into(), Rc::new(listing));
        }
        Ok(listings[folder].clone())
    }

    fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let listing = self.listing(&self.repo.project.to_repo(&folder.into()))?;
        let names = listing.keys().map(|name| String::from_utf8_lossy(name));
        Ok(names.map(String::from).collect())
    }

    fn text_of(&self, path: &str) -> Result<Option<String>> {
        let path = self.repo.project.to_repo(&path.into());
        let (folder, name) = folder_and_name(&path);
        match self.listing(folder)?.get(name.as_bytes()) {
            Some(entry) => self.repo.objects.text(entry),
            None => Ok(None),
        }
    }

    fn keep_failure<T: Default>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            T::default()
        })
    }
}

impl ProjectFiles for TreeFiles<'_> {
    fn read(&self, path: &str) -> Option<String> {
        self.keep_failure(self.text_of(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.keep_failure(self.names_in(folder))
    }
}
