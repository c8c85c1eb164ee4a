//! Reading what real runners printed and wrote.

use ralph_core::results::{Status, TestResults, Transcript, read_report};

use crate::facts::{did_not_build, exits, run, suite, with_later_steps};

fn read(fixture: &str) -> TestResults {
    let path = format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    if fixture.ends_with(".txt") {
        let mut transcript = Transcript::default();
        for line in text.lines() {
            transcript.line(line);
        }
        return transcript.finish();
    }
    let mut results = TestResults::default();
    read_report(&text, "/project", &mut results);
    results
}

#[test]
fn each_runner_is_read_test_by_test() {
    let mut listing = String::new();
    for fixture in [
        "cargo-test.txt",
        "cargo-build-error.txt",
        "nextest.txt",
        "go-test.txt",
        "pytest.xml",
        "pytest-import-error.xml",
        "vitest.xml",
        "jest.json",
        "node.xml",
    ] {
        let results = read(fixture);
        listing += &format!("{fixture}\n");
        for (id, status) in results.iter() {
            listing += &format!("  {status:?} {id}\n");
        }
        listing += &format!("  broken: {:?}\n", results.broken);
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn a_report_that_cannot_be_read_is_not_an_empty_one() {
    for report in ["{\"testResults\": 1}", "<testsuite><testcase></testsuite>"] {
        let mut results = TestResults::default();
        read_report(report, "/project", &mut results);
        assert!(results.broken[0].starts_with("a test report cannot be read"));
    }
}

#[test]
fn what_fails_once_in_two_runs_is_flaky() {
    let script = |code| exits("sh test.sh", code);
    // The first run, the second, what is flaky, what still fails, and whether it is now clean.
    for (first, second, flaky, failing, is_clean) in [
        (run("-a +b -c"), run("+a -b -c"), "a b", "c", false),
        (run("-a +b"), run("+a -b"), "a b", "", true),
        (
            with_later_steps("-a +b"),
            with_later_steps("+a -b"),
            "a b",
            "",
            false,
        ),
        (run("-a"), did_not_build(), "", "a", false),
        (script(1), script(0), "sh test.sh", "", true),
        (script(1), script(1), "", "", false),
    ] {
        let (both, found) = first.with_rerun(second);
        assert_eq!(found.join(" "), flaky);
        assert_eq!(both.is_clean(), is_clean, "{flaky}");
        assert_eq!(suite(both).tests_with(Status::Failed).join(" "), failing);
    }
}
