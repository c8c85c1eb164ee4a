//! Giving a run an order from another process.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::error::{At, Error, Result};
use crate::journal::Journal;
use crate::machine::{End, Event, Input, Machine, Steer};
use crate::registry::{RunRef, entries, read_json, write_json};
use crate::wake::{Happening, Wake};

impl RunRef {
    /// Gives an order: to the supervisor if there is one, and otherwise straight to the journal.
    pub fn steer(&self, order: Steer) -> Result<()> {
        self.send(order).map(drop)
    }

    /// Orders it to stop. If no supervisor was there to say that it has, gives that message to send.
    pub fn stop(&self) -> Result<Option<Wake>> {
        let message = || Ok(Wake::new(Happening::Stopped, &self.name, &self.state()?));
        self.send(Steer::Stop)?.then(message).transpose()
    }

    /// Says whether this process ended the run.
    fn send(&self, order: Steer) -> Result<bool> {
        if let Some(objection) = order.objection(&self.state()?) {
            return Err(Error::unready(objection, "See `ralph status`"));
        }
        let letter = self.folder.join("inbox").join(format!(
            "{}-{}.json",
            Timestamp::now().as_nanosecond(),
            std::process::id()
        ));
        write_json(&letter, &order)?;
        for _ in 0..200 {
            if !letter.exists() {
                break;
            }
            if self.supervisor().is_none()
                && let Ok(has_ended) = self.obey_inbox()
            {
                return Ok(has_ended);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Ok(false)
    }

    fn obey_inbox(&self) -> Result<bool> {
        let (mut journal, state) = Journal::open(&self.folder)?;
        let was_open = state.is_open();
        let mut machine = Machine::new(state, crate::Limits::default(), vec![]);
        for (letter, order) in self.inbox() {
            let mut events = machine.handle(Input::Steer(order), Timestamp::now());
            // A crashed run has nobody to finish its stopping, and must not be brought back.
            if machine.state.stopping == Some(End::Interrupted) {
                self.kill_jobs();
                let ended = Input::Facts(vec![Event::Ended { end: End::Interrupted }]);
                events.extend(machine.handle(ended, Timestamp::now()));
            }
            journal.write(events)?;
            std::fs::remove_file(&letter).at(&letter)?;
        }
        Ok(was_open && !machine.state.is_open())
    }

    /// Orders that have not been obeyed, oldest first, each with its file.
    pub(crate) fn inbox(&self) -> Vec<(PathBuf, Steer)> {
        entries(&self.folder.join("inbox"))
            .into_iter()
            .filter_map(|path| Some((path.clone(), read_json(&path)?)))
            .collect()
    }
}
