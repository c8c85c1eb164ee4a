//! Files that never land: those that add a secret, and very large new ones.

use super::paths::TestPaths;
use crate::files::has_secret_name;
use crate::ids::ProjectPath;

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

/// Whether a file may be committed as it now is.
pub fn may_land(file: &WrittenFile<'_>, tests: &TestPaths) -> bool {
    let is_fixture = tests.contains(file.path);
    if file.is_new && file.bytes > MAX_NEW_FILE_BYTES {
        return false;
    }
    if file.is_new && !is_fixture && has_secret_name(file.path) {
        return false;
    }
    match file.adds {
        None => true,
        // A task may need a key as a fixture, and then says so.
        Some(AddedSecret::ByItsForm) => is_fixture && file.is_listed,
        Some(AddedSecret::OfTheUser) => false,
    }
}
