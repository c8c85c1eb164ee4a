//! Every reason for which work is not accepted, and the words for each.

use serde::{Deserialize, Serialize};

use crate::ids::{ProjectPath, RepoPath};
use crate::results::{CheckRun, Exit, TestId};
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
    #[error(
        "tests fail in `{}`, which may keep its later commands from running or from being heard; \
         make the runner itself a check, and each later command another",
        .0.command
    )]
    LaterStepsHidden(CheckOutput),

    // The red gate.
    #[error("no test was added or changed; tests are known by their usual places and names")]
    NoTestWritten,
    #[error("{0}, which is not red: a test must run and fail")]
    NotRed(Box<Refusal>),
    #[error("earlier tests are now skipped: {}", some_of(.0))]
    EarlierTestsSkipped(Vec<TestId>),
    #[error("no check runs tests, so none can be seen to fail")]
    NoCheckRunsTests,
    #[error("`{}` failed without running a test, which is not red", .0.command)]
    FailedWithoutTests(CheckOutput),
    #[error(
        "no new test ran (documentation tests do not count), and no changed test failed: \
         see that the checks pick the new tests up"
    )]
    NoNewTestRan(CheckOutput),
    #[error("no new or changed test failed: the tests must fail until the behaviour is built")]
    NoTestFailed(CheckOutput),

    // The green gate.
    #[error("nothing was changed, and nothing was proved")]
    NothingChanged,
    #[error(
        "it changed files that the task does not name as its job; \
         do without them, or report that it is blocked"
    )]
    ProtectedFilesChanged,
    #[error("no test has been seen to fail")]
    NeverRed,
    #[error("there is no check yet: the first task must create a manifest and a test runner")]
    NoChecks,
    #[error("tests failed: {}", some_of(tests))]
    TestsFailed {
        tests: Vec<TestId>,
        check: CheckOutput,
    },
    #[error("tests vanished or were skipped: {}", some_of(tests))]
    TestsLost {
        tests: Vec<TestId>,
        check: CheckOutput,
    },
    #[error("tests vanished: {}", some_of(.0))]
    TestCodeRemoved(Vec<String>),
    #[error("`{command}` ran no test: name or place the tests so that it runs them")]
    VerifyRanNoTest { command: String },
    #[error("no new test was seen to pass")]
    NoNewTestPassed,
    #[error(
        "it was said to be done already, \
         but no named test and no `verify` command was seen to pass"
    )]
    NotShownDone,
    #[error("the frozen tests fail as they were written, without the later additions")]
    FrozenTestsNeedAdditions(CheckOutput),
    #[error("the changed check passes without the implementation, so it no longer tests it")]
    CheckNoLongerTests,

    // Merging with work that landed meanwhile.
    #[error("it conflicts with work that landed meanwhile, in {}", some_of(.0))]
    Conflicts(Vec<RepoPath>),
    #[error("{CONFLICT_LIST} still lists conflicts: resolve them, then delete it")]
    ConflictListLeft,
    #[error("{0} still has conflict markers")]
    ConflictMarkersLeft(ProjectPath),
    #[error("{path} lost an assertion when its conflict was resolved: {line}")]
    AssertionLost { path: RepoPath, line: String },

    // An agent left nothing for a gate to judge.
    #[error("{0}")]
    AgentFailed(String),
    #[error("the agent changed nothing")]
    AgentChangedNothing { last_words: String },
    #[error("a referee kept the frozen tests as they are: change the code to pass them")]
    TestsUpheld { output: String },

    // Another refusal, with its circumstances.
    #[error("the set-up command {0}")]
    SetUpFailed(Box<Refusal>),
    #[error("merged with work that landed meanwhile, {0}")]
    OnlyWhenMerged(Box<Refusal>),
    #[error(
        "{refusal} (put back first: {}; frozen, or protected unless the task's `files` name it)",
        some_of(files)
    )]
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
        match run.exit {
            Exit::TimedOut => Self::CheckTimedOut(check),
            Exit::Code(status) if run.results.broken.is_empty() => {
                Self::CheckFailed { status, check }
            }
            Exit::Code(_) => Self::TestsDidNotLoad {
                broken: run.results.broken.clone(),
                check,
            },
        }
    }

    /// This refusal, saying that `files` were put back before the work was judged, if any were.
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
            | Self::LaterStepsHidden(check)
            | Self::FailedWithoutTests(check)
            | Self::NoNewTestRan(check)
            | Self::NoTestFailed(check)
            | Self::TestsFailed { check, .. }
            | Self::TestsLost { check, .. }
            | Self::FrozenTestsNeedAdditions(check) => {
                format!("$ {}\n{}", check.command, check.output)
            }
            Self::AgentChangedNothing { last_words: output } | Self::TestsUpheld { output } => {
                output.clone()
            }
            Self::NotRed(refusal)
            | Self::SetUpFailed(refusal)
            | Self::OnlyWhenMerged(refusal)
            | Self::AfterPuttingBack { refusal, .. }
            | Self::MayObjectToPlan { refusal, .. } => refusal.output(),
            Self::NoTestWritten
            | Self::EarlierTestsSkipped(_)
            | Self::NoCheckRunsTests
            | Self::NothingChanged
            | Self::ProtectedFilesChanged
            | Self::NeverRed
            | Self::NoChecks
            | Self::TestCodeRemoved(_)
            | Self::VerifyRanNoTest { .. }
            | Self::NoNewTestPassed
            | Self::NotShownDone
            | Self::CheckNoLongerTests
            | Self::Conflicts(_)
            | Self::ConflictListLeft
            | Self::ConflictMarkersLeft(_)
            | Self::AssertionLost { .. }
            | Self::AgentFailed(_) => String::new(),
        }
    }
}
