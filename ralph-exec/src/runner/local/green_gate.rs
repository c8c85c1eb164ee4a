//! The green gate: making the very commit that would land, and seeing everything pass on it.

use ralph_core::evidence::{
    Exception, Gate, GateError, GreenVerdict, Refusal, judge_green, run_experiments,
};
use ralph_core::{CommitId, TreeId};

use super::conflicts;
use crate::checks::Checker;
use crate::error::Result;
use crate::git::{self, NewCommit};
use crate::model::{Candidate, GreenGateRequest, GreenGateResult, JobId, Landing};
use crate::runner::submission::Submission;
use crate::store::RunFolder;

pub fn run(
    checker: &Checker,
    run: &RunFolder,
    job: JobId,
    request: &GreenGateRequest,
) -> Result<GreenGateResult> {
    let candidate = &request.candidate;
    // Work that a person handed back has been to no auditor, and nor has that of a run which had none.
    if request.rules.audit && candidate.audit.passed().is_none() {
        return Ok(GreenGateResult::NeedsAudit(vec![]));
    }
    let submission = Submission::new(checker, &request.rules, &request.scope, candidate)?;
    judge(&submission, run, job, request).or_else(|error| {
        Ok(GreenGateResult::Refused(
            submission.rejection(error, candidate)?,
        ))
    })
}

fn judge(
    submission: &Submission,
    run: &RunFolder,
    job: JobId,
    request: &GreenGateRequest,
) -> Result<GreenGateResult, GateError> {
    let gate = submission.gate()?;
    conflicts::require_resolved(submission, &request.candidate)?;
    let arrival = Arrival {
        // After an audit their results are known, unless the run was restarted.
        exceptions: run_experiments(&gate)?,
        gate,
        submission,
        request,
        message: submission.repo.past_message_hook(&request.message)?,
        landing_ref: format!("{}-landing", run.saved_work(job)),
    };
    if submission.work.base == request.tip {
        let objects = &submission.repo.objects;
        arrival.check_landing_commit(&objects.tree_of(&submission.work.head)?)
    } else {
        arrival.merge_with_tip(job)
    }
}

/// Work that has passed the experiments.
struct Arrival<'a> {
    gate: Gate<'a>,
    exceptions: Vec<Exception>,
    submission: &'a Submission<'a>,
    request: &'a GreenGateRequest,
    /// Holds the landing commit while it is checked, which may take many minutes.
    landing_ref: String,
    message: String,
}

impl Arrival<'_> {
    /// The merged tree is tried first. The work alone is tried only if that fails, to tell its own
    /// fault from a clash with what landed meanwhile.
    fn merge_with_tip(&self, job: JobId) -> Result<GreenGateResult, GateError> {
        let repo = self.submission.repo;
        let tip = &self.request.tip;
        let work = &self.submission.work;
        let merged = git::merge(&repo.git, tip, &work.head)?;
        let refusal = if merged.conflicts.is_empty() {
            match self.check_landing_commit(&merged.tree) {
                Err(GateError::Refused(refusal)) => Refusal::OnlyWhenMerged(Box::new(refusal)),
                green_or_failed => return green_or_failed,
            }
        } else {
            Refusal::Conflicts(merged.conflicts.clone())
        };
        self.check(&work.head, &work.base)?;

        let merged = conflicts::list_unmarked(repo, merged, tip, &work.head)?;
        let head = NewCommit {
            tree: &merged.tree,
            parents: &[tip, &work.head],
            message: &format!("Merge of job {job}"),
            sign: false,
        }
        .store(&repo.objects)?;
        let merged = Candidate {
            frozen: head.clone(),
            conflicts: Some(merged.conflicts),
            ..Candidate::new(tip, work.basis.clone()).with_head(head)
        };
        Ok(GreenGateResult::NeedsRepair {
            merged: Box::new(merged),
            refusal,
        })
    }

    /// Makes the landing commit, which also ticks the task's box, and checks that.
    fn check_landing_commit(&self, tree: &TreeId) -> Result<GreenGateResult, GateError> {
        let objects = &self.submission.repo.objects;
        let request = self.request;
        let commit = NewCommit {
            tree: &git::with_files(objects, tree, &request.ticked_plan)?,
            parents: &[&request.tip],
            message: &self.message,
            sign: request.sign,
        }
        .store(objects)?;
        git::keep(self.submission.repo, &self.landing_ref, &commit)?;
        Ok(match self.check(&commit, &request.tip)? {
            GreenVerdict::Green(proof, suite) => {
                let put_back = self.submission.put_back.clone();
                let landing =
                    Landing::new(commit, proof, put_back, request.candidate.audit.passed());
                GreenGateResult::Green { landing, suite }
            }
            GreenVerdict::NeedsAudit(exceptions) => GreenGateResult::NeedsAudit(exceptions),
        })
    }

    fn check(&self, commit: &CommitId, parent: &CommitId) -> Result<GreenVerdict, GateError> {
        let audit = self.request.candidate.audit.passed();
        judge_green(&self.gate, commit, parent, self.exceptions.clone(), audit)
    }
}
