//! Paid-for answers, kept on disk. Planning can always go on without them, so failures are only
//! logged.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use ralph_core::files::write_atomically;
use ralph_core::text::stable_hash;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tracing::warn;

/// A folder of answers: accepted ones to resume from, and rejected ones for a person to read.
pub struct AnswerCache {
    folder: PathBuf,
}

impl AnswerCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The answer that was saved under `key`, if it is still usable.
    pub fn load<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let path = self.path_for(key);
        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            Err(error) => {
                warn!(path = %path.display(), %error, "a kept answer cannot be read; asking again");
                return None;
            }
        };
        match serde_json::from_slice(&bytes) {
            Ok(answer) => Some(answer),
            Err(error) => {
                warn!(path = %path.display(), %error, "a kept answer is corrupt; asking again");
                None
            }
        }
    }

    pub fn save(&self, key: &str, answer: &impl Serialize) {
        let path = self.path_for(key);
        if let Err(error) = write_atomically(&path, json!(answer).to_string()) {
            warn!(path = %path.display(), %error, "an answer cannot be kept");
        }
    }

    /// Saves an answer that had defects, and says where, if that worked.
    pub fn save_rejected(&self, text: &str) -> Option<PathBuf> {
        let path = self
            .folder
            .join(format!("rejected-{:016x}.json", stable_hash(text)));
        match write_atomically(&path, text) {
            Ok(()) => Some(path),
            Err(error) => {
                warn!(path = %path.display(), %error, "a rejected answer cannot be kept");
                None
            }
        }
    }

    fn path_for(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:016x}.json", stable_hash(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrupt_answer_is_not_resumed_from() {
        let folder = tempfile::tempdir().unwrap();
        let cache = AnswerCache::new(folder.path().into());
        cache.save("goal", &[1, 2]);
        assert_eq!(cache.load("goal"), Some([1, 2]));

        fs::write(cache.path_for("goal"), "[1,").unwrap();
        assert_eq!(cache.load::<[u8; 2]>("goal"), None);
    }
}
