//! Every check on one tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::check_run::CheckRun;
use super::test_id::TestId;
use super::test_results::Status;
use crate::services::ServiceFailure;

/// One run of every check on one tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suite {
    /// One for each check, in order.
    pub runs: Vec<CheckRun>,
    /// Tests or checks that failed once and passed once.
    pub flaky: Vec<String>,
}

impl Suite {
    /// These runs, with nothing flaky in them.
    pub fn of(runs: Vec<CheckRun>) -> Self {
        Self {
            runs,
            flaky: vec![],
        }
    }

    /// Every test by id. Where two checks ran one test, a failure counts, and a pass beats a skip.
    pub fn tests(&self) -> BTreeMap<TestId, Status> {
        let mut tests = BTreeMap::new();
        for (id, status) in self.runs.iter().flat_map(|run| run.results.iter()) {
            let known = tests.entry(id).or_insert(status);
            if status == Status::Failed || *known == Status::Skipped {
                *known = status;
            }
        }
        tests
    }

    /// The services that did not start for one of the checks.
    pub fn failed_services(&self) -> impl Iterator<Item = &ServiceFailure> {
        self.runs.iter().flat_map(|run| &run.failed_services)
    }

    /// The tests that ended with `status`.
    pub fn tests_with(&self, status: Status) -> Vec<TestId> {
        self.tests()
            .into_iter()
            .filter(|(_, own)| *own == status)
            .map(|(id, _)| id)
            .collect()
    }
}
