//! The cap on agents over all the runs of this machine.

use std::fs::File;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{BestEffort, Error, Result};
use crate::os::files;
use crate::os::lock::{self, Lock};
use crate::store::Log;

const POLL: Duration = Duration::from_millis(100);

/// Waits for one of the machine's `seats`, which is held until the lock is dropped.
pub fn take_seat(data: &Path, seats: usize, log: &Log, cancel: &CancellationToken) -> Result<Lock> {
    // A waiting run touches this file. Without the pause, a run would take back each seat that it
    // frees before any other saw it.
    let wanted = data.join("seat-wanted");
    let age = files::modified(&wanted).and_then(|touched| touched.elapsed().ok());
    if age.is_some_and(|age| age < 2 * POLL) {
        sleep(2 * POLL);
    }

    let mut has_waited = false;
    while !cancel.is_cancelled() {
        if let Some((_, seat)) = lock::take_number(&data.join("seats"), 0..seats)? {
            return Ok(seat);
        }
        if !has_waited {
            log.line(&format!("waiting its turn: `machine-agents` is {seats}"));
            has_waited = true;
        }
        File::create(&wanted).or_warn("tell other runs that a seat is wanted");
        sleep(POLL);
    }
    Err(Error::Cancelled)
}
