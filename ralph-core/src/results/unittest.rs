//! What Python's unittest prints when it is verbose.

use std::collections::BTreeMap;

use super::test_results::{Status, TestResults};
use crate::regex;

/// A test's own output can stand between its name and its verdict. So a test has passed unless it
/// is said to be skipped, or is among the failures at the end.
#[derive(Debug, Default)]
pub struct Unittest {
    started: BTreeMap<String, Status>,
    latest: Option<String>,
    unloaded: Vec<String>,
}

impl Unittest {
    pub fn line(&mut self, line: &str, results: &mut TestResults) {
        if line.contains(" (") {
            self.test_line(line);
        }
        if line.contains("... skipped") || line.ends_with("... expected failure") {
            self.started
                .extend(self.latest.take().map(|name| (name, Status::Skipped)));
        }
        if line.starts_with("Ran ") && regex!("^Ran [0-9]+ tests? in ").is_match(line) {
            self.end_run(results);
        }
    }

    fn test_line(&mut self, line: &str) {
        let test = regex!(
            r"^(?<verdict>FAIL: |ERROR: |UNEXPECTED SUCCESS: )?(?<name>[\w.]+) \((?<class>[\w.]+)\)( |$)"
        );
        let Some(found) = test.captures(line) else {
            return;
        };
        // Since Python 3.11 the name stands in the brackets too.
        let (class, name) = (&found["class"], &found["name"]);
        let class = class.strip_suffix(&format!(".{name}")).unwrap_or(class);
        let id = format!("{class}.{name}");
        let has_failed = found.name("verdict").is_some();
        if class.ends_with("_FailedTest")
            || name.starts_with("setUp")
            || name.starts_with("tearDown")
        {
            self.unloaded.extend(has_failed.then_some(id));
        } else if !has_failed {
            self.started.insert(id.clone(), Status::Passed);
            self.latest = Some(id);
        } else if let Some(status) = self.started.get_mut(&id) {
            *status = Status::Failed;
        }
    }

    /// A run that is not verbose has named only its failures, and is left to its exit code.
    fn end_run(&mut self, results: &mut TestResults) {
        let run = std::mem::take(self);
        if run.started.is_empty() {
            return;
        }
        results.broken.extend(run.unloaded);
        for (id, status) in run.started {
            results.record([id.as_str()], status);
        }
    }
}
