//! The `ralph` program: arguments, settings and displays around the three libraries.

mod args;
mod commands;
mod dashboard;
mod demo;
mod display;
mod failure;
mod planner;
mod runs;
mod settings;

use std::process::ExitCode;

use clap::FromArgMatches;

fn main() -> ExitCode {
    let cli =
        args::Cli::from_arg_matches(&args::command().get_matches()).unwrap_or_else(|error| error.exit());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("the system can start a runtime");
    runtime.block_on(commands::dispatch(cli.command)).unwrap_or_else(|failure| {
        failure.print();
        ExitCode::from(failure.exit_code())
    })
}
