//! The `ralph` program: arguments, settings and displays around the three libraries.
//!
//! To follow a command, start at [`commands::dispatch`].

mod args;
mod background;
mod commands;
mod dashboard;
mod default_agent;
mod demo;
mod display;
mod execution;
mod exit;
mod failure;
mod files;
mod forge;
mod format;
mod help;
mod hints;
mod logging;
mod outbox;
mod planner;
mod project;
mod report;
mod request;
mod runs;
mod settings;
mod signals;
mod terminal;
#[cfg_attr(not(feature = "temporal"), path = "workers_missing.rs")]
mod workers;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::args::{Cli, Command};
use crate::failure::{OrCannot, Result};
use crate::terminal::print_warning;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    share_one_heap();
    let matches = help::parser().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match run(cli.command) {
        Ok(status) => status,
        Err(failure) => {
            failure.print();
            failure.exit_code()
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match logging::init() {
        Ok(()) => {}
        // It has the variables that its run was started with, and nobody is there to mend them.
        Err(failure) if matches!(command, Command::Background { .. }) => print_warning(failure),
        Err(failure) => return Err(failure),
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .or_cannot("start the async runtime")?;
    runtime.block_on(commands::dispatch(command))
}

/// glibc gives each thread a heap of its own, which keeps what it once held. Ralph's threads mostly
/// wait for other programs, so they gain nothing from that.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "the allocator has no safe interface")]
fn share_one_heap() {
    // SAFETY: it only sets a number, and no other thread has started yet.
    unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1) };
}
