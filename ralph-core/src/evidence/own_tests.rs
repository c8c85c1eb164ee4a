//! Running the tests that were seen red, and as few others as the runner allows.

use super::basis::{Basis, RedProof, WaivedBy};
use super::gate::Gate;
use super::lab::{GateError, LabError};
use super::refusal::Refusal;
use super::runs::run_once;
use super::verdict::red::on_old_product;
use super::verdict::regressions::require_passed;
use crate::checklist::Kind;
use crate::checks::Check;
use crate::ids::CommitId;
use crate::results::Suite;

/// Refuses work whose own tests fail, which spares an auditor the reading.
pub fn require_own_tests(gate: &Gate) -> Result<(), GateError> {
    if let Some(proof) = gate.work.basis.red_proof()
        && let Some(refusal) = own_tests_fault(gate, proof, &gate.work.head)?
    {
        return Err(refusal.into());
    }
    Ok(())
}

/// What work is to be judged as, now that it stands on another base than its tests were red on. If
/// they pass on that, they only cover what is there, and an auditor must agree that this will do.
pub fn basis_on_new_base(gate: &Gate) -> Result<Basis, LabError> {
    let work = gate.work;
    if let Some(proof) = work.basis.red_proof() {
        let old_product = on_old_product(gate, &work.frozen, &proof.files, |_| true)?;
        if own_tests_fault(gate, proof, &old_product)?.is_none() {
            return Ok(Basis::Waived {
                kind: Kind::Coverage,
                by: WaivedBy::Agent,
            });
        }
    }
    Ok(work.basis.clone())
}

/// They run once, since a task's own test is never flaky.
pub fn run_own_tests(gate: &Gate, proof: &RedProof, commit: &CommitId) -> Result<Suite, LabError> {
    let pick = gate.sides.narrowest_pick(commit, &proof.picked)?;
    run_once(gate.lab, commit, &Check::each(&proof.checks), &pick)
}

/// Why the task's own tests do not pass on `commit`, unless they do.
pub fn own_tests_fault(
    gate: &Gate,
    proof: &RedProof,
    commit: &CommitId,
) -> Result<Option<Refusal>, LabError> {
    Ok(fault_in(&run_own_tests(gate, proof, commit)?, proof))
}

/// Where tests have names, nothing else counts: a run of a few may well miss a coverage threshold.
pub fn fault_in(suite: &Suite, proof: &RedProof) -> Option<Refusal> {
    if proof.is_by_exit_code() {
        let failing = suite.runs.iter().find(|run| !run.is_clean());
        return failing.map(Refusal::of_check);
    }
    require_passed(suite, &proof.failed).err()
}
