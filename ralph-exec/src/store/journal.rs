//! The append-only record of a run: one JSON object a line, one writer, any number of readers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::record::Record;
use super::run_folder::RunFolder;
use super::wire::VERSION;
use crate::error::{AtPath, Error, Result};
use crate::machine::State;
use crate::model::Event;
use crate::os::files::unless_missing;
use crate::os::lock::{self, Lock};

/// Reads a journal as it grows, without ever disturbing its run.
#[derive(Debug)]
pub struct Follower {
    /// The state after the records read so far.
    pub state: State,
    path: PathBuf,
    bytes_read: u64,
    records_read: u64,
}

impl Follower {
    pub(crate) fn new(run: &RunFolder) -> Self {
        Self {
            state: State::default(),
            path: run.journal(),
            bytes_read: 0,
            records_read: 0,
        }
    }

    /// The state of a run now.
    pub(crate) fn state_of(run: &RunFolder) -> Result<State> {
        let mut follower = Self::new(run);
        follower.catch_up(|_, _| {})?;
        Ok(follower.state)
    }

    /// Folds in the records written since the last call, and shows each to `each` with the state
    /// after it. A last line that is not whole yet is left for later.
    pub fn catch_up(&mut self, mut each: impl FnMut(&Record, &State)) -> Result<()> {
        let Some(mut file) = unless_missing(File::open(&self.path)).at(&self.path)? else {
            return Ok(());
        };
        file.seek(SeekFrom::Start(self.bytes_read)).at(&self.path)?;
        let mut file = BufReader::new(file);
        let mut line = vec![];
        loop {
            line.clear();
            file.read_until(b'\n', &mut line).at(&self.path)?;
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            let record = self.parse(&line)?;
            self.state.apply(&record.event, record.at);
            self.bytes_read += line.len() as u64;
            self.records_read += 1;
            each(&record, &self.state);
        }
    }

    fn parse(&self, text: &[u8]) -> Result<Record> {
        #[derive(Deserialize)]
        struct AnyVersion {
            v: u32,
        }

        let line = self.records_read + 1;
        if let Ok(record) = serde_json::from_slice::<Record>(text)
            && record.v == VERSION
            && record.seq == line
        {
            return Ok(record);
        }
        let path = self.path.clone();
        match serde_json::from_slice::<AnyVersion>(text) {
            Ok(record) if record.v > VERSION => Err(Error::JournalTooNew { path, line }),
            _ => Err(Error::JournalDamaged { path, line }),
        }
    }
}

/// The right to write a run's journal, which one process holds at a time.
pub struct Journal {
    file: File,
    path: PathBuf,
    records_written: u64,
    _lock: Lock,
}

impl Journal {
    /// Takes the journal, and gives it with the state that it holds.
    pub fn open(run: &RunFolder) -> Result<(Self, State)> {
        fs::create_dir_all(&run.path).at(&run.path)?;
        let lock = lock::take(&run.supervisor_lock())?;
        let mut follower = Follower::new(run);
        follower.catch_up(|_, _| {})?;

        let path = follower.path;
        let file = File::options().create(true).append(true).open(&path);
        let file = file.at(&path)?;
        // A torn last line was never acted on.
        file.set_len(follower.bytes_read).at(&path)?;
        let journal = Self {
            file,
            path,
            records_written: follower.records_read,
            _lock: lock,
        };
        Ok((journal, follower.state))
    }

    /// The records that `events` would become.
    pub fn number(&self, events: Vec<Event>, at: Timestamp) -> Vec<Record> {
        let numbered = events.into_iter().zip(self.records_written + 1..);
        let record = |(event, seq)| Record {
            v: VERSION,
            seq,
            at,
            event,
        };
        numbered.map(record).collect()
    }

    /// Returns once the records are on disk.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let Some(last) = records.last() else {
            return Ok(());
        };
        let mut lines = vec![];
        for record in records {
            serde_json::to_writer(&mut lines, record).at(&self.path)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines).at(&self.path)?;
        self.file.sync_data().at(&self.path)?;
        self.records_written = last.seq;
        Ok(())
    }

    pub fn write(&mut self, events: Vec<Event>) -> Result<()> {
        let records = self.number(events, Timestamp::now());
        self.append(&records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run that was paused and resumed, and the text of its journal.
    fn paused_and_resumed(folder: &tempfile::TempDir) -> (RunFolder, String) {
        let run = RunFolder {
            id: "shop".into(),
            path: folder.path().into(),
        };
        let (mut journal, _) = Journal::open(&run).unwrap();
        let events = [true, false].map(|paused| Event::Paused { paused });
        journal.write(events.into()).unwrap();
        let text = fs::read_to_string(run.journal()).unwrap();
        (run, text)
    }

    #[test]
    fn a_torn_last_line_is_cut() {
        let folder = tempfile::tempdir().unwrap();
        let (run, text) = paused_and_resumed(&folder);
        fs::write(run.journal(), &text[..text.len() - 5]).unwrap();

        let (mut journal, state) = Journal::open(&run).unwrap();
        assert!(state.paused);
        let resumed = Event::Paused { paused: false };
        journal.write(vec![resumed]).unwrap();
        assert!(!Follower::state_of(&run).unwrap().paused);
    }

    #[test]
    fn damage_and_newer_versions_are_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let (run, text) = paused_and_resumed(&folder);
        for (text, cause) in [
            (text.replacen("paused", "pxused", 1), "is damaged"),
            (text.replace("\"v\":1", "\"v\":2"), "newer Ralph"),
        ] {
            fs::write(run.journal(), text).unwrap();
            let error = Journal::open(&run).err().unwrap().to_string();
            assert!(error.starts_with("line 1 of"), "{error}");
            assert!(error.contains(cause), "{error}");
        }
    }
}
