//! Why no plan came of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_core::{Diagnostic, Diagnostics};

/// A fault, with what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A prompt or an existing plan has faults.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// The service refused the request, and would again.
    #[error("{0}")]
    Rejected(String),
    /// The service refused the request because of the account, the key or the model that was
    /// chosen.
    #[error("{cause}. {remedy}")]
    Denied {
        /// What is wrong.
        cause: String,
        /// What to change.
        remedy: Remedy,
    },
    /// The service could not answer just now.
    #[error("the model's service failed: {message}. Try again later")]
    Unavailable {
        /// What went wrong.
        message: String,
        /// How long it asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// The answer was cut off.
    #[error(
        "the model's answer was truncated ({0}). Plan a smaller goal, or use a model with more room"
    )]
    Truncated(String),
    /// The model declined to answer.
    #[error("the model refused: {0}. Reword the goal")]
    Refused(String),
    /// The answer kept failing validation.
    #[error(
        "the model's answer is still not usable: {}. {}",
        .defects.join("; "),
        next_step(.kept.as_deref())
    )]
    Defective {
        /// What was wrong with the last one.
        defects: Vec<String>,
        /// Where the last one was saved.
        kept: Option<PathBuf>,
    },
    /// Writing would replace a file.
    #[error("{} exists already. Overwrite it, choose another name, or revise the plan", .0.display())]
    Exists(PathBuf),
    /// A file could not be written.
    #[error("{}: {source}", path.display())]
    Io {
        /// Which one.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
}

/// What to change when a request is [denied](Error::Denied). A program can word it with its own
/// options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Pay, or use another provider.
    AddCredit,
    /// Set a valid key, or use another provider.
    ReplaceKey,
    /// Correct the model's name or the base URL.
    CheckModelAndUrl,
    /// Use a model that takes such requests.
    TryAnotherModel,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AddCredit => "Add credit, or choose another provider",
            Self::ReplaceKey => "Set a valid one, or choose another provider",
            Self::CheckModelAndUrl => "Check the model's name and the base URL",
            Self::TryAnotherModel => "Try another model",
        })
    }
}

/// The result of most things here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::Unavailable {
            message: message.to_string(),
            retry_after: None,
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

fn next_step(kept_answer: Option<&Path>) -> String {
    match kept_answer {
        Some(path) => format!("It is kept in {}", path.display()),
        None => "Try again".into(),
    }
}

/// What is wrong with an answer, in words for the model that gave it.
pub(crate) type Defects = Vec<String>;

/// `answer`, unless it has defects.
pub(crate) fn accept<T>(answer: T, defects: Defects) -> Result<T, Defects> {
    if defects.is_empty() {
        Ok(answer)
    } else {
        Err(defects)
    }
}

/// The faults of a rendered checklist, without the lines and hints that are meant for a person.
pub(crate) fn defects_from(faults: Diagnostics) -> Defects {
    faults.0.into_iter().map(|fault| fault.message).collect()
}
