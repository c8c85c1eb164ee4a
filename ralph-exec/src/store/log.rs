//! The readable log of one job: capped, and free of control sequences and of keys.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use ralph_core::text::{head, printable, tail};

use crate::error::BestEffort;
use crate::os::secrets::Secrets;

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_ENTRY_BYTES: usize = 4000;

/// Where an agent's activity is written down. A log that cannot be written never fails the work.
#[derive(Debug, Default)]
pub struct Log {
    /// `None` for a log that keeps nothing.
    path: Option<PathBuf>,
    /// It is opened with the first entry, so that a silent job leaves no file.
    file: Mutex<Option<LogFile>>,
    secrets: Secrets,
}

#[derive(Debug)]
struct LogFile {
    file: File,
    bytes: usize,
}

/// Says what a job is busy with, until it is dropped.
pub(crate) struct Activity(Option<PathBuf>);

impl Drop for Activity {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            fs::remove_file(path).or_warn("clear a job's activity");
        }
    }
}

/// The file beside a log that holds its job's activity.
pub(crate) fn activity_file(log: &Path) -> PathBuf {
    log.with_extension("busy")
}

impl Log {
    /// For slow work that comes before the job's own, so that displays can say what it waits for.
    pub(crate) fn busy(&self, activity: &str) -> Activity {
        let path = self.path.as_deref().map(activity_file);
        Activity(path.filter(|path| fs::write(path, self.redact(activity)).is_ok()))
    }

    pub(crate) fn new(path: PathBuf, secrets: Secrets) -> Self {
        Self {
            path: Some(path),
            file: Mutex::default(),
            secrets,
        }
    }

    /// Adds an entry. When the file is full it is set aside, in place of the one before it.
    pub fn line(&self, text: &str) {
        if let Some(path) = &self.path {
            let entry = head(&self.redact(text), MAX_ENTRY_BYTES) + "\n";
            self.append(path, &entry).or_warn("write a job's log");
        }
    }

    fn append(&self, path: &Path, entry: &str) -> io::Result<()> {
        let mut open = self.file.lock();
        if open.take_if(|log| log.bytes > MAX_FILE_BYTES).is_some() {
            fs::rename(path, path.with_extension("old"))?;
        }
        let log = match &mut *open {
            Some(log) => log,
            None => open.insert(LogFile {
                file: File::create(path)?,
                bytes: 0,
            }),
        };
        log.bytes += entry.len();
        log.file.write_all(entry.as_bytes())
    }

    /// The end of what it holds, to quote in a message. A log that was never written holds nothing.
    pub(crate) fn end(&self, max_bytes: usize) -> String {
        match self.path.as_ref().map(fs::read_to_string) {
            Some(Ok(text)) => tail(&text, max_bytes),
            Some(Err(_)) | None => String::new(),
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.hide_secrets(printable(text))
    }

    pub(crate) fn hide_secrets(&self, text: String) -> String {
        self.secrets.redact(text)
    }
}
