//! Ctrl-C and the other signals that ask the program to stop.

use nix::libc;
use ralph_exec::RunRef;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use crate::exit;
use crate::failure::{Failure, OrCannot, Result};

/// From now on, this signal no longer ends the program.
pub fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).or_cannot("listen for signals")
}

/// A token that the first signal cancels. The second ends the run's jobs and the program at once.
pub fn cancel_on_signal(run: &RunRef) -> Result<CancellationToken> {
    let received = requests_to_stop()?;
    let cancel = CancellationToken::new();
    tokio::spawn(cancel_then_kill(received, cancel.clone(), run.clone()));
    Ok(cancel)
}

fn requests_to_stop() -> Result<UnboundedReceiver<SignalKind>> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if !is_under_nohup() {
        kinds.push(SignalKind::hangup());
    }
    let (sender, received) = mpsc::unbounded_channel();
    for kind in kinds {
        tokio::spawn(forward(listen(kind)?, kind, sender.clone()));
    }
    Ok(received)
}

/// Whether this program was started with hang-ups ignored.
#[allow(
    unsafe_code,
    reason = "nix cannot read a signal's action without setting it"
)]
fn is_under_nohup() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and a null new action only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

async fn forward(mut signal: Signal, kind: SignalKind, sender: UnboundedSender<SignalKind>) {
    while signal.recv().await.is_some() {
        if sender.send(kind).is_err() {
            return;
        }
    }
}

async fn cancel_then_kill(
    mut signals: UnboundedReceiver<SignalKind>,
    cancel: CancellationToken,
    run: RunRef,
) {
    signals.recv().await;
    cancel.cancel();
    // A terminal that closes sends several hang-ups, and nobody is being impatient.
    while signals.recv().await == Some(SignalKind::hangup()) {}
    run.kill_jobs();
    std::process::exit(exit::INTERRUPTED.into());
}

/// Drops `work` at the first signal.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<T> {
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    tokio::select! {
        done = work => Ok(done),
        _ = interrupt.recv() => Err(Failure::Interrupted),
        _ = terminate.recv() => Err(Failure::Interrupted),
    }
}

/// A token that the first signal cancels, for work that has nothing to save.
pub fn cancel_on_interrupt() -> Result<CancellationToken> {
    let mut received = requests_to_stop()?;
    let cancel = CancellationToken::new();
    let cancel_when_dropped = cancel.clone().drop_guard();
    tokio::spawn(async move {
        received.recv().await;
        drop(cancel_when_dropped);
    });
    Ok(cancel)
}
