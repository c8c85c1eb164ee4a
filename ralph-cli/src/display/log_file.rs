//! Reading a log while a job is still writing it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ralph_core::text::printable;

use crate::files::if_present;

/// The last `bytes` of a log, or nothing if the job has yet to write one.
///
/// A log that cannot be read must not take down the display that shows it, so the reason takes
/// the place of its text.
pub fn tail(path: &Path, bytes: u64) -> String {
    match if_present(read_tail(path, bytes)) {
        Ok(Some(tail)) => printable(&String::from_utf8_lossy(&tail)),
        Ok(None) => String::new(),
        Err(error) => printable(&format!("(cannot read {}: {error})", path.display())),
    }
}

/// The last line within the last `bytes` of a log.
pub fn last_line(path: &Path, bytes: u64) -> String {
    tail(path, bytes).lines().last().unwrap_or("").to_owned()
}

fn read_tail(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(bytes);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail)?;
    Ok(tail)
}

/// Gives a log's text piece by piece, as it grows.
pub struct LogReader {
    path: PathBuf,
    offset: u64,
}

impl LogReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// What the log has gained since the last call, or `None` while there is no log.
    pub fn read_new(&mut self) -> io::Result<Option<String>> {
        let Some(mut file) = if_present(File::open(&self.path))? else {
            return Ok(None);
        };
        // A log that is full is set aside, and a new one takes its name.
        if file.metadata()?.len() < self.offset {
            self.offset = 0;
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut new = Vec::new();
        file.read_to_end(&mut new)?;
        self.offset += new.len() as u64;
        Ok(Some(printable(&String::from_utf8_lossy(&new))))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_missing_log_is_empty_and_an_unreadable_one_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        assert_eq!(tail(&path, 100), "");
        fs::create_dir(&path).unwrap();
        assert!(tail(&path, 100).starts_with("(cannot read "));
    }

    #[test]
    fn only_the_end_of_a_log_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        fs::write(&path, "one\ntwo\nthree\n").unwrap();
        assert_eq!(tail(&path, 10), "two\nthree\n");
        assert_eq!(last_line(&path, 100), "three");
    }

    #[test]
    fn a_reader_follows_a_log_that_appears_grows_and_starts_anew() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        let mut reader = LogReader::new(path.clone());
        assert_eq!(reader.read_new().unwrap(), None);
        for (whole, new) in [("one\n", "one\n"), ("one\ntwo\n", "two\n"), ("3\n", "3\n")] {
            fs::write(&path, whole).unwrap();
            assert_eq!(reader.read_new().unwrap().unwrap(), new);
        }
    }
}
