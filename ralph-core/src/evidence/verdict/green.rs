//! The green gate: what finished work must show before it lands.

use std::collections::BTreeSet;

use super::regressions::{Expectations, require_no_regression};
use crate::checklist::Kind;
use crate::checks::{Check, Role};
use crate::evidence::basis::{Basis, Evidence, RedProof, WaivedBy};
use crate::evidence::edits::TestEdits;
use crate::evidence::refusal::Refusal;
use crate::evidence::task_scope::TaskScope;
use crate::ids::ProjectPath;
use crate::results::{CheckRun, Status, Suite, TestId};

/// Why a box may be ticked. Only [`ChecksPassed::judge_verify`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    /// How strong the evidence is.
    pub evidence: Evidence,
    /// Who lowered the bar, if anyone did.
    pub waived_by: Option<WaivedBy>,
    /// The tests that are the evidence.
    pub tests: Vec<TestId>,
    /// Earlier tests, or files of tests, that the work changed.
    pub changed: Vec<String>,
    /// Earlier tests, or files of tests, that it removed.
    pub removed: Vec<String>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
}

/// Judges what is left of the work once protected files and frozen tests are put back.
pub fn judge_work_left(
    basis: &Basis,
    has_changes: bool,
    put_back: &[ProjectPath],
    plan_paths: &[ProjectPath],
) -> Result<(), Refusal> {
    if !has_changes && !matches!(basis, Basis::AlreadyDone { .. }) {
        return Err(Refusal::NothingChanged);
    }
    // No test shows that a waived task is done, so the edit that was put back may have been the
    // task itself.
    let lost_work = put_back.iter().any(|path| !plan_paths.contains(path));
    if lost_work && matches!(basis, Basis::Waived { .. }) {
        return Err(Refusal::ProtectedFilesChanged);
    }
    Ok(())
}

/// The frozen tests must pass as they were written. `suite` is from the builder's code without
/// what the builder added to their files.
pub fn judge_frozen_tests(proof: &RedProof, suite: &Suite) -> Result<(), Refusal> {
    let failing_run = if proof.is_by_exit_code() {
        suite.runs.iter().find(|run| !run.is_clean())
    } else {
        let tests = suite.tests();
        let passes = |id: &TestId| tests.get(id) == Some(&Status::Passed);
        if proof.failed.iter().all(passes) {
            return Ok(());
        }
        suite.runs.first()
    };
    match failing_run {
        Some(run) => Err(Refusal::FrozenTestsNeedAdditions(run.into())),
        None => Ok(()),
    }
}

/// A task that changes a check as its job must leave one that still fails without its code.
pub fn judge_changed_checks(without_the_code: &Suite) -> Result<(), Refusal> {
    if without_the_code.runs.iter().all(CheckRun::is_clean) {
        return Err(Refusal::CheckNoLongerTests);
    }
    Ok(())
}

/// Nothing lands unchecked, not even the first task of a project.
pub fn require_checks(checks: &[Check]) -> Result<(), Refusal> {
    if checks.is_empty() {
        return Err(Refusal::NoChecks);
    }
    Ok(())
}

/// The facts about one task that are known before its commit is checked.
#[derive(Clone, Copy, Debug)]
pub struct GreenGate<'a> {
    /// The task.
    pub task: &'a TaskScope,
    /// What its work is judged as.
    pub basis: &'a Basis,
    /// What the work did to tests. Unused once they are frozen, since the red proof has it.
    pub edits: &'a TestEdits,
    /// The checks on the parent commit.
    pub before: &'a Suite,
}

/// The checks passed. The task's own `verify` commands are still to be judged.
#[derive(Debug)]
pub struct ChecksPassed<'a> {
    gate: GreenGate<'a>,
    now: &'a Suite,
}

impl<'a> GreenGate<'a> {
    /// Whether a check that failed gets a second run. The task's own tests are never flaky, and
    /// neither is a build error or a lint.
    pub fn may_be_flaky(&self, run: &CheckRun) -> bool {
        if !run.results.broken.is_empty() || Role::of(&run.command) == Role::Lint {
            return false;
        }
        let failed: Vec<TestId> = run.results.failures().collect();
        if let Some(proof) = self.basis.red_proof()
            && failed.iter().any(|id| proof.failed.contains(id))
        {
            return false;
        }
        failed.is_empty() || !self.fails_only_as_before(run)
    }

    /// Judges the checks on the commit that would land.
    pub fn judge_checks(self, now: &'a Suite) -> Result<ChecksPassed<'a>, Refusal> {
        require_no_regression(self.before, now, &self.expectations())?;
        Ok(ChecksPassed { gate: self, now })
    }

    fn expectations(&self) -> Expectations {
        let mut gone_names = self.edits.renamed.clone();
        if self.may_remove_tests() {
            gone_names.extend_from_slice(&self.edits.removed);
        }
        let mut may_be_gone: BTreeSet<TestId> = self.before.tests().into_keys().collect();
        may_be_gone.retain(|id| gone_names.iter().any(|name| name == id.own_name()));

        let mut must_pass = BTreeSet::new();
        if let Some(proof) = self.basis.red_proof() {
            must_pass.extend(proof.failed.iter().chain(&proof.passed).cloned());
            may_be_gone.extend(proof.removed.iter().cloned().map(TestId::from));
        }
        Expectations {
            must_pass,
            may_be_gone,
        }
    }

    fn may_remove_tests(&self) -> bool {
        match self.basis {
            Basis::Waived { by, kind } => {
                *by == WaivedBy::Person || (*kind == Kind::Chore && self.task.is_removal())
            }
            Basis::Pending | Basis::Red { .. } | Basis::AlreadyDone { .. } => false,
        }
    }

    /// Whether every test that fails in `run` is a known failure.
    fn fails_only_as_before(&self, run: &CheckRun) -> bool {
        let earlier = self.before.tests();
        let mut failed = run.results.failures();
        failed.all(|id| earlier.get(&id) == Some(&Status::Failed))
    }
}

impl ChecksPassed<'_> {
    /// Judges the task's `verify` commands on the same commit, and gives the proof.
    pub fn judge_verify(&self, verify: &Suite) -> Result<Proof, Refusal> {
        let GreenGate { basis, edits, .. } = self.gate;
        let evidence = basis.evidence()?;
        for run in &verify.runs {
            self.judge_verify_run(run)?;
        }

        let mut flaky = self.now.flaky.clone();
        for name in &verify.flaky {
            if !flaky.contains(name) {
                flaky.push(name.clone());
            }
        }
        let mut proof = Proof {
            evidence,
            waived_by: basis.waived_by(),
            tests: vec![],
            changed: vec![],
            removed: vec![],
            flaky,
        };
        match basis {
            Basis::Pending => return Err(Refusal::NeverRed),
            Basis::Red { proof: red } => {
                proof.tests.clone_from(&red.failed);
                proof.changed.clone_from(&red.changed);
                proof.removed.clone_from(&red.removed);
            }
            Basis::Waived { kind, .. } => {
                proof.tests = self.tests_of_waived_task(*kind)?;
                proof.changed.clone_from(&edits.changed);
                proof.removed.clone_from(&edits.removed);
            }
            Basis::AlreadyDone { tests } => proof.tests = self.tests_that_show_it_done(tests)?,
        }
        Ok(proof)
    }

    fn is_a_check(&self, command: &str) -> bool {
        self.now.runs.iter().any(|run| run.command == command)
    }

    fn judge_verify_run(&self, run: &CheckRun) -> Result<(), Refusal> {
        let is_excused = || self.is_a_check(&run.command) && self.gate.fails_only_as_before(run);
        if !run.is_clean() && !is_excused() {
            return Err(Refusal::of_check(run));
        }
        let needs_tests = !matches!(self.gate.basis.kind(), Kind::Chore | Kind::Refactor);
        if needs_tests && run.is_runner && !run.results.any(Status::Passed) {
            return Err(Refusal::VerifyRanNoTest {
                command: run.command.clone(),
            });
        }
        Ok(())
    }

    fn tests_of_waived_task(&self, kind: Kind) -> Result<Vec<TestId>, Refusal> {
        let edits = self.gate.edits;
        if matches!(kind, Kind::Chore | Kind::Refactor) && self.gate.may_remove_tests() {
            return Ok(vec![]);
        }
        // With no results test by test, only the files can show that tests are gone.
        let is_per_test = !self.now.tests().is_empty();
        let added = edits.written.len().saturating_sub(edits.changed.len());
        if !is_per_test && edits.removed.len() > added {
            return Err(Refusal::TestCodeRemoved(edits.removed.clone()));
        }
        if kind != Kind::Coverage {
            return Ok(vec![]);
        }

        let earlier = self.gate.before.tests();
        let mut tests = self.now.tests_with(Status::Passed);
        tests.retain(|id| !earlier.contains_key(id) || edits.rewrites(id));
        if edits.written.is_empty() || (is_per_test && tests.is_empty()) {
            return Err(Refusal::NoNewTestPassed);
        }
        Ok(tests)
    }

    fn tests_that_show_it_done(&self, names: &[String]) -> Result<Vec<TestId>, Refusal> {
        let passing = self.now.tests_with(Status::Passed);
        let mut shown = vec![];
        let mut every_name_passes = !names.is_empty();
        for name in names {
            let named = TestId::from(name.as_str());
            let is_named = |id: &&TestId| id.own_name() == named.own_name();
            let found: Vec<TestId> = passing.iter().filter(is_named).cloned().collect();
            if found.is_empty() {
                every_name_passes = false;
            }
            shown.extend(found);
        }
        // A `verify` that is one of the checks passed before the task too, and says nothing of it.
        let verify = &self.gate.task.verify;
        let has_own_verify = verify.iter().any(|command| !self.is_a_check(command));
        if has_own_verify || every_name_passes {
            Ok(shown)
        } else {
            Err(Refusal::NotShownDone)
        }
    }
}
