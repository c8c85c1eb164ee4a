//! Giving work another base: that of its unlanded needs to start early, and later the tip.

use ralph_core::evidence::{GateError, basis_on_new_base};
use ralph_core::{CommitId, TreeId};

use super::conflicts;
use super::lock_files::{self, Sides};
use crate::checks::Checker;
use crate::error::Result;
use crate::git::{self, MergedTree, NewCommit, Repo};
use crate::model::{Candidate, RebaseRequest, RebaseResult};
use crate::runner::submission::Submission;

pub fn run(checker: &Checker, request: &RebaseRequest) -> Result<RebaseResult> {
    if request.candidate.is_early() {
        carry_over(checker, request)
    } else {
        borrow_needs(checker.repo, request)
    }
}

fn borrow_needs(repo: &Repo, request: &RebaseRequest) -> Result<RebaseResult> {
    let mut base = request.tip.clone();
    for need in &request.needs {
        let merged = apply(repo, request, [&need.base, &need.head], &base)?;
        if !merged.conflicts.is_empty() {
            return Ok(RebaseResult::NeedsConflict);
        }
        base = commit(
            repo,
            &merged.tree,
            &base,
            "Add the work of a task that is about to land",
        )?;
    }
    Ok(RebaseResult::Rebased(Box::new(Candidate {
        landed_base: (!request.needs.is_empty()).then(|| request.tip.clone()),
        ..Candidate::new(&base, request.candidate.basis.clone())
    })))
}

fn carry_over(checker: &Checker, request: &RebaseRequest) -> Result<RebaseResult> {
    let (repo, work, tip) = (checker.repo, &request.candidate, &request.tip);
    let carried = |own| {
        let sides = Sides {
            base: &work.base,
            landed: tip,
            own,
        };
        lock_files::resolve(
            checker,
            apply(repo, request, [&work.base, own], tip)?,
            &sides,
        )
    };
    let (tests, whole) = (carried(&work.frozen)?, carried(&work.head)?);
    if !tests.conflicts.is_empty() || !whole.conflicts.is_empty() {
        let merged = conflicts::for_repair(repo, whole, tip, &work.head, &work.basis)?;
        return Ok(RebaseResult::NeedsRepair(Box::new(merged)));
    }
    let frozen = commit(repo, &tests.tree, tip, "Carry a task's tests over")?;
    let mut candidate = Candidate {
        base: tip.clone(),
        landed_base: None,
        head: commit(repo, &whole.tree, &frozen, "Carry a task's work over")?,
        frozen,
        ..work.clone()
    };
    let submission = Submission::new(checker, &request.rules, &request.scope, &candidate)?;
    match submission.gate() {
        Ok(gate) => candidate.basis = basis_on_new_base(&gate)?,
        // The experiments come next, and refuse it for the same cause.
        Err(GateError::Refused(_)) => {}
        Err(GateError::Failed(error)) => return Err(error.into()),
    }
    Ok(RebaseResult::Rebased(Box::new(candidate)))
}

/// `onto` with the change from one commit to another. The plan stays as `onto` has it.
fn apply(
    repo: &Repo,
    request: &RebaseRequest,
    [from, to]: [&CommitId; 2],
    onto: &CommitId,
) -> Result<MergedTree> {
    let objects = &repo.objects;
    let mut merged = git::cherry_pick(objects, Some(from), to, onto)?;
    let is_plan = |path: &_| request.rules.plan_paths.contains(path);
    merged.conflicts.retain(|path| !is_plan(path));
    let changes = git::diff(objects, &objects.tree_of(onto)?, &merged.tree)?.into_iter();
    let undo = changes
        .filter(|change| is_plan(&change.path))
        .map(|change| git::TreeEdit {
            path: change.path,
            entry: change.before,
        });
    merged.tree = git::edit_tree(objects, &merged.tree, &Vec::from_iter(undo))?;
    Ok(merged)
}

/// `parent` itself, if that has these files.
fn commit(repo: &Repo, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
    if repo.objects.tree_of(parent)? == *tree {
        return Ok(parent.clone());
    }
    NewCommit {
        tree,
        parents: &[parent],
        message,
        sign: false,
    }
    .store(&repo.objects)
}
