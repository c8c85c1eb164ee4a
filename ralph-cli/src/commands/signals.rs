//! Ctrl-C and its kin.

use std::io::IsTerminal;

use ralph_exec::RunRef;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::{Doing, Failure, Result};

/// A token that the first signal sets. The second ends the run's jobs and the program at once.
pub fn interruption(run: Option<RunRef>) -> Result<CancellationToken> {
    // Away from a terminal a hang-up is left as it is, so that `nohup` works.
    let hangup = std::io::stdout().is_terminal().then(SignalKind::hangup);
    let (cancel, (sender, mut signals)) = (CancellationToken::new(), tokio::sync::mpsc::unbounded_channel());
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut stream, sender) = (signal(kind).doing("listen for signals")?, sender.clone());
        tokio::spawn(async move { while stream.recv().await.is_some() && sender.send(kind).is_ok() {} });
    }
    let first = cancel.clone();
    tokio::spawn(async move {
        signals.recv().await;
        first.cancel();
        // A terminal that closes sends several hang-ups, and nobody is being impatient.
        while signals.recv().await == Some(SignalKind::hangup()) {}
        run.inspect(RunRef::kill_jobs);
        std::process::exit(130);
    });
    Ok(cancel)
}

/// Drops `work` at the first signal.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<T> {
    let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()]
        .map(|kind| signal(kind).doing("listen for signals"));
    let (mut interrupt, mut terminate) = (interrupt?, terminate?);
    tokio::select! {
        done = work => Ok(done),
        _ = interrupt.recv() => Err(Failure::Interrupted),
        _ = terminate.recv() => Err(Failure::Interrupted),
    }
}
