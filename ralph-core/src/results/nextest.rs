//! What `cargo nextest run` prints.

use std::collections::HashSet;

use super::test_results::{Status, TestResults};
use crate::regex;

#[derive(Debug, Default)]
pub struct Nextest {
    has_started: bool,
    in_summary: bool,
    /// The summary repeats failures, and each test must be recorded once.
    recorded: HashSet<String>,
}

impl Nextest {
    pub fn line(&mut self, line: &str, results: &mut TestResults) {
        let line = line.trim_start();
        if line.starts_with("Starting ") && line.contains(" across ") {
            *self = Self {
                has_started: true,
                ..Self::default()
            };
        }
        if !self.has_started {
            return;
        }
        if line.starts_with("Summary [") {
            self.in_summary = true;
        }
        let result = regex!(
            r"^(?<retry>TRY [0-9]+ )?(?<verdict>PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG[A-Z]+|LEAK-FAIL) \[[^\]]*\] +(?:\([^)]*\) +)?(?<binary>\S+) +(?<test>\S.*)$"
        );
        let Some(found) = result.captures(line) else {
            return;
        };
        let status = match &found["verdict"] {
            "PASS" | "LEAK" => Status::Passed,
            "SKIP" => Status::Skipped,
            _ => Status::Failed,
        };
        // A try that failed may be followed by one that passes.
        if found.name("retry").is_some() && status == Status::Failed && !self.in_summary {
            return;
        }
        let path = [&found["binary"], &found["test"]];
        if self.recorded.insert(path.join(" ")) {
            results.record(path, status);
        }
    }
}
