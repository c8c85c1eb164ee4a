//! A fault in a file that a person can mend: what, where and what to do next.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// One fault in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// The file, as the caller named it.
    pub file: PathBuf,
    /// The line, from 1, unless the fault is in the file as a whole.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// Set if the hint involves a choice that the caller offers, so that it can name its own
    /// option.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

/// What a hint asks for, where that depends on the program around this library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Write tasks as boxes, or choose the task unit `file`.
    WriteTasksOrUseFileUnit,
    /// Choose the task unit `box`.
    UseBoxUnit,
    /// Choose the task unit `leaf`.
    UseLeafUnit,
    /// Name checks, in the plan or for the run.
    AddChecks,
    /// Look up the names of the prompts.
    ListPrompts,
}

impl Diagnostic {
    /// A fault in `file` as a whole.
    pub fn new(
        file: impl AsRef<Path>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            file: file.as_ref().into(),
            line: None,
            message: message.into(),
            hint: hint.into(),
            remedy: None,
        }
    }

    /// The same fault, with its hint marked as asking for `remedy`.
    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self {
            remedy: Some(remedy),
            ..self
        }
    }

    /// The same fault, placed on a line.
    pub fn at(self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {} ({})", self.message, self.hint)
    }
}

/// Every fault that keeps a file from being used. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// The candidate that `word` is most likely a typo of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.7;
    let word = word.to_lowercase();
    let similarity = |candidate: &str| strsim::jaro_winkler(&word, &candidate.to_lowercase());
    candidates
        .into_iter()
        .map(|candidate| (candidate, similarity(candidate)))
        .filter(|(_, score)| *score > MIN_SIMILARITY)
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .map(|(candidate, _)| candidate)
}
