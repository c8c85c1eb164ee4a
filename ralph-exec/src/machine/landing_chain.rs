//! The landing chain. Each finished task is made into the very commit that would land, on top of
//! the one ahead of it, and several are checked at once. Only the head lands, on its own result, so
//! every commit on the run branch was checked as itself.
//!
//! A task that fails is ejected, and those behind it are stacked anew without it. Its failure
//! becomes a verdict only once the commit under it has landed.

use ralph_core::CommitId;

use super::state::State;
use super::task_state::TaskState;
use crate::model::Stage;

/// The chain is no state of its own. It is found by following the tasks' stages from the tip.
pub struct LandingChain<'a> {
    state: &'a State,
    /// The head is first.
    links: Vec<Link<'a>>,
}

struct Link<'a> {
    task: &'a TaskState,
    onto: &'a CommitId,
    commit: &'a CommitId,
}

impl<'a> Link<'a> {
    fn of(task: &'a TaskState) -> Option<Self> {
        let (onto, commit) = match &task.stage {
            Stage::Checking { onto, commit, .. } => (onto, commit),
            Stage::Landing { onto, landing, .. } => (onto, &landing.commit),
            _ => return None,
        };
        task.is_under_way().then_some(Self { task, onto, commit })
    }
}

impl<'a> LandingChain<'a> {
    pub fn of(state: &'a State) -> Self {
        let mut unlinked = Vec::from_iter(state.tasks.iter().filter_map(Link::of));
        // Of two on one parent, the one that was there first keeps its place.
        unlinked.sort_by_key(|link| link.task.since);
        let mut chain = Self {
            state,
            links: vec![],
        };
        while let Some(next) = unlinked.iter().position(|link| link.onto == chain.end()) {
            chain.links.push(unlinked.remove(next));
        }
        chain
    }

    /// What the next task is stacked on.
    pub fn end(&self) -> &'a CommitId {
        let last = self.links.last();
        last.map_or(self.state.opened_tip(), |link| link.commit)
    }

    /// The head is first.
    pub fn tasks(&self) -> impl Iterator<Item = &'a TaskState> {
        self.links.iter().map(|link| link.task)
    }

    pub fn holds(&self, commit: &CommitId) -> bool {
        self.links.iter().any(|link| link.commit == commit)
    }

    /// Tasks whose commit can no longer land or be judged, because what it stands on has left the
    /// chain, or another has landed in its place.
    pub(super) fn strays(&self) -> impl Iterator<Item = &'a TaskState> {
        let is_stray = |task: &&TaskState| match &task.stage {
            _ if task.is_landing_now() => false,
            Stage::Ejected { onto, .. } => !self.state.has_landed(onto) && !self.holds(onto),
            stage => {
                stage.onto().is_some() && self.tasks().all(|own| own.entry.id != task.entry.id)
            }
        };
        self.state.tasks.iter().filter(is_stray)
    }
}
