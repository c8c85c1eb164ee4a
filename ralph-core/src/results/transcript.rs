//! Results that runners print as they go.

use super::go::GoTest;
use super::libtest::Libtest;
use super::minitest::Minitest;
use super::nextest::Nextest;
use super::test_results::TestResults;
use super::unittest::Unittest;

/// Reads a check's output line by line, in bounded memory. Each reader sees every line, since one
/// check may start several runners.
#[derive(Debug, Default)]
pub struct Transcript {
    results: TestResults,
    libtest: Libtest,
    nextest: Nextest,
    go: GoTest,
    minitest: Minitest,
    unittest: Unittest,
}

impl Transcript {
    /// Takes the next line of standard output and standard error, without colour.
    pub fn line(&mut self, line: &str) {
        let line = line.trim_end();
        self.libtest.line(line, &mut self.results);
        self.nextest.line(line, &mut self.results);
        self.go.line(line, &mut self.results);
        self.minitest.line(line, &mut self.results);
        self.unittest.line(line, &mut self.results);
    }

    /// What was reported.
    pub fn finish(mut self) -> TestResults {
        self.libtest.end_binary(&mut self.results);
        self.results
    }
}
