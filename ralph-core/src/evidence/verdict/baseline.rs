//! The checks before any work. Tests that fail then are the known failures.

use super::regressions::{
    Expectations, require_no_hidden_steps, require_no_regression, require_whole_results,
};
use crate::checks::Role;
use crate::evidence::refusal::Refusal;
use crate::ids::{ProjectFolder, RepoPath};
use crate::results::Suite;

/// Whether work can start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaselineVerdict {
    /// It can. Any test that fails is a known failure.
    Sound,
    /// A check is red, which a first task could mend.
    Red(Refusal),
    /// The same code did better earlier, so a variable or a service is missing. No agent can mend
    /// that, and excusing those tests would let them be broken unseen.
    WorseThanBefore(Refusal),
}

/// `earlier` is what the checks said of the same code when the run last saw it.
pub fn judge_baseline(now: &Suite, earlier: Option<&Suite>) -> BaselineVerdict {
    if let Some(earlier) = earlier {
        let before = runs_shared_with(earlier, now);
        let after = runs_shared_with(now, earlier);
        if let Err(refusal) = require_no_regression(&before, &after, &Expectations::default()) {
            return BaselineVerdict::WorseThanBefore(refusal);
        }
    }
    match require_whole_results(now).and_then(|()| require_no_hidden_steps(now)) {
        Ok(()) => BaselineVerdict::Sound,
        Err(refusal) => BaselineVerdict::Red(refusal),
    }
}

fn runs_shared_with(suite: &Suite, other: &Suite) -> Suite {
    let mut shared = suite.clone();
    shared
        .runs
        .retain(|run| other.runs.iter().any(|own| own.command == run.command));
    shared
}

/// The commands that run tests but report no single ones, and so are judged by their exit code.
pub fn exit_code_checks(suite: &Suite) -> Vec<String> {
    let runs = suite.runs.iter();
    runs.filter(|run| !run.is_per_test() && Role::of(&run.command) == Role::Tests)
        .map(|run| run.command.clone())
        .collect()
}

/// No agent may change the plan, so a formatter that objects to it is for the user to satisfy.
pub fn blame_plan(refusal: Refusal, plan_paths: &[RepoPath], project: &ProjectFolder) -> Refusal {
    let output = refusal.output();
    let is_named = |path: &&RepoPath| output.contains(project.to_project(path).as_str());
    match plan_paths.iter().find(is_named) {
        Some(path) => Refusal::MayObjectToPlan {
            path: path.clone(),
            refusal: Box::new(refusal),
        },
        None => refusal,
    }
}
