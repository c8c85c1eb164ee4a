//! What passed before must pass on the new product, with the checks' scripts and settings as they
//! were before.

use std::collections::BTreeMap;

use crate::checks::Check;
use crate::ecosystem::{self, Pick};
use crate::evidence::exception::{Exception, ExceptionKind};
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, GateError};
use crate::evidence::own_tests::own_tests_fault;
use crate::evidence::refusal::Refusal;
use crate::evidence::runs::run_once;
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::evidence::verdict::regressions::regression;
use crate::ids::ProjectPath;

/// `changes` are all that the work made to the judge.
pub fn run(gate: &Gate, changes: &[JudgeChange]) -> Result<Vec<Exception>, GateError> {
    let mut checks: Vec<&JudgeChange> = changes.iter().collect();
    checks.retain(|change| change.side == Side::Check && !is_new_data_of_tests(gate, change));
    let mut exceptions = Vec::from_iter(run_checks(gate, &checks)?);
    exceptions.extend(run_verify(gate, changes)?);
    Ok(exceptions)
}

/// What the tests phase added for its own tests, and no tool reads by its name.
fn is_new_data_of_tests(gate: &Gate, change: &JudgeChange) -> bool {
    let is_frozen = gate
        .work
        .basis
        .red_proof()
        .is_some_and(|proof| proof.files.contains(&change.path));
    change.is_new && is_frozen && ecosystem::judge_part(&change.path).is_none()
}

fn run_checks(gate: &Gate, changes: &[&JudgeChange]) -> Result<Option<Exception>, GateError> {
    if changes.is_empty() {
        return Ok(None);
    }
    let head = &gate.work.head;
    let as_before = gate.sides.undo(head, changes.iter().copied())?;
    let old_checks = gate.run(&as_before, &gate.rules.checks, &Pick::All)?;
    let Some(failure) = regression(&gate.before, &old_checks, &Pick::All) else {
        return Ok(None);
    };
    // If it fails with the edits too, then the edits are not what is wrong.
    let now = gate.run(head, &gate.rules.checks, &Pick::All)?;
    if let Some(failure) = regression(&gate.before, &now, &Pick::All) {
        return Err(failure.refusal.into());
    }
    Ok(Some(Exception {
        tests: failure.tests.into_iter().map(String::from).collect(),
        ..changed_check(gate, paths_of(changes.iter().copied()), &failure.refusal)
    }))
}

/// A `verify` command may run a script that judges the task, or the very program that the task
/// changes. It is the program if the task's own tests need its new version.
fn run_verify(gate: &Gate, judge_changes: &[JudgeChange]) -> Result<Option<Exception>, GateError> {
    let work = gate.work;
    let mut commands = Check::each(&gate.task.verify);
    commands.retain(|command| !gate.rules.checks.contains(command));
    let named: Vec<ProjectPath> = commands
        .iter()
        .flat_map(|command| command.named_scripts(&BTreeMap::new()))
        .collect();
    if named.is_empty() {
        return Ok(None);
    }
    let proof = work.basis.red_proof();
    let mut files = vec![];
    for change in gate.lab.changes(&work.frozen, &work.head)? {
        let is_judge = judge_changes.iter().any(|judge| judge.path == change.path);
        if !change.is_new && named.contains(&change.path) && (is_judge || proof.is_some()) {
            files.push(change.path);
        }
    }
    if files.is_empty() {
        return Ok(None);
    }

    let edits: Vec<Edit> = files
        .iter()
        .map(|path| Edit::copy(path, &work.frozen))
        .collect();
    let as_before = gate.lab.edit(&work.head, &edits)?;
    if let Some(proof) = proof
        && own_tests_fault(gate, proof, &as_before)?.is_some()
    {
        return Ok(None);
    }
    let old_scripts = run_once(gate.lab, &as_before, &commands, &Pick::All)?;
    let failing = old_scripts.runs.iter().find(|run| !run.is_clean());
    Ok(failing.map(|run| changed_check(gate, files, &Refusal::of_check(run))))
}

fn changed_check(gate: &Gate, files: Vec<ProjectPath>, failure: &Refusal) -> Exception {
    Exception {
        stands_unaudited: files.iter().all(|path| gate.task.lists(path)),
        files,
        output: failure.output(),
        ..Exception::new(ExceptionKind::ChangedCheck)
    }
}
