//! Where a task stands. Each stage carries the proof that got the task there.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Evidence, RedProof};
use serde::{Deserialize, Serialize};

use super::Step;

/// The full id of a git commit.
pub type Commit = String;

/// The life of a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum Stage {
    /// Not started.
    #[default]
    Waiting,
    /// An agent is to write failing tests.
    Testing { draft: Draft },
    /// The tests are to be seen failing. After a dispute, `built` is the builder's work, to be judged again.
    RedGate { draft: Draft, session: Option<Session>, built: Option<Box<Draft>> },
    /// An agent is to write the code, in the conversation that wrote the tests if there is one.
    Building { draft: Draft, session: Option<Session> },
    /// A fresh agent is to rule on the builder's edit to frozen tests.
    Disputing { draft: Draft, proposal: String },
    /// In the merge queue.
    Queued { draft: Draft },
    /// An agent is to mend the merged tree. `unmerged` is the work from before that merge.
    Repairing { draft: Draft, unmerged: Option<Box<Draft>> },
    /// Verified on the tip `onto`; the run branch is about to move.
    Landing { draft: Draft, landing: Landing, onto: Commit },
    /// On the run branch.
    Landed { landing: Landing },
    /// The planner is to clarify or split it.
    Replanning { draft: Draft },
    /// Given up on, for now.
    Parked { draft: Draft, question: Option<String> },
    /// A person is working on it.
    TakenOver { draft: Draft },
    /// A person set it aside.
    Skipped,
}

impl Stage {
    /// The work so far.
    pub fn draft(&self) -> Option<&Draft> {
        match self {
            Self::Testing { draft }
            | Self::RedGate { draft, .. }
            | Self::Building { draft, .. }
            | Self::Disputing { draft, .. }
            | Self::Queued { draft }
            | Self::Repairing { draft, .. }
            | Self::Landing { draft, .. }
            | Self::Replanning { draft }
            | Self::Parked { draft, .. }
            | Self::TakenOver { draft } => Some(draft),
            Self::Waiting | Self::Landed { .. } | Self::Skipped => None,
        }
    }

    /// The job that moves a started task on from here.
    pub fn step(&self) -> Option<Step> {
        Some(match self {
            Self::Building { draft, .. } if draft.basis.kind() == Kind::Coverage => Step::Tests,
            Self::Testing { .. } | Self::Disputing { .. } => Step::Tests,
            Self::RedGate { .. } => Step::RedGate,
            Self::Building { .. } => Step::Build,
            Self::Queued { .. } => Step::GreenGate,
            Self::Repairing { .. } => Step::Repair,
            Self::Landing { .. } => Step::Land,
            Self::Replanning { .. } => Step::Replan,
            _ => return None,
        })
    }

    /// Where a parked task goes on: from its work if it only had a question, and otherwise afresh.
    pub(crate) fn unparked(&self) -> Self {
        let Self::Parked { draft, question: Some(_) } = self.clone() else { return Self::Waiting };
        match draft.basis {
            _ if draft.conflicts.is_some() => Self::Repairing { draft, unmerged: None },
            _ if draft.head == draft.base => Self::Waiting,
            Basis::Done { .. } => Self::Waiting,
            Basis::Pending => Self::Testing { draft },
            _ => Self::Building { draft, session: None },
        }
    }

    /// This stage again, for a fresh agent that starts from `head`.
    pub(crate) fn resumed_at(&self, head: Commit) -> Self {
        match self.clone() {
            Self::Testing { draft } if head == draft.base => Self::Waiting,
            Self::Testing { draft } => Self::Testing { draft: Draft { head, ..draft } },
            Self::Building { draft, .. } => Self::Building { draft: Draft { head, ..draft }, session: None },
            Self::Repairing { draft, unmerged } => {
                let unmerged = unmerged.filter(|_| head == draft.head);
                Self::Repairing { draft: Draft { head, ..draft }, unmerged }
            }
            other => other,
        }
    }
}

/// Unlanded work on a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// The commit of the run branch that the work started from.
    pub base: Commit,
    /// The commit whose tests are frozen.
    pub frozen: Commit,
    /// The work.
    pub head: Commit,
    /// What the work is to be judged as.
    pub basis: Basis,
    /// Set once the work has been merged for repair: the files that conflicted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<Vec<String>>,
}

impl Draft {
    pub(crate) fn at(tip: &Commit, basis: Basis) -> Self {
        Self { base: tip.clone(), frozen: tip.clone(), head: tip.clone(), basis, conflicts: None }
    }
}

/// The grounds on which a task may land.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum Basis {
    /// None yet.
    #[default]
    Pending,
    /// Ralph saw its tests fail.
    Red { proof: RedProof },
    /// Somebody said that it needs no failing test.
    Kind { kind: Kind, word: Word },
    /// The agent said that these tests show it to be done already.
    Done { tests: Vec<String> },
}

impl Basis {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Kind { kind, .. } => *kind,
            _ => Kind::Behaviour,
        }
    }
}

/// Who said that a task could land on less than red-then-green.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    /// Its `kind` in the plan.
    Plan,
    /// The agent's report.
    Agent,
    /// Ralph's own rule, for the first task of a project or one that changes only docs.
    Ralph,
    /// The person who took it over.
    Person,
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Plan => "on the plan's word",
            Self::Agent => "on the agent's word",
            Self::Ralph => "by Ralph's rule",
            Self::Person => "on a person's word",
        })
    }
}

/// A verified commit, with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// Tests, code and tick.
    pub commit: Commit,
    /// How strong the evidence is.
    pub evidence: Evidence,
    /// Who lowered the bar, if anyone did.
    pub word: Option<Word>,
    /// The tests that are the evidence.
    pub tests: Vec<String>,
    /// Earlier tests that it changed.
    pub changed: Vec<String>,
    /// Earlier tests that it removed.
    pub removed: Vec<String>,
    /// Frozen or protected files that the agent changed, and that were put back.
    pub put_back: Vec<String>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
}

/// An agent's conversation, which can be continued.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The agent's name for it.
    pub id: String,
    /// What it has used so far. Agents report running totals, and this is taken off the next.
    pub spent: ralph_core::Usage,
}
