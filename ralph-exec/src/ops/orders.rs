//! Giving a run an order from another process.

use std::time::Duration;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::machine::{Input, Machine, objection};
use crate::model::{End, Event, Limits, Order};
use crate::store::{Follower, Journal, RunFolder, inbox};

const POLL: Duration = Duration::from_millis(25);
/// After these, the order is left for a supervisor that is busy.
const POLLS: u32 = 200;

/// Gives the order to the supervisor if there is one, and otherwise straight to the journal. Says
/// whether this process ended the run, and so must send the message.
pub fn give_order(run: &RunFolder, order: Order) -> Result<bool> {
    if let Some(objection) = objection(&order, &Follower::state_of(run)?) {
        return Err(Error::OrderRefused(objection));
    }
    let file = inbox::put(run, order)?;
    for _ in 0..POLLS {
        if !file.exists() {
            break;
        }
        if run.supervisor().is_none() {
            match obey_inbox(run) {
                // A supervisor has just started, and will find the order.
                Err(Error::RunInProgress { .. }) => {}
                result => return result,
            }
        }
        std::thread::sleep(POLL);
    }
    Ok(false)
}

/// Says whether that ended the run.
fn obey_inbox(run: &RunFolder) -> Result<bool> {
    let (mut journal, state) = Journal::open(run)?;
    let was_open = state.is_open();
    let mut machine = Machine::new(state, Limits::default(), None);
    for order in inbox::pending(run)? {
        let mut events = machine.handle(order.input(), Timestamp::now());
        // A crashed run has nobody to finish its stopping, and must not be brought back.
        if machine.state.stopping == Some(End::Interrupted) {
            run.kill_jobs();
            let end = End::Interrupted;
            let ended = Input::Facts(vec![Event::Ended { end }]);
            events.extend(machine.handle(ended, Timestamp::now()));
        }
        journal.write(events)?;
        order.remove()?;
    }
    Ok(was_open && !machine.state.is_open())
}
