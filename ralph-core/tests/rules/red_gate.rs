//! The task's tests must run and fail, and must not pass on the product as it was.

use ralph_core::evidence::judge_red;

use crate::task::{TEST_TWO, Task, name_of, refusal};

/// The tests that are red, `exit code`, or the name of the refusal.
fn verdict(task: Task, tests: &str) -> String {
    match judge_red(&mut task.edit(tests).gate().unwrap()) {
        Ok(proof) if proof.is_by_exit_code() => format!("exit code of {}", proof.checks.join(", ")),
        Ok(proof) => proof.failed.join(" ").replace("tests/test_", ""),
        Err(error) => name_of(&refusal(error)),
    }
}

#[test]
fn a_named_test_is_red_only_for_want_of_the_task() {
    for (tests, expected) in [
        (TEST_TWO, "two.py::test_two"),
        ("tests/test_one.py <- one: one = 11", "one.py::test_one"),
        (
            "tests/test_one.py <- one: one = 1; more: one = 2",
            "one.py::test_more",
        ),
        // The stub also breaks an earlier test, which is no evidence of anything.
        (
            "src/one.py <- 0 | tests/test_one.py <- one: one = 1; more: one = 2",
            "one.py::test_more",
        ),
        ("src/two.py <- 0", "NoTestWritten"),
        ("src/one.py <- 0", "NoTestWritten"),
        ("tests/test_two.py <- two: pass", "NoTestFailed"),
        ("tests/test_two.py <- two: skip", "NoTestFailed"),
        ("tests/two.txt <- data", "NoNewTestRan"),
        ("tests/test_two.py <- two: two = 2", "NotRed"),
        (
            "src/one.py <- 0 | tests/test_two.py <- again: one = 1",
            "PassesOnOldCode",
        ),
        (
            "src/two.py <- ugly | tests/test_two.py <- two: pass",
            "NoTestFailed",
        ),
        (
            "src/two.py <- ugly | tests/test_two.py <- two: pass | tests/junk <- x",
            "PassesOnOldCode",
        ),
    ] {
        assert_eq!(
            verdict(Task::new("pytest, lint", ""), tests),
            expected,
            "{tests}"
        );
    }
}

#[test]
fn a_changed_fixture_can_make_an_earlier_test_red() {
    let task = Task::new(
        "pytest",
        "tests/test_one.py <- one: one = @golden | golden <- 1",
    );
    assert_eq!(verdict(task, "golden <- 11"), "one.py::test_one");
}

#[test]
fn a_known_failure_is_red_only_if_its_file_was_written_and_has_nothing_new() {
    for (tests, expected) in [
        ("tests/test_bad.py <- bad: one = 3", "bad.py::test_bad"),
        (
            "tests/test_bad.py <- bad: one = 2; new: pass",
            "NoTestFailed",
        ),
        ("tests/test_two.py <- two: pass", "NoTestFailed"),
        ("tests/two.txt <- data", "NoNewTestRan"),
    ] {
        let task = Task::new("pytest", "tests/test_bad.py <- bad: one = 2");
        assert_eq!(verdict(task, tests), expected, "{tests}");
    }
}

#[test]
fn an_exit_code_is_red_on_the_same_terms() {
    for (tests, expected) in [
        (TEST_TWO, "exit code of sh test.sh"),
        ("tests/test_two.py <- two: pass", "NoTestFailed"),
        ("src/one.py <- 0", "NoTestWritten"),
        (
            "src/one.py <- 0 | tests/test_two.py <- again: one = 1",
            "PassesOnOldCode",
        ),
        (
            "src/two.py <- ugly | tests/test_two.py <- two: pass",
            "PassesOnOldCode",
        ),
    ] {
        assert_eq!(
            verdict(Task::new("lint, sh test.sh", ""), tests),
            expected,
            "{tests}"
        );
    }
}

#[test]
fn a_verify_that_names_the_new_test_stands_in_for_the_whole_suite() {
    let task = Task::new("sh test.sh", "").verified_by("sh tests/test_two.py");
    assert_eq!(verdict(task, TEST_TWO), "exit code of sh tests/test_two.py");
}

#[test]
fn a_runners_verify_is_tried_first_where_no_file_can_be_picked() {
    for (verify, red_under) in [("pytest -k one", "pytest -k one"), ("lint", "pytest")] {
        let task = Task::new(
            "pytest",
            "tests/test_one.py <- one: one = @tests/one.txt | tests/one.txt <- 1",
        );
        let task = task.verified_by(verify).red("tests/one.txt <- 11");
        assert_eq!(task.work.basis.red_proof().unwrap().checks, [red_under]);
    }
}

#[test]
fn the_tests_of_unlanded_work_in_the_base_are_not_the_tasks_own() {
    let theirs = "tests/test_two.py <- theirs: fail; passing: pass";
    for (own, expected) in [
        ("own: pass", "NoTestFailed"),
        ("own: one = 2", "two.py::test_own"),
    ] {
        let mut task = Task::new("pytest", "").edit(theirs);
        task.work.landed_base = Some(task.work.base);
        task.work.base = task.work.head.clone();
        task.work.frozen = task.work.head.clone();
        assert_eq!(verdict(task, &format!("{theirs}; {own}")), expected);
    }
}

#[test]
fn all_that_the_tests_phase_wrote_is_frozen_but_stubs_dependencies_and_prose() {
    let more =
        "golden <- 2 | theme.css <- x | README.md <- x | uv.lock <- x | tests/helper.py <- x";
    let task = Task::new("pytest", "")
        .listing("theme.css")
        .red(&format!("{TEST_TWO} | {more}"));
    let proof = task.work.basis.red_proof().unwrap();
    assert_eq!(
        proof.files,
        ["tests/helper.py", "tests/test_two.py", "golden"]
    );
    assert_eq!(proof.picked, ["tests/test_two.py"]);
    assert_eq!(proof.output, "$ pytest\nwhat it printed");
}

#[test]
fn that_holds_where_the_written_file_cannot_be_run_alone() {
    let project = "checks/test_a/bad.py <- bad: one = 2 | tests/test_worse.py <- worse: fail";
    let red = verdict(
        Task::new("pytest", project),
        "checks/test_a/bad.py <- bad: one = 3",
    );
    assert_eq!(red, "checks/test_a/bad.py::test_bad");
}
