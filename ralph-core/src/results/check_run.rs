//! One run of one check.

use serde::{Deserialize, Serialize};

use super::test_results::{Status, TestResults};
use crate::regex;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// With this status; 128 and the signal's number if it was killed.
    Code(i32),
    /// Ralph ended it at its time limit.
    TimedOut,
}

/// One run of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRun {
    /// The command as the user gave it.
    pub command: String,
    /// Whether the command is known to run a test runner that reports test by test.
    pub is_runner: bool,
    /// Whether commands follow the runner that a failing test would keep from running.
    pub has_later_steps: bool,
    /// How it ended.
    pub exit: Exit,
    /// What it reported.
    pub results: TestResults,
    /// The part of its output that explains a failure.
    pub output: String,
}

impl CheckRun {
    /// Whether the evidence is the tests that it reports, rather than its exit code.
    pub fn is_per_test(&self) -> bool {
        self.is_runner || !self.results.is_empty() || !self.results.broken.is_empty()
    }

    /// Whether it exited 0 and reported nothing wrong.
    pub fn is_clean(&self) -> bool {
        self.exit == Exit::Code(0)
            && self.results.broken.is_empty()
            && !self.results.any(Status::Failed)
    }

    /// Whether it passed, or failing tests explain why it did not, or it has no tests yet.
    pub fn has_complete_results(&self) -> bool {
        if self.exit == Exit::TimedOut || !self.results.broken.is_empty() {
            return false;
        }
        self.exit == Exit::Code(0) || self.results.any(Status::Failed) || self.found_no_tests()
    }

    fn found_no_tests(&self) -> bool {
        self.is_runner
            && self.results.is_empty()
            && regex!("(?i-u)no tests ran|no test(s| files) found").is_match(&self.output)
    }

    /// This failed run and a second one of the same tree as one run, and what was flaky: the
    /// tests that failed only once, or the command if it reports no tests.
    pub fn with_rerun(self, mut second: Self) -> (Self, Vec<String>) {
        let first_has_results = self.is_per_test() && self.has_complete_results();
        match (first_has_results, second.has_complete_results()) {
            (false, false) => (second, vec![]),
            (false, true) => (second, vec![self.command]),
            (true, false) => (self, vec![]),
            (true, true) => {
                let flaky = second.results.pass_flaky_tests(&self.results);
                let only_flaky_failed = !flaky.is_empty() && !second.results.any(Status::Failed);
                if only_flaky_failed && !self.has_later_steps {
                    second.exit = Exit::Code(0);
                }
                (second, flaky.into_iter().map(String::from).collect())
            }
        }
    }
}
