//! Which worktree a job gets. They are reused, so that build caches stay warm.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::shell::Spare;
use crate::machine::Commit;
use crate::registry::entries;

/// Checks never run where an agent has been, so that nothing which an agent left can sway them.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Agent,
    Checks,
}

impl Purpose {
    fn name(self) -> &'static str {
        if self == Self::Agent { "agent" } else { "checks" }
    }
}

/// Tests that were written in a worktree, whose conversation can go on there.
#[derive(Clone, PartialEq)]
pub struct Pending {
    pub task: String,
    pub agent: String,
    pub commit: Commit,
}

/// A slot that is ready for its next job.
pub struct Tidied {
    /// The commit whose files it holds, with nothing else but caches.
    pub commit: Commit,
    pub spare: Option<Spare>,
}

pub type Tidying = std::thread::JoinHandle<Option<Tidied>>;

struct Slot {
    number: usize,
    purpose: Purpose,
    is_busy: bool,
    pending: Option<Pending>,
    tidying: Option<Tidying>,
}

pub struct Pool {
    root: PathBuf,
    slots: Mutex<Vec<Slot>>,
    /// Git's own locks do not survive several worktrees being added at once.
    pub creation: Mutex<()>,
}

/// The use of one slot, until this is dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    pub number: usize,
    pub folder: PathBuf,
    /// What the slot held when it was leased, and is to hold when it is returned.
    pub pending: Option<Pending>,
    pub tidying: Option<Tidying>,
}

impl Pool {
    pub fn new(root: PathBuf) -> Self {
        Self { root, slots: Mutex::default(), creation: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.root.canonicalize().is_ok_and(|root| path.starts_with(root))
    }

    /// Takes in the slots of earlier runs, and gives their folders.
    pub fn discover(&self) -> Vec<PathBuf> {
        let slot = |folder: &PathBuf| {
            let (name, number) = folder.file_name()?.to_str()?.split_once('-')?;
            let purpose =
                [Purpose::Agent, Purpose::Checks].into_iter().find(|purpose| purpose.name() == name)?;
            Some(Slot { number: number.parse().ok()?, purpose, is_busy: false, pending: None, tidying: None })
        };
        let folders = entries(&self.root);
        *self.slots() = folders.iter().filter_map(slot).collect();
        folders
    }

    /// The slot with `task`'s pending tests, or a free one, or a new one. Past `most` slots, another task's is taken.
    pub fn lease(&self, purpose: Purpose, task: &str, most: usize) -> Lease<'_> {
        let mut slots = self.slots();
        let is_full = slots.iter().filter(|slot| slot.purpose == purpose).count() >= most;
        let rank = |slot: &Slot| match &slot.pending {
            _ if slot.is_busy || slot.purpose != purpose => None,
            Some(pending) if pending.task == task => Some(0),
            None => Some(1),
            Some(_) => is_full.then_some(2),
        };
        let best = slots.iter().enumerate().filter_map(|(index, slot)| Some((rank(slot)?, index))).min();
        let index = best.map_or(slots.len(), |(_, index)| index);
        if index == slots.len() {
            let number = slots.iter().map(|slot| slot.number + 1).max().unwrap_or(1);
            slots.push(Slot { number, purpose, is_busy: false, pending: None, tidying: None });
        }
        let mut lease = self.take(&mut slots[index]);
        lease.pending.take_if(|pending| pending.task != task);
        lease
    }

    /// A free slot that still holds what an agent left, and that no task is coming back to.
    pub fn lease_untidy(&self) -> Option<Lease<'_>> {
        let is_untidy = |slot: &&mut Slot| {
            slot.purpose == Purpose::Agent
                && !slot.is_busy
                && slot.pending.is_none()
                && slot.tidying.is_none()
        };
        self.slots().iter_mut().find(is_untidy).map(|slot| self.take(slot))
    }

    fn take(&self, slot: &mut Slot) -> Lease<'_> {
        slot.is_busy = true;
        Lease {
            pool: self,
            number: slot.number,
            folder: self.root.join(format!("{}-{}", slot.purpose.name(), slot.number)),
            pending: slot.pending.take(),
            tidying: slot.tidying.take(),
        }
    }

    /// Waits until nothing is being tidied.
    pub fn settle(&self) {
        self.slots()
            .iter_mut()
            .filter_map(|slot| slot.tidying.take())
            .for_each(|tidying| drop(tidying.join()));
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease<'_> {
    /// Waits for the tidying that the last user started.
    pub fn tidied(&mut self) -> Option<Tidied> {
        self.tidying.take()?.join().ok()?
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(slot) = self.pool.slots().iter_mut().find(|slot| slot.number == self.number) {
            (slot.is_busy, slot.pending, slot.tidying) = (false, self.pending.take(), self.tidying.take());
        }
    }
}
