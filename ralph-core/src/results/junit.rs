//! JUnit XML, which most runners can write, and .NET's TRX.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::test_results::{Status, TestResults};
use crate::regex;

/// What node writes where it has no name to give.
const NODES_CLASS: &str = "test";

struct TestCase {
    class: String,
    /// The class as PHP spells it, which only PHPUnit gives.
    php_class: String,
    name: String,
    file: String,
    status: Status,
    has_status: bool,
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
                        php_class: attribute(&tag, "class"),
                        name: attribute(&tag, "name"),
                        file: attribute(&tag, "file"),
                        status: Status::Passed,
                        has_status: !attribute(&tag, "status").is_empty(),
                        did_not_load: false,
                    });
                }
                // A TRX file, which .NET writes, has each test's result in one tag.
                ("UnitTestResult", _) => {
                    let status = match attribute(&tag, "outcome").as_str() {
                        "Passed" => Status::Passed,
                        "NotExecuted" | "Inconclusive" => Status::Skipped,
                        _ => Status::Failed,
                    };
                    results.record([attribute(&tag, "testName").as_str()], status);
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

fn record(mut case: TestCase, suites: &[String], results: &mut TestResults) {
    let mut suites = suites.to_vec();
    if case.class == NODES_CLASS {
        // Node escapes quotes twice.
        for name in suites.iter_mut().chain([&mut case.name]) {
            *name = name.replace("&quot;", "\"");
        }
    }
    // Vitest and node report a file that did not load, or that holds no test, as a test named
    // after it.
    let is_file = regex!(r"^\S+\.[cm]?[jt]sx?$").is_match(&case.name)
        && (suites.is_empty() || case.class == case.name);
    if case.did_not_load || (is_file && case.status == Status::Failed) {
        let has_own_file = case.did_not_load && !case.file.is_empty();
        results
            .broken
            .push(if has_own_file { case.file } else { case.name });
        return;
    }
    if is_file {
        return;
    }
    if suites == ["pytest"] {
        results.record([pytest_node_id(&case).as_str()], case.status);
        return;
    }
    if !case.php_class.is_empty() {
        let name = format!("{}::{}", case.php_class, case.name);
        results.record([name.as_str()], case.status);
        return;
    }
    // CTest has no classes, and names its one suite after the machine.
    if case.has_status && case.class == case.name {
        results.record([case.name.as_str()], case.status);
        return;
    }
    let mut path: Vec<&str> = suites.iter().map(String::as_str).collect();
    path.push(&case.class);
    path.retain(|part| *part != NODES_CLASS);
    path.dedup();
    path.extend(case.name.split(" > "));
    results.record(path, case.status);
}

/// pytest writes `tests/test_a.py::Sums::test_b` as the class `tests.test_a.Sums`. Its `file` says
/// where the module's name ends, except for a test that is inherited from another file.
fn pytest_node_id(case: &TestCase) -> String {
    let module = case.file.trim_end_matches(".py").replace('/', ".");
    let (file, classes) = match case.class.strip_prefix(&module) {
        Some(rest) if !module.is_empty() && (rest.is_empty() || rest.starts_with('.')) => {
            (case.file.clone(), rest)
        }
        _ => {
            let first_class = regex!(r"\.[A-Z]").find(&case.class);
            let end = first_class.map_or(case.class.len(), |found| found.start());
            let (module, rest) = case.class.split_at(end);
            (format!("{}.py", module.replace('.', "/")), rest)
        }
    };
    format!("{file}{}::{}", classes.replace('.', "::"), case.name)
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
