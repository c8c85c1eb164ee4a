//! Small file operations that tell a missing file from one that cannot be read.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use ralph_core::files::write_atomically;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{AtPath, Error, Result};

/// `None` in place of the error that says that there is nothing at the path.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// What is in a folder, in order. Hidden names are left out, as files that are still being written
/// have those. A folder that does not exist has nothing in it.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(listing) = unless_missing(fs::read_dir(folder)).at(folder)? else {
        return Ok(vec![]);
    };
    let mut paths = vec![];
    for entry in listing {
        let entry = entry.at(folder)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The names of all that is in a folder, hidden or not.
pub fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).at(folder)?;
    entries
        .map(|entry| Ok(entry.at(folder)?.file_name().into()))
        .collect()
}

/// The last part of a path. `/` has none.
pub fn name_of(path: &Path) -> String {
    match path.file_name() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => String::new(),
    }
}

/// Where `path` leads, if that is a regular file in `folder`. Confined code could have made it a link
/// that leads out of the sandbox.
pub fn regular_file_within(path: &Path, folder: &Path) -> Option<PathBuf> {
    let file = path.canonicalize().ok()?;
    (file.starts_with(folder.canonicalize().ok()?) && file.is_file()).then_some(file)
}

/// The text of a file, if there is one.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = unless_missing(fs::read(path)).at(path)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The value in a file, if there is one.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = unless_missing(fs::read(path)).at(path)? else {
        return Ok(None);
    };
    match serde_json::from_slice(&bytes) {
        Ok(value) => Ok(Some(value)),
        // The parser's message is left out, because it can quote a secret from the file.
        Err(_) => Err(Error::FileDamaged(path.into())),
    }
}

/// As [`read_json`], for a file that only saves time or repetition. One that cannot be read is
/// traced and done without.
pub fn read_json_hint<T: DeserializeOwned>(path: &Path) -> Option<T> {
    read_json(path).unwrap_or_else(|error| {
        tracing::warn!(%error, "going on without this file");
        None
    })
}

/// Replaces a file in one step, and returns once it is on disk.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value).at(path)?;
    write_atomically(path, json).at(path)
}

/// Writes a file that only the user can read and run, in place of whatever was there.
pub fn write_program(path: &Path, text: &str) -> Result<()> {
    remove(path)?;
    let mut options = fs::OpenOptions::new();
    let file = options.write(true).create_new(true).mode(0o700).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .at(path)
}

/// Removes a file, a link or a whole folder, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(file) if file.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Tools leave read-only folders, as Go does in its caches.
            Command::new("chmod")
                .args(["-R", "u+rwx"])
                .arg(path)
                .output()?;
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    unless_missing(removed).at(path)?;
    Ok(())
}

/// When a file was last written, unless it is missing or out of reach.
pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// The bytes that are free on the disk that holds `folder`.
pub fn free_bytes(folder: &Path) -> Result<u128> {
    let disk = nix::sys::statvfs::statvfs(folder).at(folder)?;
    Ok(u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()))
}

/// `path` itself if it is absolute, and otherwise under the home folder. With no home folder, it
/// stays relative.
pub fn under_home(path: &str) -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    home.join(path.trim_start_matches("~/"))
}

/// Makes `root/path` a real folder. Confined code may have left links on the way there, which
/// would carry what Ralph writes to any place.
pub fn make_real_folder(root: &Path, path: &Path) -> Result<PathBuf> {
    let mut folder = root.to_owned();
    for name in path {
        folder.push(name);
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&folder)?;
            fs::create_dir_all(&folder).at(&folder)?;
        }
    }
    Ok(folder)
}

/// Makes `root/path` free for a new file, with only real folders on the way there.
pub fn clear_place(root: &Path, path: &Path) -> Result<PathBuf> {
    if let Some(parent) = path.parent() {
        make_real_folder(root, parent)?;
    }
    let place = root.join(path);
    remove(&place)?;
    Ok(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_is_not_a_missing_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        assert!(matches!(read_json::<u8>(&path), Ok(None)));

        fs::write(&path, "{").unwrap();
        let error = read_json::<u8>(&path).unwrap_err();
        assert!(matches!(error, Error::FileDamaged(named) if named == path));
    }
}
