//! Keeping what the checks said of the tip, for the next start to compare with.

use std::collections::HashMap;

use ralph_core::results::Suite;
use ralph_core::{CommitId, RepoPath};

use crate::error::{BestEffort, Result};
use crate::git::{self, Repo};
use crate::machine::{Input, JobEnd, LandingChain, State};
use crate::model::{BaselineResult, GreenGateResult, Outcome};
use crate::store::{RunFolder, accepted};

/// Stores the results of each commit that becomes the tip.
pub struct TipResults<'a> {
    run: &'a RunFolder,
    /// The commits that have passed the green gate and wait to land, with what the checks said.
    green: HashMap<CommitId, Suite>,
}

impl<'a> TipResults<'a> {
    pub fn new(run: &'a RunFolder) -> Self {
        Self {
            run,
            green: HashMap::new(),
        }
    }

    /// Takes any results from `input`, and gives it back. If those of the baseline cannot be
    /// stored, it gives that job's failure instead.
    pub fn take_from(&mut self, input: Input, state: &State) -> Input {
        let Input::JobEnded(id, end) = &input else {
            return input;
        };
        let JobEnd::Done(outcome) = &**end else {
            return input;
        };
        match &**outcome {
            Outcome::Baseline(BaselineResult::Sound { suite, .. }) => {
                if let Err(error) = accepted::write(self.run, state.opened_tip(), suite) {
                    return Input::JobEnded(*id, Box::new(error.into()));
                }
            }
            Outcome::GreenGate(GreenGateResult::Green { landing, suite }) => {
                let chain = LandingChain::of(state);
                self.green.retain(|commit, _| chain.holds(commit));
                self.green.insert(landing.commit.clone(), suite.clone());
            }
            _ => {}
        }
        input
    }

    /// It cannot fail, since the branch has moved and nothing may keep the journal from saying so.
    pub fn store_for_new_tip(&self, tip: &CommitId) {
        if let Some(suite) = self.green.get(tip) {
            accepted::write(self.run, tip, suite).or_warn("keep the tip's results");
        }
    }
}

/// What the checks said when the run last saw the code of `tip`, if it has.
pub fn earlier_results(
    repo: &Repo,
    run: &RunFolder,
    tip: &CommitId,
    plan_paths: &[RepoPath],
) -> Result<Option<Suite>> {
    let Some(accepted) = accepted::read(run)? else {
        return Ok(None);
    };
    // The branch may have been rewritten since, and that commit pruned.
    if repo.resolve(&accepted.commit)?.is_none() {
        return Ok(None);
    }
    let objects = &repo.objects;
    let then = objects.tree_of(&accepted.commit)?;
    let differences = git::diff(objects, &then, &objects.tree_of(tip)?)?;
    let mut changed = differences.iter().map(|difference| &difference.path);
    if changed.any(|path| !plan_paths.contains(path)) {
        return Ok(None);
    }
    Ok(Some(Suite::of(accepted.runs)))
}
