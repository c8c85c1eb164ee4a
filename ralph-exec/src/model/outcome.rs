//! What comes of each kind of job.

use ralph_core::evidence::{
    AcceptanceVerdict, AuditVerdict, Exception, Finding, MutantReport, Objection, RedProof, Refusal,
};
use ralph_core::results::Suite;
use ralph_core::services::ServiceFailure;
use ralph_core::{CommitId, ProjectPath, Usage};
use serde::{Deserialize, Serialize};

use super::advice::Advice;
use super::agent_reply::{AgentReport, Ending, Session};
use super::baseline::Baseline;
use super::candidate::{Candidate, Landing};
use super::job::Job;

/// The result of the [`Job`] of the same name. It holds all that the next job needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are explained by their types")]
pub enum Outcome {
    Baseline(BaselineResult),
    Agent(AgentResult),
    RedGate(RedGateResult),
    Experiments(ExperimentsResult),
    Audit(Box<AuditResult>),
    Rebase(RebaseResult),
    GreenGate(GreenGateResult),
    Replan(ReplanResult),
    Acceptance(Box<AcceptanceResult>),
}

impl Outcome {
    /// The commits that it names, which the supervisor's repository must have before it gets this.
    pub fn commits(&self) -> Vec<&CommitId> {
        match self {
            Self::Agent(result) => vec![&result.head],
            Self::RedGate(RedGateResult::Red { commit, built, .. }) => {
                [commit].into_iter().chain(built).collect()
            }
            Self::Audit(result) => match &result.verdict {
                Some(AuditVerdict::TestsFail { frozen, head, .. }) => vec![frozen, head],
                _ => vec![],
            },
            Self::GreenGate(GreenGateResult::Green { landing, .. }) => vec![&landing.commit],
            Self::GreenGate(GreenGateResult::Stacked { commit, .. }) => vec![commit],
            Self::GreenGate(GreenGateResult::NeedsRepair { merged, .. })
            | Self::Rebase(RebaseResult::NeedsRepair(merged)) => vec![&merged.head],
            Self::Rebase(RebaseResult::Rebased(candidate)) => candidate.commits().into(),
            Self::RedGate(RedGateResult::Refused(rejection))
            | Self::Experiments(ExperimentsResult::Refused(rejection))
            | Self::GreenGate(GreenGateResult::Refused(rejection)) => vec![&rejection.head],
            Self::Experiments(ExperimentsResult::Passed { .. })
            | Self::GreenGate(GreenGateResult::NeedsAudit(_) | GreenGateResult::Ejected { .. })
            | Self::Rebase(RebaseResult::NeedsConflict)
            | Self::Baseline(_)
            | Self::Replan(_) => vec![],
            Self::Acceptance(result) => match &result.verdict {
                Some(AcceptanceVerdict::Answered { faults, .. }) => faults
                    .iter()
                    .filter_map(|fault| Some(&fault.red.as_ref()?.0))
                    .collect(),
                _ => vec![],
            },
        }
    }

    /// Whether it is the kind of result that `job` has.
    pub(crate) fn answers(&self, job: &Job) -> bool {
        match job {
            Job::Baseline(_) => matches!(self, Self::Baseline(_)),
            Job::Agent(_) => matches!(self, Self::Agent(_)),
            Job::RedGate(_) => matches!(self, Self::RedGate(_)),
            Job::Experiments(_) => matches!(self, Self::Experiments(_)),
            Job::Audit(_) => matches!(self, Self::Audit(_)),
            Job::Rebase(_) => matches!(self, Self::Rebase(_)),
            Job::GreenGate(_) => matches!(self, Self::GreenGate(_)),
            Job::Replan(_) => matches!(self, Self::Replan(_)),
            Job::Acceptance(_) => matches!(self, Self::Acceptance(_)),
        }
    }
}

/// What the checks said before any work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum BaselineResult {
    /// Work can start.
    Sound { baseline: Baseline, suite: Suite },
    /// A check is red.
    Red {
        baseline: Baseline,
        refusal: Refusal,
    },
}

/// What an agent did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentResult {
    /// The files as the agent left them; the commit that it started from if it changed nothing.
    pub head: CommitId,
    /// How the launch ended.
    pub ending: Ending,
    /// The report in its last message.
    pub report: AgentReport,
    /// The end of that message.
    pub last_words: String,
    /// The conversation, if it can be continued.
    pub session: Option<Session>,
    /// What the launch spent.
    pub usage: Usage,
    /// What it wrote that may not land, and is not in `head`.
    pub left_out: Option<LeftOut>,
    /// The services that it had to do without.
    pub failed_services: Vec<ServiceFailure>,
}

/// Files that add a secret or are too large.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Each, with what keeps it out.
    pub files: Vec<(ProjectPath, Objection)>,
    /// Where a person finds them.
    pub saved_in: String,
}

impl AgentResult {
    /// A launch that left `head`, and said and spent nothing.
    pub fn new(head: CommitId, ending: Ending) -> Self {
        Self {
            head,
            ending,
            report: AgentReport::default(),
            last_words: String::new(),
            session: None,
            usage: Usage::default(),
            left_out: None,
            failed_services: vec![],
        }
    }
}

/// Whether a task's tests are red.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum RedGateResult {
    /// They are, on `commit`, which freezes them. After a dispute, `built` is the builder's work
    /// with these tests.
    Red {
        commit: CommitId,
        proof: RedProof,
        built: Option<CommitId>,
    },
    /// They are not.
    Refused(Rejection),
}

/// Work that a gate has refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// Why.
    pub refusal: Refusal,
    /// The work without the changes that the refusal objects to, for the next agent.
    pub head: CommitId,
    /// The builder's edit to frozen tests, as a diff, if the work passes them only with that.
    pub proposal: Option<String>,
}

/// What the experiments on finished work showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum ExperimentsResult {
    /// It may go to the auditor, who is shown these.
    Passed {
        exceptions: Vec<Exception>,
        mutants: MutantReport,
    },
    /// It may not.
    Refused(Rejection),
}

/// What an auditor did, and what follows from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditResult {
    /// Its launch.
    pub launch: AgentResult,
    /// `None` unless the auditor came to an end of its own.
    pub verdict: Option<AuditVerdict>,
    /// What it said no to, if the work is refused.
    pub faults: Vec<Finding>,
}

/// What came of giving work another base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RebaseResult {
    /// The same work on that base.
    Rebased(Box<Candidate>),
    /// The work has conflicts with it. This is their merge.
    NeedsRepair(Box<Candidate>),
    /// The needs' work does not merge with the tip, so there is no such base.
    NeedsConflict,
}

/// Whether a task's work may land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum GreenGateResult {
    /// This is the commit that would land, which has yet to be checked.
    Stacked { onto: CommitId, commit: CommitId },
    /// It has a conflict with `onto`, or fails on top of it. The cause is sought outside the chain.
    Ejected { onto: CommitId },
    /// It may. `suite` is what the checks said of the commit.
    Green { landing: Landing, suite: Suite },
    /// It is sound alone, but not merged with the tip.
    NeedsRepair {
        merged: Box<Candidate>,
        refusal: Refusal,
    },
    /// It passes, but no auditor has been asked about it, or not about all of these.
    NeedsAudit(Vec<Exception>),
    /// It may not.
    Refused(Rejection),
}

/// What the planner said of a stuck task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplanResult {
    /// Its advice, or why there is none.
    pub advice: Result<Advice, String>,
    /// What asking cost.
    pub usage: Usage,
}

/// What the agent that used the product did, and what follows from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AcceptanceResult {
    /// The commit that it tried.
    pub tried: CommitId,
    /// Its launch.
    pub launch: AgentResult,
    /// `None` unless it came to an end of its own.
    pub verdict: Option<AcceptanceVerdict>,
}
