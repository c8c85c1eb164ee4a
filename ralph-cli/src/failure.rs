//! Why a command could not be carried out, and how that is shown.

use std::fmt::{self, Display};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use ralph_core::files::read_text;
use ralph_core::text::{head, printable};
use ralph_core::{Diagnostic, Diagnostics};

use crate::exit;
use crate::format::short_path;
use crate::hints::{executor_message, planner_message, with_flags};
use crate::terminal::{ERROR, errln};

const MAX_QUOTED_BYTES: usize = 200;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    /// Faults in files that a person can mend. Each is shown with its line.
    Invalid(Vec<Diagnostic>),
    Message(String),
    Interrupted,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Invalid(_) | Self::Message(_) => ExitCode::from(exit::ERROR),
            Self::Interrupted => ExitCode::from(exit::INTERRUPTED),
        }
    }

    pub fn print(&self) {
        match self {
            Self::Invalid(faults) => {
                for fault in faults {
                    errln!("{}\n", render(fault));
                }
            }
            Self::Message(_) | Self::Interrupted => errln!("{ERROR}error{ERROR:#}: {self}"),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Invalid(faults) => Diagnostics(faults.clone()).to_string(),
            Self::Message(message) => message.clone(),
            Self::Interrupted => "interrupted".into(),
        };
        f.write_str(&printable(&text))
    }
}

/// A fault as a compiler would show it: the message, the line that it is on, and a hint.
fn render(fault: &Diagnostic) -> String {
    let path = short_path(&fault.file);
    let title = Level::ERROR.primary_title(printable(&fault.message));
    let report = if let Some(number) = fault.line
        && let Some(line) = quote_line(fault, number)
    {
        let whole_line = AnnotationKind::Primary.span(0..line.len());
        let snippet = Snippet::source(line).line_start(number).path(path);
        title.element(snippet.annotation(whole_line))
    } else {
        title.element(Origin::path(path))
    };
    let hint = Level::HELP.message(printable(&fault.hint));
    Renderer::styled().render(&[report.element(hint)])
}

fn quote_line(fault: &Diagnostic, number: usize) -> Option<String> {
    let text = match read_text(&fault.file) {
        Ok(text) => text,
        Err(error) => {
            // The fault is still worth showing without its line.
            tracing::debug!(%error, "cannot quote the faulty line");
            return None;
        }
    };
    let line = text.lines().nth(number - 1)?;
    Some(head(&printable(line), MAX_QUOTED_BYTES))
}

impl From<Diagnostics> for Failure {
    fn from(faults: Diagnostics) -> Self {
        Self::Invalid(faults.0.iter().map(with_flags).collect())
    }
}

impl From<Diagnostic> for Failure {
    fn from(fault: Diagnostic) -> Self {
        Self::Invalid(vec![with_flags(&fault)])
    }
}

impl From<ralph_exec::Error> for Failure {
    fn from(error: ralph_exec::Error) -> Self {
        match error {
            ralph_exec::Error::Invalid(faults) => faults.into(),
            ralph_exec::Error::Cancelled => Self::Interrupted,
            other => Self::new(executor_message(&other, "--agent")),
        }
    }
}

impl From<ralph_plan::Error> for Failure {
    fn from(error: ralph_plan::Error) -> Self {
        match error {
            ralph_plan::Error::Invalid(faults) => faults.into(),
            other => Self::new(planner_message(&other)),
        }
    }
}

impl From<dialoguer::Error> for Failure {
    /// Questions are asked only in a terminal, so one fails on Ctrl-C or when that terminal closes.
    fn from(error: dialoguer::Error) -> Self {
        tracing::debug!(%error, "a question got no answer");
        Self::Interrupted
    }
}

/// Adds to an error what could not be done.
pub trait OrCannot<T> {
    /// `.or_cannot("save the task")` fails with "cannot save the task: " and the cause.
    fn or_cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> OrCannot<T> for Result<T, E> {
    fn or_cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("cannot {action}: {error}")))
    }
}
