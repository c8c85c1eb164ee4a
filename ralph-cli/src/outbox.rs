//! Where a run's messages go: to the places that its settings name, and to its pull request.

use ralph_exec::notify::{Outbox, Sink};
use ralph_exec::{Error, RunRef, forge};

use crate::report;
use crate::request::Request;
use crate::settings::Settings;

pub fn of(run: &RunRef, request: &Request) -> Outbox {
    with_settings(run, &request.usable_settings(run))
}

pub fn with_settings(run: &RunRef, settings: &Settings) -> Outbox {
    let mut sinks = settings.usable_sinks();
    sinks.push(pull_request_sink());
    run.outbox(sinks, settings.back_off())
}

/// It does nothing for a run that has not asked for a pull request.
pub fn pull_request_sink() -> Sink {
    forge::sink(describe)
}

/// The text of the run's pull request.
pub fn describe(run: &RunRef) -> ralph_exec::Result<String> {
    report::brief(run).map_err(|failure| Error::Forge(failure.to_string()))
}
