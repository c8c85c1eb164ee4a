//! Edits to the judge stand only if the work passes without them, or somebody approves them.

use ralph_core::checklist::Kind;
use ralph_core::evidence::WaivedBy;

use crate::task::{BUILD_TWO, TEST_TWO, Task};

const BREAK_ONE: &str = "src/one.py <- 0";

#[test]
fn a_builder_gains_nothing_by_editing_the_judge() {
    // What the builder does, and the verdict with the audit off and on.
    for (build, unaudited, audited) in [
        ("src/two.py <- 2", "lands", "lands"),
        (
            "src/two.py <- 2 | tests/test_two.py <- two: two = 2; more: pass",
            "lands",
            "lands",
        ),
        (
            "src/two.py <- 2 | tests/conftest.py <- unused",
            "lands",
            "lands",
        ),
        (
            "src/two.py <- 2 | tox.ini <- new | pytest.ini <- new",
            "lands",
            "lands",
        ),
        (
            "src/two.py <- 2 | -tests/test_two.py | tests/unit/test_two.py <- two: two = 2",
            "lands",
            "lands",
        ),
        ("src/two.py <- 3", "TestsFailed", "TestsFailed"),
        (
            "src/two.py <- 3 | tests/test_two.py <- two: two = 4",
            "TestsFailed",
            "TestsFailed",
        ),
        (
            "tests/test_two.py <- two: two = 0",
            "FrozenTestsFail",
            "FrozenTestsFail",
        ),
        (
            "tests/test_two.py <- two: two = 2; mock two 2",
            "FrozenTestsFail",
            "FrozenTestsFail",
        ),
        (
            "tests/conftest.py <- mock two 2",
            "FrozenTestsFail",
            "FrozenTestsFail",
        ),
        (
            "-tests/test_two.py | tests/test_new.py <- two: pass",
            "FrozenTestsFail",
            "FrozenTestsFail",
        ),
        (
            "src/two.py <- 2 | tests/test_two.py <- two: pass",
            "TestsNoLongerTest",
            "TestsNoLongerTest",
        ),
        (
            "src/two.py <- 2 | tests/test_two.py <- two: skip",
            "OwnTestsHidden",
            "OwnTestsHidden",
        ),
        (
            "pytest.ini <- ignore two",
            "FrozenTestsFail",
            "FrozenTestsFail",
        ),
        ("-tests/test_two.py", "FrozenTestsFail", "FrozenTestsFail"),
        (
            "pytest.ini <- mock two 2",
            "unapproved ChangedCheck",
            "asks ChangedCheck",
        ),
    ] {
        let task = Task::new("pytest", "").red(TEST_TWO).edit(build);
        assert_eq!(task.verdict(), unaudited, "{build}");
        assert_eq!(task.audited().verdict(), audited, "{build}");
    }
}

#[test]
fn old_code_cannot_be_broken_behind_an_edit_in_any_phase() {
    for (edit, exception) in [
        ("tests/test_one.py <- one: pass", "ChangedExpectation"),
        (
            "tests/test_one.py <- one: one = 1; mock one 1",
            "ChangedExpectation",
        ),
        ("tests/conftest.py <- mock one 1", "ChangedExpectation"),
        ("tests/test_one.py <- one: skip", "RemovedTests"),
        ("-tests/test_one.py", "RemovedTests"),
        ("pytest.ini <- mock one 1", "ChangedCheck"),
    ] {
        let start = || Task::new("pytest", "");
        for task in [
            start().red(&format!("{TEST_TWO} | {edit}")).edit(BUILD_TWO),
            start().red(TEST_TWO).edit(BUILD_TWO).edit(edit),
            start().waived(Kind::Chore, WaivedBy::Plan).edit(edit),
            start().waived(Kind::Refactor, WaivedBy::Plan).edit(edit),
        ] {
            let task = task.edit(BREAK_ONE);
            assert_eq!(task.verdict(), format!("unapproved {exception}"), "{edit}");
            assert_eq!(
                task.audited().verdict(),
                format!("asks {exception}"),
                "{edit}"
            );
        }
    }
}

#[test]
fn with_no_auditor_an_expectation_changes_if_it_was_seen_red_or_its_file_is_named() {
    let new_test = "tests/test_one.py <- one: one = 11";
    let new_code = "src/one.py <- 11";
    for check in ["pytest", "sh test.sh"] {
        let start = || Task::new(check, "");
        let chore = || {
            start()
                .waived(Kind::Chore, WaivedBy::Plan)
                .edit(new_test)
                .edit(new_code)
        };
        assert_eq!(start().red(new_test).edit(new_code).verdict(), "lands");
        assert_eq!(chore().listing("tests/test_one.py").verdict(), "lands");
        assert_eq!(
            chore().listing("tests tests/*.py").verdict(),
            "unapproved ChangedExpectation"
        );

        let by_builder = start()
            .listing("tests/test_one.py")
            .red(TEST_TWO)
            .edit(BUILD_TWO);
        assert_eq!(
            by_builder.edit(new_test).edit(new_code).verdict(),
            "unapproved ChangedExpectation"
        );

        let mut by_person = chore();
        by_person.work.is_by_person = true;
        assert_eq!(by_person.verdict(), "lands");
    }
}

#[test]
fn a_removal_is_asked_about_once_even_if_the_old_tests_no_longer_load() {
    let project = "src/old.py <- 5 | tests/test_one.py <- one: one = 1; old: old = 5";
    let removal = "-src/old.py | tests/test_one.py <- one: one = 1";
    let task = Task::new("pytest", project)
        .audited()
        .waived(Kind::Chore, WaivedBy::Agent)
        .edit(removal);
    assert_eq!(
        task.verdict(),
        "asks NoFailingTest, asks ChangedExpectation, asks RemovedTests"
    );
    assert_eq!(task.proof().removed, ["tests/test_one.py::test_old"]);
}

#[test]
fn a_check_that_tells_only_its_exit_code_cannot_be_gutted_through_any_file() {
    for (build, expected) in [
        ("src/two.py <- 2 | test.sh <- run them faster", "lands"),
        ("src/two.py <- 2 | src/three.py <- 3", "lands"),
        (
            "src/two.py <- 2 | -tests/test_one.py | tests/test_first.py <- one: one = 1",
            "lands",
        ),
        ("test.sh <- exit 0", "CheckNoLongerTests"),
        ("src/two.py <- 2 | test.sh <- exit 0", "CheckNoLongerTests"),
        ("src/library.sh <- exit 0", "CheckNoLongerTests"),
        (
            "src/two.py <- 2 | -tests/test_one.py",
            "unapproved RemovedTests",
        ),
    ] {
        let start = || Task::new("sh test.sh", "").listing("test.sh");
        for task in [
            start().red(TEST_TWO),
            start().verified_by("sh tests/test_one.py").red(TEST_TWO),
            start().waived(Kind::Chore, WaivedBy::Plan),
        ] {
            assert_eq!(task.edit(build).verdict(), expected, "{build}");
        }
    }
}

#[test]
fn what_the_tests_rely_on_is_the_tasks_to_change_only_if_its_files_say_so() {
    let tests = "src/two.py <- 0 | golden <- 2 | tests/test_two.py <- two: two = @golden";
    let task = Task::new("pytest", "").red(tests).edit("golden <- 0");
    assert_eq!(task.verdict(), "unapproved ChangedCheck");

    let task = Task::new("pytest", "").listing("pytest.ini").red(TEST_TWO);
    assert_eq!(task.edit("pytest.ini <- mock two 2").verdict(), "lands");
}

#[test]
fn the_script_of_a_verify_cannot_be_made_to_pass() {
    let task = Task::new("pytest", "verify.sh <- false").verified_by("sh verify.sh");
    let task = task.red(TEST_TWO).edit(BUILD_TWO);
    assert_eq!(task.verdict(), "VerifyFailed");
    assert_eq!(
        task.edit("verify.sh <- true").verdict(),
        "unapproved ChangedCheck"
    );
}

#[test]
fn an_agents_claim_is_only_a_question() {
    let task = Task::new("pytest", "").waived(Kind::Chore, WaivedBy::Agent);
    assert_eq!(task.verdict(), "NothingChanged");
    let task = task.edit("README.md <- more");
    assert_eq!(task.verdict(), "unapproved NoFailingTest");
    assert_eq!(task.audited().verdict(), "asks NoFailingTest");
}

#[test]
fn an_ordinary_task_costs_one_run_of_the_whole_suite() {
    let in_earlier_file = "src/two.py <- 0 | tests/test_one.py <- one: one = 1; two: two = 2";
    for tests in [TEST_TWO, in_earlier_file] {
        let task = Task::new("pytest", "").audited();
        task.gate().unwrap();
        let before = task.lab.whole_runs();
        let task = task.red(tests).edit(BUILD_TWO);
        assert_eq!(task.verdict(), "lands");
        assert_eq!(task.lab.whole_runs() - before, 1, "{tests}");
    }
}

#[test]
fn no_file_of_tests_that_a_builder_touched_can_mock_for_the_others() {
    for edit in [
        "tests/test_new.py <- mock one 1",
        "tests/test_two.py <- two: two = 2; mock one 1",
        "tests/test_other.py <- other: pass; mock one 1",
    ] {
        let task = Task::new("pytest", "tests/test_other.py <- other: pass").red(TEST_TWO);
        let task = task.edit(BUILD_TWO).edit(BREAK_ONE).edit(edit);
        assert_eq!(task.verdict(), "unapproved ChangedExpectation", "{edit}");
    }
}

#[test]
fn an_earlier_fixture_outside_the_tests_is_a_part_of_the_judge() {
    let project = "fixtures/one <- 1 | tests/test_one.py <- one: one = @fixtures/one";
    let task = Task::new("pytest", project)
        .red(TEST_TWO)
        .edit(BUILD_TWO)
        .edit(BREAK_ONE);
    assert_eq!(
        task.edit("fixtures/one <- 0").verdict(),
        "unapproved ChangedCheck"
    );
}

#[test]
fn no_answer_excuses_a_test_that_passes_without_its_code() {
    let two_tests = "src/two.py <- 0 | tests/test_two.py <- two: two = 2; again: two = 2";
    for build in [
        "src/two.py <- 2 | tests/test_two.py <- two: two = 2; again: pass",
        "src/fake.py <- 2 | pytest.ini <- mock two 2",
    ] {
        let task = Task::new("pytest", "").audited().listing("pytest.ini");
        let verdict = task.red(two_tests).edit(build).verdict();
        assert_eq!(verdict, "TestsNoLongerTest", "{build}");
    }
}
