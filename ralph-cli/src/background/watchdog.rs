//! The process in a detached run's first tmux window, which keeps its supervisor alive.

use ralph_exec::RunRef;
use ralph_exec::unattended::{Relaunch, Tmux, Watchdog};
use tokio::signal::unix::{Signal, SignalKind};

use super::spawn::DELIVERY_TIME;
use super::windows::AgentWindows;
use crate::failure::Result;
use crate::outbox;
use crate::request::Request;
use crate::signals;
use crate::terminal::{outln, print_warning, ring_bell};

/// Returns once the run has ended and its messages are out.
/// Unless `may_begin`, a run that has ended already is left so.
pub async fn run(run: &RunRef, relaunch: &Relaunch, may_begin: bool) -> Result<()> {
    let settings = Request::load_or_warn(run).usable_settings(run);
    let outbox = outbox::with_settings(run, &settings);

    // Caught and never read: the loss of the tmux server is no reason to stop.
    let _hangup = signals::listen(SignalKind::hangup())?;
    let interrupt = signals::listen(SignalKind::interrupt())?;
    tokio::spawn(stop_at_ctrl_c(interrupt, run.clone()));
    outln!("Watching over {}. Ctrl-C here stops the run.", run.name);

    let mut shown = AgentWindows::default();
    let watchdog = Watchdog {
        run,
        relaunch,
        outbox: &outbox,
        time: settings.watchdog_time(),
        may_begin,
    };
    let outcome = watchdog
        .watch(|state| {
            let wanted = AgentWindows::of(state);
            if wanted != shown {
                wanted.show(run, relaunch);
                shown = wanted;
            }
        })
        .await;

    ring_bell();
    AgentWindows::default().show(run, relaunch);
    Tmux::of(run).release();
    outbox.deliver_within(DELIVERY_TIME).await;
    Ok(outcome?)
}

async fn stop_at_ctrl_c(mut interrupt: Signal, run: RunRef) {
    interrupt.recv().await;
    match run.stop() {
        Ok(Some(message)) => outbox::of(&run, &Request::load_or_warn(&run)).post(&message),
        // The supervisor sends the message itself.
        Ok(None) => {}
        Err(error) => print_warning(format!(
            "cannot stop the run: {error}. Try `ralph stop {}`",
            run.id
        )),
    }
}
