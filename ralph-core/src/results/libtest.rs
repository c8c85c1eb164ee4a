//! What `cargo test` prints.

use super::test_results::{Status, TestResults};
use crate::regex;

#[derive(Debug, Default)]
pub struct Libtest {
    /// The test program that is running.
    binary: String,
    section: Section,
    /// A test whose verdict was pushed to a later line by its own output.
    pending: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
enum Section {
    #[default]
    BetweenBinaries,
    Results,
    /// What the tests themselves printed, in which anything can look like a result.
    CapturedOutput,
}

impl Libtest {
    pub fn line(&mut self, line: &str, results: &mut TestResults) {
        if self.section == Section::BetweenBinaries
            && let Some(package) = line.strip_prefix("error: could not compile ")
        {
            results.broken.push(package.into());
        }
        if line.starts_with("test result: ") {
            self.section = Section::BetweenBinaries;
        }
        if self.section == Section::CapturedOutput {
            return;
        }
        let trimmed = line.trim_start();
        if trimmed.starts_with("Running ") || trimmed.starts_with("Doc-tests ") {
            if let Some(binary) = binary_name(trimmed) {
                self.end_binary(results);
                self.binary = binary;
            }
        } else if !self.binary.is_empty() && opens_results(line) {
            self.section = Section::Results;
        } else if self.section == Section::Results {
            self.result(line, results);
        }
    }

    pub fn end_binary(&mut self, results: &mut TestResults) {
        if self.section == Section::Results {
            let fault = format!("{} ended before its tests did", self.binary);
            results.broken.push(fault);
        }
        self.section = Section::BetweenBinaries;
    }

    fn result(&mut self, line: &str, results: &mut TestResults) {
        if line == "failures:" || line == "successes:" {
            self.section = Section::CapturedOutput;
            return;
        }
        let test_line = regex!(
            r"test (.+?)(?: \(line [0-9]+\))?(?: - (?:should panic|compile|compile fail))? \.\.\. ?(.*)"
        );
        let mut verdict = line;
        if let Some(found) = test_line.captures(line) {
            let (_, [name, rest]) = found.extract();
            self.pending = Some(name.into());
            verdict = rest;
        }
        if let Some(status) = status_of(verdict)
            && let Some(name) = self.pending.take()
        {
            results.record([self.binary.as_str(), &name], status);
        }
    }
}

fn binary_name(line: &str) -> Option<String> {
    if regex!(r"^Doc-tests \S+$").is_match(line) {
        return Some(line.into());
    }
    let running = regex!(r"^Running (?:unittests )?(\S.*) \(.*/(.+)-[0-9a-f]+\)$");
    let (_, [source, program]) = running.captures(line)?.extract();
    Some(format!("{program} {source}"))
}

fn opens_results(line: &str) -> bool {
    line.starts_with("running ") && regex!("^running [0-9]+ tests?$").is_match(line)
}

fn status_of(verdict: &str) -> Option<Status> {
    if verdict.split([',', ' ']).next() == Some("ignored") {
        Some(Status::Skipped)
    } else if verdict.ends_with("FAILED") {
        Some(Status::Failed)
    } else if verdict.ends_with("ok") {
        Some(Status::Passed)
    } else {
        None
    }
}
