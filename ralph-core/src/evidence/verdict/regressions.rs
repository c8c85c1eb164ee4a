//! Comparing the results of the checks with earlier ones.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::ecosystem::Pick;
use crate::evidence::refusal::Refusal;
use crate::results::{CheckRun, Exit, Status, Suite, TestId};

pub type Tests = BTreeMap<TestId, Status>;

/// Something that held before, and does not now.
pub struct Regression {
    /// The earlier tests that fail. There are none if a check failed in another way.
    pub tests: Vec<TestId>,
    pub refusal: Refusal,
}

/// The first way in which `now`, a run of the tests of `pick`, is worse than `before`. Tests that
/// are new or gone are not looked at.
pub fn regression(before: &Suite, now: &Suite, pick: &Pick) -> Option<Regression> {
    let earlier = before.tests();
    let moved = match pick {
        Pick::All => moved_tests(&earlier, &now.tests(), Status::Passed),
        Pick::Files(_) | Pick::Except(_) => HashSet::new(),
    };
    let was_sound = |run: &&CheckRun| {
        let mut earlier_runs = before.runs.iter();
        let is_same = |earlier: &CheckRun| earlier.command == run.command || run.is_failed_set_up;
        earlier_runs.any(|earlier| is_same(earlier) && earlier.has_complete_results())
    };
    for run in now.runs.iter().filter(was_sound) {
        let failures: Vec<TestId> = run.results.failures().collect();
        let mut tests = failures.clone();
        tests.retain(|id| match earlier.get(id) {
            Some(status) => *status == Status::Passed,
            None => moved.contains(id.own_name()),
        });
        if !tests.is_empty() {
            let refusal = Refusal::of_tests(tests.clone(), run);
            return Some(Regression { tests, refusal });
        }
        let is_explained = if *pick == Pick::All {
            run.ran_to_the_end()
                || (run.has_complete_results()
                    && failures.iter().any(|id| !earlier.contains_key(id)))
        } else {
            // A run of a few tests may well miss a coverage threshold.
            run.ran_to_the_end() || (has_loaded(run) && !run.results.is_empty())
        };
        let mut earlier_runs = before
            .runs
            .iter()
            .filter(|earlier| earlier.command == run.command);
        if !is_explained && earlier_runs.all(CheckRun::ran_to_the_end) {
            let refusal = Refusal::of_check(run);
            return Some(Regression { tests, refusal });
        }
    }
    None
}

/// The own names of the earlier tests with `status` that no longer have their id. A test that moved
/// to another file is the same test under a new one.
fn moved_tests<'a>(earlier: &'a Tests, now: &Tests, status: Status) -> HashSet<&'a str> {
    let gone = earlier
        .iter()
        .filter(|(id, own)| **own == status && !now.contains_key(*id));
    gone.map(|(id, _)| id.own_name()).collect()
}

pub fn has_loaded(run: &CheckRun) -> bool {
    run.exit != Exit::TimedOut && !run.is_failed_set_up && run.results.broken.is_empty()
}

/// A service need not start until some task has made it, but from then on it must.
fn require_services(before: &Suite, now: &Suite) -> Result<(), Refusal> {
    let was_up = |name: &str| {
        !before.runs.is_empty() && before.failed_services().all(|failure| failure.name != name)
    };
    match now.failed_services().find(|failure| was_up(&failure.name)) {
        Some(failure) => Err(Refusal::ServiceStopped(failure.clone())),
        None => Ok(()),
    }
}

/// Every check exits 0 once the known failures are left out, and no other test fails.
pub fn require_green(before: &Suite, now: &Suite) -> Result<(), Refusal> {
    require_services(before, now)?;
    let earlier = before.tests();
    let moved = moved_tests(&earlier, &now.tests(), Status::Failed);
    let is_known = |id: &TestId| match earlier.get(id) {
        Some(status) => *status == Status::Failed,
        None => moved.contains(id.own_name()),
    };

    for run in &now.runs {
        if !run.has_complete_results() {
            return Err(Refusal::of_check(run));
        }
        let (known, new): (Vec<TestId>, Vec<TestId>) = run.results.failures().partition(is_known);
        if !new.is_empty() {
            return Err(Refusal::of_tests(new, run));
        }
        if !run.ran_to_the_end() {
            return Err(Refusal::FailsBehindKnownFailures {
                tests: known,
                check: run.into(),
            });
        }
    }
    Ok(())
}

/// Each of `wanted` ran and passed, under its id or, if it has moved, under its own name.
pub fn require_passed(suite: &Suite, wanted: &[TestId]) -> Result<(), Refusal> {
    let now = suite.tests();
    let is_wanted = |id: &TestId| {
        let has_moved_here =
            |own: &TestId| own.own_name() == id.own_name() && !now.contains_key(own);
        wanted.contains(id) || wanted.iter().any(has_moved_here)
    };
    for run in &suite.runs {
        let failed: Vec<TestId> = run.results.failures().filter(is_wanted).collect();
        if !failed.is_empty() {
            return Err(Refusal::of_tests(failed, run));
        }
    }

    let expected: Tests = wanted
        .iter()
        .map(|id| (id.clone(), Status::Passed))
        .collect();
    let lost = lost_tests(&expected, &now);
    if lost.is_empty() {
        return Ok(());
    }
    match suite.runs.iter().find(|run| !run.has_complete_results()) {
        Some(run) => Err(Refusal::of_check(run)),
        None => Err(Refusal::OwnTestsLost(lost)),
    }
}

/// The tests that ran `earlier`, and are `now` gone or skipped.
pub fn lost_tests(earlier: &Tests, now: &Tests) -> Vec<TestId> {
    // A test that moved to another file or module is the same test under a new id.
    let mut arrivals: HashMap<&str, usize> = HashMap::new();
    for (id, status) in now {
        if !earlier.contains_key(id) && *status != Status::Skipped {
            *arrivals.entry(id.own_name()).or_default() += 1;
        }
    }

    let mut lost = vec![];
    for (id, _) in earlier
        .iter()
        .filter(|(_, status)| **status != Status::Skipped)
    {
        match (now.get(id), arrivals.get_mut(id.own_name())) {
            (Some(Status::Passed | Status::Failed), _) => {}
            (None, Some(unclaimed)) if *unclaimed > 0 => *unclaimed -= 1,
            (Some(Status::Skipped) | None, _) => lost.push(id.clone()),
        }
    }
    lost
}
