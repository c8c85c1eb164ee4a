//! A candidate and the run's rules, in the terms of `ralph-core`.

use ralph_core::evidence::{
    Edit, Gate, GateError, GateRules, Lab, Patterns, Refusal, Start, TaskScope, TestPaths, Work,
    put_back, without_plan_edits,
};
use ralph_core::{CommitId, ProjectPath};

use crate::checks::{Checker, chosen_or_detected};
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::model::{BaselineStatus, Candidate, Rejection, Rules};

const MAX_PROPOSAL_BYTES: usize = 20_000;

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

/// Work that is put before a gate.
pub struct Submission<'a> {
    pub lab: &'a dyn Lab,
    pub repo: &'a Repo,
    pub scope: &'a TaskScope,
    pub rules: GateRules,
    /// Without any edits to the plan.
    pub work: Work,
    /// The files of the plan that it had edited.
    pub put_back: Vec<ProjectPath>,
}

impl<'a> Submission<'a> {
    pub fn new(
        checker: &'a Checker,
        rules: &Rules,
        scope: &'a TaskScope,
        candidate: &Candidate,
    ) -> Result<Self> {
        let repo = checker.repo;
        let rules = GateRules {
            // The first task of a project brings the checks with it.
            checks: chosen_or_detected(repo, &candidate.head, &rules.checks)?,
            tests: test_paths(rules)?,
            protected: protected_paths(rules)?,
            plan_paths: rules
                .plan_paths
                .iter()
                .map(|path| repo.project.to_project(path))
                .collect(),
            known_failures: rules.known_failures.clone(),
            start: match rules.baseline {
                BaselineStatus::EmptyProject => Start::Empty,
                BaselineStatus::Red => Start::Red,
                BaselineStatus::Ready | BaselineStatus::Unchecked => Start::Sound,
            },
            audit: rules.audit,
        };
        let mut work = Work {
            base: candidate.base.clone(),
            landed_base: candidate.landed_base.clone(),
            frozen: frozen_commit(checker, candidate)?,
            head: candidate.head.clone(),
            basis: candidate.basis.clone(),
            is_repair: candidate.is_repair(),
            is_by_person: candidate.is_by_person,
        };
        let (head, put_back) = without_plan_edits(checker, &rules, &work)?;
        work.head = head;
        Ok(Self {
            lab: checker,
            repo,
            scope,
            rules,
            work,
            put_back,
        })
    }

    pub fn gate(&self) -> Result<Gate<'_>, GateError> {
        Gate::open(self.lab, &self.rules, self.scope, &self.work)
    }

    /// What follows from `error`. In a repair, a file that is put back gets its conflicts again,
    /// so that neither side of them is lost.
    pub fn rejection(&self, error: GateError, candidate: &Candidate) -> Result<Rejection> {
        let refusal = match error {
            GateError::Refused(refusal) => refusal,
            GateError::Failed(error) => return Err(error.into()),
        };
        let work = Work {
            frozen: candidate.frozen.clone(),
            ..self.work.clone()
        };
        // A person's own edits are theirs to take back.
        let head = match work.is_by_person {
            true => work.head.clone(),
            false => put_back(self.lab, &self.rules, &work, &refusal)?,
        };
        let changes = self.lab.changes(&head, &work.head)?;
        let files: Vec<ProjectPath> = changes.into_iter().map(|change| change.path).collect();
        let mut proposal = None;
        if matches!(
            refusal,
            Refusal::FrozenTestsFail {
                is_disputed: true,
                ..
            }
        ) && !files.is_empty()
        {
            proposal = Some(git::patch(
                &self.repo.git,
                &[&head, &work.head],
                MAX_PROPOSAL_BYTES,
            )?);
        }
        Ok(Rejection {
            refusal: refusal.after_putting_back(&files),
            head,
            proposal,
        })
    }
}

/// In a repair the frozen commit is the merge, whose second parent is the task's own work. The
/// files with conflicts are taken from that, since no test runs with markers in it.
fn frozen_commit(checker: &Checker, candidate: &Candidate) -> Result<CommitId> {
    let repo = checker.repo;
    let conflicts = candidate.conflicted_files();
    if conflicts.is_empty() {
        return Ok(candidate.frozen.clone());
    }
    let Some(own) = repo.resolve(&format!("{}^2", candidate.frozen))? else {
        return Ok(candidate.frozen.clone());
    };
    let from_own = |path| Edit::Copy {
        path: repo.project.to_project(path),
        from: own.clone(),
    };
    let edits: Vec<Edit> = conflicts.iter().map(from_own).collect();
    Ok(checker.edit(&candidate.frozen, &edits)?)
}
