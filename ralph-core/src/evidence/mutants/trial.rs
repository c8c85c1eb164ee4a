//! Running a task's own tests on mutants of its work.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::generate::{Mutant, mutants_of};
use crate::ecosystem::JudgePart;
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, LabError};
use crate::evidence::own_tests::{fault_in, run_own_tests};
use crate::evidence::verdict::regressions::has_loaded;
use crate::results::{Status, TestId};

/// What came of a task's mutants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MutantReport {
    /// How many were built, and ran to their end.
    pub tried: usize,
    /// Those that no test noticed, one line each.
    pub survivors: Vec<String>,
}

/// Tries up to `limit` mutants, and asks `has_time` before each. There are none unless the task's
/// own tests can be run without the whole suite.
pub fn try_mutants(
    gate: &Gate,
    limit: usize,
    has_time: &dyn Fn() -> bool,
) -> Result<MutantReport, LabError> {
    let work = gate.work;
    let mut report = MutantReport::default();
    let Some(proof) = work.basis.red_proof() else {
        return Ok(report);
    };
    let is_whole_suite = gate
        .rules
        .checks
        .iter()
        .any(|check| proof.checks.contains(&check.command));
    if limit == 0 || (is_whole_suite && proof.picked.is_empty()) {
        return Ok(report);
    }

    let mut sources = HashMap::new();
    let mut mutants = vec![];
    for change in gate.lab.changes(&work.base, &work.head)? {
        if matches!(
            gate.sides.judge_part(&change.path),
            None | Some(JudgePart::InlineTests)
        ) && let Some(new) = gate.lab.text(&work.head, &change.path)?
        {
            let new = new.trim_start_matches('\u{feff}').to_owned();
            let old = gate.lab.text(&work.base, &change.path)?;
            mutants.extend(mutants_of(&change.path, old.as_deref().unwrap_or(""), &new));
            sources.insert(change.path, new);
        }
    }

    let known_failures = gate.before.tests_with(Status::Failed);
    let is_new_failure = |id: &TestId| !known_failures.contains(id);
    for mutant in spread(&mutants, limit).take_while(|_| has_time()) {
        let source = &sources[&mutant.path];
        let edit = Edit::Write {
            path: mutant.path.clone(),
            text: mutant.apply(source),
        };
        let suite = run_own_tests(gate, proof, &gate.lab.edit(&work.head, &[edit])?)?;
        if suite.runs.iter().all(has_loaded) {
            report.tried += 1;
            if fault_in(&suite, proof).is_none()
                && !suite.tests_with(Status::Failed).iter().any(is_new_failure)
            {
                report.survivors.push(mutant.describe(source));
            }
        }
    }
    Ok(report)
}

/// At most `limit`, at even steps through the change, so that the same work gets the same ones.
fn spread(mutants: &[Mutant], limit: usize) -> impl Iterator<Item = &Mutant> {
    let count = limit.min(mutants.len());
    (0..count).map(move |step| &mutants[step * mutants.len() / count])
}
