//! Every reason for which work is not accepted, and the words for each.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::exception::Exception;
use super::left_out::{Objection, list_objections};
use crate::ids::{ProjectPath, RepoPath};
use crate::results::{CheckRun, Exit, TestId};
use crate::services::ServiceFailure;
use crate::text::some_of;

/// The file that lists the conflicts which git cannot mark. A repair agent must delete it.
pub const CONFLICT_LIST: &str = "RALPH_CONFLICTS.txt";

/// Why work was not accepted. `Display` gives one sentence, for people and for the next agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Refusal {
    // A check did not pass.
    #[error("`{}` ran out of time", .0.command)]
    CheckTimedOut(CheckOutput),
    #[error("the tests did not build or load: {}", some_of(broken))]
    TestsDidNotLoad {
        broken: Vec<String>,
        check: CheckOutput,
    },
    #[error("`{}` failed with exit status {status}", check.command)]
    CheckFailed { status: i32, check: CheckOutput },
    #[error("tests failed: {}", some_of(tests))]
    TestsFailed {
        tests: Vec<TestId>,
        check: CheckOutput,
    },
    #[error(
        "`{}` does not exit 0 even when told to leave out its known failures ({}), which may hide others. \
         Mend the check, mend or skip those tests, or make a runner that Ralph knows the check itself",
        check.command,
        some_of(tests)
    )]
    FailsBehindKnownFailures {
        tests: Vec<TestId>,
        check: CheckOutput,
    },
    #[error("tests vanished or were skipped: {}", some_of(.0))]
    TestsLost(Vec<TestId>),
    #[error("tests on which a box was ticked now fail: {}", some_of(tests))]
    TickedTestsFail {
        tests: Vec<TestId>,
        check: CheckOutput,
    },
    #[error("{0}, though it started before this work")]
    ServiceStopped(ServiceFailure),

    // The red gate.
    #[error(
        "no test was added or changed. Put it where the project keeps its tests, \
         or have the `tests` setting name its place. A task that needs none needs a `kind` in the plan"
    )]
    NoTestWritten,
    #[error("{0}, which is not red: a test must run and fail. Add stubs that let it load")]
    NotRed(Box<Refusal>),
    #[error("`{}` failed without running a test, which is not red", .0.command)]
    FailedWithoutTests(CheckOutput),
    #[error(
        "no new test ran (documentation tests do not count), and no changed test failed: \
         see that the checks pick the new tests up"
    )]
    NoNewTestRan(CheckOutput),
    #[error("no new or changed test failed: the tests must fail until the behaviour is built")]
    NoTestFailed(CheckOutput),
    #[error(
        "with the code as it was before the task, {} passes, so only the stubs made it fail. \
         Test what the old code does not do, and leave working code as it is",
        if tests.is_empty() { format!("`{}`", check.command) } else { some_of(tests) }
    )]
    PassesOnOldCode {
        tests: Vec<TestId>,
        check: CheckOutput,
    },

    // The experiments on finished work.
    #[error("nothing was changed, and nothing was proved")]
    NothingChanged,
    #[error(
        "no agent may change {}. Do without that, or report that the task is blocked",
        some_of(.0)
    )]
    ProtectedFilesChanged(Vec<ProjectPath>),
    #[error(
        "with {} as when the tests were frozen, {fault}. Make the code pass them as they were",
        some_of(files)
    )]
    FrozenTestsFail {
        files: Vec<ProjectPath>,
        fault: Box<Refusal>,
        /// Whether the tests themselves were edited, so that a referee may find them wrong.
        is_disputed: bool,
    },
    #[error(
        "after the edit to {}, a test of the task passes without the code that it is to test. \
         Leave the frozen tests as they are, and make that code pass them",
        some_of(.0)
    )]
    TestsNoLongerTest(Vec<ProjectPath>),
    #[error(
        "after the edit to {}, the task's own tests no longer run: {}. Let them run",
        some_of(files),
        some_of(tests)
    )]
    OwnTestsHidden {
        tests: Vec<TestId>,
        files: Vec<ProjectPath>,
    },
    #[error(
        "with {} spoiled on purpose, the checks still pass, so they no longer run those tests. \
         Undo the change that keeps them from it",
        some_of(tests)
    )]
    CheckNoLongerTests {
        tests: Vec<ProjectPath>,
        files: Vec<ProjectPath>,
    },
    #[error("{0}, and no auditor can approve that while the audit is off. {way}", way = .0.way_forward())]
    NotApproved(Box<Exception>),

    // The audit.
    #[error("the auditor said no to {}", faults.join("; and to "))]
    AuditorSaidNo { faults: Vec<String>, output: String },

    // The green gate.
    #[error("no test has been seen to fail")]
    NeverRed,
    #[error("there is no check yet: the first task must create a manifest and a test runner")]
    NoChecks,
    #[error("the task's own tests vanished or were skipped: {}. See that the checks run them", some_of(.0))]
    OwnTestsLost(Vec<TestId>),
    #[error("`{command}` ran no test: name or place the tests so that it runs them")]
    VerifyRanNoTest { command: String },
    #[error("no new test was seen to pass")]
    NoNewTestPassed,
    #[error("it was said to be done already, but none of these tests was seen to pass: {}", some_of(.0))]
    NotShownDone(Vec<String>),

    // Merging with work that landed meanwhile.
    #[error("it conflicts with work that landed meanwhile, in {}", some_of(.0))]
    Conflicts(Vec<RepoPath>),
    #[error("{CONFLICT_LIST} still lists conflicts: resolve them, then delete it")]
    ConflictListLeft,
    #[error("{0} still has conflict markers")]
    ConflictMarkersLeft(ProjectPath),

    // An agent left nothing for a gate to judge.
    #[error("{0}")]
    AgentFailed(String),
    #[error("the agent changed nothing")]
    AgentChangedNothing { last_words: String },
    #[error("a referee kept the frozen tests as they are: change the code to pass them")]
    TestsUpheld { output: String },
    #[error("the frozen tests stay as they are, because a referee's new ones were refused: {0}")]
    RefereeRefused(Box<Refusal>),
    #[error(
        "{}. That may not land, and was saved in {saved_in}. \
         Do the task without it, or report that the task is blocked",
        list_objections(files)
    )]
    FilesLeftOut {
        files: Vec<(ProjectPath, Objection)>,
        saved_in: String,
    },

    // Another refusal, with its circumstances.
    #[error("the set-up command {0}")]
    SetUpFailed(Box<Refusal>),
    #[error("a `verify` command must pass, but {0}")]
    VerifyFailed(Box<Refusal>),
    #[error("merged with work that landed meanwhile, {0}")]
    OnlyWhenMerged(Box<Refusal>),
    #[error("{refusal} (put back for the next try: {})", some_of(files))]
    AfterPuttingBack {
        files: Vec<ProjectPath>,
        refusal: Box<Refusal>,
    },
    #[error("{refusal}; if it objects to {path}, mend your own copy of that and run again")]
    MayObjectToPlan {
        path: RepoPath,
        refusal: Box<Refusal>,
    },
}

/// A check, and the part of its output that explains its failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckOutput {
    /// The command as the user gave it.
    pub command: String,
    /// What it printed.
    pub output: String,
}

impl fmt::Display for CheckOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ {}\n{}", self.command, self.output)
    }
}

impl From<&CheckRun> for CheckOutput {
    fn from(run: &CheckRun) -> Self {
        Self {
            command: run.command.clone(),
            output: run.output.clone(),
        }
    }
}

/// A refusal in words, as the journal keeps it and as agents and people read it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusalText {
    /// One sentence.
    pub reason: String,
    /// The output that shows it, if there is any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Refusal {
    /// Why a check did not pass, where failing tests do not account for that.
    pub fn of_check(run: &CheckRun) -> Self {
        let check = CheckOutput::from(run);
        let refusal = match run.exit {
            Exit::TimedOut => Self::CheckTimedOut(check),
            Exit::Code(status) if run.results.broken.is_empty() => {
                Self::CheckFailed { status, check }
            }
            Exit::Code(_) => Self::TestsDidNotLoad {
                broken: run.results.broken.clone(),
                check,
            },
        };
        if run.is_failed_set_up {
            return Self::SetUpFailed(Box::new(refusal));
        }
        refusal
    }

    pub(super) fn of_tests(tests: Vec<TestId>, run: &CheckRun) -> Self {
        let check = run.into();
        Self::TestsFailed { tests, check }
    }

    /// The files whose change it objects to.
    pub fn offending_files(&self) -> &[ProjectPath] {
        match self {
            Self::ProtectedFilesChanged(files)
            | Self::TestsNoLongerTest(files)
            | Self::OwnTestsHidden { files, .. }
            | Self::FrozenTestsFail { files, .. }
            | Self::CheckNoLongerTests { files, .. } => files,
            Self::NotApproved(exception) => &exception.files,
            _ => &[],
        }
    }

    /// This refusal, saying that `files` have been put back, if any were.
    pub fn after_putting_back(self, files: &[ProjectPath]) -> Self {
        if files.is_empty() {
            return self;
        }
        Self::AfterPuttingBack {
            files: files.to_vec(),
            refusal: Box::new(self),
        }
    }

    /// It in words.
    pub fn text(&self) -> RefusalText {
        RefusalText {
            reason: self.to_string(),
            output: self.output(),
        }
    }

    /// The output that shows it, if there is any.
    pub fn output(&self) -> String {
        match self {
            Self::CheckTimedOut(check)
            | Self::TestsDidNotLoad { check, .. }
            | Self::CheckFailed { check, .. }
            | Self::TestsFailed { check, .. }
            | Self::FailsBehindKnownFailures { check, .. }
            | Self::TickedTestsFail { check, .. }
            | Self::FailedWithoutTests(check)
            | Self::NoNewTestRan(check)
            | Self::NoTestFailed(check)
            | Self::PassesOnOldCode { check, .. } => check.to_string(),
            Self::AgentChangedNothing { last_words: output }
            | Self::TestsUpheld { output }
            | Self::AuditorSaidNo { output, .. } => output.clone(),
            Self::NotApproved(exception) => exception.output.clone(),
            Self::ServiceStopped(failure) => failure.output.clone(),
            Self::NotRed(refusal)
            | Self::SetUpFailed(refusal)
            | Self::RefereeRefused(refusal)
            | Self::VerifyFailed(refusal)
            | Self::OnlyWhenMerged(refusal)
            | Self::FrozenTestsFail { fault: refusal, .. }
            | Self::AfterPuttingBack { refusal, .. }
            | Self::MayObjectToPlan { refusal, .. } => refusal.output(),
            Self::TestsLost(_)
            | Self::NoTestWritten
            | Self::NothingChanged
            | Self::ProtectedFilesChanged(_)
            | Self::TestsNoLongerTest(_)
            | Self::OwnTestsHidden { .. }
            | Self::CheckNoLongerTests { .. }
            | Self::NeverRed
            | Self::NoChecks
            | Self::OwnTestsLost(_)
            | Self::VerifyRanNoTest { .. }
            | Self::NoNewTestPassed
            | Self::NotShownDone(_)
            | Self::Conflicts(_)
            | Self::ConflictListLeft
            | Self::ConflictMarkersLeft(_)
            | Self::FilesLeftOut { .. }
            | Self::AgentFailed(_) => String::new(),
        }
    }
}
