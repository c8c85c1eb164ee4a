//! Why a command could not be carried out, and how that is shown.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use ralph_core::text::{head, printable};
use ralph_core::{Diagnostic, Diagnostics, files};

use crate::display::{BAD, tell};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    Invalid(Vec<Diagnostic>),
    Message(String),
    Interrupted,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::Interrupted) { 130 } else { 2 }
    }

    pub fn print(&self) {
        match self {
            Self::Invalid(faults) => faults.iter().for_each(|fault| tell!("{}\n", render(fault))),
            other => tell!("{BAD}error{BAD:#}: {other}"),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&printable(&match self {
            Self::Invalid(faults) => Diagnostics(faults.clone()).to_string(),
            Self::Message(message) => message.clone(),
            Self::Interrupted => "interrupted".into(),
        }))
    }
}

fn render(fault: &Diagnostic) -> String {
    let (path, message, hint) =
        (crate::display::path(&fault.file), printable(&fault.message), printable(&fault.hint));
    let quoted = |number: usize| {
        Some((number, head(&printable(files::read_text(&fault.file).ok()?.lines().nth(number - 1)?), 200)))
    };
    let (title, line) = (Level::ERROR.primary_title(&message), fault.line.and_then(quoted));
    let placed = match &line {
        Some((number, text)) => title.element(
            Snippet::source(text)
                .line_start(*number)
                .path(&path)
                .annotation(AnnotationKind::Primary.span(0..text.len())),
        ),
        None => title.element(Origin::path(&path)),
    };
    Renderer::styled().render(&[placed.element(Level::HELP.message(&hint))])
}

impl From<Diagnostics> for Failure {
    fn from(faults: Diagnostics) -> Self {
        Self::Invalid(faults.0)
    }
}

impl From<Diagnostic> for Failure {
    fn from(fault: Diagnostic) -> Self {
        Self::Invalid(vec![fault])
    }
}

impl From<ralph_exec::Error> for Failure {
    fn from(error: ralph_exec::Error) -> Self {
        match error {
            ralph_exec::Error::Invalid(faults) => faults.into(),
            ralph_exec::Error::Cancelled => Self::Interrupted,
            other => Self::new(other.to_string()),
        }
    }
}

impl From<ralph_plan::Error> for Failure {
    fn from(error: ralph_plan::Error) -> Self {
        match error {
            ralph_plan::Error::Invalid(faults) => faults.into(),
            other => Self::new(other.to_string()),
        }
    }
}

impl From<dialoguer::Error> for Failure {
    fn from(_: dialoguer::Error) -> Self {
        Self::Interrupted
    }
}

/// Says what was being done when an error came.
pub trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("cannot {what}: {error}")))
    }
}
