//! `ralph serve`.

use ralph_core::services::Service;
use ralph_exec::RunRef;

use crate::failure::Result;
use crate::request::Request;
use crate::signals;
use crate::terminal::{errln, outln};

pub async fn run(run: &RunRef) -> Result<()> {
    let mut request = Request::load(run)?;
    // A task that `--only` named may have left the plan since.
    request.exec.only.clear();
    let reopened = request.reopen(run).await?;
    errln!("Setting up {} and starting its services…", run.branch);
    let cancel = signals::cancel_on_interrupt()?;
    Ok(reopened.serve(print_addresses, cancel).await?)
}

fn print_addresses(services: &[(Service, u16)]) {
    for (service, port) in services {
        outln!("{} is at localhost:{port}", service.name);
    }
    outln!("Ctrl-C stops them. What you enter is not kept.");
}
