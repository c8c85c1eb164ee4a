//! Why a run could not start or go on.

use std::io;
use std::path::{Path, PathBuf};

use ralph_core::{Diagnostic, Diagnostics};

/// A fault, with what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The plan or a prompt has faults.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// Something that the run needs is missing or in the way.
    #[error("{cause}. {cure}")]
    Unready {
        /// What is wrong.
        cause: String,
        /// What to do.
        cure: String,
    },
    /// Git failed.
    #[error("`git {command}` failed: {message}")]
    Git {
        /// Its arguments.
        command: String,
        /// What it said.
        message: String,
    },
    /// A file could not be read or written, or a program started.
    #[error("{}: {source}", path.display())]
    Io {
        /// Which one.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The work was cancelled.
    #[error("cancelled")]
    Cancelled,
}

/// The result of most things here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn unready(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Unready { cause: cause.into(), cure: cure.into() }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

/// Names the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.as_ref().into(), source: source.into() })
    }
}
