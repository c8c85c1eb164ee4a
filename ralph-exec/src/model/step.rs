//! The kinds of slow work, and the number of each piece.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The number of a job within its run, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub u64);

impl JobId {
    /// For work that is no job's, such as a person's.
    pub(crate) const NONE: Self = Self(0);
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A kind of work that the journal records the start and the end of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// Running the checks before any work.
    Baseline,
    /// An agent writes tests.
    Tests,
    /// Seeing them fail.
    RedGate,
    /// An agent writes code.
    Build,
    /// Making the experiments and trying the mutants, ahead of an audit.
    Experiments,
    /// A fresh agent judges the work.
    Audit,
    /// Giving work another base: that of needs which have yet to land, or the tip once they have.
    Rebase,
    /// Making the commit that would land, on top of the one ahead of it.
    Stack,
    /// Seeing everything pass on that commit.
    GreenGate,
    /// An agent mends a merge.
    Repair,
    /// Moving the run branch. The supervisor does this itself.
    Land,
    /// The planner looks at a stuck task.
    Replan,
    /// A fresh agent uses the product as a whole.
    Acceptance,
}

impl Step {
    /// Whether a coding agent does it.
    pub fn is_agent(self) -> bool {
        matches!(
            self,
            Self::Tests | Self::Build | Self::Repair | Self::Audit | Self::Acceptance
        )
    }

    pub(crate) fn is_gate(self) -> bool {
        matches!(
            self,
            Self::RedGate | Self::Experiments | Self::Rebase | Self::Stack | Self::GreenGate
        )
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Tests => "tests",
            Self::RedGate => "red gate",
            Self::Build => "build",
            Self::Experiments => "experiments",
            Self::Audit => "audit",
            Self::Rebase => "rebase",
            Self::Stack => "merge",
            Self::GreenGate => "green gate",
            Self::Repair => "repair",
            Self::Land => "landing",
            Self::Replan => "re-plan",
            Self::Acceptance => "acceptance",
        })
    }
}
