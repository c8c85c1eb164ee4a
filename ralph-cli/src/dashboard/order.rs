//! Steering a run from the dashboard.
//!
//! Each order runs the `ralph` command of the same name, so that it behaves just as it does when
//! typed, and so that what it prints goes to the footer instead of over the screen.

use std::io;
use std::process::{Command, Output};

use ralph_core::text::one_line;

use crate::logging;

pub enum Order {
    Pause,
    Resume,
    Retry,
    Skip,
    Tell(String),
    Take,
    HandBack,
}

impl Order {
    /// Gives the order, and returns the reply on one line, whether or not it was obeyed.
    pub fn give(&self, run: &str, task: &str) -> String {
        match run_ralph(&self.arguments(run, task)) {
            Ok(output) => {
                let reply = [output.stdout, output.stderr].concat();
                one_line(&String::from_utf8_lossy(&reply))
            }
            Err(error) => error.to_string(),
        }
    }

    fn arguments<'a>(&'a self, run: &'a str, task: &'a str) -> Vec<&'a str> {
        match self {
            Self::Pause => vec!["pause", run],
            Self::Resume => vec!["resume", run],
            Self::Retry => vec!["retry", "--run", run, "--", task],
            Self::Skip => vec!["skip", "--run", run, "--", task],
            Self::Tell(text) => vec!["tell", "--run", run, "--", task, text],
            Self::Take => vec!["take", "--run", run, "--", task],
            Self::HandBack => vec!["hand-back", "--run", run, "--", task],
        }
    }
}

fn run_ralph(arguments: &[&str]) -> io::Result<Output> {
    Command::new(std::env::current_exe()?)
        .args(arguments)
        // Its log would fill the footer.
        .env_remove(logging::VARIABLE)
        .output()
}
