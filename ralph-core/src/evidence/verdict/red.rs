//! The red gate: the task's tests must run and fail, and must not pass on the product as it was.

use std::collections::HashSet;

use super::regressions::{Tests, has_loaded};
use crate::checks::Check;
use crate::ecosystem::{self, Pick};
use crate::evidence::basis::RedProof;
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, GateError, LabError};
use crate::evidence::paths::{is_prose, is_source};
use crate::evidence::refusal::{CheckOutput, Refusal};
use crate::evidence::runs::run_once;
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::ids::{CommitId, ProjectPath};
use crate::results::{CheckRun, Exit, Status, Suite, TestId};
use crate::text::head;

/// How much of the failing output is kept, for every builder to see.
const MAX_OUTPUT_BYTES: usize = 2000;

/// Judges the tests phase. The narrowest run that can show red is tried first.
pub fn judge_red(gate: &mut Gate) -> Result<RedProof, GateError> {
    let written = Written::read(gate)?;
    let (per_test, by_exit_code) = gate.checks_by_kind();
    let mut own_verify = Check::each(&gate.task.verify);
    own_verify.retain(|check| {
        written
            .tests
            .iter()
            .any(|test| check.command.contains(test.path.as_str()))
    });

    if written.modules.is_empty()
        && let Some(proof) = red_under_verify(gate, &written)?
    {
        return Ok(proof);
    }

    let mut tries = vec![];
    if !written.modules.is_empty() {
        tries.push((per_test.clone(), Pick::Files(written.modules.clone())));
    }
    tries.extend([per_test, own_verify, by_exit_code].map(|checks| (checks, Pick::All)));
    tries.retain(|(checks, _)| !checks.is_empty());

    let mut refusal = None;
    for (checks, pick) in tries {
        let earlier = earlier_tests(gate, &checks, &pick)?;
        let now = run_once(gate.lab, &gate.work.head, &checks, &pick)?;
        if let Some(run) = now.runs.iter().find(|run| !has_loaded(run)) {
            return Err(Refusal::NotRed(Box::new(Refusal::of_check(run))).into());
        }
        let failed = failing_tests(&earlier, &now, &pick, &written);
        if !failed.is_empty() || now.runs.iter().any(fails_by_exit_code) {
            gate.sides.learn_from(&now);
            return prove(gate, &earlier, &now, failed, &pick);
        }

        let has_new_tests = now.tests().keys().any(|id| is_new(id, &earlier));
        if refusal.is_none() || has_new_tests {
            refusal = Some(why_not_red(&now, has_new_tests));
        }
        // Every test that was written has run and passed, so no other check can be red for them.
        if has_new_tests && written.modules.len() == written.tests.len() {
            break;
        }
    }
    match refusal {
        Some(refusal) if !written.files.is_empty() => Err(refusal.into()),
        _ => Err(Refusal::NoTestWritten.into()),
    }
}

/// Where no file can be picked, a `verify` that starts a runner may pick the tests by name. It may
/// also be meant for the finished work alone, so only named failures count, and nothing else does.
fn red_under_verify(gate: &mut Gate, written: &Written) -> Result<Option<RedProof>, GateError> {
    let mut verify = Check::each(&gate.task.verify);
    gate.lab.read_project(&gate.work.head, &mut |files| {
        verify.retain(|check| check.instrument(files, &Pick::All, "").is_runner);
    })?;
    let now = run_once(gate.lab, &gate.work.head, &verify, &Pick::All)?;
    let earlier = earlier_tests(gate, &verify, &Pick::All)?;
    let failed = failing_tests(&earlier, &now, &Pick::All, written);
    if failed.is_empty() || !now.runs.iter().all(has_loaded) {
        return Ok(None);
    }
    gate.sides.learn_from(&now);
    prove(gate, &earlier, &now, failed, &Pick::All).map(Some)
}

/// The tests of the base. Those of unlanded work in it must not pass for the task's own, so they are
/// sought wherever this run could meet them.
fn earlier_tests(gate: &Gate, checks: &[Check], pick: &Pick) -> Result<Tests, LabError> {
    let mut tests = gate.before.tests();
    if gate.work.landed_base.is_none() {
        return Ok(tests);
    }
    let base = &gate.work.base;
    let pick = match pick {
        Pick::Files(paths) => {
            let mut present = vec![];
            for path in paths {
                if gate.lab.text(base, path)?.is_some() {
                    present.push(path.clone());
                }
            }
            if present.is_empty() {
                return Ok(tests);
            }
            Pick::Files(present)
        }
        Pick::All | Pick::Except(_) => pick.clone(),
    };
    tests.extend(run_once(gate.lab, base, checks, &pick)?.tests());
    Ok(tests)
}

/// What the tests phase wrote.
struct Written {
    tests: Vec<JudgeChange>,
    /// Those of `tests` that a runner can run alone.
    modules: Vec<ProjectPath>,
    /// Everything but stubs, dependencies and prose.
    files: Vec<ProjectPath>,
    removed: Vec<ProjectPath>,
}

impl Written {
    fn read(gate: &Gate) -> Result<Self, LabError> {
        let work = gate.work;
        let judge_changes = gate.sides.judge_changes(&work.base, &work.head)?;
        let (removed, mut tests): (Vec<_>, Vec<_>) = judge_changes
            .into_iter()
            .partition(|change| change.is_deleted);
        let mut files = paths_of(&tests);
        tests.retain(|change| change.side == Side::Tests);

        for change in gate.lab.changes(&work.base, &work.head)? {
            let path = &change.path;
            let may_be_stub = is_source(path) || change.is_executable || gate.task.lists(path);
            let is_product = may_be_stub || is_prose(path) || ecosystem::is_dependency_file(path);
            if !change.is_deleted && !is_product && gate.sides.judge_part(path).is_none() {
                files.push(change.path);
            }
        }
        let mut modules = vec![];
        for test in &tests {
            if gate.sides.is_test_module(&work.head, &test.path)? {
                modules.push(test.path.clone());
            }
        }
        Ok(Self {
            tests,
            modules,
            files,
            removed: paths_of(&removed),
        })
    }
}

/// Documentation tests stand in comments, which cannot be frozen.
fn is_new(id: &TestId, earlier: &Tests) -> bool {
    !earlier.contains_key(id) && !id.is_doc_test()
}

/// A known failure counts only if it is in a file that was written, and no test there is new.
fn failing_tests(earlier: &Tests, now: &Suite, pick: &Pick, written: &Written) -> Vec<TestId> {
    let mut failed = now.tests_with(Status::Failed);
    failed.retain(|id| !id.is_doc_test());
    let is_known = |id: &TestId| earlier.get(id) == Some(&Status::Failed);
    let has_new_tests = now.tests().keys().any(|id| is_new(id, earlier));
    if has_new_tests || !failed.iter().all(is_known) {
        failed.retain(|id| !is_known(id));
    } else if *pick == Pick::All {
        failed.retain(|id| id.file().is_some_and(|file| written.files.contains(&file)));
    }
    failed
}

/// A shell exits with 126 or 127 when it could not start the command at all.
fn fails_by_exit_code(run: &CheckRun) -> bool {
    !run.is_per_test() && matches!(run.exit, Exit::Code(1..=125 | 128..))
}

fn why_not_red(now: &Suite, has_new_tests: bool) -> Refusal {
    let failing_run = now.runs.iter().find(|run| !run.has_complete_results());
    match (failing_run, &now.runs[0]) {
        (Some(run), _) if !has_new_tests => Refusal::FailedWithoutTests(run.into()),
        (_, run) if run.is_per_test() && !has_new_tests => Refusal::NoNewTestRan(run.into()),
        (_, run) => Refusal::NoTestFailed(run.into()),
    }
}

/// Keeps of what failed only that which the old product does not pass. The rest was made red by
/// the tests phase's own stubs.
fn prove(
    gate: &Gate,
    earlier: &Tests,
    now: &Suite,
    mut failed: Vec<TestId>,
    pick: &Pick,
) -> Result<RedProof, GateError> {
    // The runner has now said which files hold tests.
    let written = Written::read(gate)?;
    if written.files.is_empty() {
        return Err(Refusal::NoTestWritten.into());
    }
    let is_by_exit_code = failed.is_empty();
    let mut red_runs: Vec<&CheckRun> = now.runs.iter().collect();
    red_runs.retain(|run| match is_by_exit_code {
        true => fails_by_exit_code(run),
        false => run.results.failures().any(|id| failed.contains(&id)),
    });
    let checks: Vec<Check> = red_runs
        .iter()
        .map(|run| Check::new(&run.command))
        .collect();
    let old_product = on_old_product(gate, &gate.work.head, &written.files, |_| true)?;
    let old = run_once(gate.lab, &old_product, &checks, pick)?;

    let old_tests = old.tests();
    let edited_tests = paths_of(written.tests.iter().filter(|test| !test.is_new));
    let all_failed = failed.clone();
    failed.retain(|id| match old_tests.get(id) {
        Some(status) => *status == Status::Failed,
        // It did not load. That may be the stubs' doing, unless the test is new or was edited.
        None => !earlier.contains_key(id) || !edited_tests.is_empty(),
    });
    if is_by_exit_code {
        red_runs.retain(|run| {
            !old.runs
                .iter()
                .any(|old| old.command == run.command && old.is_clean())
        });
    }
    if red_runs.is_empty() || (!is_by_exit_code && failed.is_empty()) {
        return Err(Refusal::PassesOnOldCode {
            tests: all_failed,
            check: (&old.runs[0]).into(),
        }
        .into());
    }

    let changed = if !is_by_exit_code {
        let changed = failed.iter().filter(|id| earlier.contains_key(*id));
        changed.map(TestId::to_string).collect()
    } else if edited_tests.len() == written.tests.len() {
        edited_tests.into_iter().map(String::from).collect()
    } else {
        vec![]
    };
    Ok(RedProof {
        checks: red_runs.iter().map(|run| run.command.clone()).collect(),
        passed: new_passing_tests(earlier, &now.tests(), pick),
        failed,
        changed,
        removed: written.removed.into_iter().map(String::from).collect(),
        files: written.files,
        picked: match pick {
            Pick::Files(paths) => paths.clone(),
            Pick::All | Pick::Except(_) => vec![],
        },
        output: output_of(red_runs[0]),
    })
}

pub(super) fn output_of(run: &CheckRun) -> String {
    head(&CheckOutput::from(run).to_string(), MAX_OUTPUT_BYTES)
}

/// The base's product under the `wanted` parts of the judge in `commit`, with that commit's
/// dependencies. `written` are the files that the tests phase wrote.
pub fn on_old_product(
    gate: &Gate,
    commit: &CommitId,
    written: &[ProjectPath],
    wanted: impl Fn(Side) -> bool,
) -> Result<CommitId, LabError> {
    let base = &gate.work.base;
    let mut edits = vec![];
    for change in gate.sides.judge_changes(commit, base)? {
        if wanted(change.side) && !ecosystem::is_dependency_file(&change.path) {
            edits.extend(change.undo);
        }
    }
    for change in gate.lab.changes(base, commit)? {
        let is_data =
            written.contains(&change.path) && gate.sides.judge_part(&change.path).is_none();
        if is_data || ecosystem::is_dependency_file(&change.path) {
            edits.push(Edit::copy(&change.path, commit));
        }
    }
    gate.lab.edit(base, &edits)
}

/// An id that holds a time or a random value differs on every run, and is no new test.
fn new_passing_tests(earlier: &Tests, now: &Tests, pick: &Pick) -> Vec<TestId> {
    let absent = earlier
        .keys()
        .filter(|id| *pick != Pick::All || !now.contains_key(*id));
    let namesakes: HashSet<&str> = absent.map(TestId::own_name).collect();
    now.iter()
        .filter(|(id, status)| **status == Status::Passed && is_new(id, earlier))
        .filter(|(id, _)| !namesakes.contains(id.own_name()))
        .map(|(id, _)| id.clone())
        .collect()
}

/// A builder's work, `built`, with the changes that a referee made to the `old_frozen` tests. The
/// gate holds the referee's tests.
pub fn with_referees_tests(
    gate: &Gate,
    proof: &RedProof,
    old_frozen: &CommitId,
    built: &CommitId,
) -> Result<CommitId, LabError> {
    let referees = &gate.work.head;
    let touched = gate.lab.changes(old_frozen, referees)?;
    let judge_changes = gate.sides.judge_changes(referees, built)?;
    let mut edits = vec![];
    for path in touched.iter().map(|change| &change.path) {
        match judge_changes.iter().find(|change| change.path == *path) {
            Some(change) => edits.extend(change.undo.clone()),
            None if proof.files.contains(path) && gate.sides.judge_part(path).is_none() => {
                edits.push(Edit::copy(path, referees));
            }
            None => {}
        }
    }
    gate.lab.edit(built, &edits)
}
