//! Orders from other processes, one file each, until the journal has taken them in.

use std::path::PathBuf;

use jiff::Timestamp;

use super::run_folder::RunFolder;
use super::wire::{self, Convert};
use crate::error::Result;
use crate::machine::Input;
use crate::model::{Event, Order};
use crate::os::files::{self, entries, read_json, write_json};

/// An order that has not been obeyed yet.
pub struct PendingOrder {
    path: PathBuf,
    /// The order, or why its file cannot be read.
    order: Result<Order>,
}

impl PendingOrder {
    pub fn is_stop(&self) -> bool {
        matches!(self.order, Ok(Order::Stop))
    }

    /// What the machine is told. The person who gave an unreadable order must learn of its loss.
    pub fn input(&self) -> Input {
        match &self.order {
            Ok(order) => Input::Order(order.clone()),
            Err(_) => Input::Facts(vec![Event::Notice {
                text: format!(
                    "the order in {} could not be read and was dropped; give it again",
                    self.path.display()
                ),
            }]),
        }
    }

    /// To be called once what follows from it is in the journal.
    pub fn remove(self) -> Result<()> {
        files::remove(&self.path)
    }
}

/// Leaves an order, and gives its file, which is gone once the order has been obeyed.
pub fn put(run: &RunFolder, order: Order) -> Result<PathBuf> {
    let now = Timestamp::now().as_nanosecond();
    let path = folder(run).join(format!("{now}-{}.json", std::process::id()));
    let order: wire::Order = order.convert();
    write_json(&path, &order)?;
    Ok(path)
}

/// Oldest first.
pub fn pending(run: &RunFolder) -> Result<Vec<PendingOrder>> {
    let mut pending = vec![];
    for path in entries(&folder(run))? {
        // A file that is gone by now has been obeyed by another process.
        if let Some(order) = read_json::<wire::Order>(&path).transpose() {
            let order = order.map(Convert::convert);
            pending.push(PendingOrder { path, order });
        }
    }
    Ok(pending)
}

fn folder(run: &RunFolder) -> PathBuf {
    run.path.join("inbox")
}
