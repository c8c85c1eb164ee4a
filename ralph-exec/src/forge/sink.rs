//! The outbox's way to a run's pull request.

use std::path::Path;

use async_trait::async_trait;

use super::ledger::Ledger;
use super::pull_request::{Describe, PullRequest};
use crate::error::Error;
use crate::notify::{DeliveryFailure, Mirror, Retry, Sink};
use crate::run::RunRef;

/// What the outbox calls that sink.
pub const SINK_NAME: &str = "pull request";

/// Keeps a run's pull request up to date, once one was [asked for](PullRequest::ask_for).
pub fn sink(describe: Describe) -> Sink {
    Sink::mirror(Publisher(describe))
}

struct Publisher(Describe);

#[async_trait]
impl Mirror for Publisher {
    fn name(&self) -> &'static str {
        SINK_NAME
    }

    fn is_wanted(&self, run: &Path) -> bool {
        Ledger::is_kept_in(run)
    }

    async fn update(&self, run: &Path) -> Result<(), DeliveryFailure> {
        let update = async {
            PullRequest::of(&RunRef::at(run)?)
                .await?
                .update(self.0)
                .await
        };
        let Err(error) = update.await else {
            return Ok(());
        };
        let retry = match error {
            Error::ForgeUnavailable {
                wait: Some(wait), ..
            } => Retry::After(wait),
            // The next thing that happens in the run tries again.
            Error::ForgeRefused { .. } | Error::PushNeedsLogin { .. } | Error::Forge(_) => {
                Retry::Never
            }
            _ => Retry::Soon,
        };
        let cause = error.to_string();
        Err(DeliveryFailure { cause, retry })
    }
}
