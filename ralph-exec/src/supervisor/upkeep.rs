//! What the supervisor does every so often, whatever else is happening.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::model::End;
use crate::os::files::free_bytes;
use crate::store::RunFolder;

const LONGEST_BEAT: Duration = Duration::from_secs(1);
/// How many heartbeats fit in the time that the watchdog allows.
const BEATS_PER_WATCHDOG_TIME: u32 = 8;
/// The run stops while there is still room to save the agents' work.
const MIN_FREE_BYTES: u128 = 128 << 20;

/// The heartbeat, and the watch on the disks.
pub struct Upkeep {
    run: RunFolder,
    data: PathBuf,
    interval: Duration,
    last_beat: Instant,
}

impl Upkeep {
    pub fn new(run: RunFolder, data: PathBuf, watchdog_time: Duration) -> Self {
        Self {
            run,
            data,
            interval: LONGEST_BEAT.min(watchdog_time / BEATS_PER_WATCHDOG_TIME),
            last_beat: Instant::now(),
        }
    }

    pub(super) fn beat(&mut self) {
        self.run.beat();
        self.last_beat = Instant::now();
    }

    pub(super) async fn keep_beating<Never>(&mut self) -> Never {
        loop {
            tokio::time::sleep(self.interval).await;
            self.beat();
        }
    }

    /// Does what is due, and says how the run must end if it must.
    pub(super) fn tick(&mut self) -> Option<End> {
        if self.last_beat.elapsed() < self.interval {
            return None;
        }
        self.beat();
        // A disk that cannot be asked is not known to be full.
        let is_full =
            |folder: &&PathBuf| free_bytes(folder).is_ok_and(|free| free < MIN_FREE_BYTES);
        let folder = [&self.run.path, &self.data].into_iter().find(is_full)?;
        let reason = format!(
            "the disk that holds {} is nearly full. \
             Free some space, then run the same command again",
            folder.display()
        );
        Some(End::Failed { reason })
    }
}
