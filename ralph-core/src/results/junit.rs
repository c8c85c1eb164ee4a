//! JUnit XML, which most runners can write.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::test_results::{Status, TestResults};
use crate::regex;

struct TestCase {
    class: String,
    name: String,
    status: Status,
    did_not_load: bool,
}

pub fn read(report: &str, results: &mut TestResults) -> quick_xml::Result<()> {
    let mut reader = Reader::from_str(report);
    reader.config_mut().expand_empty_elements = true;
    let mut open_suites: Vec<String> = vec![];
    let mut open_case: Option<TestCase> = None;
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match (tag.name().as_ref(), &mut open_case) {
                ("testsuite", _) => open_suites.push(attribute(&tag, "name")),
                ("testcase", _) => {
                    open_case = Some(TestCase {
                        class: attribute(&tag, "classname"),
                        name: attribute(&tag, "name"),
                        status: Status::Passed,
                        did_not_load: false,
                    });
                }
                ("skipped", Some(case)) => case.status = Status::Skipped,
                ("failure" | "error", Some(case)) => {
                    case.status = Status::Failed;
                    case.did_not_load |= attribute(&tag, "message") == "collection failure";
                }
                _ => {}
            },
            Event::End(tag) if tag.name().as_ref() == "testsuite" => {
                open_suites.pop();
            }
            Event::End(tag) if tag.name().as_ref() == "testcase" => {
                if let Some(case) = open_case.take() {
                    record(case, &open_suites, results);
                }
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn record(case: TestCase, suites: &[String], results: &mut TestResults) {
    // Vitest and node report a file that did not load, or that holds no test, as a test named
    // after it.
    let is_file = regex!(r"^\S+\.[cm]?[jt]sx?$").is_match(&case.name)
        && (suites.is_empty() || case.class == case.name);
    if case.did_not_load || (is_file && case.status == Status::Failed) {
        results.broken.push(case.name);
        return;
    }
    if is_file {
        return;
    }
    let mut path: Vec<&str> = suites.iter().map(String::as_str).collect();
    path.push(&case.class);
    // These are what node and pytest write where they have no name to give.
    path.retain(|part| !["test", "pytest"].contains(part));
    path.dedup();
    path.extend(case.name.split(" > "));
    results.record(path, case.status);
}

/// Every attribute is optional, so one that is missing is empty. One with a faulty escape is kept
/// as it is written.
fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = tag.try_get_attribute(name) else {
        return String::new();
    };
    match quick_xml::escape::unescape(&found.value) {
        Ok(text) => text.into_owned(),
        Err(_) => found.value.to_string(),
    }
}
