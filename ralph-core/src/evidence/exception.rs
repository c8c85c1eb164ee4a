//! What a piece of work needs that no run can approve.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::ProjectPath;
use crate::text::some_of;

/// A departure from "new tests fail, then pass, and everything earlier still holds". It is often
/// the task's very point, so it is a question for the auditor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exception {
    /// Which departure it is.
    pub kind: ExceptionKind,
    /// The tests that it is about, where they have names.
    pub tests: Vec<String>,
    /// The files whose change gave rise to it.
    pub files: Vec<ProjectPath>,
    /// What the experiment printed.
    pub output: String,
    /// Whether it stands with no auditor: the plan's fields allow it, or it was seen red.
    pub stands_unaudited: bool,
}

/// The kinds of [`Exception`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExceptionKind {
    /// An agent says that no failing test can express the task.
    NoFailingTest,
    /// An agent says that the project does it already.
    AlreadyDone,
    /// Tests fail as they were before the work.
    ChangedExpectation,
    /// Tests that ran before are gone or skipped.
    RemovedTests,
    /// The work fails under the scripts or settings that the checks had before.
    ChangedCheck,
}

impl Exception {
    pub(super) fn new(kind: ExceptionKind) -> Self {
        Self {
            kind,
            tests: vec![],
            files: vec![],
            output: String::new(),
            stands_unaudited: false,
        }
    }

    /// Whether approving this one approves `other` too.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.kind == other.kind
            && other.tests.iter().all(|test| self.tests.contains(test))
            && other.files.iter().all(|file| self.files.contains(file))
    }

    /// What the work can do about it when nobody can approve it.
    pub(super) fn way_forward(&self) -> &'static str {
        match self.kind {
            ExceptionKind::NoFailingTest | ExceptionKind::AlreadyDone => {
                "Write a failing test, or have the plan state the task's `kind`"
            }
            ExceptionKind::RemovedTests if self.files.is_empty() => "Make them run again",
            ExceptionKind::ChangedExpectation
            | ExceptionKind::RemovedTests
            | ExceptionKind::ChangedCheck => {
                "Do the task without that change, or report that it is blocked until its `files` name those files"
            }
        }
    }
}

/// Adds `found` to `exceptions`, which hold at most one of each kind.
pub(super) fn add(exceptions: &mut Vec<Exception>, found: Exception) {
    let Some(known) = exceptions.iter_mut().find(|known| known.kind == found.kind) else {
        exceptions.push(found);
        return;
    };
    known.tests.extend(found.tests);
    known.tests.sort();
    known.tests.dedup();
    known.files.extend(found.files);
    known.files.sort();
    known.files.dedup();
    known.stands_unaudited &= found.stands_unaudited;
}

/// What Ralph saw, as a clause.
impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tests, files) = (some_of(&self.tests), some_of(&self.files));
        let which = if tests.is_empty() {
            String::new()
        } else {
            format!(": {tests}")
        };
        match self.kind {
            ExceptionKind::NoFailingTest => {
                f.write_str("no test was seen to fail, and the agent says that the task needs none")
            }
            ExceptionKind::AlreadyDone => write!(
                f,
                "nothing changed, and the agent says that the project does this already{which}"
            ),
            ExceptionKind::ChangedExpectation => write!(
                f,
                "with {files} as before, earlier tests fail on the new code{which}"
            ),
            ExceptionKind::RemovedTests if files.is_empty() => {
                write!(f, "earlier tests are gone or skipped{which}")
            }
            ExceptionKind::RemovedTests => write!(
                f,
                "with the change to {files}, earlier tests are gone or skipped{which}"
            ),
            ExceptionKind::ChangedCheck => write!(
                f,
                "with {files} as before, a check fails on the new code{which}"
            ),
        }
    }
}
