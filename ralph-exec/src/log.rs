//! The readable log of one job: capped, free of control sequences and of keys.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use ralph_core::text::{head, printable};

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_ENTRY_BYTES: usize = 4000;

/// Where an agent's activity is written down. A log that cannot be written never fails the work.
#[derive(Debug, Default)]
pub struct Log {
    path: Option<PathBuf>,
    file: Mutex<(Option<File>, usize)>,
    secrets: Vec<String>,
}

impl Log {
    pub(crate) fn at(path: PathBuf, secret_variables: &[String]) -> Self {
        let values = secret_variables.iter().filter_map(|name| std::env::var(name).ok());
        Self {
            path: Some(path),
            file: Mutex::default(),
            secrets: values.filter(|value| value.len() >= 8).collect(),
        }
    }

    /// Adds an entry. When the file is full it is set aside, in place of the one before it.
    pub fn line(&self, text: &str) {
        let Some(path) = &self.path else { return };
        let entry = self.redact(&head(text, MAX_ENTRY_BYTES)) + "\n";
        let (file, written) = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        if *written > MAX_FILE_BYTES {
            (*file, *written) = (None, 0);
            _ = std::fs::rename(path, path.with_extension("old"));
        }
        if file.is_none() {
            *file = File::create(path).ok();
        }
        *written += entry.len();
        _ = file.as_mut().map(|file| file.write_all(entry.as_bytes()));
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(printable(text), |text, secret| text.replace(secret, "[hidden]"))
    }
}
