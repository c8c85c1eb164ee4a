//! Calling code that blocks from code that is async.

use crate::error::{Error, Result};

/// Does `work` on a thread that may block. A panic there is passed on.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    match tokio::task::spawn_blocking(move || span.in_scope(work)).await {
        Ok(result) => result,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_runtime_is_shutting_down) => Err(Error::Cancelled),
        },
    }
}
