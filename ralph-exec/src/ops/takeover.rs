//! Lending a task to a person, and taking their work back through the gates.

use std::path::{Path, PathBuf};

use ralph_core::evidence::{basis_of_hand_back, for_person};
use ralph_core::text::slug;
use ralph_core::{CommitId, TaskId};

use super::orders::give_order;
use crate::checks::Checker;
use crate::error::{Error, Result};
use crate::git;
use crate::machine::{State, TaskState};
use crate::model::{Candidate, Order, Rules, Stage};
use crate::os::files::name_of;
use crate::runner::{Submission, test_paths};
use crate::store::{Follower, RunFolder};
use crate::workspace::{Occupant, Worktrees};

/// The start of the names of a person's worktrees, and of the refs that keep their work.
const PERSON: &str = "person-";

pub(super) fn is_persons_worktree(folder: &Path) -> bool {
    name_of(folder).starts_with(PERSON)
}

/// Gives the project's folder in a worktree with the task's work so far.
pub fn take_over(
    checker: &Checker,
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
            let start = given_to_person(checker, rules, task, candidate)?;
            worktrees.check_out(&folder, &start, &candidate.base)?
        }
    };
    Ok(worktree.project)
}

pub fn hand_back(
    checker: &Checker,
    run: &RunFolder,
    worktrees: &Worktrees,
    rules: &Rules,
    state: &State,
    id: &TaskId,
) -> Result<bool> {
    let repo = checker.repo;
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
    git::keep(repo, &name, &snapshot.commit)?;

    // A person vouches only for work that they have touched.
    let given = given_to_person(checker, rules, task, candidate)?;
    let is_touched = repo.objects.tree_of(&given)? != repo.objects.tree_of(&snapshot.commit)?;
    let mut candidate = candidate.clone();
    if is_touched {
        candidate = as_persons_work(checker, rules, task, candidate.with_head(snapshot.commit))?;
    } else if given != candidate.head {
        candidate = candidate.with_head(snapshot.commit);
    }
    let is_finished = candidate.is_finished();
    let task = id.clone();
    give_order(
        run,
        Order::HandBack {
            task,
            candidate: Box::new(candidate),
        },
    )?;
    git::remove_worktree(&repo.git, &folder)?;
    Ok(is_finished)
}

fn given_to_person(
    checker: &Checker,
    rules: &Rules,
    task: &TaskState,
    candidate: &Candidate,
) -> Result<CommitId> {
    let scope = task.entry.scope();
    let Submission { rules, work, .. } = Submission::new(checker, rules, &scope, candidate)?;
    Ok(for_person(checker, &rules, &work)?)
}

fn as_persons_work(
    checker: &Checker,
    rules: &Rules,
    task: &TaskState,
    candidate: Candidate,
) -> Result<Candidate> {
    let scope = task.entry.scope();
    let Submission { rules, work, .. } = Submission::new(checker, rules, &scope, &candidate)?;
    let mut candidate = candidate.with_basis(basis_of_hand_back(checker, &rules, &work)?);
    if candidate.basis.red_proof().is_none() && !candidate.is_repair() {
        candidate.frozen = candidate.base.clone();
    }
    candidate.is_by_person = true;
    Ok(candidate)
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
