//! The green gate: making the very commit that would land, and seeing everything pass on it.

use ralph_core::CommitId;
use ralph_core::ecosystem::Pick;
use ralph_core::evidence::{
    GateError, GreenVerdict, Refusal, judge_green, require_no_protected_change, run_experiments,
};

use super::conflicts;
use super::lock_files::{self, Sides};
use crate::checks::Checker;
use crate::error::Result;
use crate::git::{self, MergedTree, NewCommit};
use crate::model::{GreenGateRequest, GreenGateResult, Landing};
use crate::runner::submission::Submission;

pub fn run(checker: &Checker, request: &GreenGateRequest) -> Result<GreenGateResult> {
    let candidate = &request.candidate;
    // Work that a person handed back has been to no auditor, and nor has that of a run which had none.
    if request.rules.audit && candidate.audit.passed().is_none() {
        return Ok(GreenGateResult::NeedsAudit(vec![]));
    }
    let submission = Submission::new(checker, &request.rules, &request.scope, candidate)?;
    judge(checker, &submission, request).or_else(|error| {
        Ok(GreenGateResult::Refused(
            submission.rejection(error, candidate)?,
        ))
    })
}

fn judge(
    checker: &Checker,
    submission: &Submission,
    request: &GreenGateRequest,
) -> Result<GreenGateResult, GateError> {
    let arrival = Arrival {
        checker,
        submission,
        request,
    };
    match &request.commit {
        Some(commit) => arrival.check(commit),
        None => arrival.stack(),
    }
}

/// Finished work, on its way to the run branch.
struct Arrival<'a, 'b> {
    checker: &'a Checker<'b>,
    submission: &'a Submission<'a>,
    request: &'a GreenGateRequest,
}

impl Arrival<'_, '_> {
    /// Makes the landing commit, which also ticks the task's box. Unless there is a conflict this
    /// runs nothing, and so needs none of the project's tools.
    fn stack(&self) -> Result<GreenGateResult, GateError> {
        let (own, request) = (self.submission, self.request);
        let repo = own.repo;
        require_no_protected_change(own.lab, &own.rules, own.scope, &own.work)?;
        conflicts::require_resolved(self.submission, &request.candidate)?;
        let merged = self.merge()?;
        if !merged.conflicts.is_empty() {
            return self.after_failure(Refusal::Conflicts(merged.conflicts));
        }
        let commit = NewCommit {
            tree: &git::with_files(&repo.objects, &merged.tree, &request.ticked_plan)?,
            parents: &[&request.onto],
            message: &repo.past_message_hook(&request.message)?,
            sign: request.sign,
        }
        .store(&repo.objects)?;
        let onto = request.onto.clone();
        Ok(GreenGateResult::Stacked { onto, commit })
    }

    fn check(&self, commit: &CommitId) -> Result<GreenGateResult, GateError> {
        let Submission {
            lab,
            rules,
            work,
            put_back,
            ..
        } = self.submission;
        let request = self.request;
        let gate = self.submission.gate()?;
        // After an audit their results are known, unless the run was restarted.
        let exceptions = run_experiments(&gate)?;
        // The verdict compares with the parent's results, which another job is still gathering.
        if !request.is_at_head {
            for check in &rules.checks {
                lab.run(commit, check, &Pick::All, 1)?;
            }
        }
        let audit = request.candidate.audit.passed();
        match judge_green(&gate, commit, &request.onto, exceptions, audit) {
            Ok(GreenVerdict::Green(proof, suite)) => {
                let landing = Landing::new(commit.clone(), proof, put_back.clone(), audit);
                Ok(GreenGateResult::Green { landing, suite })
            }
            Ok(GreenVerdict::NeedsAudit(exceptions)) => Ok(GreenGateResult::NeedsAudit(exceptions)),
            Err(GateError::Refused(refusal)) if work.base != request.onto => {
                self.after_failure(Refusal::OnlyWhenMerged(Box::new(refusal)))
            }
            Err(error) => Err(error),
        }
    }

    /// The work is tried alone, to tell its own fault from a clash with other work. That takes
    /// time, so it first leaves the chain.
    fn after_failure(&self, refusal: Refusal) -> Result<GreenGateResult, GateError> {
        let onto = self.request.onto.clone();
        if !self.request.is_ejected {
            return Ok(GreenGateResult::Ejected { onto });
        }
        let Submission { repo, work, .. } = self.submission;
        let gate = self.submission.gate()?;
        let audit = self.request.candidate.audit.passed();
        let exceptions = run_experiments(&gate)?;
        judge_green(&gate, &work.head, &work.base, exceptions, audit)?;

        let merged = conflicts::for_repair(repo, self.merge()?, &onto, &work.head, &work.basis)?;
        Ok(GreenGateResult::NeedsRepair {
            merged: Box::new(merged),
            refusal,
        })
    }

    fn merge(&self) -> Result<MergedTree> {
        let Submission { repo, work, .. } = self.submission;
        if work.base == self.request.onto {
            return Ok(MergedTree {
                tree: repo.objects.tree_of(&work.head)?,
                conflicts: vec![],
            });
        }
        let sides = Sides {
            base: &work.base,
            landed: &self.request.onto,
            own: &work.head,
        };
        let merged = git::merge(&repo.git, sides.landed, sides.own)?;
        lock_files::resolve(self.checker, merged, &sides)
    }
}
