//! A place that shows a run as it is now, such as a pull request.

use std::path::Path;

use async_trait::async_trait;

use super::failure::DeliveryFailure;
use crate::model::{Event, Stage, Step};

/// A message only tells it that the run has moved on, so of several that wait, one is enough.
#[async_trait]
pub trait Mirror: Send + Sync {
    /// Names it for people and, like any sink, on disk.
    fn name(&self) -> &'static str;

    /// Whether the user has asked for it, for the run in this folder.
    fn is_wanted(&self, run: &Path) -> bool;

    /// Must do no harm if it is repeated.
    async fn update(&self, run: &Path) -> Result<(), DeliveryFailure>;
}

/// Whether a mirror would show the difference.
pub fn is_visible(event: &Event) -> bool {
    match event {
        Event::Started { step, .. } => matches!(step, Step::Tests | Step::Build),
        Event::Moved { stage, .. } => {
            matches!(
                stage,
                Stage::Landed { .. } | Stage::Parked { .. } | Stage::Skipped
            )
        }
        Event::Opened { .. } | Event::Accepted { .. } | Event::Ended { .. } => true,
        _ => false,
    }
}
