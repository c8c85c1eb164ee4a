//! Red is a new or changed test that ran and failed.

use ralph_core::evidence::{Refusal, judge_red, require_tests};
use ralph_core::results::Suite;

use crate::facts::{
    PYTHON, change, did_not_build, edits, exits, python_edits, run, suite, timed_out, verdict,
    with_new_test,
};

#[test]
fn only_a_new_test_that_ran_and_failed_is_red() {
    let before = suite(run("+test_old -test_known"));
    for (now, expected) in [
        (run("+test_old -test_known -test_new"), "ok"),
        (run("+test_old -test_known +test_new"), "NoTestFailed"),
        (run("-test_old -test_known +test_new"), "NoTestFailed"),
        (run("+test_old ?test_new"), "NoTestFailed"),
        (run("?test_old -test_new"), "EarlierTestsSkipped"),
        (run("+test_old -test_known"), "NoNewTestRan"),
        (run(""), "NoNewTestRan"),
        (timed_out(), "NotRed(CheckTimedOut)"),
        (did_not_build(), "NotRed(TestsDidNotLoad)"),
        (exits("ruff check", 1), "NoCheckRunsTests"),
    ] {
        let judged = judge_red(&before, &suite(now.clone()), &with_new_test());
        assert_eq!(verdict(&judged), expected, "{now:?}");
    }
}

#[test]
fn an_exit_code_is_red_unless_the_command_never_started() {
    let before = suite(exits("sh test.sh", 0));
    let edits = edits(&[change("tests/apple.sh", "", "false\n")]);
    for (code, expected) in [
        (1, "ok"),
        (139, "ok"),
        (0, "NoTestFailed"),
        (126, "FailedWithoutTests"),
        (127, "FailedWithoutTests"),
    ] {
        let judged = judge_red(&before, &suite(exits("sh test.sh", code)), &edits);
        assert_eq!(verdict(&judged), expected, "{code}");
        if let Ok(proof) = judged {
            assert!(proof.is_by_exit_code());
            assert_eq!(proof.checks, ["sh test.sh"]);
        }
    }
}

#[test]
fn the_proof_names_what_failed_what_passed_and_what_was_changed() {
    let before = suite(run("+test_old -test_known"));
    let now = suite(run("+test_old -test_known -test_new +test_easy"));
    let proof = judge_red(&before, &now, &with_new_test()).unwrap();
    assert_eq!(proof.failed, ["test_new"]);
    assert_eq!(proof.passed, ["test_easy"]);

    let changed = python_edits(&PYTHON.replace('1', "2"));
    let proof = judge_red(&before, &suite(run("-test_old -test_known")), &changed).unwrap();
    assert_eq!(proof.failed, ["test_old"]);
    assert_eq!(proof.changed, ["test_old"]);

    let replaced = python_edits("import m\n\ndef test_new():\n    assert m.g()\n");
    let proof = judge_red(&before, &suite(run("-test_known -test_new")), &replaced).unwrap();
    assert_eq!(proof.removed, ["test_old"]);
}

#[test]
fn a_documentation_test_is_never_red() {
    let mut now = run("");
    let status = ralph_core::results::Status::Failed;
    now.results
        .record(["Doc-tests shop", "src/lib.rs - two"], status);
    let judged = judge_red(&Suite::default(), &suite(now), &with_new_test());
    assert_eq!(verdict(&judged), "NoNewTestRan");
}

#[test]
fn a_tests_phase_must_write_a_test() {
    assert_eq!(require_tests(&with_new_test()), Ok(()));
    for changes in [
        change("src/m.py", "", "def g(): pass\n"),
        change("tests/test_m.py", PYTHON, &PYTHON.replace('\'', "\"")),
        change("tests/test_m.py", PYTHON, ""),
    ] {
        assert_eq!(
            require_tests(&edits(&[changes])),
            Err(Refusal::NoTestWritten)
        );
    }
}
