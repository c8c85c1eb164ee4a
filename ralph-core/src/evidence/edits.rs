//! Which files are tests, and what the tests phase did to them.

use std::collections::HashSet;

use globset::GlobSet;

use super::results::own_name;
use super::rust_items::InlineTests;
use super::tokens::{Syntax, TestBlock};
use crate::regex;

/// One file in two trees. Content that is not text is given as its hash, after a NUL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the project.
    pub path: String,
    /// `None` if the file is new.
    pub before: Option<String>,
    /// `None` if the file was deleted.
    pub after: Option<String>,
}

/// Knows tests, fixtures and snapshots by their ecosystem's conventions, and by the user's patterns.
#[derive(Clone, Debug, Default)]
pub struct TestPaths(pub GlobSet);

impl TestPaths {
    /// Whether the whole file is test code or test data.
    pub fn contains(&self, path: &str) -> bool {
        let conventional = regex!(
            r"(?x) (^|/) (tests?|spec|e2e|testdata|__(tests|snapshots|fixtures|mocks)__) /
            | (^|/) (test_[^/]*\.py | conftest\.py | tests\.(rs|py) | test\.[cm]?[jt]s) $
            | (_tests?|\.test|\.spec|_spec)\.[a-z]+$ | \.snap$"
        );
        let is_prose = path.ends_with("README.md") || (path.starts_with("spec/") && path.ends_with(".md"));
        (conventional.is_match(path) && !is_prose) || self.0.is_match(path)
    }

    /// Whether the file is, or may have, test code.
    pub fn may_hold_tests(&self, path: &str) -> bool {
        path.ends_with(".rs") || self.contains(path)
    }

    /// The tests in one version of a file, if its language can be read, and whatever else is test code.
    pub(super) fn read(&self, path: &str, source: &str) -> Option<TestCode> {
        let (tests, support, mut imports) = if path.ends_with(".rs") {
            let inline = InlineTests::of(source, self.contains(path))?;
            let (tests, rest): (_, Vec<_>) = inline.items.into_iter().partition(|item| !item.name.is_empty());
            (tests, rest.into_iter().map(|item| item.tokens).collect(), inline.imports)
        } else {
            let syntax = Syntax::of(path).filter(|_| !source.starts_with('\0'))?;
            let (tests, rest) = syntax.split_tests(source);
            let import =
                regex!(r#"(?m)^(from [\w.]+ )?import (\([^)]*\)|[^;'"]*? from ['"][^'"]*['"]|[^;\n]*)"#);
            let imports = import.find_iter(&rest).flat_map(|import| syntax.tokens(import.as_str())).collect();
            (
                tests,
                syntax.tokens(&import.replace_all(&rest, "")).into_iter().map(|token| vec![token]).collect(),
                imports,
            )
        };
        imports.retain(|word| word.contains(char::is_alphanumeric));
        imports.sort();
        Some(TestCode { tests, support, imports })
    }
}

#[derive(Default, PartialEq)]
pub(super) struct TestCode {
    pub tests: Vec<TestBlock>,
    support: Vec<Vec<String>>,
    /// Sorted, because formatters and linters reorder and prune them.
    imports: Vec<String>,
}

impl TestCode {
    pub fn keeps_support_of(&self, earlier: &Self) -> bool {
        let mut own = self.support.iter();
        earlier.support.iter().all(|piece| own.any(|other| other == piece))
    }
}

/// What a change did to the project's tests.
#[derive(Clone, Debug, Default)]
pub struct TestEdits {
    /// Files whose tests were added to or changed.
    pub written: Vec<String>,
    /// Earlier tests, or whole files where tests cannot be told apart, that now read differently.
    pub changed: Vec<String>,
    /// Earlier tests, or whole files, that are gone.
    pub removed: Vec<String>,
    /// Earlier tests that are still there under another name.
    pub renamed: Vec<String>,
    /// Names of the tests that are new or read differently.
    names: HashSet<String>,
    /// Whether a fixture, a snapshot or a helper changed, which may change any test.
    support_changed: bool,
    /// The earlier text of what was changed or removed.
    earlier: String,
}

impl TestEdits {
    /// Compares the test code on both sides of `changes`.
    pub fn of(changes: &[Change], paths: &TestPaths) -> Self {
        let mut edits = Self::default();
        let moved = moved_files(changes);
        let left_a_place = |change: &&Change| {
            change.after.is_none() && paths.contains(&change.path) && moved.contains(change.path.as_str())
        };
        edits
            .changed
            .extend(changes.iter().filter(left_a_place).map(|change| format!("{} (moved)", change.path)));
        let (mut old_tests, mut new_tests) = (vec![], vec![]);
        for change in changes
            .iter()
            .filter(|change| paths.may_hold_tests(&change.path) && !moved.contains(change.path.as_str()))
        {
            let read = |source: &Option<String>| {
                source.as_ref().map_or(Some(TestCode::default()), |source| paths.read(&change.path, source))
            };
            match read(&change.before).zip(read(&change.after)) {
                Some((before, after)) if before == after => continue,
                Some((before, after)) => {
                    let reworked = !after.keeps_support_of(&before)
                        || (after.tests == before.tests && change.before.is_some());
                    edits.support_changed |= reworked;
                    edits.changed.extend((reworked && change.after.is_some()).then(|| change.path.clone()));
                    old_tests.extend(before.tests);
                    new_tests.extend(after.tests);
                }
                None if !paths.contains(&change.path) => {}
                None => edits.whole_file(change),
            }
            edits.written.extend(change.after.is_some().then(|| change.path.clone()));
            edits.earlier += change.before.as_deref().unwrap_or_default();
        }
        let (old, new): (HashSet<_>, HashSet<_>) = (old_tests.iter().collect(), new_tests.iter().collect());
        edits.names = new.difference(&old).map(|test| test.name.clone()).collect();
        let mut shapes: Vec<_> = new
            .difference(&old)
            .filter(|test| old_tests.iter().all(|own| own.name != test.name))
            .map(|test| test.shape())
            .collect();
        for test in old_tests.iter().filter(|test| !new.contains(test)) {
            let twin = shapes
                .iter()
                .position(|shape| *shape == test.shape())
                .filter(|_| !edits.names.contains(&test.name));
            edits.renamed.extend(twin.map(|at| shapes.swap_remove(at)).map(|_| test.name.clone()));
            let list = if twin.is_some() || edits.names.contains(&test.name) {
                &mut edits.changed
            } else {
                &mut edits.removed
            };
            list.push(test.name.clone());
        }
        edits
    }

    fn whole_file(&mut self, change: &Change) {
        // A new data file can be a new case of an old, data-driven test.
        self.support_changed |= change.before.is_some() || !change.path.ends_with(".sh");
        if change.before.is_some() {
            if change.after.is_some() { &mut self.changed } else { &mut self.removed }
                .push(change.path.clone());
        }
    }

    /// Whether the earlier test with this id may now test something else.
    pub(super) fn touches(&self, id: &str) -> bool {
        self.support_changed || self.rewrites(id)
    }

    /// Whether the test with this id itself reads differently.
    pub(super) fn rewrites(&self, id: &str) -> bool {
        self.names.contains(own_name(id))
    }

    /// Whether the test with this id could have gone because of these edits.
    pub(super) fn explains_loss_of(&self, id: &str) -> bool {
        self.support_changed || self.earlier.contains(own_name(id))
    }
}

/// Both ends of every file that moved without a change.
pub(super) fn moved_files(changes: &[Change]) -> HashSet<&str> {
    let side = |content: fn(&Change) -> (&Option<String>, &Option<String>)| -> HashSet<&String> {
        changes
            .iter()
            .map(content)
            .filter(|(_, other)| other.is_none())
            .filter_map(|(own, _)| own.as_ref())
            .collect()
    };
    let (gone, new) =
        (side(|change| (&change.before, &change.after)), side(|change| (&change.after, &change.before)));
    let moved = |change: &&Change| match (&change.before, &change.after) {
        (Some(content), None) => new.contains(content),
        (None, Some(content)) => gone.contains(content),
        _ => false,
    };
    changes.iter().filter(moved).map(|change| change.path.as_str()).collect()
}
