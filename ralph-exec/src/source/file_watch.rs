//! Noticing that files have been edited.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// An editor may save in several writes.
const SETTLING_TIME: Duration = Duration::from_millis(100);
const MAX_SETTLING_ROUNDS: u32 = 10;

/// A file's time and size. `None` while it is missing.
type Stamp = Option<(SystemTime, u64)>;

pub struct FileWatch {
    paths: Vec<PathBuf>,
    seen: Vec<Stamp>,
}

impl FileWatch {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self {
            seen: stamps(&paths),
            paths,
        }
    }

    /// Whether any file has changed since the last call. If so, it waits until they are at rest.
    pub fn has_changed(&mut self) -> bool {
        let mut has_changed = false;
        for _ in 0..MAX_SETTLING_ROUNDS {
            let now = stamps(&self.paths);
            if now == self.seen {
                break;
            }
            has_changed = true;
            self.seen = now;
            std::thread::sleep(SETTLING_TIME);
        }
        has_changed
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Stamp> {
    let stamp = |path: &PathBuf| {
        let file = path.metadata().ok()?;
        Some((file.modified().ok()?, file.len()))
    };
    paths.iter().map(stamp).collect()
}
