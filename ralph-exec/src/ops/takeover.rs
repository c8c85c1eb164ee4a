//! Lending a task to a person, and taking their work back through the gates.

use std::path::{Path, PathBuf};

use ralph_core::TaskId;
use ralph_core::evidence::{Basis, TaskScope, TestEdits};
use ralph_core::text::slug;

use super::orders::give_order;
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::machine::{State, TaskState};
use crate::model::{Candidate, JobId, Order, Rules, Stage};
use crate::os::files::name_of;
use crate::runner::{guard, permitted_work, test_paths};
use crate::store::{Follower, RunFolder};
use crate::workspace::{Occupant, Worktrees};

/// The start of the names of a person's worktrees, and of the refs that keep their work.
const PERSON: &str = "person-";

pub(super) fn is_persons_worktree(folder: &Path) -> bool {
    name_of(folder).starts_with(PERSON)
}

/// Gives the project's folder in a worktree with the task's work so far.
pub fn take_over(
    repo: &Repo,
    run: &RunFolder,
    worktrees: &Worktrees,
    rules: &Rules,
    id: &TaskId,
) -> Result<PathBuf> {
    give_order(run, Order::Take { task: id.clone() })?;
    let state = Follower::state_of(run)?;
    let (task, candidate) = taken_task(&state, id)?;
    let folder = persons_folder(worktrees, id);
    // Taking a task a second time must not undo what the person has done.
    let worktree = match worktrees.find(&folder)? {
        Some(worktree) => worktree,
        None => {
            // An agent's edit to a frozen test must not come back as the person's own.
            let scope = task.entry.scope();
            let start = permitted_work(repo, rules, &scope, candidate, JobId::NONE)?;
            worktrees.check_out(&folder, &start, &candidate.base)?
        }
    };
    Ok(worktree.project)
}

pub fn hand_back(
    repo: &Repo,
    run: &RunFolder,
    worktrees: &Worktrees,
    rules: &Rules,
    state: &State,
    id: &TaskId,
) -> Result<()> {
    let (task, candidate) = taken_task(state, id)?;
    let folder = persons_folder(worktrees, id);
    let Some(worktree) = worktrees.find(&folder)? else {
        return Err(Error::TakenWorktreeGone(id.clone()));
    };
    let occupant = Occupant::without_job(candidate.base.clone(), task.entry.files.clone());
    let snapshot = worktrees.snapshot(&worktree, &occupant, &test_paths(rules)?)?;
    if !snapshot.left_out.is_empty() {
        return Err(Error::FilesMayNotLand(snapshot.left_out));
    }
    let name = format!("{}/{PERSON}{}", run.refs(), snapshot.commit.short(12));
    repo.set_ref(&name, &snapshot.commit, None)?;

    let candidate = candidate.clone().with_head(snapshot.commit);
    let order = Order::HandBack {
        task: id.clone(),
        candidate: with_sound_basis(repo, rules, &task.entry.scope(), candidate)?,
    };
    give_order(run, order)?;
    git::remove_worktree(&repo.git, &folder)
}

/// The person's work, on their word if its earlier grounds no longer hold.
fn with_sound_basis(
    repo: &Repo,
    rules: &Rules,
    scope: &TaskScope,
    candidate: Candidate,
) -> Result<Candidate> {
    let edited_frozen_tests = guard(repo, rules, scope, &candidate)?.proposal.is_some();
    if candidate.basis.survives_hand_back(edited_frozen_tests) {
        return Ok(candidate);
    }
    // On a person's word nothing is frozen, so this shows all that they did to the tests.
    let unfrozen = candidate.with_basis(Basis::on_persons_word(&TestEdits::default()));
    let edits = guard(repo, rules, scope, &unfrozen)?.test_edits(repo)?;
    Ok(unfrozen.with_basis(Basis::on_persons_word(&edits)))
}

fn taken_task<'a>(state: &'a State, id: &TaskId) -> Result<(&'a TaskState, &'a Candidate)> {
    if let Some(task) = state.task(id)
        && let Stage::TakenOver { candidate } = &task.stage
    {
        return Ok((task, candidate));
    }
    Err(Error::NotTakenOver(id.clone()))
}

fn persons_folder(worktrees: &Worktrees, task: &TaskId) -> PathBuf {
    let name = format!("{PERSON}{}", slug(task));
    worktrees.pool.root().join(name)
}
