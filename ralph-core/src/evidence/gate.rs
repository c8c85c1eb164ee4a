//! One task's work, with all that it is judged by.

use super::lab::{GateError, Lab, LabError};
use super::protection::require_no_protected_change;
use super::refusal::Refusal;
use super::runs::{Allowances, run_checks};
use super::sides::Sides;
use super::terms::{GateRules, Start, TaskScope, Work};
use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::ids::CommitId;
use crate::results::{Exit, Suite};

/// One task's work at a gate.
pub struct Gate<'a> {
    pub(super) lab: &'a dyn Lab,
    pub(super) rules: &'a GateRules,
    pub(super) task: &'a TaskScope,
    pub(super) work: &'a Work,
    pub(super) sides: Sides<'a>,
    /// The checks on the work's base.
    pub(super) before: Suite,
}

impl<'a> Gate<'a> {
    /// Refuses work that changed a protected file, before anything is run.
    pub fn open(
        lab: &'a dyn Lab,
        rules: &'a GateRules,
        task: &'a TaskScope,
        work: &'a Work,
    ) -> Result<Self, GateError> {
        require_no_protected_change(lab, rules, task, work)?;
        let checked = work.landed_base.as_ref().unwrap_or(&work.base);
        let before = rules.run_before_work(lab, checked)?;
        let mut sides = Sides::new(lab, rules, work)?;
        sides.learn_from(&before);
        Ok(Self {
            lab,
            rules,
            task,
            work,
            sides,
            before,
        })
    }

    /// The checks that report test by test, and those that are judged by their exit code.
    pub(super) fn checks_by_kind(&self) -> (Vec<Check>, Vec<Check>) {
        let is_per_test = |check: &Check| {
            let mut runs = self.before.runs.iter();
            runs.any(|run| run.command == check.command && run.is_per_test())
        };
        self.rules.checks.iter().cloned().partition(is_per_test)
    }

    /// Runs checks on a commit that holds some of the work.
    pub(super) fn run(
        &self,
        commit: &CommitId,
        checks: &[Check],
        pick: &Pick,
    ) -> Result<Suite, LabError> {
        let allowances = Allowances::for_work(&self.before, &self.work.basis);
        run_checks(self.lab, commit, checks, pick, &allowances)
    }
}

impl GateRules {
    /// The checks on a commit of the run branch. The lab has nearly always run them already.
    pub(super) fn run_before_work(
        &self,
        lab: &dyn Lab,
        commit: &CommitId,
    ) -> Result<Suite, GateError> {
        if self.start == Start::Empty {
            return Ok(Suite::default());
        }
        let allowances = Allowances::BeforeWork(&self.known_failures);
        let suite = run_checks(lab, commit, &self.checks, &Pick::All, &allowances)?;
        // With no results to compare with, a test could be lost unseen.
        let mut runs = suite.runs.iter();
        match runs.find(|run| run.is_failed_set_up || run.exit == Exit::TimedOut) {
            Some(run) if self.start == Start::Sound => Err(Refusal::of_check(run).into()),
            _ => Ok(suite),
        }
    }
}
