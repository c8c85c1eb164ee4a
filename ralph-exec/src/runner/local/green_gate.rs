//! The green gate: making the very commit that would land, and seeing everything pass on it.

use ralph_core::checks::Check;
use ralph_core::evidence::{
    Basis, GreenGate, Proof, RedProof, Refusal, TestEdits, judge_changed_checks,
    judge_frozen_tests, judge_work_left, require_checks,
};
use ralph_core::results::{CheckRun, Suite};
use ralph_core::{CommitId, TreeId};

use super::conflicts;
use crate::checks::{Checker, Rerun, chosen_or_detected};
use crate::error::{GateError, Result};
use crate::git::{self, NewCommit};
use crate::model::{Candidate, GreenGateRequest, GreenGateResult, JobId, Landing};
use crate::runner::guard::{GuardedWork, commit_on_base, guard};
use crate::store::RunFolder;

pub fn run(
    checker: &Checker,
    run: &RunFolder,
    job: JobId,
    request: &GreenGateRequest,
) -> Result<GreenGateResult> {
    let repo = checker.repo;
    let candidate = match &request.candidate.basis {
        // The claim is about the tip as it is, whatever the agent left.
        basis @ Basis::AlreadyDone { .. } => Candidate::new(&request.tip, basis.clone()),
        _ => request.candidate.clone(),
    };
    let work = guard(repo, &request.rules, &request.scope, &candidate)?;
    let is_frozen = candidate.basis.red_proof().is_some();
    let edits = if is_frozen {
        TestEdits::default()
    } else {
        work.test_edits(repo)?
    };
    let gate = Gate {
        checker,
        job,
        request,
        candidate: &candidate,
        work: &work,
        edits: &edits,
    };
    match gate.judge() {
        Ok(result) => {
            if let GreenGateResult::NeedsRepair { merged, .. } = &result {
                repo.set_ref(&run.saved_work(job), &merged.head, None)?;
            }
            Ok(result)
        }
        Err(GateError::Refused(refusal)) => Ok(GreenGateResult::Refused {
            refusal: refusal.after_putting_back(&work.put_back),
            // Only the task's own frozen tests can be disputed.
            proposal: work.proposal.filter(|_| is_frozen),
        }),
        Err(GateError::Failed(error)) => Err(error),
    }
}

/// One piece of work at the gate.
struct Gate<'a> {
    checker: &'a Checker<'a>,
    job: JobId,
    request: &'a GreenGateRequest,
    candidate: &'a Candidate,
    work: &'a GuardedWork,
    edits: &'a TestEdits,
}

/// What the checks on one commit showed about the task.
struct GateFindings {
    proof: Proof,
    suite: Suite,
}

impl Gate<'_> {
    fn judge(&self) -> Result<GreenGateResult, GateError> {
        let work = self.work;
        let basis = &self.candidate.basis;
        judge_work_left(
            basis,
            !work.changes.is_empty(),
            &work.put_back,
            &work.plan_paths,
        )?;
        conflicts::require_resolved(self.checker.repo, self.candidate, work)?;
        if let Some(proof) = basis.red_proof() {
            self.run_frozen_tests_as_written(proof)?;
            self.run_changed_checks_without_the_code(proof)?;
        }
        if self.candidate.base == self.request.tip {
            self.check_landing_commit(&work.tree)
        } else {
            self.merge_with_tip()
        }
    }

    fn run_frozen_tests_as_written(&self, proof: &RedProof) -> Result<(), GateError> {
        let Some(tree) = &self.work.without_additions else {
            return Ok(());
        };
        // The task's own tests are never flaky, but an exit code may be another test's doing.
        let rerun = Rerun::If(&|run: &CheckRun| !run.is_per_test());
        let commit = self.commit_on_base(tree)?;
        let suite = self
            .checker
            .run(&commit, &Check::each(&proof.checks), rerun)?;
        Ok(judge_frozen_tests(proof, &suite)?)
    }

    fn run_changed_checks_without_the_code(&self, proof: &RedProof) -> Result<(), GateError> {
        // In a repair, the frozen commit is the merge, which has the code in it already.
        if self.work.redefined.is_empty() || self.candidate.is_repair() {
            return Ok(());
        }
        let objects = &self.checker.repo.objects;
        let frozen = objects.tree_of(&self.candidate.frozen)?;
        let commit =
            self.commit_on_base(&git::edit_tree(objects, &frozen, &self.work.redefined)?)?;
        let checks = Check::each(&proof.checks);
        let suite = self.checker.run(&commit, &checks, Rerun::Never)?;
        Ok(judge_changed_checks(&suite)?)
    }

    /// The merged tree is tried first. The work alone is tried only if that fails, to tell its own
    /// fault from a clash with what landed meanwhile.
    fn merge_with_tip(&self) -> Result<GreenGateResult, GateError> {
        let repo = self.checker.repo;
        let tip = &self.request.tip;
        let own = self.commit_on_base(&self.work.tree)?;
        let merged = git::merge(&repo.git, tip, &own)?;
        let refusal = if merged.conflicts.is_empty() {
            match self.check_landing_commit(&merged.tree) {
                Err(GateError::Refused(refusal)) => Refusal::OnlyWhenMerged(Box::new(refusal)),
                green_or_failed => return green_or_failed,
            }
        } else {
            Refusal::Conflicts(merged.conflicts.clone())
        };
        self.check(&own, &self.candidate.base)?;

        let merged = conflicts::list_unmarked(repo, merged, tip, &own)?;
        let head = NewCommit {
            tree: &merged.tree,
            parents: &[tip, &own],
            message: &format!("Merge of job {}", self.job),
            sign: false,
        }
        .store(&repo.objects)?;
        let merged = Candidate {
            base: tip.clone(),
            frozen: head.clone(),
            head,
            basis: self.candidate.basis.clone(),
            conflicts: Some(merged.conflicts),
        };
        Ok(GreenGateResult::NeedsRepair { merged, refusal })
    }

    /// Makes the landing commit, which also ticks the task's box, and checks that.
    fn check_landing_commit(&self, tree: &TreeId) -> Result<GreenGateResult, GateError> {
        let objects = &self.checker.repo.objects;
        let request = self.request;
        let commit = NewCommit {
            tree: &git::with_files(objects, tree, &request.ticked_plan)?,
            parents: &[&request.tip],
            message: &request.message,
            sign: request.sign,
        }
        .store(objects)?;
        let GateFindings { proof, suite } = self.check(&commit, &request.tip)?;
        let landing = Landing::new(commit, proof, self.work.put_back.clone());
        Ok(GreenGateResult::Green { landing, suite })
    }

    fn check(&self, commit: &CommitId, parent: &CommitId) -> Result<GateFindings, GateError> {
        let checker = self.checker;
        let GreenGateRequest { rules, scope, .. } = self.request;
        // The first task of a project brings the checks with it.
        let checks = chosen_or_detected(checker.repo, commit, &rules.checks)?;
        require_checks(&checks)?;

        let gate = GreenGate {
            task: scope,
            basis: &self.candidate.basis,
            edits: self.edits,
            before: &checker.before_work(parent, &checks, rules.baseline)?,
        };
        let rerun = Rerun::If(&|run: &CheckRun| gate.may_be_flaky(run));
        let suite = checker.run(commit, &checks, rerun)?;
        let passed = gate.judge_checks(&suite)?;
        let verified = checker.run(commit, &Check::each(&scope.verify), rerun)?;
        let proof = passed.judge_verify(&verified)?;
        Ok(GateFindings { proof, suite })
    }

    fn commit_on_base(&self, tree: &TreeId) -> Result<CommitId> {
        commit_on_base(self.checker.repo, self.candidate, tree, self.job)
    }
}
