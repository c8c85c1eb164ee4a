//! Making a call again after a failure that may pass.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tracing::debug;

use crate::error::{Error, Result};
use crate::model::Progress;

const MAX_RETRIES: usize = 5;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// A service that asks for a longer wait than this is given up on.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(2);

/// Makes `call` until it gives anything but [`Error::Unavailable`], within a bound.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(
    call: impl Fn() -> F,
    report: &(dyn Fn(Progress) + Send + Sync),
) -> Result<T> {
    let mut delays = ExponentialBuilder::new()
        .with_min_delay(FIRST_DELAY)
        .with_max_delay(LONGEST_DELAY)
        .with_max_times(MAX_RETRIES)
        .with_jitter()
        .build();
    loop {
        let result = call().await;
        let Err(Error::Unavailable {
            message,
            retry_after,
        }) = &result
        else {
            return result;
        };
        if retry_after.is_some_and(|wait| wait > LONGEST_RETRY_AFTER) {
            debug!(?retry_after, "the service asks for too long a wait");
            return result;
        }
        let Some(delay) = delays.next() else {
            debug!("the retries are used up");
            return result;
        };
        let wait = retry_after.unwrap_or(delay);
        debug!(?wait, "the call will be made again");
        report(Progress::Retrying(message.clone()));
        tokio::time::sleep(wait).await;
    }
}
