//! New files that never land: secrets, and very large ones.

use super::paths::TestPaths;
use crate::files::{has_secret_name, holds_secret};
use crate::ids::ProjectPath;

const MAX_BYTES: u64 = 10 << 20;

/// A file that an agent or a person has added.
#[derive(Debug)]
pub struct NewFile<'a> {
    /// Where it is.
    pub path: &'a ProjectPath,
    /// Its size.
    pub bytes: u64,
    /// Whether the task's `files` name it.
    pub is_listed: bool,
}

/// Whether a new file may be committed. `read` gives its text, and is not called for a large one.
pub fn may_land<E>(
    file: &NewFile<'_>,
    tests: &TestPaths,
    read: impl FnOnce() -> Result<String, E>,
) -> Result<bool, E> {
    if file.bytes > MAX_BYTES {
        return Ok(false);
    }
    let is_fixture = tests.contains(file.path);
    // A task may need a key as a fixture, and then says so.
    if is_fixture && file.is_listed {
        return Ok(true);
    }
    if !is_fixture && has_secret_name(file.path) {
        return Ok(false);
    }
    Ok(!holds_secret(&read()?))
}
