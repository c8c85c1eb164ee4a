//! What a gate is given: the run's rules, the task's fields and the work.

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::paths::{Patterns, TestPaths};
use crate::checks::Check;
use crate::ids::{CommitId, ProjectPath};
use crate::results::TestId;

/// What every task of a run is held to.
#[derive(Clone, Debug, Default)]
pub struct GateRules {
    /// The commands that must pass.
    pub checks: Vec<Check>,
    /// The user's `tests` setting.
    pub tests: TestPaths,
    /// The user's `protect` setting.
    pub protected: Patterns,
    /// The plan and its specs.
    pub plan_paths: Vec<ProjectPath>,
    /// The tests that failed before any work.
    pub known_failures: Vec<TestId>,
    /// What the work starts from.
    pub start: Start,
    /// Whether there is an auditor to ask.
    pub audit: bool,
}

/// The state of a project before a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// Its checks pass, apart from any known failures.
    #[default]
    Sound,
    /// Its checks fail, and the task is to mend them.
    Red,
    /// It has no code, and the task is to found it.
    Empty,
}

/// The fields of a task that the rules look at. Its title is not among them, and grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskScope {
    /// The paths and patterns that it expects to change.
    pub files: Vec<String>,
    /// The commands that must pass for it, besides the checks.
    pub verify: Vec<String>,
}

impl TaskScope {
    /// Whether its `files` name exactly this one. A folder or a pattern is only a forecast.
    pub(super) fn lists(&self, path: &ProjectPath) -> bool {
        self.files
            .iter()
            .any(|file| *path == file.trim_start_matches("./"))
    }
}

/// The commits of a task's work.
#[derive(Clone, Debug)]
pub struct Work {
    /// What it started from.
    pub base: CommitId,
    /// If `base` holds other work that has yet to land, the commit that lacks it. The checks have
    /// run on that one alone, which is enough for the red gate and for no other.
    pub landed_base: Option<CommitId>,
    /// What holds its frozen tests, if it has any.
    pub frozen: CommitId,
    /// The work itself.
    pub head: CommitId,
    /// What it is judged as.
    pub basis: Basis,
    /// Whether it is a merge with other work, which an agent has repaired.
    pub is_repair: bool,
    /// Whether a person handed it in, and so answers for its exceptions.
    pub is_by_person: bool,
}
