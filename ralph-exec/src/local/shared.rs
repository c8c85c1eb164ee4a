//! What the runs on one machine share: a cap on agents, and news of usage limits.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

use crate::agent::Ending;
use crate::error::{At, Error, Result};
use crate::options::Options;
use crate::registry::{read_json, write_json};

/// After this long another run finds out for itself, since the account may have changed.
const NEWS_LIFE: SignedDuration = SignedDuration::from_mins(30);

/// Waits for one of the machine's seats for agents. It is held until the file is dropped, or the process dies.
pub fn take_seat(options: &Options, cancel: &CancellationToken) -> Result<Option<File>> {
    let Some(seats) = options.machine_agents else { return Ok(None) };
    let folder = options.data.join("seats");
    std::fs::create_dir_all(&folder).at(&folder)?;
    while !cancel.is_cancelled() {
        for seat in 0..seats {
            let file = File::create(folder.join(seat.to_string())).at(&folder)?;
            if file.try_lock().is_ok() {
                return Ok(Some(file));
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Err(Error::Cancelled)
}

pub fn share_limit(options: &Options, agent: &str, ending: &Ending) {
    if let Ending::UsageLimit { until: Some(until), .. } = ending {
        _ = write_json(&news(options, agent), &(Timestamp::now(), until));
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
