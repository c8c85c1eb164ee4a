//! Where a task stands. Each stage carries the proof that got the task there.

use ralph_core::CommitId;
use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, Exception, MutantReport};
use serde::{Deserialize, Serialize};

use super::agent_reply::Session;
use super::candidate::{AuditStatus, Candidate, Landing};
use super::step::Step;

/// The life of a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum Stage {
    /// Not started.
    #[default]
    Waiting,
    /// It starts early, and is to get the unlanded work of its needs as its base.
    Borrowing { candidate: Candidate },
    /// An agent is to write failing tests.
    Testing { candidate: Candidate },
    /// The tests are to be seen failing. After a dispute, `built` is the builder's work, which is
    /// to be judged again.
    RedGate {
        candidate: Candidate,
        session: Option<Session>,
        built: Option<Box<Candidate>>,
    },
    /// An agent is to write the code, in the conversation that wrote the tests if there is one.
    Building {
        candidate: Candidate,
        session: Option<Session>,
    },
    /// A fresh agent, the referee, is to rule on the builder's edit to frozen tests.
    Disputing {
        candidate: Candidate,
        proposal: String,
    },
    /// The experiments and the mutants are to be run, to learn what the auditor must be asked.
    Experimenting { candidate: Candidate },
    /// A fresh agent, the auditor, is to say whether the work does what the task asks.
    Auditing {
        candidate: Candidate,
        exceptions: Vec<Exception>,
        mutants: MutantReport,
    },
    /// Waiting for a place in the landing chain.
    Queued { candidate: Candidate },
    /// In the chain, as `commit` on top of `onto`, and to be checked as that.
    Checking {
        candidate: Candidate,
        onto: CommitId,
        commit: CommitId,
    },
    /// It failed as `commit` on top of `onto`, or with no commit had a conflict there. That is no
    /// verdict until `onto` has landed.
    Ejected {
        candidate: Candidate,
        onto: CommitId,
        commit: Option<CommitId>,
    },
    /// An agent is to mend the merged tree. `unmerged` is the work from before that merge.
    Repairing {
        candidate: Candidate,
        unmerged: Option<Box<Candidate>>,
    },
    /// Verified on top of `onto`. It lands once that is the tip.
    Landing {
        candidate: Candidate,
        landing: Landing,
        onto: CommitId,
    },
    /// On the run branch.
    Landed { landing: Landing },
    /// The planner is to clarify or split it.
    Replanning { candidate: Candidate },
    /// Given up on, for now.
    Parked {
        candidate: Candidate,
        question: Option<String>,
    },
    /// A person is working on it.
    TakenOver { candidate: Candidate },
    /// A person set it aside.
    Skipped,
}

impl Stage {
    /// The work so far.
    pub fn candidate(&self) -> Option<&Candidate> {
        match self {
            Self::Borrowing { candidate }
            | Self::Testing { candidate }
            | Self::RedGate { candidate, .. }
            | Self::Building { candidate, .. }
            | Self::Disputing { candidate, .. }
            | Self::Experimenting { candidate }
            | Self::Auditing { candidate, .. }
            | Self::Queued { candidate }
            | Self::Checking { candidate, .. }
            | Self::Ejected { candidate, .. }
            | Self::Repairing { candidate, .. }
            | Self::Landing { candidate, .. }
            | Self::Replanning { candidate }
            | Self::Parked { candidate, .. }
            | Self::TakenOver { candidate } => Some(candidate),
            Self::Waiting | Self::Landed { .. } | Self::Skipped => None,
        }
    }

    /// The step that moves a started task on from here.
    pub fn step(&self) -> Option<Step> {
        match self {
            Self::Borrowing { .. } => Some(Step::Rebase),
            // Finished work is judged only on code that has landed.
            Self::Experimenting { candidate } | Self::Queued { candidate }
                if candidate.is_early() =>
            {
                Some(Step::Rebase)
            }
            Self::Testing { .. } | Self::Disputing { .. } => Some(Step::Tests),
            Self::RedGate { .. } => Some(Step::RedGate),
            // All that a coverage task builds is tests.
            Self::Building { candidate, .. } if candidate.basis.kind() == Kind::Coverage => {
                Some(Step::Tests)
            }
            Self::Building { .. } => Some(Step::Build),
            Self::Experimenting { .. } => Some(Step::Experiments),
            Self::Auditing { .. } => Some(Step::Audit),
            Self::Queued { .. } => Some(Step::Stack),
            Self::Checking { .. } | Self::Ejected { .. } => Some(Step::GreenGate),
            Self::Repairing { .. } => Some(Step::Repair),
            Self::Landing { .. } => Some(Step::Land),
            Self::Replanning { .. } => Some(Step::Replan),
            Self::Waiting
            | Self::Landed { .. }
            | Self::Parked { .. }
            | Self::TakenOver { .. }
            | Self::Skipped => None,
        }
    }

    /// The commit that it was put on top of in the landing chain, if it has been.
    pub(crate) fn onto(&self) -> Option<&CommitId> {
        match self {
            Self::Checking { onto, .. }
            | Self::Ejected { onto, .. }
            | Self::Landing { onto, .. } => Some(onto),
            _ => None,
        }
    }

    /// This stage, but back in the queue if it was in the landing chain.
    pub(crate) fn unchained(&self) -> Self {
        match (self.onto(), self.candidate()) {
            (Some(_), Some(candidate)) => Self::Queued {
                candidate: candidate.clone(),
            },
            _ => self.clone(),
        }
    }

    pub(crate) fn is_parked(&self) -> bool {
        matches!(self, Self::Parked { .. })
    }

    /// The stage in which a fresh agent goes on with `candidate`.
    pub(crate) fn for_fresh_agent(candidate: Candidate) -> Self {
        if candidate.is_repair() {
            return Self::Repairing {
                candidate,
                unmerged: None,
            };
        }
        match candidate.basis {
            Basis::Pending => Self::Testing { candidate },
            Basis::Red { .. } | Basis::Waived { .. } => Self::Building {
                candidate,
                session: None,
            },
            // A claim is no work to go on with.
            Basis::AlreadyDone { .. } => Self::Waiting,
        }
    }

    /// Where finished work goes. With no audit, the green gate makes the experiments itself.
    pub(crate) fn for_finished_work(candidate: Candidate, audit: bool) -> Self {
        if audit {
            Self::Experimenting { candidate }
        } else {
            Self::Queued { candidate }
        }
    }

    /// Where a parked task goes on: from its work if it only had a question, and otherwise afresh.
    pub(crate) fn unparked(&self) -> Self {
        match self {
            // The work is finished, and the green gate sends it to an auditor if there still is one.
            Self::Parked { candidate, .. } if candidate.audit == AuditStatus::Unanswered => {
                Self::Queued {
                    candidate: candidate.clone().with_audit(AuditStatus::NotAsked),
                }
            }
            Self::Parked {
                candidate,
                question: Some(_),
            } if candidate.is_repair() || candidate.head != candidate.base => {
                Self::for_fresh_agent(candidate.clone())
            }
            _ => Self::Waiting,
        }
    }

    /// This stage again, for a fresh agent that starts from `head`.
    pub(crate) fn resumed_at(&self, head: CommitId) -> Self {
        match self.clone() {
            Self::Testing { candidate } if head == candidate.base => Self::Waiting,
            Self::Testing { candidate } => Self::Testing {
                candidate: candidate.with_head(head),
            },
            Self::Building { candidate, .. } => Self::Building {
                candidate: candidate.with_head(head),
                session: None,
            },
            // Once a repair has begun, merging anew would throw its work away.
            Self::Repairing { candidate, .. } if head != candidate.head => Self::Repairing {
                candidate: candidate.with_head(head),
                unmerged: None,
            },
            other => other,
        }
    }
}
