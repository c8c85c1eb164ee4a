//! A task's work, before and after it has passed the gates.

use ralph_core::evidence::{Audit, Basis, Evidence, Finding, Proof, WaivedBy};
use ralph_core::results::TestId;
use ralph_core::{CommitId, ProjectPath, RepoPath};
use serde::{Deserialize, Serialize};

/// Work on a task that has not landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The commit that the work started from.
    pub base: CommitId,
    /// Set if the task started early. `base` is then not on the run branch, but is this commit of
    /// it with the unlanded work of the task's needs.
    pub landed_base: Option<CommitId>,
    /// What an agent's edits to tests are compared with: `base` at first, then the commit whose
    /// tests were seen red and are frozen, and in a repair the merge.
    pub frozen: CommitId,
    /// The work.
    pub head: CommitId,
    /// What the work is to be judged as.
    pub basis: Basis,
    /// Set once the work has been merged for repair: the files that conflicted.
    pub conflicts: Option<Vec<RepoPath>>,
    /// What the agent said when it left `head`, for the auditor.
    pub last_words: String,
    /// Whether a person handed `head` in.
    pub is_by_person: bool,
    /// What an auditor made of `head`.
    pub audit: AuditStatus,
}

/// How far the audit of a piece of work has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AuditStatus {
    /// No auditor has ruled on it.
    #[default]
    NotAsked,
    /// The last auditor left questions open.
    Unanswered,
    /// It may land.
    Passed(Box<Audit>),
}

impl AuditStatus {
    pub(crate) fn passed(&self) -> Option<&Audit> {
        match self {
            Self::Passed(audit) => Some(audit),
            Self::NotAsked | Self::Unanswered => None,
        }
    }
}

impl Candidate {
    /// No work yet, on top of `base`.
    pub(crate) fn new(base: &CommitId, basis: Basis) -> Self {
        Self {
            base: base.clone(),
            landed_base: None,
            frozen: base.clone(),
            head: base.clone(),
            basis,
            conflicts: None,
            last_words: String::new(),
            is_by_person: false,
            audit: AuditStatus::NotAsked,
        }
    }

    /// Other work, of which nothing has been said yet.
    pub(crate) fn with_head(self, head: CommitId) -> Self {
        Self {
            head,
            last_words: String::new(),
            is_by_person: false,
            audit: AuditStatus::NotAsked,
            ..self
        }
    }

    /// No work yet, on the same base.
    pub(crate) fn started_again(&self, basis: Basis) -> Self {
        Self {
            landed_base: self.landed_base.clone(),
            ..Self::new(&self.base, basis)
        }
    }

    pub(crate) fn with_audit(self, audit: AuditStatus) -> Self {
        Self { audit, ..self }
    }

    pub(crate) fn with_basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    /// Whether it has grounds to be judged on, and something to judge.
    pub(crate) fn is_finished(&self) -> bool {
        self.basis != Basis::Pending && (self.head != self.frozen || self.is_by_person)
    }

    /// Whether it stands on work that had not landed, and has yet to be carried over to the tip.
    pub(crate) fn is_early(&self) -> bool {
        self.landed_base.is_some()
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
    /// Earlier tests, or files of tests or checks, whose demands it changed.
    pub changed: Vec<String>,
    /// Earlier tests, or files of tests, that it removed.
    pub removed: Vec<String>,
    /// New tests that are skipped.
    pub skipped: Vec<TestId>,
    /// Files of the plan that the agent changed, and that were put back.
    pub put_back: Vec<ProjectPath>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
    /// What the auditor found, if there was one.
    pub audit: Option<Box<Audit>>,
}

impl Landing {
    /// What the auditor left for a person to confirm.
    pub fn doubts(&self) -> Vec<&Finding> {
        self.audit.iter().flat_map(|audit| audit.doubts()).collect()
    }

    pub(crate) fn new(
        commit: CommitId,
        proof: Proof,
        put_back: Vec<ProjectPath>,
        audit: Option<&Audit>,
    ) -> Self {
        Self {
            commit,
            evidence: proof.evidence,
            waived_by: proof.waived_by,
            tests: proof.tests,
            changed: proof.changed,
            removed: proof.removed,
            skipped: proof.skipped,
            put_back,
            flaky: proof.flaky,
            audit: audit.cloned().map(Box::new),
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
            skipped: vec![],
            put_back: vec![],
            flaky: vec![],
            audit: None,
        }
    }
}
