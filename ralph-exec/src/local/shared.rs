//! What the runs on one machine share: a cap on agents, numbers and ports, and news of usage limits.

use std::fs::{File, TryLockError};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_core::text::stable_hash;

use super::{Local, Work};
use crate::agent::Ending;
use crate::error::{At, Error, Result};
use crate::machine::UNSTATED_LIMIT;
use crate::options::Options;
use crate::registry::{read_json, write_json};

/// After this long another run finds out for itself, since the account may have changed.
const NEWS_LIFE: SignedDuration = SignedDuration::from_mins(30);

const SEAT_POLL: Duration = Duration::from_millis(100);
const FIRST_PORT: usize = 10_000;
const PORTS_PER_SLOT: usize = 20;
/// They end below the ports that Linux hands out by itself.
const PORT_RANGES: usize = 1100;

/// What a worktree has to itself while its run lasts.
pub struct Allotment {
    /// No other worktree of the repository has it.
    pub number: usize,
    /// No other worktree on the machine has them.
    pub ports: RangeInclusive<usize>,
    _locks: [File; 2],
}

impl Local {
    /// A slot keeps its own number unless another run has taken that.
    pub(super) fn allotment(&self, slot: usize) -> Result<Arc<Allotment>> {
        let mut allotments = self.allotments.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = allotments.get(&slot) {
            return Ok(known.clone());
        }
        // Other users' locks cannot be seen, so runs start looking at different places.
        let start = stable_hash(&self.run.id) as usize % PORT_RANGES;
        let range = reserve(&self.options.data.join("ports"), (start..PORT_RANGES).chain(0..start))?;
        let number = reserve(&self.repo.common.join("ralph/.slots"), slot..)?;
        let ((range, ports_lock), (number, number_lock)) = range
            .zip(number)
            .ok_or_else(|| Error::unready("every range of ports is taken", "Stop some runs"))?;
        let first = FIRST_PORT + range * PORTS_PER_SLOT;
        let allotment = Allotment {
            number,
            ports: first..=first + PORTS_PER_SLOT - 1,
            _locks: [ports_lock, number_lock],
        };
        Ok(allotments.entry(slot).or_insert(Arc::new(allotment)).clone())
    }
}

/// The first of `numbers` that nobody holds. It is held until the file is dropped, or the process dies.
fn reserve(folder: &Path, numbers: impl Iterator<Item = usize>) -> Result<Option<(usize, File)>> {
    std::fs::create_dir_all(folder).at(folder)?;
    for number in numbers {
        let file = File::create(folder.join(number.to_string())).at(folder)?;
        match file.try_lock() {
            Ok(()) => return Ok(Some((number, file))),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error).at(folder),
        }
    }
    Ok(None)
}

impl Work<'_> {
    /// Waits for one of the machine's seats for agents.
    pub(super) fn take_seat(&self) -> Result<Option<File>> {
        let Some(seats) = self.local.options.machine_agents else { return Ok(None) };
        let data = &self.local.options.data;
        let call = data.join("seat-wanted");
        // Without this pause, a run would take back each seat that it frees before any other saw it.
        if call
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age < 2 * SEAT_POLL))
        {
            std::thread::sleep(2 * SEAT_POLL);
        }
        let mut has_waited = false;
        while !self.cancel.is_cancelled() {
            if let Some((_, seat)) = reserve(&data.join("seats"), 0..seats)? {
                return Ok(Some(seat));
            }
            if !std::mem::replace(&mut has_waited, true) {
                self.log.line(&format!("waiting its turn: `machine-agents` is {seats}"));
            }
            _ = File::create(&call);
            std::thread::sleep(SEAT_POLL);
        }
        Err(Error::Cancelled)
    }
}

pub fn share_limit(options: &Options, agent: &str, ending: &Ending) {
    if let Ending::UsageLimit { until, .. } = ending {
        let now = Timestamp::now();
        _ = write_json(&news(options, agent), &(now, until.unwrap_or(now + UNSTATED_LIMIT)));
    }
}

pub fn known_limit(options: &Options, agent: &str) -> Option<Ending> {
    let (met, until): (Timestamp, Timestamp) = read_json(&news(options, agent))?;
    let now = Timestamp::now();
    (until > now && now < met + NEWS_LIFE).then(|| Ending::UsageLimit {
        until: Some(until),
        message: "a run on this machine has met it".into(),
    })
}

fn news(options: &Options, agent: &str) -> PathBuf {
    options.data.join("limits").join(ralph_core::text::slug(agent))
}
