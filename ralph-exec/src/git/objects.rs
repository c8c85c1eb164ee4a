//! The repository's commits, trees and files, with no checkout.
//!
//! The rules read many small objects, so gix reads them in this process. Git itself writes them,
//! and so the repository's filters and settings apply.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use gix_hash::ObjectId;
use gix_object::{CommitRef, Find, FindHeader, Kind, TreeRefIter};
use gix_odb::Store;
use ralph_core::{CommitId, RepoPath, TreeId};

use super::command::Git;
use crate::error::{AtPath, Error, Result};

/// A larger file is known by its hash alone.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// One entry of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub(super) const FILE: &str = "100644";
    pub(super) const EXECUTABLE: &str = "100755";
    pub(super) const TREE: &str = "040000";
    const SUBMODULE: &str = "160000";

    pub fn is_executable(&self) -> bool {
        self.mode == Self::EXECUTABLE
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == Self::SUBMODULE
    }

    pub fn is_tree(&self) -> bool {
        self.mode == Self::TREE
    }

    pub(super) fn as_tree(&self) -> Option<TreeId> {
        self.is_tree().then(|| self.id.as_str().into())
    }

    pub(super) fn kind(&self) -> &'static str {
        match self.mode.as_str() {
            Self::TREE => "tree",
            Self::SUBMODULE => "commit",
            _ => "blob",
        }
    }
}

/// The entries of one tree, by name. Git's names are bytes.
pub type Listing = BTreeMap<Vec<u8>, Entry>;

/// The parts of a commit that Ralph reads.
pub struct Commit {
    pub tree: TreeId,
    pub first_parent: Option<CommitId>,
    pub message: String,
}

pub struct Objects {
    pub(super) git: Git,
    store: Arc<Store>,
}

impl Objects {
    /// `format` is what `git rev-parse --show-object-format` prints.
    pub(super) fn open(git: Git, common_dir: &Path, format: &str) -> Result<Self> {
        let folder = common_dir.join("objects");
        let hash = format.parse().map_err(|_| Error::Git {
            command: "rev-parse".into(),
            message: format!("Ralph cannot read objects in the format {format}"),
        })?;
        let options = gix_odb::store::init::Options {
            current_dir: Some(common_dir.into()),
            ..Default::default()
        };
        let no_replacements = &mut std::iter::empty();
        let store = Store::at_opts(folder.clone(), hash, no_replacements, options).at(folder)?;
        Ok(Self {
            git,
            store: Arc::new(store),
        })
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(self.commit(commit)?.tree)
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let bytes = self.read(Kind::Commit, id)?;
        let commit = CommitRef::from_bytes(&bytes, self.store.object_hash())
            .map_err(|error| unreadable(id, error))?;
        Ok(Commit {
            tree: commit.tree.to_string().into(),
            first_parent: commit
                .parents
                .first()
                .map(|parent| parent.to_string().into()),
            message: commit.message.to_string(),
        })
    }

    pub(super) fn list(&self, tree: &TreeId) -> Result<Listing> {
        let bytes = self.read(Kind::Tree, tree)?;
        let mut listing = Listing::new();
        for stored in TreeRefIter::from_bytes(&bytes, self.store.object_hash()) {
            let stored = stored.map_err(|error| unreadable(tree, error))?;
            let entry = Entry {
                // Old versions of git stored modes such as 100664, which now count as 100644.
                mode: format!("{:06o}", stored.mode.kind() as u16),
                id: stored.oid.to_string(),
            };
            listing.insert(stored.filename.to_vec(), entry);
        }
        Ok(listing)
    }

    /// What is in the folder at `path`, which is nothing if there is no such folder. The empty
    /// path is the tree itself.
    pub(super) fn list_folder(&self, tree: &TreeId, path: &str) -> Result<Listing> {
        let mut listing = self.list(tree)?;
        for name in path.split('/').filter(|name| !name.is_empty()) {
            match listing.get(name.as_bytes()).and_then(Entry::as_tree) {
                Some(inner) => listing = self.list(&inner)?,
                None => return Ok(Listing::new()),
            }
        }
        Ok(listing)
    }

    /// What is at `path`.
    pub fn entry(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        let (folder, name) = folder_and_name(path);
        Ok(self.list_folder(tree, folder)?.remove(name.as_bytes()))
    }

    /// The text of the file at `path`, unless there is none, or it is too large or is not text.
    pub fn file(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<String>> {
        let Some(entry) = self.entry(tree, path)? else {
            return Ok(None);
        };
        self.text(&entry)
    }

    /// The text of a file or a link, unless it is too large or is not text.
    pub(super) fn text(&self, entry: &Entry) -> Result<Option<String>> {
        let is_too_large = |size| size > MAX_TEXT_BYTES;
        if entry.kind() != "blob" || self.stored_size(&entry.id)?.is_some_and(is_too_large) {
            return Ok(None);
        }
        let bytes = self.read(Kind::Blob, &entry.id)?;
        if is_too_large(bytes.len() as u64) {
            return Ok(None);
        }
        Ok(String::from_utf8(bytes).ok())
    }

    /// The size of an object, unless this clone lacks it.
    pub(super) fn stored_size(&self, id: &str) -> Result<Option<u64>> {
        let header = self.store.to_cache_arc().try_header(&parse_id(id)?);
        let header = header.map_err(|error| unreadable(id, error))?;
        Ok(header.map(|header| header.size))
    }

    fn read(&self, kind: Kind, id: &str) -> Result<Vec<u8>> {
        let mut buffer = vec![];
        match self
            .store
            .to_cache_arc()
            .try_find(&parse_id(id)?, &mut buffer)
        {
            Ok(Some(object)) => Ok(object.data.to_vec()),
            // Only git can fetch what a partial clone lacks.
            Ok(None) => self.git.bytes(&["cat-file", &kind.to_string(), id], &[]),
            Err(error) => Err(unreadable(id, error)),
        }
    }

    /// Stores `text` as git would store a file at `path`, with its filters and line-ending rules.
    pub fn store(&self, path: &RepoPath, text: &str) -> Result<Entry> {
        let args = ["hash-object", "-w", "--stdin", "--path", path];
        Ok(Entry {
            mode: Entry::FILE.into(),
            id: self.git.run_with_input(&args, text.as_bytes())?,
        })
    }

    pub fn empty_tree(&self) -> Result<TreeId> {
        self.store_tree(Listing::new())
    }

    pub(super) fn store_tree(&self, listing: Listing) -> Result<TreeId> {
        let mut request = vec![];
        for (name, entry) in &listing {
            request.extend(format!("{} {} {}\t", entry.mode, entry.kind(), entry.id).bytes());
            request.extend(name);
            request.push(0);
        }
        let args = ["mktree", "-z", "--missing"];
        Ok(self.git.run_with_input(&args, &request)?.into())
    }
}

pub(super) fn folder_and_name(path: &RepoPath) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn parse_id(id: &str) -> Result<ObjectId> {
    ObjectId::from_hex(id.as_bytes()).map_err(|error| unreadable(id, error))
}

fn unreadable(id: &str, cause: impl Display) -> Error {
    Error::UnreadableObject {
        id: id.into(),
        cause: cause.to_string(),
    }
}
