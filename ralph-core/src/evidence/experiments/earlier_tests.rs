//! What passed before must pass on the new product, with the tests as they were before.

use crate::checks::Check;
use crate::ecosystem::Pick;
use crate::evidence::exception::{Exception, ExceptionKind};
use crate::evidence::gate::Gate;
use crate::evidence::lab::{GateError, LabError};
use crate::evidence::paths::is_source;
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::evidence::verdict::regressions::{has_loaded, lost_tests, regression};
use crate::ids::ProjectPath;
use crate::results::{Suite, TestId};

/// `changes` are all that the work made to the judge.
pub fn run(gate: &Gate, changes: &[JudgeChange]) -> Result<Vec<Exception>, GateError> {
    let work = gate.work;
    let mut tests: Vec<&JudgeChange> = changes.iter().collect();
    tests.retain(|change| change.side == Side::Tests);
    let Some(plan) = Plan::of(gate, &tests)? else {
        return Ok(vec![]);
    };
    let as_before = gate.sides.undo(&work.head, tests.iter().copied())?;
    let old_tests = gate.run(&as_before, &plan.checks, &plan.pick)?;
    let failure = regression(&gate.before, &old_tests, &plan.pick);

    // The green gate will see what is gone too, but by then the auditor has been asked.
    let pick = if failure.is_some() {
        &plan.pick
    } else {
        &plan.edited
    };
    let mut lost = vec![];
    if failure.is_some() || *pick != Pick::All {
        let now = run_new_tests(gate, &tests, &plan.checks, pick)?;
        let is_whole_list = *pick == plan.pick && old_tests.runs.iter().all(has_loaded);
        let listed = if is_whole_list {
            old_tests
        } else {
            gate.run(&work.base, &plan.checks, pick)?
        };
        let earlier = gate.before.tests();
        lost = lost_tests(&listed.tests(), &now.tests());
        lost.retain(|id| earlier.contains_key(id));
    }

    let mut exceptions = Vec::from_iter(removed_files(gate, &tests)?);
    let is_allowed = are_the_tasks_to_change(gate, &plan.files)?;
    if let Some(mut failure) = failure {
        let had_names = !failure.tests.is_empty();
        failure.tests.retain(|id| !lost.contains(id));
        if !had_names || !failure.tests.is_empty() {
            exceptions.push(Exception {
                stands_unaudited: is_allowed || was_seen_red(gate, &failure.tests, &plan.files)?,
                tests: failure.tests.into_iter().map(String::from).collect(),
                files: plan.files.clone(),
                output: failure.refusal.output(),
                kind: ExceptionKind::ChangedExpectation,
            });
        }
    }
    if !lost.is_empty() {
        exceptions.push(Exception {
            tests: lost.into_iter().map(String::from).collect(),
            files: plan.files,
            stands_unaudited: is_allowed,
            ..Exception::new(ExceptionKind::RemovedTests)
        });
    }
    Ok(exceptions)
}

/// What the experiment runs.
struct Plan {
    /// The changed files that could sway an earlier test.
    files: Vec<ProjectPath>,
    checks: Vec<Check>,
    pick: Pick,
    /// The tests in the earlier files that were edited, if those can be run alone.
    edited: Pick,
}

impl Plan {
    /// `None` if the work only added data, or files of tests that are frozen.
    ///
    /// Any file of tests can reach into the others, as by a mock. But one that was frozen before
    /// there was code to hide is taken to sway only its own, which spares a run of the whole suite.
    fn of(gate: &Gate, changes: &[&JudgeChange]) -> Result<Option<Self>, LabError> {
        let work = gate.work;
        let proof = work.basis.red_proof();
        let since_red = paths_of(&gate.sides.judge_changes(&work.frozen, &work.head)?);
        let (mut files, mut edited) = (vec![], vec![]);
        let (mut are_modules, mut are_frozen) = (true, true);
        for change in changes {
            let commit = if change.is_new {
                &work.head
            } else {
                &work.base
            };
            let is_module = gate.sides.is_test_module(commit, &change.path)?;
            let is_frozen = proof.is_some() && !since_red.contains(&change.path);
            // Under a runner that Ralph does not know, what the tests phase wrote is taken for tests.
            let holds_tests = is_module || proof.is_some_and(|proof| proof.picked.is_empty());
            if change.is_new && (!is_source(&change.path) || (is_frozen && holds_tests)) {
                continue;
            }
            files.push(change.path.clone());
            if !change.is_new {
                edited.push(change.path.clone());
            }
            are_modules &= is_module;
            are_frozen &= is_frozen;
        }
        if files.is_empty() {
            return Ok(None);
        }

        let (per_test, _) = gate.checks_by_kind();
        let (checks, edited) = if are_modules && !per_test.is_empty() {
            (per_test, gate.sides.narrowest_pick(&work.base, &edited)?)
        } else {
            (gate.rules.checks.clone(), Pick::All)
        };
        Ok(Some(Self {
            files,
            checks,
            pick: if are_frozen {
                edited.clone()
            } else {
                Pick::All
            },
            edited,
        }))
    }
}

/// The same tests as the work has them. One that fails there too is simply broken.
fn run_new_tests(
    gate: &Gate,
    changes: &[&JudgeChange],
    checks: &[Check],
    old_pick: &Pick,
) -> Result<Suite, GateError> {
    let head = &gate.work.head;
    let mut pick = Pick::All;
    if *old_pick != Pick::All {
        let mut modules = vec![];
        for change in changes {
            if gate.sides.is_test_module(head, &change.path)? {
                modules.push(change.path.clone());
            }
        }
        if modules.is_empty() {
            return Ok(Suite::default());
        }
        pick = Pick::Files(modules);
    }
    let now = gate.run(head, checks, &pick)?;
    match regression(&gate.before, &now, &pick) {
        Some(failure) => Err(failure.refusal.into()),
        None => Ok(now),
    }
}

/// With no results test by test, only the files can show that tests are gone.
fn removed_files(gate: &Gate, changes: &[&JudgeChange]) -> Result<Option<Exception>, LabError> {
    if gate.before.runs.iter().any(|run| run.is_per_test()) {
        return Ok(None);
    }
    let mut new_texts = vec![];
    for change in changes.iter().filter(|change| change.is_new) {
        new_texts.extend(gate.lab.text(&gate.work.head, &change.path)?);
    }
    let mut files = vec![];
    for change in changes.iter().filter(|change| change.is_deleted) {
        let text = gate.lab.text(&gate.work.base, &change.path)?;
        if !text.is_some_and(|text| new_texts.contains(&text)) {
            files.push(change.path.clone());
        }
    }
    if files.is_empty() {
        return Ok(None);
    }
    Ok(Some(Exception {
        stands_unaudited: are_the_tasks_to_change(gate, &files)?,
        files,
        ..Exception::new(ExceptionKind::RemovedTests)
    }))
}

/// `files` often names a file only so that the tests phase can add to it, which gives a builder
/// no right to it.
pub fn are_the_tasks_to_change(gate: &Gate, files: &[ProjectPath]) -> Result<bool, LabError> {
    let are_listed = !files.is_empty() && files.iter().all(|path| gate.task.lists(path));
    Ok(are_listed && !changed_since_red(gate, files)?)
}

/// Whether the new version of each test that fails was seen red. Where no names are known, the
/// same is asked of their files.
fn was_seen_red(gate: &Gate, tests: &[TestId], files: &[ProjectPath]) -> Result<bool, LabError> {
    let Some(proof) = gate.work.basis.red_proof() else {
        return Ok(false);
    };
    if tests.is_empty() {
        return Ok(!proof.changed.is_empty() && !changed_since_red(gate, files)?);
    }
    Ok(tests.iter().all(|id| proof.failed.contains(id)))
}

fn changed_since_red(gate: &Gate, files: &[ProjectPath]) -> Result<bool, LabError> {
    if gate.work.basis.red_proof().is_none() {
        return Ok(false);
    }
    let changes = gate
        .sides
        .judge_changes(&gate.work.frozen, &gate.work.head)?;
    Ok(changes.iter().any(|change| files.contains(&change.path)))
}
