//! What every change must show: no test that passed before fails, vanishes or is skipped.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::evidence::refusal::Refusal;
use crate::results::{CheckRun, Status, Suite, TestId};

type Tests = BTreeMap<TestId, Status>;

/// What is asked of some tests, beyond doing as well as before.
#[derive(Debug, Default)]
pub(super) struct Expectations {
    /// Tests that must be reported as passed.
    pub must_pass: BTreeSet<TestId>,
    /// Earlier tests that may be gone.
    pub may_be_gone: BTreeSet<TestId>,
}

/// Judges the merge of the run branch with the user's. A test that fails on either side already,
/// or that one side removed, is not the merge's doing. `parents` holds the runs of both sides.
pub fn judge_merge(parents: &Suite, merged: &Suite) -> Result<(), Refusal> {
    let expectations = Expectations {
        may_be_gone: parents.tests().into_keys().collect(),
        ..Expectations::default()
    };
    require_no_regression(parents, merged, &expectations)
}

pub(super) fn require_no_regression(
    before: &Suite,
    now: &Suite,
    expectations: &Expectations,
) -> Result<(), Refusal> {
    require_whole_results(now)?;
    let earlier = before.tests();
    let tests = now.tests();

    let known = KnownFailures::new(&earlier, &tests);
    for run in &now.runs {
        let mut failed: Vec<TestId> = run.results.failures().collect();
        failed.retain(|id| !known.excuses(id) || expectations.must_pass.contains(id));
        if !failed.is_empty() {
            return Err(Refusal::TestsFailed {
                tests: failed,
                check: run.into(),
            });
        }
    }
    require_no_hidden_steps(now)?;

    let lost = lost_tests(&earlier, &tests, expectations);
    let per_test_run = now.runs.iter().find(|run| run.is_per_test());
    match per_test_run.or(now.runs.first()) {
        Some(run) if !lost.is_empty() => Err(Refusal::TestsLost {
            tests: lost,
            check: run.into(),
        }),
        _ => Ok(()),
    }
}

/// Refuses a check that failed for any other cause than failing tests.
pub(super) fn require_whole_results(suite: &Suite) -> Result<(), Refusal> {
    match suite.runs.iter().find(|run| !run.has_complete_results()) {
        Some(run) => Err(Refusal::of_check(run)),
        None => Ok(()),
    }
}

/// A failing test cannot be excused as known if commands follow it, which it would hide.
pub(super) fn require_no_hidden_steps(suite: &Suite) -> Result<(), Refusal> {
    let hides_steps = |run: &&CheckRun| run.has_later_steps && run.results.any(Status::Failed);
    match suite.runs.iter().find(hides_steps) {
        Some(run) => Err(Refusal::LaterStepsHidden(run.into())),
        None => Ok(()),
    }
}

/// Tests that failed before the work, and are not held against it.
struct KnownFailures<'a> {
    earlier: &'a Tests,
    /// The names of those that are no longer under their old id, as after a move to another file.
    moved: HashSet<&'a str>,
}

impl<'a> KnownFailures<'a> {
    fn new(earlier: &'a Tests, now: &Tests) -> Self {
        let moved = earlier
            .iter()
            .filter(|(id, status)| **status == Status::Failed && !now.contains_key(*id))
            .map(|(id, _)| id.own_name())
            .collect();
        Self { earlier, moved }
    }

    fn excuses(&self, id: &TestId) -> bool {
        match self.earlier.get(id) {
            Some(status) => *status == Status::Failed,
            None => self.moved.contains(id.own_name()),
        }
    }
}

/// The tests that should have run and did not.
fn lost_tests(earlier: &Tests, now: &Tests, expectations: &Expectations) -> Vec<TestId> {
    // A test that moved to another file or module is the same test under a new id.
    let mut arrivals: HashMap<&str, usize> = HashMap::new();
    for (id, status) in now {
        let is_new = !earlier.contains_key(id) && !expectations.must_pass.contains(id);
        if is_new && *status != Status::Skipped {
            *arrivals.entry(id.own_name()).or_default() += 1;
        }
    }

    let mut expected: BTreeSet<&TestId> = expectations.must_pass.iter().collect();
    for (id, status) in earlier {
        if *status != Status::Skipped && !expectations.may_be_gone.contains(id) {
            expected.insert(id);
        }
    }

    let mut lost = vec![];
    for id in expected {
        match (now.get(id), arrivals.get_mut(id.own_name())) {
            (Some(Status::Passed | Status::Failed), _) => {}
            (None, Some(unclaimed)) if *unclaimed > 0 => *unclaimed -= 1,
            (Some(Status::Skipped) | None, _) => lost.push(id.clone()),
        }
    }
    lost
}
