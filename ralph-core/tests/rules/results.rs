//! Reading what real runners printed and wrote.

use ralph_core::results::{TestResults, Transcript, read_report};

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
fn the_quotes_that_node_escapes_twice_are_quotes() {
    let report = r#"<testcase name="says &amp;quot;ok&amp;quot;" classname="test"/>"#;
    let mut results = TestResults::default();
    read_report(report, "/project", &mut results);
    assert_eq!(results.ids().next().unwrap().as_str(), r#"says "ok""#);
}

/// This follows the format's schema. No real runner wrote it.
#[test]
fn a_trx_report_is_read_test_by_test() {
    let report = r#"<TestRun><Results>
        <UnitTestResult testName="Shop.A.Adds" outcome="Passed" />
        <UnitTestResult testName="Shop.A.Sums" outcome="Timeout"><Output /></UnitTestResult>
        <UnitTestResult testName="Shop.A.Waits" outcome="NotExecuted" />
    </Results></TestRun>"#;
    let mut results = TestResults::default();
    read_report(report, "/project", &mut results);
    let read = Vec::from_iter(
        results
            .iter()
            .map(|(id, status)| format!("{status:?} {id}")),
    );
    assert_eq!(
        read,
        [
            "Passed Shop.A.Adds",
            "Failed Shop.A.Sums",
            "Skipped Shop.A.Waits"
        ]
    );
}
