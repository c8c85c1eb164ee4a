//! One run of one check.

use serde::{Deserialize, Serialize};

use super::test_results::{Status, TestResults};
use crate::regex;
use crate::services::ServiceFailure;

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
    /// Whether this is the set-up command, which failed, so that the check itself never ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_failed_set_up: bool,
    /// How it ended.
    pub exit: Exit,
    /// What it reported.
    pub results: TestResults,
    /// The part of its output that explains a failure.
    pub output: String,
    /// Each wall of the sandbox that the output shows it to have met, with the setting that opens it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub walls: Vec<String>,
    /// The services that should have run beside it, and did not start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_services: Vec<ServiceFailure>,
}

impl CheckRun {
    /// Whoever reads its output learns of the wall too.
    pub fn add_wall(&mut self, wall: String) {
        self.output += &format!("\n{wall}");
        self.walls.push(wall);
    }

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

    /// Whether it came to its end: everything loaded, and it exited 0 or has no test to run.
    pub fn ran_to_the_end(&self) -> bool {
        self.results.broken.is_empty() && (self.exit == Exit::Code(0) || self.found_no_tests())
    }

    /// Whether it came to its end, or has failing tests that may be why it did not.
    pub fn has_complete_results(&self) -> bool {
        let has_loaded = self.exit != Exit::TimedOut && self.results.broken.is_empty();
        self.ran_to_the_end() || (has_loaded && self.results.any(Status::Failed))
    }

    fn found_no_tests(&self) -> bool {
        let no_tests = regex!(
            r"(?i-u)no tests ran|no test(s| files) found|\d+ deselected in|no tests (executed|were found)|no examples found"
        );
        self.is_runner
            && self.exit != Exit::TimedOut
            && self.results.is_empty()
            && no_tests.is_match(&self.output)
    }

    /// This run and a later one that left some of its tests out, as one run. It ends as the later
    /// one did, and a test that the later one did not run stays as it was.
    pub fn followed_by(self, mut later: Self) -> Self {
        if later.found_no_tests() {
            later.exit = Exit::Code(0);
        }
        if later.is_clean() {
            later.output = self.output;
        }
        later.results.fill_in(self.results);
        later
    }
}
