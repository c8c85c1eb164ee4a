//! Which activities a run has started, so that a supervisor can rejoin those of one that died.

use std::path::PathBuf;

use parking_lot::Mutex;
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};

use super::messages::{Card, launch_of};
use crate::error::{AtPath, Result};
use crate::model::{Job, JobId};
use crate::os::files::{self, entries, name_of};

/// Is on disk from before its activity starts until the journal has what came of that.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub job: JobId,
    /// See [`work_of`].
    pub work: u64,
    pub activity: String,
    pub worker: Card,
}

pub struct Tickets {
    folder: PathBuf,
    /// Those for which no job is waiting.
    unclaimed: Mutex<Vec<Ticket>>,
}

impl Tickets {
    pub fn open(folder: PathBuf) -> Result<Self> {
        std::fs::create_dir_all(&folder).at(&folder)?;
        let mut unclaimed = vec![];
        for path in entries(&folder)? {
            unclaimed.extend(files::read_json_hint::<Ticket>(&path));
        }
        Ok(Self {
            folder,
            unclaimed: Mutex::new(unclaimed),
        })
    }

    pub fn issue(&self, ticket: &Ticket) -> Result<()> {
        files::write_json(&self.path(ticket), ticket)
    }

    /// The ticket of an activity that is doing this very work, which now belongs to the job `id`.
    pub fn claim(&self, id: JobId, job: &Job) -> Result<Option<Ticket>> {
        let work = work_of(job);
        let mut unclaimed = self.unclaimed.lock();
        let Some(position) = unclaimed.iter().position(|ticket| ticket.work == work) else {
            return Ok(None);
        };
        let earlier = unclaimed.remove(position);
        let ticket = Ticket {
            job: id,
            ..earlier.clone()
        };
        if earlier.job != id {
            self.issue(&ticket)?;
            files::remove(&self.path(&earlier))?;
        }
        Ok(Some(ticket))
    }

    /// For an activity whose answer is still to be had.
    pub fn put_back(&self, ticket: Ticket) {
        self.unclaimed.lock().push(ticket);
    }

    pub fn take_unclaimed(&self) -> Vec<Ticket> {
        std::mem::take(&mut self.unclaimed.lock())
    }

    /// Discards a job's tickets, except those that were put back.
    pub fn discard(&self, id: JobId) -> Result<()> {
        let unclaimed = self.unclaimed.lock();
        for path in entries(&self.folder)? {
            let is_own = name_of(&path).starts_with(&format!("{id}-"));
            if is_own && !unclaimed.iter().any(|ticket| self.path(ticket) == path) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// A job may be on several workers.
    fn path(&self, ticket: &Ticket) -> PathBuf {
        let worker = stable_hash(&ticket.worker.queue);
        self.folder.join(format!("{}-{worker:x}.json", ticket.job))
    }
}

/// Is the same for a job that is started again after a crash. A prompt is left out of it, since
/// that tells of other tasks too, which may have moved on.
pub fn work_of(job: &Job) -> u64 {
    let json = match launch_of(job) {
        Some(launch) => serde_json::to_vec(&(
            &launch.task,
            launch.phase,
            launch.attempt.number,
            launch.candidate.commits(),
            &launch.agent,
        )),
        None => serde_json::to_vec(job),
    };
    stable_hash(json.expect("a job is plain data"))
}
