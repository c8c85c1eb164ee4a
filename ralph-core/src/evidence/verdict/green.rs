//! The green gate: what the very commit that would land must show.

use super::regressions::{lost_tests, require_green, require_passed};
use crate::checklist::Kind;
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::evidence::basis::{Basis, Evidence, WaivedBy};
use crate::evidence::exception::{self, Exception, ExceptionKind};
use crate::evidence::experiments::{are_the_tasks_to_change, require_approvable};
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, GateError, LabError};
use crate::evidence::questions::Audit;
use crate::evidence::refusal::Refusal;
use crate::evidence::runs::{Allowances, run_checks};
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::ids::CommitId;
use crate::results::{Status, Suite, TestId};

/// Why a box may be ticked. Only [`judge_green`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    /// How strong the evidence is.
    pub evidence: Evidence,
    /// Who lowered the bar, if anyone did.
    pub waived_by: Option<WaivedBy>,
    /// The tests that are the evidence.
    pub tests: Vec<TestId>,
    /// Earlier tests, or files of tests or checks, whose demands the work changed.
    pub changed: Vec<String>,
    /// Earlier tests, or files of tests, that it removed.
    pub removed: Vec<String>,
    /// New tests that are skipped, and so show nothing.
    pub skipped: Vec<TestId>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
}

/// What follows for work that passes.
#[derive(Clone, Debug, PartialEq)]
pub enum GreenVerdict {
    /// It may land. The suite is what the checks said of it.
    Green(Proof, Suite),
    /// It needs these exceptions, and no auditor has yet seen them all.
    NeedsAudit(Vec<Exception>),
}

/// Judges `commit`, which is the gate's work on top of `parent`. `exceptions` are what the
/// experiments found, and `audit` what an auditor said of the work.
pub fn judge_green(
    gate: &Gate,
    commit: &CommitId,
    parent: &CommitId,
    mut exceptions: Vec<Exception>,
    audit: Option<&Audit>,
) -> Result<GreenVerdict, GateError> {
    let basis = &gate.work.basis;
    let evidence = basis.evidence()?;
    // Nothing lands unchecked, not even the first task of a project.
    if gate.rules.checks.is_empty() {
        return Err(Refusal::NoChecks.into());
    }
    let before = gate.rules.run_before_work(gate.lab, parent)?;
    let allowances = Allowances::for_work(&before, basis);
    let now = run_checks(
        gate.lab,
        commit,
        &gate.rules.checks,
        &Pick::All,
        &allowances,
    )?;
    require_green(&before, &now)?;
    let verify = run_checks(
        gate.lab,
        commit,
        &Check::each(&gate.task.verify),
        &Pick::All,
        &allowances,
    )?;
    require_verified(basis, &verify)?;

    let mut changes = gate.sides.judge_changes(&gate.work.base, &gate.work.head)?;
    changes.retain(|change| change.side == Side::Tests);
    let everything = Suite::of([now.runs.clone(), verify.runs].concat());
    let tests = tests_that_show_it(basis, &before, &everything, &changes)?;
    if let Some(removal) = removal(gate, &before, &now, &changes, &exceptions)? {
        exception::add(&mut exceptions, removal);
    }
    let exceptions = require_approvable(gate, exceptions)?;
    if gate.rules.audit && !audit.is_some_and(|audit| audit.covers(&exceptions)) {
        return Ok(GreenVerdict::NeedsAudit(exceptions));
    }

    let mut flaky = [now.flaky.clone(), verify.flaky].concat();
    flaky.sort();
    flaky.dedup();
    let mut changed = subjects(
        &exceptions,
        &[
            ExceptionKind::ChangedExpectation,
            ExceptionKind::ChangedCheck,
        ],
    );
    if exceptions.is_empty() {
        changed = rewritten_files(gate, &changes)?;
    }
    let earlier = before.tests();
    let mut skipped = now.tests_with(Status::Skipped);
    skipped.retain(|id| !earlier.contains_key(id));
    let proof = Proof {
        evidence,
        waived_by: basis.waived_by(),
        tests,
        changed,
        removed: subjects(&exceptions, &[ExceptionKind::RemovedTests]),
        skipped,
        flaky,
    };
    Ok(GreenVerdict::Green(proof, now))
}

/// No known failure excuses a `verify` command: making one pass may be the whole task.
fn require_verified(basis: &Basis, verify: &Suite) -> Result<(), Refusal> {
    let needs_tests = !matches!(basis.kind(), Kind::Chore | Kind::Refactor);
    for run in &verify.runs {
        if run.results.any(Status::Failed) {
            return Err(Refusal::VerifyFailed(Box::new(Refusal::of_tests(
                run.results.failures().collect(),
                run,
            ))));
        }
        if !run.is_clean() {
            return Err(Refusal::VerifyFailed(Box::new(Refusal::of_check(run))));
        }
        if needs_tests && run.is_runner && !run.results.any(Status::Passed) {
            return Err(Refusal::VerifyRanNoTest {
                command: run.command.clone(),
            });
        }
    }
    Ok(())
}

/// `changes` are those that the work made to tests.
fn tests_that_show_it(
    basis: &Basis,
    before: &Suite,
    now: &Suite,
    changes: &[JudgeChange],
) -> Result<Vec<TestId>, Refusal> {
    let mut passing = now.tests_with(Status::Passed);
    let has_named_tests = now.runs.iter().any(|run| run.is_per_test());
    match basis {
        Basis::Red { proof } => {
            require_passed(now, &[proof.failed.clone(), proof.passed.clone()].concat())?;
            Ok(proof.failed.clone())
        }
        Basis::Waived {
            kind: Kind::Coverage,
            ..
        } => {
            let earlier = before.tests();
            passing.retain(|id| !earlier.contains_key(id));
            let only_added_files = changes.iter().all(|change| change.is_new);
            if changes.is_empty() || (has_named_tests && only_added_files && passing.is_empty()) {
                return Err(Refusal::NoNewTestPassed);
            }
            Ok(passing)
        }
        Basis::AlreadyDone { tests: names } => {
            passing.retain(|id| names.iter().any(|name| id.answers_to(name)));
            if has_named_tests && !names.is_empty() && passing.is_empty() {
                return Err(Refusal::NotShownDone(names.clone()));
            }
            Ok(passing)
        }
        Basis::Pending | Basis::Waived { .. } => Ok(vec![]),
    }
}

/// The tests that are gone or skipped, unless the experiments have found them all already.
fn removal(
    gate: &Gate,
    before: &Suite,
    now: &Suite,
    changes: &[JudgeChange],
    found: &[Exception],
) -> Result<Option<Exception>, GateError> {
    let known = subjects(found, &[ExceptionKind::RemovedTests]);
    let mut tests: Vec<String> = lost_tests(&before.tests(), &now.tests())
        .into_iter()
        .map(String::from)
        .collect();
    tests.retain(|test| !known.contains(test));
    if tests.is_empty() {
        return Ok(None);
    }
    let files = paths_of(changes.iter().filter(|change| !change.is_new));
    Ok(Some(Exception {
        stands_unaudited: are_the_tasks_to_change(gate, &files)?,
        tests,
        files,
        ..Exception::new(ExceptionKind::RemovedTests)
    }))
}

/// The tests that the exceptions of these kinds are about, or else their files.
fn subjects(exceptions: &[Exception], kinds: &[ExceptionKind]) -> Vec<String> {
    let mut subjects = vec![];
    for exception in exceptions
        .iter()
        .filter(|exception| kinds.contains(&exception.kind))
    {
        if exception.tests.is_empty() || exception.kind == ExceptionKind::ChangedCheck {
            subjects.extend(exception.files.iter().map(ToString::to_string));
        } else {
            subjects.extend(exception.tests.iter().cloned());
        }
    }
    subjects
}

/// The earlier files of tests that lost or changed a line. No experiment faults them, but a person
/// may want to see that they are as strict as they were.
fn rewritten_files(gate: &Gate, changes: &[JudgeChange]) -> Result<Vec<String>, LabError> {
    let mut files = vec![];
    for change in changes.iter().filter(|change| !change.is_new) {
        let new = gate.lab.text(&gate.work.head, &change.path)?;
        let old = match &change.undo {
            Some(Edit::Write { text, .. }) => Some(text.clone()),
            _ => gate.lab.text(&gate.work.base, &change.path)?,
        };
        let only_grew = old.zip(new).is_some_and(|(old, new)| {
            let mut new_lines = new.lines();
            old.lines().all(|line| new_lines.any(|own| own == line))
        });
        if !only_grew {
            files.push(change.path.to_string());
        }
    }
    Ok(files)
}
