//! Which slot a job gets. Each slot holds one worktree, which is reused so that its caches stay
//! warm.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use ralph_core::{CommitId, TaskId};

use crate::error::Result;
use crate::os::files::{entries, name_of};

/// Checks never run where an agent has been, so that nothing which an agent left can sway them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Agent,
    Checks,
    /// For package managers that have the user's logins, and so run none of the project's code.
    Downloads,
}

impl Purpose {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Checks => "checks",
            Self::Downloads => "downloads",
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "agent" => Some(Self::Agent),
            "checks" => Some(Self::Checks),
            "downloads" => Some(Self::Downloads),
            _ => None,
        }
    }
}

/// Tests that were written in a slot. The conversation that wrote them can go on only there.
#[derive(Clone)]
pub struct WrittenTests {
    pub task: TaskId,
    pub agent: String,
    pub model: Option<String>,
    pub commit: CommitId,
}

struct Slot {
    number: usize,
    purpose: Purpose,
    is_busy: bool,
    written_tests: Option<WrittenTests>,
}

impl Slot {
    fn new(number: usize, purpose: Purpose) -> Self {
        Self {
            number,
            purpose,
            is_busy: false,
            written_tests: None,
        }
    }

    /// The slot in a folder named like `agent-2`.
    fn in_folder(folder: &Path) -> Option<Self> {
        let name = name_of(folder);
        let (purpose, number) = name.split_once('-')?;
        Some(Self::new(number.parse().ok()?, Purpose::named(purpose)?))
    }

    fn holds_tests_of(&self, task: Option<&TaskId>) -> bool {
        let tests = self.written_tests.as_ref();
        tests.is_some_and(|tests| Some(&tests.task) == task)
    }
}

pub struct Pool {
    root: PathBuf,
    /// Past this many slots for agents, one that waits for a task's return is given to another.
    max_agent_slots: usize,
    slots: Mutex<Vec<Slot>>,
}

/// The use of one slot, until this is dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    pub purpose: Purpose,
    pub number: usize,
    pub folder: PathBuf,
    /// What the slot held when it was leased, and is to hold when it is returned.
    pub written_tests: Option<WrittenTests>,
    /// Whether its home folder stays as it was left, since a confined agent has its conversation there.
    pub keeps_home: bool,
}

impl Pool {
    pub fn new(root: PathBuf, max_agent_slots: usize) -> Self {
        Self {
            root,
            max_agent_slots,
            slots: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Takes in the slots of earlier runs, and gives every folder of the pool.
    pub fn discover(&self) -> Result<Vec<PathBuf>> {
        let folders = entries(&self.root)?;
        let slots = folders.iter().filter_map(|path| Slot::in_folder(path));
        *self.slots.lock() = slots.collect();
        Ok(folders)
    }

    /// The slot with `task`'s tests, or else a free one, or else a new one.
    pub fn lease(&self, purpose: Purpose, task: Option<&TaskId>) -> Lease<'_> {
        let mut slots = self.slots.lock();
        let position = match self.best_free_slot(&slots, purpose, task) {
            Some(position) => position,
            None => {
                let highest = slots.iter().map(|slot| slot.number).max();
                slots.push(Slot::new(highest.unwrap_or(0) + 1, purpose));
                slots.len() - 1
            }
        };
        let slot = &mut slots[position];
        slot.is_busy = true;
        if !slot.holds_tests_of(task) {
            slot.written_tests = None;
        }
        Lease {
            pool: self,
            purpose,
            number: slot.number,
            folder: self
                .root
                .join(format!("{}-{}", purpose.name(), slot.number)),
            written_tests: slot.written_tests.take(),
            keeps_home: false,
        }
    }

    fn best_free_slot(
        &self,
        slots: &[Slot],
        purpose: Purpose,
        task: Option<&TaskId>,
    ) -> Option<usize> {
        let find = |is_wanted: &dyn Fn(&Slot) -> bool| {
            let is_free = |slot: &Slot| slot.purpose == purpose && !slot.is_busy;
            slots
                .iter()
                .position(|slot| is_free(slot) && is_wanted(slot))
        };
        let count = slots.iter().filter(|slot| slot.purpose == purpose).count();
        if let Some(own) = find(&|slot| slot.holds_tests_of(task)) {
            return Some(own);
        }
        if let Some(unclaimed) = find(&|slot| slot.written_tests.is_none()) {
            return Some(unclaimed);
        }
        // A slot that holds another task's tests is taken only if no new one may be made.
        if count >= self.max_agent_slots {
            return find(&|_any| true);
        }
        None
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut slots = self.pool.slots.lock();
        if let Some(slot) = slots.iter_mut().find(|slot| slot.number == self.number) {
            slot.is_busy = false;
            slot.written_tests = self.written_tests.take();
        }
    }
}
