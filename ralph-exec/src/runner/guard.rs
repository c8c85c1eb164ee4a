//! Putting back whatever an agent was not free to change. `ralph-core` says what that is.

use ralph_core::evidence::{Guard, Patterns, TaskScope, TestEdits, TestPaths};
use ralph_core::{CommitId, ProjectPath, TreeId};

use crate::error::{Error, Result};
use crate::git::{self, Difference, NewCommit, Repo, TreeEdit};
use crate::model::{BaselineStatus, Candidate, JobId, Rules};

const MAX_PROPOSAL_BYTES: usize = 20_000;

/// An agent's work, as far as it may stand.
pub struct GuardedWork {
    /// The work with protected files and frozen tests put back.
    pub tree: TreeId,
    /// The files that still differ from the candidate's base.
    pub changes: Vec<Difference>,
    pub put_back: Vec<ProjectPath>,
    /// The builder's edits to frozen tests, as a diff without any of its other work.
    pub proposal: Option<String>,
    /// The tree without the builder's additions to files of frozen tests, if it made any.
    pub without_additions: Option<TreeId>,
    /// What the task, as its stated job, made of files that define the checks.
    pub redefined: Vec<TreeEdit>,
    /// The paths that it was judged by.
    pub tests: TestPaths,
    pub plan_paths: Vec<ProjectPath>,
}

pub fn test_paths(rules: &Rules) -> Result<TestPaths> {
    patterns("tests", &rules.tests).map(TestPaths)
}

pub fn protected_paths(rules: &Rules) -> Result<Patterns> {
    patterns("protect", &rules.protect)
}

fn patterns(setting: &'static str, patterns: &[String]) -> Result<Patterns> {
    Patterns::new(patterns).map_err(|cause| Error::InvalidPattern {
        setting,
        cause: cause.to_string(),
    })
}

pub fn guard(
    repo: &Repo,
    rules: &Rules,
    task: &TaskScope,
    candidate: &Candidate,
) -> Result<GuardedWork> {
    let tests = test_paths(rules)?;
    let plan_paths = rules.plan_paths.iter();
    let plan_paths: Vec<_> = plan_paths
        .map(|path| repo.project.to_project(path))
        .collect();
    let definitions = match rules.baseline {
        BaselineStatus::EmptyProject => None,
        _ => Some(git::read_project(repo, &candidate.base, |files| {
            Guard::find_definitions(&rules.checks, task, files)
        })?),
    };
    let guard = Guard {
        task,
        basis: &candidate.basis,
        tests: &tests,
        protected: &protected_paths(rules)?,
        plan_paths: &plan_paths,
        definitions,
    };

    let mut work = put_back_protected_files(repo, &guard, candidate)?;
    if guard.has_frozen_tests() {
        put_back_frozen_tests(repo, &guard, candidate, &mut work)?;
    }
    Ok(work)
}

fn put_back_protected_files(
    repo: &Repo,
    guard: &Guard,
    candidate: &Candidate,
) -> Result<GuardedWork> {
    let objects = &repo.objects;
    let head = objects.tree_of(&candidate.head)?;
    let differences = git::diff(objects, &objects.tree_of(&candidate.base)?, &head)?;
    let changes = git::read_changes(repo, &differences, |path| guard.needs_text_of(path))?;
    let protection = guard.protect(&changes);

    let mut undone = vec![];
    let mut redefined = vec![];
    let mut kept = vec![];
    for (difference, change) in differences.into_iter().zip(&changes) {
        if protection.put_back.contains(&change.path) {
            undone.push(difference.undo());
            continue;
        }
        if protection.redefined.contains(&change.path) {
            redefined.push(difference.redo());
        }
        kept.push(difference);
    }
    Ok(GuardedWork {
        tree: git::edit_tree(objects, &head, &undone)?,
        changes: kept,
        put_back: protection.put_back,
        proposal: None,
        without_additions: None,
        redefined,
        tests: guard.tests.clone(),
        plan_paths: guard.plan_paths.into(),
    })
}

fn put_back_frozen_tests(
    repo: &Repo,
    guard: &Guard,
    candidate: &Candidate,
    work: &mut GuardedWork,
) -> Result<()> {
    let objects = &repo.objects;
    let frozen = objects.tree_of(&candidate.frozen)?;
    let mut since_frozen = git::diff(objects, &frozen, &work.tree)?;
    // A file with a conflict must be edited, tests or not.
    since_frozen.retain(|difference| !candidate.conflicted_files().contains(&difference.path));
    let changes = git::read_changes(repo, &since_frozen, |path| guard.tests.may_hold_tests(path))?;

    let mut additions = vec![];
    let mut undone = vec![];
    for edit in guard.frozen_edits(&changes) {
        let path = repo.project.to_repo(&edit.path);
        let entry = match &edit.restored {
            Some(text) => Some(objects.store(&path, text)?),
            None => objects.entry(&frozen, &path)?,
        };
        // A new file may have taken the name of a folder, which stays gone.
        let entry = entry.filter(|entry| !entry.is_tree());
        if edit.only_adds {
            additions.push(TreeEdit { path, entry });
        } else {
            undone.push(TreeEdit { path, entry });
            work.put_back.push(edit.path);
        }
    }

    if !undone.is_empty() {
        let restored = git::edit_tree(objects, &work.tree, &undone)?;
        let sides = [restored.as_str(), work.tree.as_str()];
        work.proposal = Some(git::patch(&repo.git, &sides, MAX_PROPOSAL_BYTES)?);
        work.changes = git::diff(objects, &objects.tree_of(&candidate.base)?, &restored)?;
        work.tree = restored;
    }
    if !additions.is_empty() {
        work.without_additions = Some(git::edit_tree(objects, &work.tree, &additions)?);
    }
    Ok(())
}

impl GuardedWork {
    /// What the work did to the project's tests.
    pub fn test_edits(&self, repo: &Repo) -> Result<TestEdits> {
        let changes =
            git::read_changes(repo, &self.changes, |path| self.tests.may_hold_tests(path))?;
        Ok(TestEdits::of(&changes, &self.tests))
    }
}

/// What the next agent or person starts from: the work so far, less what it was not free to change.
pub fn permitted_work(
    repo: &Repo,
    rules: &Rules,
    scope: &TaskScope,
    candidate: &Candidate,
    job: JobId,
) -> Result<CommitId> {
    if candidate.head == candidate.frozen {
        return Ok(candidate.frozen.clone());
    }
    let work = guard(repo, rules, scope, candidate)?;
    commit_on_base(repo, candidate, &work.tree, job)
}

/// `tree` as a commit on the candidate's base. One of the candidate's own is used if it fits.
pub fn commit_on_base(
    repo: &Repo,
    candidate: &Candidate,
    tree: &TreeId,
    job: JobId,
) -> Result<CommitId> {
    for commit in [&candidate.frozen, &candidate.head] {
        if repo.objects.tree_of(commit)? == *tree {
            return Ok(commit.clone());
        }
    }
    NewCommit {
        tree,
        parents: &[&candidate.base],
        message: &format!("Work of job {job}"),
        sign: false,
    }
    .store(&repo.objects)
}
