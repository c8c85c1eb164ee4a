//! The append-only record of a run: one JSON object a line, one writer, any number of readers.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};
use crate::machine::{Event, State};

const VERSION: u32 = 1;

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of the format.
    pub v: u32,
    /// Its place in the journal, from 1.
    pub seq: u64,
    /// When it was decided.
    pub at: Timestamp,
    /// What was decided.
    #[serde(flatten)]
    pub event: Event,
}

/// Reads a journal as it grows, without ever disturbing its run.
#[derive(Debug)]
pub struct Follower {
    /// The state after the records read so far.
    pub state: State,
    path: PathBuf,
    offset: u64,
    seq: u64,
}

impl Follower {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { state: State::default(), path: folder.join("journal.jsonl"), offset: 0, seq: 0 }
    }

    /// Folds in the records written since the last call, and shows each to `each` with the state after it.
    /// A last line that is not whole yet is left for later.
    pub fn catch_up(&mut self, mut each: impl FnMut(&Record, &State)) -> Result<()> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => BufReader::new(file.at(&self.path)?),
        };
        file.seek(SeekFrom::Start(self.offset)).at(&self.path)?;
        let mut line = vec![];
        while file.read_until(b'\n', &mut line).at(&self.path)? > 0 && line.ends_with(b"\n") {
            let record = self.parse(&line)?;
            self.state.apply(&record.event, record.at);
            (self.offset, self.seq) = (self.offset + line.len() as u64, record.seq);
            each(&record, &self.state);
            line.clear();
        }
        Ok(())
    }

    fn parse(&self, line: &[u8]) -> Result<Record> {
        let place = || format!("line {} of {}", self.seq + 1, self.path.display());
        match serde_json::from_slice::<Record>(line) {
            Ok(record) if record.v == VERSION && record.seq == self.seq + 1 => Ok(record),
            _ if serde_json::from_slice::<serde_json::Value>(line)
                .is_ok_and(|record| record["v"].as_u64() > Some(VERSION.into())) =>
            {
                Err(Error::unready(format!("{} was written by a newer Ralph", place()), "Upgrade Ralph"))
            }
            _ => Err(Error::unready(
                format!("{} is damaged", place()),
                "Move the file away: what has landed is read back from the run branch",
            )),
        }
    }
}

/// The right to write a run's journal, which one process holds at a time.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
    seq: u64,
    _lock: File,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        std::fs::create_dir_all(folder).at(folder)?;
        let lock = take_lock(&folder.join("lock"))?;
        let mut follower = Follower::new(folder);
        follower.catch_up(|_, _| {})?;
        let Follower { state, path, offset, seq } = follower;
        let file = File::options().create(true).append(true).open(&path).at(&path)?;
        // A torn last line was never acted on.
        file.set_len(offset).at(&path)?;
        Ok((Self { file, path, seq, _lock: lock }, state))
    }

    /// The records that `events` would become.
    pub fn number(&self, events: Vec<Event>, at: Timestamp) -> Vec<Record> {
        events
            .into_iter()
            .zip(self.seq + 1..)
            .map(|(event, seq)| Record { v: VERSION, seq, at, event })
            .collect()
    }

    /// Returns once the records are on disk.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let mut lines = vec![];
        for record in records {
            serde_json::to_writer(&mut lines, record).at(&self.path)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines).and_then(|()| self.file.sync_data()).at(&self.path)?;
        self.seq = last.seq;
        Ok(())
    }

    pub fn write(&mut self, events: Vec<Event>) -> Result<()> {
        self.append(&self.number(events, Timestamp::now()))
    }
}

pub(crate) fn take_lock(path: &Path) -> Result<File> {
    let mut lock = File::options().create(true).append(true).open(path).at(path)?;
    // A reader that asks who holds the lock has it for an instant.
    for _ in 0..20 {
        match lock.try_lock() {
            Ok(()) => {
                return lock
                    .set_len(0)
                    .and_then(|()| write!(lock, "{}", std::process::id()))
                    .map(|()| lock)
                    .at(path);
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
        }
    }
    let holder = holder(path).map_or("another process".into(), |pid| format!("process {pid}"));
    Err(Error::unready(
        format!("this run is in progress, held by {holder}"),
        "Follow it with `ralph watch`, or end it with `ralph stop`",
    ))
}

/// The process that holds a lock file.
pub(crate) fn holder(path: &Path) -> Option<u32> {
    let is_held = matches!(File::open(path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| std::fs::read_to_string(path).ok().and_then(|pid| pid.parse().ok()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_two_records() -> (tempfile::TempDir, PathBuf, String) {
        let folder = tempfile::tempdir().unwrap();
        Journal::open(folder.path())
            .unwrap()
            .0
            .write(vec![Event::Paused { paused: true }, Event::Paused { paused: false }])
            .unwrap();
        let path = folder.path().join("journal.jsonl");
        let text = std::fs::read_to_string(&path).unwrap();
        (folder, path, text)
    }

    #[test]
    fn a_torn_last_line_is_cut() {
        let (folder, path, text) = with_two_records();
        std::fs::write(&path, &text[..text.len() - 5]).unwrap();
        let (mut journal, state) = Journal::open(folder.path()).unwrap();
        assert!(state.paused);
        journal.write(vec![Event::Paused { paused: false }]).unwrap();
        drop(journal);
        assert!(!Journal::open(folder.path()).unwrap().1.paused);
    }

    #[test]
    fn damage_and_newer_versions_are_refused_by_name() {
        let (folder, path, text) = with_two_records();
        for (text, cause) in [
            (text.replacen("paused", "pxused", 1), "is damaged"),
            (text.replace("\"v\":1", "\"v\":2"), "newer Ralph"),
        ] {
            std::fs::write(&path, text).unwrap();
            let error = Journal::open(folder.path()).err().unwrap().to_string();
            assert!(error.starts_with("line 1 of") && error.contains(cause), "{error}");
        }
    }
}
