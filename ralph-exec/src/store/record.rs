//! One line of the journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::wire::{self, Convert};
use crate::model::Event;

/// One line of the journal. It is serialised in the journal's own format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "wire::Line", into = "wire::Line")]
#[non_exhaustive]
pub struct Record {
    /// The version of the format.
    pub v: u32,
    /// Its place in the journal, from 1.
    pub seq: u64,
    /// When it was decided.
    pub at: Timestamp,
    /// What was decided.
    pub event: Event,
}

impl From<wire::Line> for Record {
    fn from(line: wire::Line) -> Self {
        Self {
            v: line.v,
            seq: line.seq,
            at: line.at,
            event: line.event.convert(),
        }
    }
}

impl From<Record> for wire::Line {
    fn from(record: Record) -> Self {
        Self {
            v: record.v,
            seq: record.seq,
            at: record.at,
            event: record.event.convert(),
        }
    }
}
