//! File locks, which the system frees when their process dies.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use crate::error::{AtPath, Error, Result};

/// A reader that asks who holds a lock has it for an instant, so one try is not enough.
const TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

/// Held until it is dropped.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

/// Takes the lock at `path` in this process's name.
pub fn take(path: &Path) -> Result<Lock> {
    let mut file = open(path)?;
    for _ in 0..TRIES {
        if try_lock(&file).at(path)? {
            file.set_len(0).at(path)?;
            write!(file, "{}", std::process::id()).at(path)?;
            return Ok(Lock { _file: file });
        }
        std::thread::sleep(PAUSE);
    }
    Err(Error::RunInProgress {
        holder: holder(path),
    })
}

/// The process that holds the lock at `path`. It is 0 for one that has yet to write its id.
pub fn holder(path: &Path) -> Option<u32> {
    let file = File::open(path).ok()?;
    if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return None;
    }
    let pid = fs::read_to_string(path).ok();
    Some(pid.and_then(|pid| pid.parse().ok()).unwrap_or(0))
}

/// Takes the first of `numbers` that nobody holds. `folder` has a lock file for each.
pub fn take_number(
    folder: &Path,
    numbers: impl Iterator<Item = usize>,
) -> Result<Option<(usize, Lock)>> {
    fs::create_dir_all(folder).at(folder)?;
    for number in numbers {
        let file = open(&folder.join(number.to_string()))?;
        if try_lock(&file).at(folder)? {
            return Ok(Some((number, Lock { _file: file })));
        }
    }
    Ok(None)
}

fn open(path: &Path) -> Result<File> {
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .at(path)
}

fn try_lock(file: &File) -> std::io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
