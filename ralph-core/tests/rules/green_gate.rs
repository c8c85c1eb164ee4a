//! On the commit that would land, a known failure or a flake excuses only itself.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, Evidence, GreenVerdict, WaivedBy, judge_green};

use crate::task::{BUILD_TWO, TEST_TWO, Task};

const KNOWN: &str = "tests/test_bad.py <- bad: fail";

#[test]
fn a_known_failure_hides_nothing() {
    let stops_early = "tests/test_bad.py <- bad: fail | pytest.ini <- -x";
    for (checks, project, build, expected) in [
        ("pytest", KNOWN, "", "lands"),
        ("pytest", stops_early, "", "lands"),
        ("pytest && lint", KNOWN, "", "lands"),
        (
            "pytest",
            KNOWN,
            "-tests/test_bad.py | tests/unit/test_bad.py <- bad: fail",
            "lands",
        ),
        ("pytest", KNOWN, "src/one.py <- 0", "TestsFailed"),
        ("pytest", stops_early, "src/one.py <- 0", "TestsFailed"),
        (
            "pytest",
            KNOWN,
            "tests/test_new.py <- bad: fail",
            "TestsFailed",
        ),
        (
            "pytest && lint",
            KNOWN,
            "src/new.py <- ugly",
            "FailsBehindKnownFailures",
        ),
        ("pytest, lint", KNOWN, "src/new.py <- ugly", "CheckFailed"),
    ] {
        let task = Task::new(checks, project)
            .red(TEST_TWO)
            .edit(BUILD_TWO)
            .edit(build);
        assert_eq!(task.verdict(), expected, "{checks}: {build}");
    }
}

#[test]
fn a_verify_must_exit_0_whatever_failed_before() {
    let task = Task::new("pytest", KNOWN).verified_by("pytest");
    assert_eq!(task.red(TEST_TWO).edit(BUILD_TWO).verdict(), "VerifyFailed");
}

#[test]
fn only_an_earlier_test_may_be_flaky() {
    let flaky_one = "src/two.py <- 2 | src/one.py <- flaky";
    let task = Task::new("pytest", "").red(TEST_TWO).edit(flaky_one);
    assert_eq!(task.proof().flaky, ["tests/test_one.py::test_one"]);

    for (check, build, expected) in [
        ("pytest", "src/two.py <- flaky", "TestsFailed"),
        (
            "pytest",
            "src/two.py <- 2 | src/x.py <- flaky | tests/test_x.py <- x: x = 1",
            "TestsFailed",
        ),
        ("sh test.sh", "src/two.py <- flaky", "CheckFailed"),
    ] {
        assert_eq!(
            Task::new(check, "").red(TEST_TWO).edit(build).verdict(),
            expected,
            "{build}"
        );
    }
    let chore = Task::new("sh test.sh", "").waived(Kind::Chore, WaivedBy::Plan);
    assert_eq!(
        chore.edit("src/one.py <- flaky").proof().flaky,
        ["sh test.sh"]
    );
}

#[test]
fn a_test_cannot_be_lost_through_the_settings() {
    let task = Task::new("pytest", "")
        .red(TEST_TWO)
        .edit(BUILD_TWO)
        .edit("pytest.ini <- ignore one");
    assert_eq!(task.verdict(), "unapproved RemovedTests");
    assert_eq!(task.audited().verdict(), "asks RemovedTests");
}

#[test]
fn coverage_needs_a_test_that_runs() {
    for (edits, expected) in [
        ("tests/test_more.py <- more: one = 1", "lands"),
        ("tests/test_one.py <- one: one = 1; mock unused 0", "lands"),
        ("tests/more.txt <- data", "NoNewTestPassed"),
        ("src/two.py <- 2", "NoNewTestPassed"),
    ] {
        let task = Task::new("pytest", "").waived(Kind::Coverage, WaivedBy::Plan);
        assert_eq!(task.edit(edits).verdict(), expected, "{edits}");
    }
}

#[test]
fn already_done_needs_an_auditor_and_its_named_test() {
    for (name, expected) in [
        ("test_one", "asks AlreadyDone"),
        ("tests/test_one.py::test_one", "asks AlreadyDone"),
        ("tests/test_one.py", "asks AlreadyDone"),
        ("test_two", "NotShownDone"),
    ] {
        let mut task = Task::new("pytest", "");
        task.work.basis = Basis::AlreadyDone {
            tests: vec![name.into()],
        };
        assert_eq!(task.verdict(), "unapproved AlreadyDone");
        assert_eq!(task.audited().verdict(), expected, "{name}");
    }
}

#[test]
fn nothing_lands_unaudited_while_the_audit_is_on() {
    let task = Task::new("pytest", "")
        .audited()
        .red(TEST_TWO)
        .edit(BUILD_TWO);
    let verdict = judge_green(
        &task.gate().unwrap(),
        &task.work.head,
        &task.work.base,
        vec![],
        None,
    );
    assert_eq!(verdict.unwrap(), GreenVerdict::NeedsAudit(vec![]));

    let proof = task.proof();
    assert_eq!(proof.evidence, Evidence::RedGreen);
    assert_eq!(proof.tests, ["tests/test_two.py::test_two"]);
}

#[test]
fn an_earlier_test_that_was_rewritten_is_reported_though_nothing_fails() {
    for (tests, changed) in [
        ("one: one = 1; more: pass", &[][..]),
        ("one: pass", &["tests/test_one.py"]),
    ] {
        let task = Task::new("pytest", "").red(TEST_TWO).edit(BUILD_TWO);
        assert_eq!(
            task.edit(&format!("tests/test_one.py <- {tests}"))
                .proof()
                .changed,
            changed
        );
    }
}

#[test]
fn a_service_that_started_before_must_still_start() {
    for (before, work, expected) in [
        ("", "server <- down", "ServiceStopped"),
        ("server <- down", "server <- still down", "lands"),
        ("server <- down", "server <- up", "lands"),
    ] {
        let task = Task::new("pytest", before)
            .red(TEST_TWO)
            .edit(BUILD_TWO)
            .edit(work);
        assert_eq!(task.verdict(), expected, "{before}, then {work}");
    }
}

#[test]
fn new_tests_that_are_skipped_are_named() {
    let task = Task::new("pytest", "tests/test_old.py <- old: skip");
    let task = task
        .red(&format!("{TEST_TWO}; later: skip"))
        .edit(BUILD_TWO);
    assert_eq!(task.proof().skipped, ["tests/test_two.py::test_later"]);
}
