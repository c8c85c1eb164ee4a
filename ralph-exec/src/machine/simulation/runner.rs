//! Answers to jobs, chosen by dice.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{
    AcceptanceVerdict, AuditVerdict, Basis, Fault, Finding, MutantReport, RedProof, Refusal,
};
use ralph_core::results::Suite;
use ralph_core::{CommitId, Usage};

use crate::machine::input::JobEnd;
use crate::model::{
    AcceptanceResult, Advice, AgentResult, AuditResult, Baseline, BaselineResult, BaselineStatus,
    Candidate, Claim, Ending, ExperimentsResult, GreenGateResult, JobId, Landing, NewTask, Outcome,
    RebaseResult, RedGateResult, Rejection, ReplanResult, Stage, Step,
};

/// Numbers that were drawn beforehand, so that a failing case can be shrunk.
#[derive(Default)]
pub struct Dice(pub Vec<u8>);

impl Dice {
    /// `None` once they have run out. From then on nothing goes wrong.
    pub fn roll(&mut self, sides: u8) -> Option<u8> {
        Some(self.0.pop()? % sides)
    }
}

/// What a job was started with.
pub struct StartedJob {
    pub id: JobId,
    pub step: Step,
    pub tip: CommitId,
    pub stage: Stage,
    /// The end of the landing chain.
    pub chain_end: CommitId,
    pub is_audited: bool,
}

/// A commit that lands is named `commit 7 on commit 3`, so that its parent can be told.
pub fn is_child_of(commit: &CommitId, parent: &CommitId) -> bool {
    commit.ends_with(&format!(" on {}", own_name(parent)))
}

fn own_name(commit: &CommitId) -> &str {
    commit.split_once(" on ").map_or(commit, |(own, _)| own)
}

pub fn answer(job: &StartedJob, dice: &mut Dice) -> JobEnd {
    let commit = CommitId::from(format!("commit {}", job.id));
    let usage = Usage::default();
    let outcome = match (job.step, dice.roll(6)) {
        (Step::Land, _) => return JobEnd::Landed { notice: None },
        (Step::Baseline, _) => Outcome::Baseline(BaselineResult::Sound {
            baseline: Baseline {
                status: BaselineStatus::Ready,
                ..Baseline::default()
            },
            suite: Suite::default(),
        }),
        (Step::Tests | Step::Build | Step::Repair, _) => Outcome::Agent(agent(commit, dice)),
        (Step::RedGate, Some(0)) => {
            Outcome::RedGate(RedGateResult::Refused(rejection(commit, None)))
        }
        (Step::RedGate, _) => Outcome::RedGate(RedGateResult::Red {
            built: Some(format!("{commit} with its code").into()),
            commit,
            proof: RedProof::default(),
        }),
        (Step::Experiments, Some(0)) => {
            Outcome::Experiments(ExperimentsResult::Refused(rejection(commit, None)))
        }
        (Step::Experiments, _) => Outcome::Experiments(ExperimentsResult::Passed {
            exceptions: vec![],
            mutants: MutantReport::default(),
        }),
        (Step::Audit, _) => Outcome::Audit(Box::new(audit(commit, dice))),
        (Step::Rebase, die) => Outcome::Rebase(rebase(job, commit, die)),
        (Step::Stack | Step::GreenGate, die) => Outcome::GreenGate(green_gate(job, &commit, die)),
        (Step::Replan, Some(0)) => Outcome::Replan(ReplanResult {
            advice: Err("down".into()),
            usage,
        }),
        (Step::Replan, _) => Outcome::Replan(ReplanResult {
            advice: Ok(Advice::Retry {
                guidance: String::new(),
                first: vec![NewTask::default()],
            }),
            usage,
        }),
        (Step::Acceptance, die) => {
            Outcome::Acceptance(Box::new(acceptance(job, commit, die, dice)))
        }
    };
    // Through JSON, as it would come from another machine.
    let json = serde_json::to_string(&outcome).unwrap();
    serde_json::from_str::<Outcome>(&json).unwrap().into()
}

fn agent(head: CommitId, dice: &mut Dice) -> AgentResult {
    let mut result = AgentResult::new(head, Ending::Done);
    match dice.roll(16) {
        Some(0 | 1) => result.ending = Ending::Failed("crashed".into()),
        Some(2) => {
            result.ending = Ending::UsageLimit {
                until: None,
                message: String::new(),
            };
        }
        Some(3) => result.ending = Ending::Outage("down".into()),
        Some(4) => result.report.blocked = Some("why?".into()),
        Some(5) => result.report.claim = Some(Claim::Kind(Kind::Chore)),
        Some(6) => result.report.claim = Some(Claim::AlreadyDone(vec![])),
        _ => {}
    }
    result
}

fn rejection(head: CommitId, proposal: Option<&str>) -> Rejection {
    Rejection {
        refusal: Refusal::NothingChanged,
        head,
        proposal: proposal.map(String::from),
    }
}

fn audit(commit: CommitId, dice: &mut Dice) -> AuditResult {
    let launch = agent(commit.clone(), dice);
    let refusal = Refusal::NothingChanged;
    let verdict = match dice.roll(10) {
        Some(0 | 1) => AuditVerdict::Unanswered(vec![1]),
        Some(die @ (2 | 3)) => AuditVerdict::Refused {
            refusal,
            needs_failing_test: die == 2,
        },
        Some(4) => AuditVerdict::TestsFail {
            refusal,
            frozen: commit.clone(),
            head: commit,
            proof: Box::default(),
        },
        die => AuditVerdict::Passed(vec![Finding {
            is_in_doubt: die == Some(5),
            ..Finding::default()
        }]),
    };
    AuditResult {
        verdict: (launch.ending == Ending::Done).then_some(verdict),
        launch,
        faults: vec![],
    }
}

fn acceptance(
    job: &StartedJob,
    commit: CommitId,
    die: Option<u8>,
    dice: &mut Dice,
) -> AcceptanceResult {
    let launch = agent(commit.clone(), dice);
    let fault = Fault {
        finding: Finding {
            is_fault: true,
            ..Finding::default()
        },
        red: (die == Some(1)).then(|| (commit, RedProof::default())),
    };
    let verdict = match die {
        Some(0) => AcceptanceVerdict::Unanswered(vec![1]),
        _ => AcceptanceVerdict::Answered {
            findings: vec![],
            faults: Vec::from_iter(matches!(die, Some(1..=3)).then_some(fault)),
        },
    };
    AcceptanceResult {
        tried: job.tip.clone(),
        verdict: (launch.ending == Ending::Done).then_some(verdict),
        launch,
    }
}

fn rebase(job: &StartedJob, commit: CommitId, die: Option<u8>) -> RebaseResult {
    let candidate = job.stage.candidate().unwrap().clone();
    match (candidate.is_early(), die) {
        (false, Some(0)) => RebaseResult::NeedsConflict,
        (false, _) => RebaseResult::Rebased(Box::new(Candidate {
            landed_base: Some(job.tip.clone()),
            ..Candidate::new(&commit, candidate.basis)
        })),
        (true, Some(0)) => RebaseResult::NeedsRepair(merged(&job.tip, candidate)),
        (true, _) => RebaseResult::Rebased(Box::new(Candidate {
            base: job.tip.clone(),
            landed_base: None,
            ..candidate
        })),
    }
}

fn merged(onto: &CommitId, candidate: Candidate) -> Box<Candidate> {
    Box::new(Candidate {
        conflicts: Some(vec!["a file".into()]),
        ..Candidate::new(onto, candidate.basis)
    })
}

fn green_gate(job: &StartedJob, new_commit: &CommitId, die: Option<u8>) -> GreenGateResult {
    let candidate = job.stage.candidate().unwrap().clone();
    let evidence = candidate.basis.evidence();
    let evidence = evidence.expect("work without any grounds reached the queue");
    let onto = job.stage.onto().unwrap_or(&job.chain_end).clone();
    let (commit, is_ejected) = match job.stage.clone() {
        Stage::Checking { commit, .. } => (Some(commit), false),
        Stage::Ejected { commit, .. } => (commit, true),
        _ => (None, false),
    };
    match (die, commit) {
        _ if job.is_audited && candidate.audit.passed().is_none() => {
            GreenGateResult::NeedsAudit(vec![])
        }
        (Some(2 | 3), _) if is_ejected => GreenGateResult::NeedsRepair {
            merged: merged(&onto, candidate),
            refusal: Refusal::NothingChanged,
        },
        (Some(2), _) if candidate.base != onto => GreenGateResult::Ejected { onto },
        (_, None) => GreenGateResult::Stacked {
            commit: format!("{new_commit} on {}", own_name(&onto)).into(),
            onto,
        },
        (Some(0), _) => GreenGateResult::Refused(rejection(candidate.head, None)),
        (Some(1), _) if matches!(candidate.basis, Basis::Red { .. }) => {
            GreenGateResult::Refused(rejection(candidate.head, Some("an edit")))
        }
        (Some(4), _) if job.is_audited => GreenGateResult::NeedsAudit(vec![]),
        (_, Some(commit)) => GreenGateResult::Green {
            landing: Landing {
                audit: candidate.audit.passed().cloned().map(Box::new),
                ..Landing::without_details(commit, evidence)
            },
            suite: Suite::default(),
        },
    }
}
