//! The program's exit statuses.

use std::process::ExitCode;

use ralph_exec::State;

/// The command could not be carried out.
pub const ERROR: u8 = 2;
/// What shells give for Ctrl-C.
pub const INTERRUPTED: u8 = 130;

/// For a command that answers a question: 0 for yes, and 1 for no.
pub fn success_if(condition: bool) -> ExitCode {
    if condition {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The status that says how a run ended. One that crashed has failed.
pub fn of_run(state: &State) -> ExitCode {
    match &state.ended {
        Some(end) => ExitCode::from(end.exit_code()),
        None => ExitCode::FAILURE,
    }
}
