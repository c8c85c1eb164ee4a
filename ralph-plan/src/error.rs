//! Why no plan came of it.

use std::path::PathBuf;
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
    /// The service could not answer just now.
    #[error("the model's service failed: {message}. Try again later")]
    Unavailable {
        /// What went wrong.
        message: String,
        /// How long it asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// The answer was cut off.
    #[error("the model's answer was truncated ({0}). Plan a smaller goal, or use a model with more room")]
    Truncated(String),
    /// The model declined to answer.
    #[error("the model refused: {0}. Reword the goal")]
    Refused(String),
    /// The answer kept failing validation.
    #[error("the model's answer is still not usable: {}. {}", .defects.join("; "), .kept.as_ref().map_or("Try again".into(), |path| format!("It is kept in {}", path.display())))]
    Defective {
        /// What was wrong with the last one.
        defects: Vec<String>,
        /// Where the last one was saved.
        kept: Option<PathBuf>,
    },
    /// Writing would replace a file.
    #[error("{} exists already. Pass `--force` to replace it, `--output` for another name, or `--revise` to change the plan", .0.display())]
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

/// The result of most things here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::Unavailable { message: message.to_string(), retry_after: None }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}
