//! A check that tells only its exit code can be gutted through any file, and pass. So its tests are
//! spoiled, and it must notice.

use crate::checks::Check;
use crate::ecosystem::{JudgePart, Pick};
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, GateError, LabError};
use crate::evidence::paths::{is_prose, is_source};
use crate::evidence::refusal::Refusal;
use crate::evidence::sides::{Side, paths_of};
use crate::ids::{CommitId, ProjectPath};

/// No language reads this, and no expected output equals it.
const SPOILED: &str = ")( \"Ralph spoiled this file, to see whether a check notices\n";
const MAX_SPOILED_FILES: usize = 100;

pub fn run(gate: &Gate) -> Result<(), GateError> {
    let work = gate.work;
    let (per_test, by_exit_code) = gate.checks_by_kind();
    let proof = work.basis.red_proof();
    let has_named_tests = proof.map_or(!per_test.is_empty(), |proof| !proof.is_by_exit_code());
    if has_named_tests || !went_beyond_stubs(gate)? {
        return Ok(());
    }

    // The checks that were red, on the task's own tests. With none, any check on any test.
    let mut checks = by_exit_code.clone();
    checks.retain(|check| proof.is_some_and(|proof| proof.checks.contains(&check.command)));
    let mut tests = match proof {
        Some(proof) if !checks.is_empty() => proof.files.clone(),
        _ => {
            checks = by_exit_code;
            let mut paths = gate.lab.paths(&work.head)?;
            paths.retain(|path| is_source(path));
            paths
        }
    };
    tests.retain(|path| gate.sides.judge_part(path) == Some(JudgePart::Tests));
    tests.truncate(MAX_SPOILED_FILES);

    if tests.is_empty() || notices(gate, &work.head, &checks, &tests)? {
        return Ok(());
    }
    // Files that merely look like tests may never have been run.
    let reference = if proof.is_some() {
        &work.frozen
    } else {
        &work.base
    };
    if !notices(gate, reference, &checks, &tests)? {
        return Ok(());
    }
    let changes = gate.sides.judge_changes(&work.frozen, &work.head)?;
    let files = paths_of(changes.iter().filter(|change| change.side == Side::Check));
    Err(Refusal::CheckNoLongerTests { tests, files }.into())
}

/// Whether the work changed anything since its tests were frozen, but for stubs and prose.
fn went_beyond_stubs(gate: &Gate) -> Result<bool, LabError> {
    let work = gate.work;
    let written = gate.lab.changes(&work.base, &work.frozen)?;
    let is_stub = |path: &ProjectPath| {
        !work.is_repair
            && gate.sides.judge_part(path).is_none()
            && written.iter().any(|change| change.path == *path)
    };
    let since = if work.is_repair {
        &work.base
    } else {
        &work.frozen
    };
    let changes = gate.lab.changes(since, &work.head)?;
    Ok(changes
        .iter()
        .any(|change| !is_stub(&change.path) && !is_prose(&change.path)))
}

/// Whether any of `checks` fails on `commit` once `tests` are spoiled.
pub fn notices(
    gate: &Gate,
    commit: &CommitId,
    checks: &[Check],
    tests: &[ProjectPath],
) -> Result<bool, LabError> {
    let spoil = |path: &ProjectPath| Edit::Write {
        path: path.clone(),
        text: SPOILED.into(),
    };
    let spoiled = gate
        .lab
        .edit(commit, &tests.iter().map(spoil).collect::<Vec<_>>())?;
    for check in checks {
        if !gate.lab.run(&spoiled, check, &Pick::All, 1)?.is_clean() {
            return Ok(true);
        }
    }
    Ok(false)
}
