//! Results that runners write to a file: JUnit XML and Jest's JSON.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde::Deserialize;

use super::{Status, TestResults};

/// Adds a JUnit or Jest report to `results`. `root`, the project's folder, is cut from test ids.
pub fn read_report(report: &str, root: &str, results: &mut TestResults) {
    let report = report.replace(&format!("{root}/"), "");
    let read = if report.trim_start().starts_with('{') {
        jest(&report, results).map_err(|error| error.to_string())
    } else {
        junit(&report, results).map_err(|error| error.to_string())
    };
    results.broken.extend(read.err().map(|error| format!("a test report cannot be read: {error}")));
}

struct Case {
    class: String,
    name: String,
    status: Status,
    did_not_load: bool,
}

fn junit(report: &str, results: &mut TestResults) -> quick_xml::Result<()> {
    let mut reader = Reader::from_str(report);
    reader.config_mut().expand_empty_elements = true;
    let (mut suites, mut case) = (Vec::<String>::new(), None::<Case>);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match (tag.name().as_ref(), &mut case) {
                ("testsuite", _) => suites.push(attribute(&tag, "name")),
                ("testcase", _) => {
                    let (class, name) = (attribute(&tag, "classname"), attribute(&tag, "name"));
                    case = Some(Case { class, name, status: Status::Passed, did_not_load: false });
                }
                ("skipped", Some(case)) => case.status = Status::Skipped,
                ("failure" | "error", Some(case)) => {
                    case.status = Status::Failed;
                    case.did_not_load |= attribute(&tag, "message") == "collection failure";
                }
                _ => {}
            },
            Event::End(tag) if tag.name().as_ref() == "testsuite" => drop(suites.pop()),
            Event::End(tag) if tag.name().as_ref() == "testcase" => {
                case.take().into_iter().for_each(|case| record(case, &suites, results))
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn record(case: Case, suites: &[String], results: &mut TestResults) {
    // Vitest and node report a file that did not load, or that holds no test, as a test named after it.
    let is_file = crate::regex!(r"^\S+\.[cm]?[jt]sx?$").is_match(&case.name)
        && (suites.is_empty() || case.class == case.name);
    if case.did_not_load || (is_file && case.status == Status::Failed) {
        results.broken.push(case.name);
    } else if !is_file {
        let mut path: Vec<&str> = suites.iter().chain([&case.class]).map(String::as_str).collect();
        path.retain(|part| !["test", "pytest"].contains(part));
        path.dedup();
        results.record(path.into_iter().chain(case.name.split(" > ")), case.status);
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let found = tag.try_get_attribute(name).ok().flatten();
    found
        .and_then(|found| Some(quick_xml::escape::unescape(&found.value).ok()?.into_owned()))
        .unwrap_or_default()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
}

fn jest(report: &str, results: &mut TestResults) -> serde_json::Result<()> {
    for file in serde_json::from_str::<JestReport>(report)?.test_results {
        if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
            results.broken.push(file.name.clone());
        }
        for test in &file.assertion_results {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            let path = [&file.name].into_iter().chain(&test.ancestor_titles).chain([&test.title]);
            results.record(path.map(String::as_str), status);
        }
    }
    Ok(())
}
