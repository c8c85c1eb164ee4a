//! To learn whether an edit weakened the judge, run the judge as it was.
//!
//! | Judge from | Product from | Must be seen | Where |
//! |---|---|---|---|
//! | The tests phase | The tests phase | The task's tests fail | `verdict/red.rs` |
//! | The tests phase, and the work | The base | They do not pass | `verdict/red.rs`, `frozen_tests.rs` |
//! | The tests phase | The work | They pass | `frozen_tests.rs` |
//! | The base | The work | What passed still passes | `earlier_tests.rs`, `earlier_checks.rs` |
//! | The work, with its tests spoiled | The work | A check fails | `spoiled_tests.rs` |
//! | The work | The work | Everything passes | `verdict/green.rs` |
//! | The work | A mutant | The task's tests fail | `mutants/` |
//!
//! Each is made only if the work changed something that could make it fail.

mod earlier_checks;
mod earlier_tests;
mod frozen_tests;
pub(super) mod spoiled_tests;

pub(super) use earlier_tests::are_the_tasks_to_change;

use super::basis::{Basis, WaivedBy};
use super::exception::{self, Exception, ExceptionKind};
use super::gate::Gate;
use super::lab::GateError;
use super::refusal::Refusal;
use super::terms::Start;

/// Refuses work that fails an experiment, and otherwise gives the exceptions that it needs. With
/// no auditor to ask, one that does not stand by itself is a refusal too.
pub fn run_experiments(gate: &Gate) -> Result<Vec<Exception>, GateError> {
    let work = gate.work;
    let mut exceptions = Vec::from_iter(claim(&work.basis));
    if matches!(work.basis, Basis::AlreadyDone { .. }) {
        return require_approvable(gate, exceptions);
    }
    if gate.lab.changes(&work.base, &work.head)?.is_empty() {
        return Err(Refusal::NothingChanged.into());
    }
    if gate.rules.start == Start::Empty {
        return Ok(exceptions);
    }

    let mut found = vec![];
    if let Some(proof) = work.basis.red_proof() {
        found.extend(frozen_tests::run(gate, proof)?);
    }
    let changes = gate.sides.judge_changes(&work.base, &work.head)?;
    found.extend(earlier_tests::run(gate, &changes)?);
    found.extend(earlier_checks::run(gate, &changes)?);
    spoiled_tests::run(gate)?;
    for exception in found {
        exception::add(&mut exceptions, exception);
    }
    require_approvable(gate, exceptions)
}

fn claim(basis: &Basis) -> Option<Exception> {
    match basis {
        Basis::AlreadyDone { tests } => Some(Exception {
            tests: tests.clone(),
            ..Exception::new(ExceptionKind::AlreadyDone)
        }),
        Basis::Waived {
            by: WaivedBy::Agent,
            ..
        } => Some(Exception::new(ExceptionKind::NoFailingTest)),
        Basis::Pending | Basis::Red { .. } | Basis::Waived { .. } => None,
    }
}

pub(super) fn require_approvable(
    gate: &Gate,
    exceptions: Vec<Exception>,
) -> Result<Vec<Exception>, GateError> {
    if gate.rules.audit || gate.work.is_by_person {
        return Ok(exceptions);
    }
    match exceptions
        .iter()
        .find(|exception| !exception.stands_unaudited)
    {
        Some(exception) => Err(Refusal::NotApproved(Box::new(exception.clone())).into()),
        None => Ok(exceptions),
    }
}
