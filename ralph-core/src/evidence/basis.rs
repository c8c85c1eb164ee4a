//! The grounds on which a task may land, and how strong they are.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::refusal::Refusal;
use crate::checklist::Kind;
use crate::ids::ProjectPath;
use crate::results::TestId;

/// What a task's work is to be judged as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum Basis {
    /// Nothing yet: its tests have still to be seen failing.
    Pending,
    /// Ralph saw its tests fail.
    Red { proof: RedProof },
    /// Somebody said that it is of a kind that needs no failing test.
    Waived { kind: Kind, by: WaivedBy },
    /// The agent said that these tests show it to be done already.
    AlreadyDone { tests: Vec<String> },
}

impl Basis {
    /// The kind of task that it is judged as.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Waived { kind, .. } => *kind,
            Self::Pending | Self::Red { .. } | Self::AlreadyDone { .. } => Kind::Behaviour,
        }
    }

    /// What Ralph saw at the red gate, if the work has passed it.
    pub fn red_proof(&self) -> Option<&RedProof> {
        match self {
            Self::Red { proof } => Some(proof),
            Self::Pending | Self::Waived { .. } | Self::AlreadyDone { .. } => None,
        }
    }

    /// Who said that the task could land on less than red-then-green.
    pub fn waived_by(&self) -> Option<WaivedBy> {
        match self {
            Self::Waived { by, .. } => Some(*by),
            Self::AlreadyDone { .. } => Some(WaivedBy::Agent),
            Self::Pending | Self::Red { .. } => None,
        }
    }

    /// The level of evidence that the work has if it passes the green gate.
    pub fn evidence(&self) -> Result<Evidence, Refusal> {
        Ok(match self {
            Self::Pending => return Err(Refusal::NeverRed),
            Self::Red { proof } if proof.is_by_exit_code() => Evidence::RedGreenExitCode,
            Self::Red { .. } => Evidence::RedGreen,
            Self::AlreadyDone { .. } => Evidence::AlreadyDone,
            Self::Waived { kind, .. } => match kind {
                Kind::Coverage => Evidence::Coverage,
                Kind::Refactor => Evidence::Refactor,
                Kind::Chore | Kind::Behaviour | Kind::Manual => Evidence::ChecksOnly,
            },
        })
    }
}

/// What Ralph saw at the red gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedProof {
    /// The commands of the checks that failed.
    pub checks: Vec<String>,
    /// The new or changed tests that failed. Empty where the evidence is an exit code.
    pub failed: Vec<TestId>,
    /// New tests that passed already.
    pub passed: Vec<TestId>,
    /// Earlier tests, or files of tests, whose new version is what failed.
    pub changed: Vec<String>,
    /// Earlier files of tests that were removed.
    pub removed: Vec<String>,
    /// The files that are frozen: all that was written but stubs, dependencies and prose.
    pub files: Vec<ProjectPath>,
    /// The files to which `checks` can be narrowed. With none, they run whole.
    pub picked: Vec<ProjectPath>,
    /// How the tests failed.
    pub output: String,
}

impl RedProof {
    /// Whether a check failed that reports no single tests.
    pub fn is_by_exit_code(&self) -> bool {
        self.failed.is_empty()
    }

    /// This proof with `later`, of tests that an auditor added.
    pub(super) fn joined_with(&self, later: Self) -> Self {
        fn union<T: Clone + PartialEq>(first: &[T], second: Vec<T>) -> Vec<T> {
            let new = second.into_iter().filter(|item| !first.contains(item));
            first.iter().cloned().chain(new).collect()
        }
        let can_be_narrowed = !self.picked.is_empty() && !later.picked.is_empty();
        Self {
            checks: union(&self.checks, later.checks),
            failed: union(&self.failed, later.failed),
            files: union(&self.files, later.files),
            picked: if can_be_narrowed {
                union(&self.picked, later.picked)
            } else {
                vec![]
            },
            output: later.output,
            ..self.clone()
        }
    }
}

/// Who said that a task could land on less than red-then-green.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaivedBy {
    /// Its `kind` in the plan.
    Plan,
    /// The agent's report, which counts only if an auditor agrees.
    Agent,
    /// Ralph's own rule, for the first task of a project or the one that mends its checks.
    Ralph,
    /// The person who took it over.
    Person,
}

impl fmt::Display for WaivedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plan => "as the plan gives it a kind that needs no failing test",
            Self::Agent => "as its agent says that it needs no failing test",
            Self::Ralph => "as Ralph asked for no failing test",
            Self::Person => "as a person handed it in",
        })
    }
}

/// How strong the evidence for a tick is, strongest first. It is serialised as the trailer
/// `Ralph-Evidence` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Named tests failed, then passed.
    RedGreen,
    /// New tests made a check fail, then it passed; the check reports no single tests.
    RedGreenExitCode,
    /// New tests pass.
    Coverage,
    /// Green before and after, with no test lost.
    Refactor,
    /// Nothing changed, and an auditor agrees that nothing had to.
    AlreadyDone,
    /// The checks pass.
    ChecksOnly,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RedGreen => "red, then green",
            Self::RedGreenExitCode => "red, then green, by exit code",
            Self::Coverage => "new tests pass",
            Self::Refactor => "green before and after",
            Self::AlreadyDone => "already done",
            Self::ChecksOnly => "checks only",
        })
    }
}
