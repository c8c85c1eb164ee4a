//! Which files are tests, what the tests phase did to them, and what a builder may do to them afterwards.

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
    fn read(&self, path: &str, source: &str) -> Option<TestCode> {
        if path.ends_with(".rs") {
            let (named, rest): (_, Vec<_>) = InlineTests::of(source, self.contains(path))?
                .items
                .into_iter()
                .partition(|item| !item.name.is_empty());
            return Some(TestCode {
                tests: named,
                support: rest.into_iter().map(|item| item.tokens).collect(),
            });
        }
        let syntax = Syntax::of(path).filter(|_| !source.starts_with('\0'))?;
        let (tests, rest) = syntax.split_tests(source);
        Some(TestCode { tests, support: syntax.tokens(&rest).into_iter().map(|token| vec![token]).collect() })
    }
}

#[derive(Default, PartialEq)]
struct TestCode {
    tests: Vec<TestBlock>,
    support: Vec<Vec<String>>,
}

impl TestCode {
    fn keeps_support_of(&self, earlier: &Self) -> bool {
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
        for test in old_tests.iter().filter(|test| !new.contains(test)) {
            if edits.names.contains(&test.name) { &mut edits.changed } else { &mut edits.removed }
                .push(test.name.clone());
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
        self.support_changed || self.names.contains(own_name(id))
    }

    /// Whether the test with this id could have gone because of these edits.
    pub(super) fn explains_loss_of(&self, id: &str) -> bool {
        self.support_changed || self.earlier.contains(own_name(id))
    }
}

/// Both ends of every file that moved without a change.
fn moved_files(changes: &[Change]) -> HashSet<&str> {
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

/// What a builder did to one file of frozen tests, beyond formatting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thaw {
    /// The file.
    pub path: String,
    /// Whether every frozen test is still there as it was. The file may then stay,
    /// provided that the tests pass without the additions too.
    pub only_adds: bool,
    /// The file with its tests put back, where that is not simply the frozen file.
    pub restored: Option<String>,
}

/// The files in `changes`, from the frozen tree to the builder's, in which frozen tests were touched.
pub fn thaw(changes: &[Change], paths: &TestPaths) -> Vec<Thaw> {
    let changes: Vec<Change> =
        changes.iter().filter(|change| paths.may_hold_tests(&change.path)).cloned().collect();
    let moved = moved_files(&changes);
    let now: Vec<_> = changes
        .iter()
        .map(|change| {
            change.after.as_ref().map_or(Some(TestCode::default()), |after| paths.read(&change.path, after))
        })
        .collect();
    let in_any_file: HashSet<&TestBlock> = now.iter().flatten().flat_map(|code| &code.tests).collect();
    let thaw = |(change, now): (&Change, &Option<TestCode>)| {
        let before = change.before.as_ref().filter(|_| !moved.contains(change.path.as_str()))?;
        let (path, after) = (change.path.clone(), change.after.as_deref().unwrap_or_default());
        let is_inline = !paths.contains(&path);
        let (Some(frozen), Some(now)) = (paths.read(&path, before), now) else {
            return (!is_inline && change.before != change.after).then_some(Thaw {
                path,
                only_adds: false,
                restored: None,
            });
        };
        let kept = frozen.tests.iter().all(|test| in_any_file.contains(test));
        let left_with_its_tests = kept && now.tests.is_empty() && !frozen.tests.is_empty();
        if left_with_its_tests || (is_inline && frozen == TestCode::default()) {
            return None;
        }
        let redefined = path.ends_with(".py")
            && frozen.tests.iter().any(|test| {
                let namesakes =
                    |code: &TestCode| code.tests.iter().filter(|other| other.name == test.name).count();
                namesakes(now) > namesakes(&frozen)
            });
        let only_adds = kept && !redefined && now.keeps_support_of(&frozen);
        let imports = |source: &str| -> Vec<String> {
            let mut words: Vec<_> = regex!(r"\buse [^;]*;")
                .find_iter(source)
                .flat_map(|import| regex!(r"\w+").find_iter(import.as_str()))
                .map(|word| word.as_str().into())
                .collect();
            words.sort();
            words
        };
        if !is_inline {
            let same = frozen == *now && (!path.ends_with(".rs") || imports(before) == imports(after));
            return (!same).then_some(Thaw { path, only_adds, restored: None });
        }
        let (old, new) = (InlineTests::of(before, false)?, InlineTests::of(after, false)?);
        let same =
            frozen == *now && imports(&old.source(before).concat()) == imports(&new.source(after).concat());
        let restored = change.after.is_some().then(|| new.replaced_in(after, &old, before));
        (!same).then_some(Thaw { path, only_adds, restored })
    };
    changes.iter().zip(&now).filter_map(thaw).collect()
}
