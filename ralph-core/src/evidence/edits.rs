//! What a change did to the project's tests.

use std::collections::HashSet;

use super::sides::TestPaths;
use super::test_code::{TestCodeChange, moved_files};
use super::tokens::TestBlock;
use crate::ids::ProjectPath;
use crate::results::TestId;
use crate::tree::Change;

/// What a change did to the project's tests.
#[derive(Clone, Debug, Default)]
pub struct TestEdits {
    /// Files whose tests were added to or changed.
    pub written: Vec<ProjectPath>,
    /// Earlier tests, or whole files where tests cannot be told apart, that now read differently.
    pub changed: Vec<String>,
    /// Earlier tests, or whole files, that are gone.
    pub removed: Vec<String>,
    /// Earlier tests that are still there under another name.
    pub renamed: Vec<String>,
    /// Names of the tests that are new or read differently.
    rewritten: HashSet<String>,
    /// Whether a fixture, a snapshot or a helper changed, which may change any test.
    support_changed: bool,
    /// The earlier text of what was changed or removed.
    earlier_text: String,
}

impl TestEdits {
    /// Compares the test code on both sides of `changes`. It needs the text of each file that
    /// [may hold tests](TestPaths::may_hold_tests).
    pub fn of(changes: &[Change], paths: &TestPaths) -> Self {
        let mut changes: Vec<&Change> = changes.iter().collect();
        changes.retain(|change| paths.may_hold_tests(&change.path));
        let moved = moved_files(&changes);

        let mut edits = Self::default();
        for change in &changes {
            let path = &change.path;
            if moved.contains(path) && change.after.is_none() && paths.contains(path) {
                edits.changed.push(format!("{path} (moved)"));
            }
        }
        changes.retain(|change| !moved.contains(&change.path));

        let mut old_tests = vec![];
        let mut new_tests = vec![];
        for change in changes {
            match TestCodeChange::read(change, paths) {
                Some(code) if code.before == code.after => continue,
                Some(code) => {
                    edits.note_support(change, &code);
                    old_tests.extend(code.before.tests);
                    new_tests.extend(code.after.tests);
                }
                None if paths.contains(&change.path) => edits.note_whole_file(change),
                None => {}
            }
            if change.after.is_some() {
                edits.written.push(change.path.clone());
            }
            edits.earlier_text += change.text_before();
        }
        edits.compare_tests(&old_tests, &new_tests);
        edits
    }

    fn note_support(&mut self, change: &Change, code: &TestCodeChange) {
        let only_support_differs = change.before.is_some() && code.after.tests == code.before.tests;
        if only_support_differs || !code.keeps_support() {
            self.support_changed = true;
            if change.after.is_some() {
                self.changed.push(change.path.to_string());
            }
        }
    }

    /// For a file in which tests cannot be told apart.
    fn note_whole_file(&mut self, change: &Change) {
        // A new data file can be a new case of an old, data-driven test.
        if change.before.is_some() || !change.path.ends_with(".sh") {
            self.support_changed = true;
        }
        if change.is_edit() {
            self.changed.push(change.path.to_string());
        } else if change.before.is_some() {
            self.removed.push(change.path.to_string());
        }
    }

    fn compare_tests(&mut self, old_tests: &[TestBlock], new_tests: &[TestBlock]) {
        let old: HashSet<&TestBlock> = old_tests.iter().collect();
        let new: HashSet<&TestBlock> = new_tests.iter().collect();
        self.rewritten = new.difference(&old).map(|test| test.name.clone()).collect();
        // A test that has gone and one with a new name and the same shape are one test, renamed.
        let mut unclaimed_shapes: Vec<_> = new
            .difference(&old)
            .filter(|test| old_tests.iter().all(|own| own.name != test.name))
            .map(|test| test.shape())
            .collect();
        for test in old_tests.iter().filter(|test| !new.contains(test)) {
            let name = test.name.clone();
            let shape = test.shape();
            if self.rewritten.contains(&name) {
                self.changed.push(name);
            } else if let Some(twin) = unclaimed_shapes.iter().position(|other| *other == shape) {
                unclaimed_shapes.swap_remove(twin);
                self.renamed.push(name.clone());
                self.changed.push(name);
            } else {
                self.removed.push(name);
            }
        }
    }

    /// Whether the earlier test with this id may now test something else.
    pub(super) fn touches(&self, id: &TestId) -> bool {
        self.support_changed || self.rewrites(id)
    }

    /// Whether the test with this id itself reads differently.
    pub(super) fn rewrites(&self, id: &TestId) -> bool {
        self.rewritten.contains(id.own_name())
    }

    /// Whether the test with this id could have gone because of these edits.
    pub(super) fn explains_loss_of(&self, id: &TestId) -> bool {
        self.support_changed || self.earlier_text.contains(id.own_name())
    }
}
