//! What the rules need from the world in order to make an experiment.

use super::refusal::Refusal;
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::ids::{CommitId, ProjectPath};
use crate::results::CheckRun;
use crate::tree::ProjectFiles;

/// A fault of git or of the machine.
pub type LabError = Box<dyn std::error::Error + Send + Sync>;

/// Reads commits, makes new ones from them, and runs checks on them. It judges nothing.
pub trait Lab {
    /// The files that differ between two commits, in order of path.
    fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>, LabError>;

    /// Every file of the project in a commit.
    fn paths(&self, commit: &CommitId) -> Result<Vec<ProjectPath>, LabError>;

    /// Lets `read` look at the project's files in a commit.
    fn read_project(
        &self,
        commit: &CommitId,
        read: &mut dyn FnMut(&dyn ProjectFiles),
    ) -> Result<(), LabError>;

    /// The text of a file, unless it is missing, very large or not text.
    fn text(&self, commit: &CommitId, path: &ProjectPath) -> Result<Option<String>, LabError>;

    /// A commit like `commit`, with these edits. With none, it is `commit` itself.
    fn edit(&self, commit: &CommitId, edits: &[Edit]) -> Result<CommitId, LabError>;

    /// The `nth` run, from 1, of a check on a clean copy of `commit`. Asking for the same run of
    /// the same files again gives the same result, so the rules ask freely.
    fn run(
        &self,
        commit: &CommitId,
        check: &Check,
        pick: &Pick,
        nth: u32,
    ) -> Result<CheckRun, LabError>;
}

/// A file that differs between two commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Where it is.
    pub path: ProjectPath,
    /// Whether only the later commit has it.
    pub is_new: bool,
    /// Whether only the earlier commit has it.
    pub is_deleted: bool,
    /// Whether the later commit has it as a program.
    pub is_executable: bool,
    /// Whether either has a submodule there.
    pub is_submodule: bool,
}

/// A change to make to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Edit {
    /// Make it what it is in another commit, or remove it if that has no such file.
    Copy { path: ProjectPath, from: CommitId },
    /// Give it this text.
    Write { path: ProjectPath, text: String },
}

impl Edit {
    pub(super) fn copy(path: &ProjectPath, from: &CommitId) -> Self {
        Self::Copy {
            path: path.clone(),
            from: from.clone(),
        }
    }
}

/// Why a gate went no further.
#[derive(Debug)]
pub enum GateError {
    /// The work is at fault.
    Refused(Refusal),
    /// Git or the machine is, so nothing is known about the work.
    Failed(LabError),
}

impl From<Refusal> for GateError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<LabError> for GateError {
    fn from(error: LabError) -> Self {
        Self::Failed(error)
    }
}
