//! Telling a file that is absent from one that cannot be read.

use std::io::{self, ErrorKind};
use std::path::Path;

/// Turns "there is no such file" into `None`, and keeps every other error.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
            _ => Err(error),
        },
    }
}

/// Whether nothing is at `path`. Unlike with `!path.exists()`, a broken link and a file in a
/// folder that cannot be entered do not count, so that reading them reports the fault.
pub fn is_absent(path: &Path) -> bool {
    matches!(if_present(path.symlink_metadata()), Ok(None))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_unreadable_file_is_not_an_absent_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        assert!(matches!(if_present(fs::read_to_string(&path)), Ok(None)));
        fs::write(&path, b"\xff").unwrap();
        assert!(if_present(fs::read_to_string(&path)).is_err());
    }

    #[test]
    fn a_broken_link_is_not_absent() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("link");
        assert!(is_absent(&path));
        std::os::unix::fs::symlink("nowhere", &path).unwrap();
        assert!(!is_absent(&path));
    }
}
