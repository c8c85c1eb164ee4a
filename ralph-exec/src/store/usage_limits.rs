//! News of usage limits, which the runs on one machine share.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use ralph_core::text::slug;

use crate::error::BestEffort;
use crate::model::UNSTATED_USAGE_LIMIT;
use crate::os::files::{read_json_hint, write_json};

/// After this long another run finds out for itself, since the account may have changed.
const NEWS_LIFE: SignedDuration = SignedDuration::from_mins(30);

pub fn share(data: &Path, agent: &str, reset: Option<Timestamp>) {
    let met = Timestamp::now();
    let reset = reset.unwrap_or(met + UNSTATED_USAGE_LIMIT);
    write_json(&path(data, agent), &(met, reset)).or_warn("tell other runs of a usage limit");
}

/// When the agent's usage limit resets, if a run has met it lately.
pub fn known_reset(data: &Path, agent: &str) -> Option<Timestamp> {
    let (met, reset): (Timestamp, Timestamp) = read_json_hint(&path(data, agent))?;
    let now = Timestamp::now();
    (now < reset && now < met + NEWS_LIFE).then_some(reset)
}

fn path(data: &Path, agent: &str) -> PathBuf {
    data.join("limits").join(slug(agent))
}
