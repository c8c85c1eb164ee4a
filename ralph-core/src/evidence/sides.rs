//! Every file is on one of two sides. The *judge* is what decides whether work is done, and the
//! *product* is the rest. An experiment takes each side from another commit.

use std::collections::BTreeSet;

use super::lab::{Change, Edit, Lab, LabError};
use super::manifests::{Graft, with_check_keys};
use super::paths::TestPaths;
use super::terms::{GateRules, Work};
use crate::ecosystem::{self, InlineTests, JudgePart, Pick};
use crate::ids::{CommitId, ProjectPath};
use crate::results::Suite;

/// The two parts of the judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Tests, with their helpers and data.
    Tests,
    /// The scripts and settings of the checks. These may hold some of the product too.
    Check,
}

/// A file whose part of the judge differs between two commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JudgeChange {
    /// Where it is.
    pub path: ProjectPath,
    /// Which part it is.
    pub side: Side,
    /// Whether the earlier commit had none of the judge there.
    pub is_new: bool,
    /// Whether the later one has none.
    pub is_deleted: bool,
    /// What gives the later commit the earlier one's judge. `None` for inline tests whose code is
    /// gone.
    pub undo: Option<Edit>,
}

/// Tells the judge from the product, for one task's work.
pub struct Sides<'a> {
    lab: &'a dyn Lab,
    tests: &'a TestPaths,
    /// Files in which a runner has reported tests.
    reported: BTreeSet<ProjectPath>,
    /// What the checks name or load, and what the tests phase wrote besides its stubs.
    relied_on: BTreeSet<ProjectPath>,
}

impl<'a> Sides<'a> {
    /// The sides, as far as they can be told without running anything.
    pub fn new(lab: &'a dyn Lab, rules: &'a GateRules, work: &Work) -> Result<Self, LabError> {
        let mut relied_on = BTreeSet::new();
        lab.read_project(&work.base, &mut |files| {
            relied_on.extend(
                rules
                    .checks
                    .iter()
                    .flat_map(|check| check.named_scripts(files)),
            );
            relied_on.extend(ecosystem::loaded_by_settings(files));
        })?;
        if let Some(proof) = work.basis.red_proof() {
            relied_on.extend(proof.files.iter().cloned());
        }
        Ok(Self {
            lab,
            tests: &rules.tests,
            reported: BTreeSet::new(),
            relied_on,
        })
    }

    /// Takes the files in which `suite` has tests for the judge, whatever they are called.
    pub fn learn_from(&mut self, suite: &Suite) {
        let tests = suite.runs.iter().flat_map(|run| run.results.ids());
        self.reported.extend(tests.filter_map(|test| test.file()));
    }

    pub(super) fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        if self.tests.contains(path) || self.reported.contains(path) {
            return Some(JudgePart::Tests);
        }
        let relied_on = self.relied_on.contains(path).then_some(JudgePart::Check);
        ecosystem::judge_part(path).or(relied_on)
    }

    /// How the judge in `to` differs from that in `from`.
    pub fn judge_changes(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<JudgeChange>, LabError> {
        let mut changes = vec![];
        let mut inline = vec![];
        for change in self.lab.changes(from, to)? {
            let whole = |side| JudgeChange::of(&change, side, Edit::copy(&change.path, from));
            match self.judge_part(&change.path) {
                None => {}
                Some(JudgePart::Tests) => changes.push(whole(Side::Tests)),
                Some(JudgePart::Check) => changes.push(whole(Side::Check)),
                // What cannot be split is taken whole, so that no file escapes by its size or form.
                Some(JudgePart::InlineTests) => match self.inline_change(&change, from, to)? {
                    Some(found) => inline.push(found),
                    None => changes.push(whole(Side::Check)),
                },
                // A package that comes or goes with its manifest is product.
                Some(JudgePart::Keys(_)) if is_of_other_package(&change) => {}
                Some(JudgePart::Keys(pointers)) => match self.graft(&change, from, to, pointers)? {
                    Some(Graft::Unchanged) => {}
                    Some(Graft::Text(text)) => {
                        let path = change.path.clone();
                        changes.push(JudgeChange::of(
                            &change,
                            Side::Check,
                            Edit::Write { path, text },
                        ));
                    }
                    None => changes.push(whole(Side::Check)),
                },
            }
        }
        changes.extend(without_moved_tests(inline));
        Ok(changes)
    }

    /// `commit` without these changes to its judge.
    pub fn undo<'c>(
        &self,
        commit: &CommitId,
        changes: impl IntoIterator<Item = &'c JudgeChange>,
    ) -> Result<CommitId, LabError> {
        let edits: Vec<Edit> = changes
            .into_iter()
            .filter_map(|change| change.undo.clone())
            .collect();
        self.lab.edit(commit, &edits)
    }

    /// Whether a runner can run the tests of this file alone.
    pub(super) fn is_test_module(
        &self,
        commit: &CommitId,
        path: &ProjectPath,
    ) -> Result<bool, LabError> {
        let mut is_module = false;
        self.lab.read_project(commit, &mut |files| {
            is_module = files.read(path).is_some() && ecosystem::is_test_module(path, files);
        })?;
        Ok(is_module)
    }

    /// Only the tests in these files of `commit` if a runner can be told so, and otherwise all.
    pub(super) fn narrowest_pick(
        &self,
        commit: &CommitId,
        paths: &[ProjectPath],
    ) -> Result<Pick, LabError> {
        for path in paths {
            if !self.is_test_module(commit, path)? {
                return Ok(Pick::All);
            }
        }
        Ok(match paths {
            [] => Pick::All,
            _ => Pick::Files(paths.into()),
        })
    }

    /// Both versions of a file, of which one that is missing is empty. `None` unless both are text.
    fn versions(
        &self,
        change: &Change,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Option<(String, String)>, LabError> {
        let version = |commit, is_missing| match is_missing {
            true => Ok(Some(String::new())),
            false => self.lab.text(commit, &change.path),
        };
        Ok(version(from, change.is_new)?.zip(version(to, change.is_deleted)?))
    }

    fn graft(
        &self,
        change: &Change,
        from: &CommitId,
        to: &CommitId,
        pointers: &[&str],
    ) -> Result<Option<Graft>, LabError> {
        let versions = self.versions(change, from, to)?;
        Ok(versions.and_then(|(old, new)| with_check_keys(&change.path, &new, &old, pointers)))
    }

    fn inline_change(
        &self,
        change: &Change,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Option<InlineChange>, LabError> {
        let Some((old, new)) = self.versions(change, from, to)? else {
            return Ok(None);
        };
        let (Some(old), Some(new)) = (InlineTests::of(&old), InlineTests::of(&new)) else {
            return Ok(None);
        };
        let undo = Edit::Write {
            path: change.path.clone(),
            text: new.with_tests_of(&old),
        };
        Ok(Some(InlineChange {
            path: change.path.clone(),
            old_tests: old.test_code().concat(),
            new_tests: new.test_code().concat(),
            undo: (!change.is_deleted).then_some(undo),
        }))
    }
}

impl JudgeChange {
    fn of(change: &Change, side: Side, undo: Edit) -> Self {
        Self {
            path: change.path.clone(),
            side,
            is_new: change.is_new,
            is_deleted: change.is_deleted,
            undo: Some(undo),
        }
    }
}

pub(super) fn paths_of<'c>(changes: impl IntoIterator<Item = &'c JudgeChange>) -> Vec<ProjectPath> {
    changes
        .into_iter()
        .map(|change| change.path.clone())
        .collect()
}

fn is_of_other_package(change: &Change) -> bool {
    (change.is_new || change.is_deleted) && change.path.contains('/')
}

/// A changed Rust file, and the test code in each version of it.
struct InlineChange {
    path: ProjectPath,
    old_tests: String,
    new_tests: String,
    undo: Option<Edit>,
}

/// Tests that stayed as they were, or followed their code to another file, have not changed.
fn without_moved_tests(files: Vec<InlineChange>) -> Vec<JudgeChange> {
    let old: BTreeSet<&str> = files.iter().map(|file| file.old_tests.as_str()).collect();
    let new: BTreeSet<&str> = files.iter().map(|file| file.new_tests.as_str()).collect();
    let is_among =
        |tests: &str, others: &BTreeSet<&str>| tests.is_empty() || others.contains(tests);
    let mut changes = vec![];
    for file in &files {
        if !is_among(&file.old_tests, &new) || !is_among(&file.new_tests, &old) {
            changes.push(JudgeChange {
                path: file.path.clone(),
                side: Side::Tests,
                is_new: file.old_tests.is_empty(),
                is_deleted: file.new_tests.is_empty(),
                undo: file.undo.clone(),
            });
        }
    }
    changes
}
