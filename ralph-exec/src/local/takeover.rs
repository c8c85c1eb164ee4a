//! Lending a task to a person, and taking their work back through the gates.

use std::path::PathBuf;

use ralph_core::checklist::Kind;
use ralph_core::text::slug;
use tokio_util::sync::CancellationToken;

use super::Local;
use super::snapshot::Occupant;
use super::worktree::{self, Worktree};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::machine::{Basis, Draft, Stage, State, Steer, Step, Word};
use crate::plan::Plan;

/// The start of the name of a slot that a person works in.
pub const PERSONS: &str = "person-";

impl Local {
    pub fn take_over(&self, task: &str) -> Result<PathBuf> {
        self.run.steer(Steer::Take { task: task.into() })?;
        let (draft, folder) = (self.taken(&self.run.state()?, task)?, self.persons_slot(task));
        Ok(Worktree::find(self, &folder)
            .map_or_else(|| Worktree::at(self, &folder, &draft.head, &draft.base), Ok)?
            .project)
    }

    pub fn hand_back(&self, plan: &Plan, state: &State, task: &str) -> Result<()> {
        let (mut draft, folder) = (self.taken(state, task)?, self.persons_slot(task));
        let worktree = Worktree::find(self, &folder).ok_or_else(|| {
            Error::unready(format!("the worktree of `{task}` is gone"), format!("Run `ralph take {task}`"))
        })?;
        let (job, cancel) =
            (Job::aside(state, plan.brief(state, Some(task), Step::Land)), CancellationToken::new());
        let snapshot = worktree.snapshot(
            &Occupant { job: 0, base: draft.base.clone(), known: vec![], named: job.brief.files.clone() },
            worktree.camera()?,
        )?;
        if !snapshot.left_out.is_empty() {
            let cause = format!("these look like secrets or are too large: {}", snapshot.left_out.join(", "));
            return Err(Error::unready(cause, "Move them out of the worktree, then hand it back"));
        }
        draft.head = snapshot.commit;
        self.repo.objects.set_ref(
            &format!("{}/{PERSONS}{}", self.run.refs(), &draft.head[..12]),
            &draft.head,
            None,
        )?;
        // A person may overrule frozen tests, but what Ralph saw fail is then no longer what passes.
        let work = self.work(&job, &cancel);
        if work.guard(&draft)?.proposal.is_some()
            || matches!(draft.basis, Basis::Pending | Basis::Done { .. })
        {
            draft.basis = Basis::Kind { kind: Kind::Coverage, word: Word::Person };
            if work.test_edits(&work.guard(&draft)?)?.written.is_empty() {
                draft.basis = Basis::Kind { kind: Kind::Refactor, word: Word::Person };
            }
        }
        self.run.steer(Steer::HandBack { task: task.into(), draft })?;
        worktree::remove(&self.repo.git, &folder)
    }

    fn taken(&self, state: &State, task: &str) -> Result<Draft> {
        match state.task(task).map(|task| &task.stage) {
            Some(Stage::TakenOver { draft }) => Ok(draft.clone()),
            _ => Err(Error::unready(
                format!("`{task}` has not been taken over"),
                format!("Run `ralph take {task}` first"),
            )),
        }
    }

    fn persons_slot(&self, task: &str) -> PathBuf {
        self.pool.root().join(format!("{PERSONS}{}", slug(task)))
    }
}
