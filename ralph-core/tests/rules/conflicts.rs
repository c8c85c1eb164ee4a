//! A resolved conflict has no markers, and keeps both sides' tests.

use ralph_core::evidence::{CONFLICT_LIST, ResolvedFile, TestPaths, judge_resolution};

use crate::task::{TEST_TWO, Task, name_of};

#[test]
fn markers_and_the_list_of_conflicts_never_land() {
    for (path, had_conflict, gained_markers, expected) in [
        ("src/a.py", true, false, "ok"),
        ("src/a.py", false, true, "ConflictMarkersLeft"),
        ("tests/conflict.txt", false, true, "ok"),
        ("tests/test_a.py", true, true, "ConflictMarkersLeft"),
        (CONFLICT_LIST, true, false, "ConflictListLeft"),
    ] {
        let file = ResolvedFile {
            path: &path.into(),
            is_new: true,
            had_conflict,
            gained_markers,
        };
        let judged = judge_resolution(&file, &TestPaths::default());
        assert_eq!(
            judged.map_or_else(|refusal| name_of(&refusal), |()| "ok".into()),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_repair_may_adapt_the_tasks_own_tests_only_with_an_auditors_approval() {
    let mut task = Task::new("pytest", "").red(TEST_TWO);
    task.work.is_repair = true;
    let task = task.edit("-src/two.py | src/second.py <- 2 | tests/test_two.py <- two: second = 2");
    assert_eq!(task.verdict(), "FrozenTestsFail");
    assert_eq!(task.audited().verdict(), "asks ChangedExpectation");
}
