//! A task's work, before and after it has passed the gates.

use ralph_core::evidence::{Basis, Evidence, Proof, WaivedBy};
use ralph_core::results::TestId;
use ralph_core::{CommitId, ProjectPath, RepoPath};
use serde::{Deserialize, Serialize};

/// Work on a task that has not landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The commit of the run branch that the work started from.
    pub base: CommitId,
    /// What an agent's edits to tests are compared with: `base` at first, then the commit whose
    /// tests were seen red and are frozen, and in a repair the merge.
    pub frozen: CommitId,
    /// The work.
    pub head: CommitId,
    /// What the work is to be judged as.
    pub basis: Basis,
    /// Set once the work has been merged for repair: the files that conflicted.
    pub conflicts: Option<Vec<RepoPath>>,
}

impl Candidate {
    /// No work yet, on top of `base`.
    pub(crate) fn new(base: &CommitId, basis: Basis) -> Self {
        Self {
            base: base.clone(),
            frozen: base.clone(),
            head: base.clone(),
            basis,
            conflicts: None,
        }
    }

    pub(crate) fn with_head(self, head: CommitId) -> Self {
        Self { head, ..self }
    }

    pub(crate) fn with_basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    /// Whether it is a merge that went, or is to go, to a repair agent.
    pub(crate) fn is_repair(&self) -> bool {
        self.conflicts.is_some()
    }

    pub(crate) fn conflicted_files(&self) -> &[RepoPath] {
        self.conflicts.as_deref().unwrap_or(&[])
    }

    pub(crate) fn commits(&self) -> [&CommitId; 3] {
        [&self.base, &self.frozen, &self.head]
    }
}

/// A commit that passed the green gate, with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Landing {
    /// Tests, code and tick.
    pub commit: CommitId,
    /// How strong the evidence is.
    pub evidence: Evidence,
    /// Who lowered the bar, if anyone did.
    pub waived_by: Option<WaivedBy>,
    /// The tests that are the evidence.
    pub tests: Vec<TestId>,
    /// Earlier tests, or files of tests, that it changed.
    pub changed: Vec<String>,
    /// Earlier tests, or files of tests, that it removed.
    pub removed: Vec<String>,
    /// Frozen or protected files that the agent changed, and that were put back.
    pub put_back: Vec<ProjectPath>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
}

impl Landing {
    pub(crate) fn new(commit: CommitId, proof: Proof, put_back: Vec<ProjectPath>) -> Self {
        Self {
            commit,
            evidence: proof.evidence,
            waived_by: proof.waived_by,
            tests: proof.tests,
            changed: proof.changed,
            removed: proof.removed,
            put_back,
            flaky: proof.flaky,
        }
    }

    /// A landing of which only the commit's trailers are left.
    pub(crate) fn without_details(commit: CommitId, evidence: Evidence) -> Self {
        Self {
            commit,
            evidence,
            waived_by: None,
            tests: vec![],
            changed: vec![],
            removed: vec![],
            put_back: vec![],
            flaky: vec![],
        }
    }
}
