//! The results of the checks, test by test where the runner gives them.

use std::collections::BTreeMap;

use Status::{Failed, Passed};
use serde::{Deserialize, Serialize};

/// Joins a test's file, suites and name.
pub(super) const SEPARATOR: &str = " › ";

/// How a test ended. Worse sorts later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    /// It ran and passed.
    Passed,
    /// It did not run.
    Skipped,
    /// It ran and failed.
    Failed,
}

/// The tests that one command reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    tests: BTreeMap<String, Vec<Status>>,
    /// What did not build or load, so that its tests could not run.
    pub broken: Vec<String>,
}

impl TestResults {
    /// Records a test under its suites and name.
    pub fn record<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, status: Status) {
        let id = path.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(SEPARATOR);
        let namesakes = self.tests.entry(id).or_default();
        // In order of status, so that which of two namesakes ran first changes nothing.
        namesakes.insert(namesakes.partition_point(|other| *other <= status), status);
    }

    /// Every test by id. Namesakes are numbered.
    pub fn iter(&self) -> impl Iterator<Item = (String, Status)> {
        self.tests.iter().flat_map(|(id, statuses)| {
            let numbered = move |(status, nth): (&Status, usize)| {
                (if nth == 1 { id.clone() } else { format!("{id} #{nth}") }, *status)
            };
            statuses.iter().zip(1..).map(numbered)
        })
    }

    /// Whether any test has this status.
    pub fn any(&self, status: Status) -> bool {
        self.tests.values().flatten().any(|own| *own == status)
    }

    /// Whether no test was reported.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }
}

/// A test's own name as its source spells it: no suites, modules, parameters or subtests.
pub(super) fn own_name(id: &str) -> &str {
    // A documentation test is named after its item, which may be renamed, so all count as one name.
    if is_doc_test(id) {
        return "a documentation test";
    }
    let name = id.rsplit(SEPARATOR).next().unwrap_or(id);
    let name =
        name.rsplit_once(" #").filter(|(_, nth)| nth.parse::<u32>().is_ok()).map_or(name, |(name, _)| name);
    match name.split_once(['[', '/']) {
        Some((function, _)) if function.to_lowercase().starts_with("test") && !function.contains(' ') => {
            function
        }
        _ if name.contains(' ') => name,
        _ => name.rsplit("::").next().unwrap_or(name),
    }
}

pub(super) fn is_doc_test(id: &str) -> bool {
    id.starts_with("Doc-tests ")
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// With this status; 128 and the signal's number if it was killed.
    Code(i32),
    /// Ralph ended it at its time limit.
    TimedOut,
}

/// One run of one check.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// The end of what it printed.
    pub output: String,
}

impl CheckRun {
    /// Whether the evidence is the tests that it reports, rather than its exit code.
    pub fn is_per_test(&self) -> bool {
        self.is_runner || !self.results.is_empty() || !self.results.broken.is_empty()
    }

    /// Whether it exited 0 and reported nothing wrong.
    pub fn is_clean(&self) -> bool {
        self.exit == Exit::Code(0) && self.results.broken.is_empty() && !self.results.any(Failed)
    }

    /// Whether its results are whole: it passed, or failing tests explain why it did not, or it has no tests yet.
    pub fn is_accounted_for(&self) -> bool {
        let found_none = || {
            self.is_runner
                && self.results.is_empty()
                && crate::regex!("(?i-u)no tests ran|no test(s| files) found").is_match(&self.output)
        };
        self.results.broken.is_empty()
            && self.exit != Exit::TimedOut
            && (self.exit == Exit::Code(0) || self.results.any(Failed) || found_none())
    }

    /// This run and a second one of the same tree as one, and what failed only once.
    pub fn with_rerun(self, mut second: Self) -> (Self, Vec<String>) {
        if !self.is_per_test() || !self.is_accounted_for() {
            let flaky = second.is_accounted_for().then(|| self.command.clone());
            return (second, flaky.into_iter().collect());
        }
        if !second.is_accounted_for() {
            return (self, vec![]);
        }
        let mut flaky = vec![];
        for (id, again) in &mut second.results.tests {
            let pairs = self.results.tests.get(id).into_iter().flatten().zip(again);
            for (_, again) in pairs
                .filter(|(first, again)| matches!((**first, **again), (Passed, Failed) | (Failed, Passed)))
            {
                *again = Passed;
                flaky.push(id.clone());
            }
        }
        if !second.results.any(Failed) && !flaky.is_empty() && !self.has_later_steps {
            second.exit = Exit::Code(0);
        }
        (second, flaky)
    }
}

/// One run of every check on one tree.
#[derive(Clone, Debug, Default)]
pub struct Suite(pub Vec<CheckRun>);

impl Suite {
    /// Every test by id. Where two checks ran one test, a failure counts, and a pass beats a skip.
    pub fn tests(&self) -> BTreeMap<String, Status> {
        let mut tests = BTreeMap::new();
        for (id, status) in self.0.iter().flat_map(|run| run.results.iter()) {
            let known = tests.entry(id).or_insert(status);
            if status == Failed || *known == Status::Skipped {
                *known = status;
            }
        }
        tests
    }

    /// The tests that failed.
    pub fn failures(&self) -> Vec<String> {
        self.tests().into_iter().filter(|(_, status)| *status == Failed).map(|(id, _)| id).collect()
    }
}
