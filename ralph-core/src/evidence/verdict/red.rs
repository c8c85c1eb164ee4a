//! The red gate: a new or changed test must run and fail.

use std::collections::{BTreeMap, HashSet};

use crate::checks::Role;
use crate::evidence::basis::RedProof;
use crate::evidence::edits::TestEdits;
use crate::evidence::refusal::Refusal;
use crate::results::{CheckRun, Exit, Status, Suite, TestId};

type Tests = BTreeMap<TestId, Status>;

/// Refuses a tests phase that wrote no test, before any check is run for it.
pub fn require_tests(edits: &TestEdits) -> Result<(), Refusal> {
    if edits.written.is_empty() {
        return Err(Refusal::NoTestWritten);
    }
    Ok(())
}

/// Judges the tests phase. `before` and `now` are the checks without and with `edits`.
pub fn judge_red(before: &Suite, now: &Suite, edits: &TestEdits) -> Result<RedProof, Refusal> {
    let mut runs: Vec<&CheckRun> = now.runs.iter().collect();
    runs.retain(|run| Role::of(&run.command) == Role::Tests);
    for run in &runs {
        if run.exit == Exit::TimedOut || !run.results.broken.is_empty() {
            return Err(Refusal::NotRed(Box::new(Refusal::of_check(run))));
        }
    }

    let earlier = before.tests();
    let tests = now.tests();
    let mut skipped = now.tests_with(Status::Skipped);
    skipped.retain(|id| earlier.get(id) == Some(&Status::Passed));
    if !skipped.is_empty() {
        return Err(Refusal::EarlierTestsSkipped(skipped));
    }

    let mut failed = now.tests_with(Status::Failed);
    failed.retain(|id| fails_for_this_task(id, &earlier, edits));
    let is_red = |run: &CheckRun| {
        if failed.is_empty() {
            fails_by_exit_code(run)
        } else {
            run.results.any(Status::Failed)
        }
    };
    let red_runs = runs.iter().filter(|run| is_red(run));
    let checks: Vec<String> = red_runs.map(|run| run.command.clone()).collect();
    if checks.is_empty() {
        return Err(why_not_red(&runs, &earlier, &tests));
    }

    Ok(RedProof {
        checks,
        failed,
        passed: new_passing_tests(&earlier, &tests),
        changed: edits.changed.clone(),
        removed: removed_tests(&earlier, &tests, edits),
    })
}

fn fails_for_this_task(id: &TestId, earlier: &Tests, edits: &TestEdits) -> bool {
    // Documentation tests stand in comments, which cannot be frozen.
    if id.is_doc_test() {
        return false;
    }
    match earlier.get(id) {
        None => true,
        Some(Status::Passed | Status::Skipped) => edits.touches(id),
        // A known failure counts only if the test itself was changed.
        Some(Status::Failed) => {
            edits.touches(id) && edits.changed.iter().any(|name| name == id.own_name())
        }
    }
}

/// A shell exits with 126 or 127 when it could not start the command at all.
fn fails_by_exit_code(run: &CheckRun) -> bool {
    !run.is_per_test() && matches!(run.exit, Exit::Code(1..=125 | 128..))
}

fn why_not_red(runs: &[&CheckRun], earlier: &Tests, now: &Tests) -> Refusal {
    let failing_run = runs.iter().find(|run| !run.is_clean());
    let Some(&run) = failing_run.or(runs.first()) else {
        return Refusal::NoCheckRunsTests;
    };
    let is_new = |id: &TestId| !earlier.contains_key(id) && !id.is_doc_test();
    if !run.has_complete_results() {
        Refusal::FailedWithoutTests(run.into())
    } else if run.is_per_test() && !now.keys().any(is_new) {
        Refusal::NoNewTestRan(run.into())
    } else {
        Refusal::NoTestFailed(run.into())
    }
}

fn vanished<'a>(earlier: &'a Tests, now: &'a Tests) -> impl Iterator<Item = &'a TestId> {
    earlier.keys().filter(|id| !now.contains_key(*id))
}

fn new_passing_tests(earlier: &Tests, now: &Tests) -> Vec<TestId> {
    // An id that holds a time or a random value differs on every run, and is no new test.
    let unstable: HashSet<&str> = vanished(earlier, now).map(TestId::own_name).collect();
    let is_new = |id: &TestId| {
        !earlier.contains_key(id) && !id.is_doc_test() && !unstable.contains(id.own_name())
    };
    now.iter()
        .filter(|(id, status)| **status == Status::Passed && is_new(id))
        .map(|(id, _)| id.clone())
        .collect()
}

fn removed_tests(earlier: &Tests, now: &Tests, edits: &TestEdits) -> Vec<String> {
    // With no results test by test, only the files can say.
    if earlier.is_empty() {
        return edits.removed.clone();
    }
    vanished(earlier, now)
        .filter(|id| id.is_doc_test() || edits.explains_loss_of(id))
        .map(TestId::to_string)
        .collect()
}
