//! Passing a job's log from its worker to the run's folder, as it grows.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use super::messages::Progress;
use crate::error::BestEffort;
use crate::os::files::unless_missing;
use crate::store::activity_file;

/// The server keeps only the latest heartbeat, and the supervisor may miss some. So each repeats
/// what came with this many before it.
const REPEATED_BEATS: usize = 4;
const MAX_BEAT_BYTES: usize = 64 << 10;
const MAX_FINAL_BYTES: usize = 400 << 10;
const GAP: &str = "[A part of this log is only on its worker.]\n";

/// The worker's end.
pub struct LogSender {
    path: PathBuf,
    /// How long the log was at each of the last beats.
    lengths: VecDeque<usize>,
}

impl LogSender {
    pub fn new(path: PathBuf) -> Self {
        let lengths = VecDeque::from([0; REPEATED_BEATS]);
        Self { path, lengths }
    }

    pub fn for_heartbeat(&mut self) -> Progress {
        let since = self.lengths.pop_front().unwrap_or(0);
        let progress = self.read(since, MAX_BEAT_BYTES);
        self.lengths.push_back(progress.start + progress.log.len());
        progress
    }

    pub fn for_answer(&self) -> Progress {
        self.read(0, MAX_FINAL_BYTES)
    }

    fn read(&self, since: usize, max_bytes: usize) -> Progress {
        // A job that has said nothing has no log.
        let log = fs::read(&self.path).unwrap_or(vec![]);
        let log = log.utf8_chunks().next().map_or("", |whole| whole.valid());
        let start = log.ceil_char_boundary(since.max(log.len().saturating_sub(max_bytes)));
        Progress {
            start,
            log: log[start..].into(),
            activity: fs::read_to_string(activity_file(&self.path)).ok(),
        }
    }
}

/// The supervisor's end.
pub struct LogReceiver {
    path: PathBuf,
    /// How far into the worker's log it has got.
    received: usize,
    has_gap: bool,
}

impl LogReceiver {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            received: 0,
            has_gap: false,
        }
    }

    pub fn take_in(&mut self, progress: &Progress) {
        self.append(progress).or_warn("write a job's log");
        let file = activity_file(&self.path);
        match &progress.activity {
            Some(activity) => fs::write(file, activity),
            None => unless_missing(fs::remove_file(file)).map(drop),
        }
        .or_warn("show a job's activity");
    }

    /// The answer has more of the log than a heartbeat has, and may fill what those left out.
    pub fn finish(&mut self, progress: &Progress) {
        if self.has_gap && progress.start == 0 {
            fs::write(&self.path, "").or_warn("write a job's log");
            self.received = 0;
        }
        self.take_in(progress);
    }

    fn append(&mut self, progress: &Progress) -> io::Result<()> {
        let end = progress.start + progress.log.len();
        // A log that is full is set aside, and begins again.
        let follows_on = (progress.start..=end).contains(&self.received);
        let known = self.received.saturating_sub(progress.start);
        let new = match progress.log.get(known..) {
            Some(new) if follows_on => new.to_owned(),
            _ => format!("{GAP}{}", progress.log),
        };
        self.has_gap |= !follows_on;
        self.received = end;
        if new.is_empty() {
            return Ok(());
        }
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        file.write_all(new.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_arrives_whole_unless_it_is_too_long() {
        let line = "é".repeat(500) + "\n";
        // The lines before each beat, and whether the supervisor sees that beat.
        for (beats, is_whole) in [
            (vec![(1, true), (0, true), (2, true)], true),
            (vec![(1, true), (1, false), (1, false), (1, true)], true),
            (vec![(100, true), (1, true)], true),
            (vec![(1, true), (1000, true)], false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let (there, here) = (folder.path().join("1.log"), folder.path().join("2.log"));
            let mut sender = LogSender::new(there.clone());
            let mut receiver = LogReceiver::new(here.clone());
            let mut written = String::new();
            for (lines, is_seen) in beats {
                written += &line.repeat(lines);
                fs::write(&there, &written).unwrap();
                let progress = sender.for_heartbeat();
                if is_seen {
                    receiver.take_in(&progress);
                    assert!(fs::read_to_string(&here).unwrap().ends_with(&line));
                }
            }
            receiver.finish(&sender.for_answer());
            let received = fs::read_to_string(&here).unwrap();
            assert_eq!(received == written, is_whole);
            assert_eq!(received.contains(GAP), !is_whole);
        }
    }
}
