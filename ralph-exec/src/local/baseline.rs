//! The checks before any work, which decide what is not held against a task.

use std::path::PathBuf;

use ralph_core::evidence::{self, CheckRun, Demand, Refusal, Suite, is_lint};
use serde::{Deserialize, Serialize};

use super::checks::Checked;
use super::{Halt, Work};
use crate::error::{Error, Result};
use crate::job::Outcome;
use crate::machine::{Baseline, Commit, Footing};
use crate::registry::{read_json, write_json};

/// The last tip whose checks were accepted, and what they said.
#[derive(Serialize, Deserialize)]
struct Accepted {
    commit: Commit,
    runs: Vec<CheckRun>,
}

impl Work<'_> {
    pub fn baseline(&self) -> Result<Outcome> {
        let (local, tip) = (self.local, &self.job.tip);
        let mut baseline =
            Baseline { checks: local.commands(tip).checks, footing: Footing::Empty, ..Baseline::default() };
        if local.is_empty(tip, &self.job.brief.plan_paths)? {
            return Ok(Outcome::Checked { baseline, red: None });
        }
        baseline.footing = Footing::Firm;
        let red = match self.check(tip, &baseline.checks, &|_| true) {
            Ok(Checked { suite, .. }) => {
                baseline.known_failures = suite.failures();
                baseline.by_exit_code = suite
                    .0
                    .iter()
                    .filter(|run| !run.is_per_test() && !is_lint(&run.command))
                    .map(|run| run.command.clone())
                    .collect();
                self.judge_baseline(suite)?
            }
            Err(Halt::Refused(refusal)) => Some(refusal),
            Err(Halt::Broke(error)) => return Err(error),
        };
        // No agent may change the plan, so a formatter that objects to it is for the user to satisfy.
        let named = |refusal: &Refusal| {
            self.job
                .brief
                .plan_paths
                .iter()
                .find(|path| refusal.output.contains(&local.repo.to_project(path)))
        };
        let red = red.map(|refusal| match named(&refusal) {
            Some(path) => Refusal {
                reason: format!(
                    "{}; if it objects to {path}, mend your own copy of that and run again",
                    refusal.reason
                ),
                ..refusal
            },
            None => refusal,
        });
        Ok(Outcome::Checked { baseline, red })
    }

    fn judge_baseline(&self, suite: Suite) -> Result<Option<Refusal>> {
        if let Some(Refusal { reason, .. }) = self.worse_than_before(&suite) {
            // This is an error and no red check, since no agent could mend it.
            let cure =
                "Give the tests back what they need, such as a variable or a service, or commit a mend";
            return Err(Error::unready(format!("{reason}, though not earlier on the same code"), cure));
        }
        let unaccounted = suite.0.iter().find(|run| !run.is_accounted_for()).map(Refusal::of_check);
        if let Some(refusal) = unaccounted.or_else(|| suite.0.iter().find_map(Refusal::of_hidden_steps)) {
            return Ok(Some(refusal));
        }
        self.accept(&self.job.tip, suite).map(|()| None)
    }

    /// A run can be taken up where a variable or a service is missing. The tests that need it would then
    /// be excused, and could be broken unseen.
    fn worse_than_before(&self, suite: &Suite) -> Option<Refusal> {
        let Accepted { commit, mut runs } = read_json(&self.accepted())?;
        let changes = self.local.repo.objects.diff(&commit, &self.job.tip).ok()?;
        if changes.iter().any(|change| !self.job.brief.plan_paths.contains(&change.path)) {
            return None;
        }
        let mut now = suite.clone();
        now.0.retain(|run| runs.iter().any(|earlier| earlier.command == run.command));
        runs.retain(|earlier| now.0.iter().any(|run| run.command == earlier.command));
        evidence::green(&Suite(runs), &now, Demand::default()).err()
    }

    /// Keeps what the checks said of a tip, for the next start. An exit code needs no keeping: it must be 0.
    pub fn accept(&self, commit: &Commit, Suite(mut runs): Suite) -> Result<()> {
        runs.retain(CheckRun::is_per_test);
        if runs.is_empty() {
            return Ok(());
        }
        write_json(&self.accepted(), &Accepted { commit: commit.clone(), runs })
    }

    fn accepted(&self) -> PathBuf {
        self.local.run.folder.join("accepted.json")
    }
}
