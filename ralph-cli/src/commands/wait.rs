//! `ralph wait`.

use std::process::ExitCode;
use std::time::Duration;

use ralph_exec::RunRef;

use crate::failure::Result;
use crate::terminal::ring_bell;
use crate::{exit, report, runs};

const POLL: Duration = Duration::from_millis(50);

pub async fn run(run: &RunRef) -> Result<ExitCode> {
    let mut follower = run.follow();
    loop {
        // Asked before the journal is read, because a supervisor ends its run before it lets go of
        // it.
        let is_held = runs::holder(run).is_some();
        follower.catch_up(|_, _| {})?;
        if !is_held {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    ring_bell();
    report::print_summary(run)?;
    Ok(exit::of_run(&follower.state))
}
