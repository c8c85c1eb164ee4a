//! The tests that one command reported.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::test_id::TestId;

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
    /// Several tests can share one id.
    tests: BTreeMap<TestId, Vec<Status>>,
    /// What did not build or load, so that its tests could not run.
    pub broken: Vec<String>,
}

impl TestResults {
    /// Records a test under its suites and name.
    pub fn record<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, status: Status) {
        let namesakes = self.tests.entry(TestId::from_parts(path)).or_default();
        // In order of status, so that which of two namesakes ran first changes nothing.
        let place = namesakes.partition_point(|other| *other <= status);
        namesakes.insert(place, status);
    }

    /// Every test by id. Namesakes are numbered.
    pub fn iter(&self) -> impl Iterator<Item = (TestId, Status)> {
        self.tests.iter().flat_map(|(id, statuses)| {
            let numbered = statuses.iter().zip(1..);
            numbered.map(|(status, nth)| (id.numbered(nth), *status))
        })
    }

    /// The id of every test, once for all its namesakes.
    pub fn ids(&self) -> impl Iterator<Item = &TestId> {
        self.tests.keys()
    }

    /// The tests that failed.
    pub fn failures(&self) -> impl Iterator<Item = TestId> {
        self.iter()
            .filter(|(_, status)| *status == Status::Failed)
            .map(|(id, _)| id)
    }

    /// Whether any test has this status.
    pub fn any(&self, status: Status) -> bool {
        self.tests.values().flatten().any(|own| *own == status)
    }

    /// Whether no test was reported.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// Forgets the tests that are not `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&TestId) -> bool) {
        self.tests.retain(|id, _| wanted(id));
    }

    /// A runner in a folder of the project names files from there. This names them from the project.
    pub fn place_under(&mut self, folder: &str) {
        let prefix = format!("{folder}/");
        for (id, statuses) in std::mem::take(&mut self.tests) {
            let is_relative = !folder.is_empty() && id.file().is_some() && !id.starts_with(&prefix);
            let id = if is_relative {
                format!("{prefix}{id}").into()
            } else {
                id
            };
            self.tests.insert(id, statuses);
        }
    }

    /// Takes from `earlier` each test that did not run here.
    pub(super) fn fill_in(&mut self, earlier: Self) {
        let ran =
            |statuses: &[Status]| statuses.iter().filter(|it| **it != Status::Skipped).count();
        for (id, statuses) in earlier.tests {
            let own = self.tests.entry(id).or_default();
            if own.is_empty() || ran(own) < ran(&statuses) {
                *own = statuses;
            }
        }
    }
}
