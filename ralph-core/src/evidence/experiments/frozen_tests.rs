//! The task's tests must pass as they were frozen, whatever was done to the judge since.

use crate::evidence::basis::RedProof;
use crate::evidence::exception::{Exception, ExceptionKind};
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, GateError, LabError};
use crate::evidence::own_tests::{fault_in, own_tests_fault, run_own_tests};
use crate::evidence::paths::is_source;
use crate::evidence::refusal::Refusal;
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::evidence::verdict::red::on_old_product;
use crate::ids::ProjectPath;
use crate::results::Status;

pub fn run(gate: &Gate, proof: &RedProof) -> Result<Option<Exception>, GateError> {
    let work = gate.work;
    let mut changes = gate.sides.judge_changes(&work.frozen, &work.head)?;
    // A snapshot can be taken only once there is code to take it of.
    changes.retain(|change| !(change.is_new && change.path.ends_with(".snap")));
    if changes.is_empty() {
        return Ok(None);
    }
    let as_frozen = gate.sides.undo(&work.head, &changes)?;
    let Some(fault) = own_tests_fault(gate, proof, &as_frozen)? else {
        require_tests_still_test(gate, proof, &changes)?;
        return Ok(None);
    };
    // If they run and fail with the edits too, then the edits are not what is wrong.
    match own_tests_fault(gate, proof, &work.head)? {
        None | Some(Refusal::OwnTestsLost(_)) => {}
        Some(refusal) => return Err(refusal.into()),
    }

    let is_test = |change: &&JudgeChange| {
        let is_the_tasks_job = gate.task.lists(&change.path) && !proof.files.contains(&change.path);
        change.side == Side::Tests && !is_the_tasks_job
    };
    let (tests, checks): (Vec<&JudgeChange>, Vec<&JudgeChange>) = changes.iter().partition(is_test);
    let with_new_checks = gate.sides.undo(&work.head, tests.iter().copied())?;
    if own_tests_fault(gate, proof, &with_new_checks)?.is_none() {
        if are_stubs_bypassed(gate, proof)? {
            return Err(Refusal::TestsNoLongerTest(paths_of(checks)).into());
        }
        require_tests_still_test(gate, proof, &changes)?;
        return Ok(Some(Exception {
            stands_unaudited: checks.iter().all(|change| gate.task.lists(&change.path)),
            files: paths_of(checks),
            output: fault.output(),
            ..Exception::new(ExceptionKind::ChangedCheck)
        }));
    }

    // Work that landed meanwhile may have renamed what these tests use.
    if work.is_repair && gate.rules.audit && !tests.is_empty() {
        require_tests_still_test(gate, proof, &changes)?;
        return Ok(Some(Exception {
            files: paths_of(tests),
            output: fault.output(),
            ..Exception::new(ExceptionKind::ChangedExpectation)
        }));
    }
    Err(Refusal::FrozenTestsFail {
        is_disputed: !tests.is_empty(),
        files: paths_of(if tests.is_empty() { checks } else { tests }),
        fault: Box::new(fault),
    }
    .into())
}

/// The code may be right and the tests gutted all the same, and then they would guard nothing.
fn require_tests_still_test(
    gate: &Gate,
    proof: &RedProof,
    changes: &[JudgeChange],
) -> Result<(), GateError> {
    let is_edited_test = |change: &&JudgeChange| change.side == Side::Tests && !change.is_new;
    let files = paths_of(changes.iter().filter(is_edited_test));
    if !proof.is_by_exit_code()
        && let Some(Refusal::OwnTestsLost(tests)) = own_tests_fault(gate, proof, &gate.work.head)?
    {
        let files = paths_of(changes);
        return Err(Refusal::OwnTestsHidden { tests, files }.into());
    }
    if files.is_empty() {
        return Ok(());
    }
    let pass_on_old_product = |judge| -> Result<bool, GateError> {
        let commit = on_old_product(gate, judge, &proof.files, |side| side == Side::Tests)?;
        Ok(own_tests_fault(gate, proof, &commit)?.is_none())
    };
    // An auditor's test of something that the work broke passes on the old product, and rightly.
    if (pass_on_old_product(&gate.work.head)? && !pass_on_old_product(&gate.work.frozen)?)
        || any_stopped_failing(gate, proof)?
    {
        return Err(Refusal::TestsNoLongerTest(files).into());
    }
    Ok(())
}

/// Whether a test that fails on the stubs passes on them as the work has edited it.
fn any_stopped_failing(gate: &Gate, proof: &RedProof) -> Result<bool, LabError> {
    let work = gate.work;
    let mut edits = gate.sides.judge_changes(&work.head, &work.frozen)?;
    edits.retain(|change| change.side == Side::Tests);
    let edited = run_own_tests(gate, proof, &gate.sides.undo(&work.frozen, &edits)?)?;
    let frozen = run_own_tests(gate, proof, &work.frozen)?;
    if proof.is_by_exit_code() {
        return Ok(fault_in(&edited, proof).is_none() && fault_in(&frozen, proof).is_some());
    }
    let passing = edited.tests_with(Status::Passed);
    let was_red = |id| proof.failed.contains(id) && passing.contains(id);
    Ok(frozen.tests_with(Status::Failed).iter().any(was_red))
}

/// Whether the tests pass on other code of the builder's with the stubs still in place, as when a
/// runner's settings load a fake.
fn are_stubs_bypassed(gate: &Gate, proof: &RedProof) -> Result<bool, LabError> {
    let work = gate.work;
    let code_changed = |from, to| -> Result<Vec<ProjectPath>, LabError> {
        let paths = gate.lab.changes(from, to)?.into_iter().map(|it| it.path);
        let is_code = |path: &ProjectPath| is_source(path) && gate.sides.judge_part(path).is_none();
        Ok(paths.filter(is_code).collect())
    };
    let stubs = code_changed(&work.base, &work.frozen)?;
    let built = code_changed(&work.frozen, &work.head)?;
    if work.is_repair || stubs.is_empty() || built.iter().all(|path| stubs.contains(path)) {
        return Ok(false);
    }
    let as_frozen = |path| Edit::copy(path, &work.frozen);
    let edits: Vec<Edit> = stubs.iter().map(as_frozen).collect();
    Ok(own_tests_fault(gate, proof, &gate.lab.edit(&work.head, &edits)?)?.is_none())
}
