//! Work that goes to a person, and comes back from one.

use super::basis::{Basis, WaivedBy};
use super::lab::{Edit, Lab, LabError};
use super::sides::{JudgeChange, Side, Sides};
use super::terms::{GateRules, Work};
use crate::checklist::Kind;
use crate::ids::CommitId;

/// The work without an agent's edits to frozen tests, protected files or the plan, which must not
/// come back as the person's own.
pub fn for_person(lab: &dyn Lab, rules: &GateRules, work: &Work) -> Result<CommitId, LabError> {
    let edited = edits_to_frozen_tests(lab, rules, work)?.into_iter();
    let mut edits: Vec<Edit> = edited.filter_map(|change| change.undo).collect();
    for change in lab.changes(&work.base, &work.head)? {
        if rules.plan_paths.contains(&change.path) || rules.protected.matches(&change.path) {
            edits.push(Edit::copy(&change.path, &work.base));
        }
    }
    lab.edit(&work.head, &edits)
}

/// What a person's work is judged as. A person may overrule frozen tests, but what Ralph saw fail
/// is then no longer what passes.
pub fn basis_of_hand_back(
    lab: &dyn Lab,
    rules: &GateRules,
    work: &Work,
) -> Result<Basis, LabError> {
    let still_holds = match &work.basis {
        Basis::Pending | Basis::AlreadyDone { .. } => false,
        Basis::Waived { by, .. } => *by != WaivedBy::Agent,
        Basis::Red { .. } => edits_to_frozen_tests(lab, rules, work)?.is_empty(),
    };
    if still_holds {
        return Ok(work.basis.clone());
    }
    let changes = Sides::new(lab, rules, work)?.judge_changes(&work.base, &work.head)?;
    let wrote_tests = changes
        .iter()
        .any(|change| change.side == Side::Tests && !change.is_deleted);
    Ok(Basis::Waived {
        kind: if wrote_tests {
            Kind::Coverage
        } else {
            Kind::Refactor
        },
        by: WaivedBy::Person,
    })
}

/// In a repair, files of tests have conflicts and must be edited.
fn edits_to_frozen_tests(
    lab: &dyn Lab,
    rules: &GateRules,
    work: &Work,
) -> Result<Vec<JudgeChange>, LabError> {
    if work.basis.red_proof().is_none() || work.is_repair {
        return Ok(vec![]);
    }
    let mut changes = Sides::new(lab, rules, work)?.judge_changes(&work.frozen, &work.head)?;
    changes.retain(|change| change.side == Side::Tests && !change.is_new);
    Ok(changes)
}
