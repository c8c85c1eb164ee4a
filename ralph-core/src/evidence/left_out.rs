//! Files that never land: those that add a secret, and very large new ones.

use serde::{Deserialize, Serialize};

use super::paths::TestPaths;
use crate::files::has_secret_name;
use crate::ids::ProjectPath;
use crate::text::some_of;

/// The size of the largest new file that may land, as git stores it.
pub const MAX_NEW_FILE_BYTES: u64 = 10 << 20;

/// A file that an agent or a person has added or changed.
#[derive(Debug)]
pub struct WrittenFile<'a> {
    /// Where it is.
    pub path: &'a ProjectPath,
    /// Whether it was added.
    pub is_new: bool,
    /// Its size in git, which for a file in LFS is that of its pointer.
    pub bytes: u64,
    /// Whether the task's `files` name it.
    pub is_listed: bool,
    /// The worst that it holds and the base does not.
    pub adds: Option<AddedSecret>,
}

/// A kind of secret. The worse comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddedSecret {
    /// It has the form of a private key or a token, and may be made up.
    ByItsForm,
    /// It is the value of one of the user's own variables or logins.
    OfTheUser,
}

/// Why a file may not land.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Objection {
    #[error("is over 10 MiB")]
    TooLarge,
    #[error("is named like a store of secrets")]
    SecretName,
    #[error("adds a secret")]
    AddsSecret,
    #[error("is ignored by git")]
    Ignored,
}

/// What keeps a file from being committed as it now is, if anything does.
pub fn objection_to(file: &WrittenFile<'_>, tests: &TestPaths) -> Option<Objection> {
    let is_fixture = tests.contains(file.path);
    if file.is_new && file.bytes > MAX_NEW_FILE_BYTES {
        return Some(Objection::TooLarge);
    }
    // direnv's script is often committed, and is judged by what it holds.
    let is_store = has_secret_name(file.path) && file.path.file_name() != ".envrc";
    if file.is_new && !is_fixture && is_store {
        return Some(Objection::SecretName);
    }
    match file.adds? {
        // A task may need a key as a fixture, and then says so.
        AddedSecret::ByItsForm if is_fixture && file.is_listed => None,
        AddedSecret::ByItsForm | AddedSecret::OfTheUser => Some(Objection::AddsSecret),
    }
}

/// Each file with its objection, in words.
pub fn list_objections(files: &[(ProjectPath, Objection)]) -> String {
    some_of(&Vec::from_iter(
        files
            .iter()
            .map(|(path, objection)| format!("{path} {objection}")),
    ))
}
