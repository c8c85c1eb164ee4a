//! The number and the ports that a worktree has to itself while its run lasts.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use parking_lot::Mutex;
use ralph_core::text::stable_hash;

use crate::error::{Error, Result};
use crate::os::lock::{self, Lock};

const FIRST_PORT: u16 = 10_000;
const PORTS_PER_WORKTREE: u16 = 20;
/// They end below the ports that Linux hands out by itself.
const PORT_RANGES: usize = 1100;

#[derive(Clone)]
pub struct Reservation {
    /// No other worktree of the repository has it.
    pub number: usize,
    /// No other worktree on the machine has them.
    pub ports: RangeInclusive<u16>,
}

pub struct Reservations {
    /// The folders of lock files: the repository's for numbers, the machine's for ports.
    number_locks: PathBuf,
    port_locks: PathBuf,
    /// Other users' locks cannot be seen, so runs start looking at different places.
    first_range: usize,
    by_slot: Mutex<HashMap<usize, (Reservation, [Lock; 2])>>,
}

impl Reservations {
    pub fn new(run_id: &str, number_locks: PathBuf, port_locks: PathBuf) -> Self {
        Self {
            number_locks,
            port_locks,
            first_range: stable_hash(run_id) as usize % PORT_RANGES,
            by_slot: Mutex::default(),
        }
    }

    /// A slot gets its own number unless another run has taken that.
    pub fn of_slot(&self, slot: usize) -> Result<Reservation> {
        let mut by_slot = self.by_slot.lock();
        if let Some((reservation, _locks)) = by_slot.get(&slot) {
            return Ok(reservation.clone());
        }
        let ranges = (self.first_range..PORT_RANGES).chain(0..self.first_range);
        let range = lock::take_number(&self.port_locks, ranges)?;
        let number = lock::take_number(&self.number_locks, slot..)?;
        let (Some((range, ports_lock)), Some((number, number_lock))) = (range, number) else {
            return Err(Error::NoFreePorts);
        };
        let first_port = FIRST_PORT + range as u16 * PORTS_PER_WORKTREE;
        let reservation = Reservation {
            number,
            ports: first_port..=first_port + PORTS_PER_WORKTREE - 1,
        };
        by_slot.insert(slot, (reservation.clone(), [ports_lock, number_lock]));
        Ok(reservation)
    }
}
