//! What a builder may do to frozen tests.

use std::collections::{HashMap, HashSet};

use super::rust_items::InlineTests;
use super::sides::TestPaths;
use super::test_code::{TestCode, TestCodeChange, moved_files};
use super::tokens::{Syntax, TestBlock};
use crate::ids::ProjectPath;
use crate::tree::Change;

/// What a builder did to one file of frozen tests, beyond formatting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrozenEdit {
    /// The file.
    pub path: ProjectPath,
    /// Whether every frozen test is still there as it was. The change may then stay,
    /// provided that the tests pass without it too.
    pub only_adds: bool,
    /// The file with its tests put back, where that is not simply the frozen file.
    pub restored: Option<String>,
}

impl FrozenEdit {
    pub(super) fn whole_file(change: &Change, only_adds: bool) -> Self {
        Self {
            path: change.path.clone(),
            only_adds,
            restored: None,
        }
    }
}

/// The files in `changes`, from the frozen tree to the builder's, whose frozen tests were touched.
///
/// A file of tests may move only if results come test by test, since nothing else shows that it
/// still runs.
pub(super) fn frozen_edits(
    changes: &[Change],
    paths: &TestPaths,
    is_per_test: bool,
) -> Vec<FrozenEdit> {
    let mut changes: Vec<&Change> = changes.iter().collect();
    changes.retain(|change| paths.may_hold_tests(&change.path));
    let moved = moved_files(&changes);
    let code: Vec<Option<TestCodeChange>> = changes
        .iter()
        .map(|change| TestCodeChange::read(change, paths))
        .collect();
    let all = AllTests::of(code.iter().flatten());

    let mut edits = vec![];
    for (change, code) in changes.iter().zip(&code) {
        let is_test_file = paths.contains(&change.path);
        let edit = match code {
            _ if is_test_file && moved.contains(&change.path) => {
                Some(FrozenEdit::whole_file(change, is_per_test))
            }
            _ if change.before.is_none() || change.before == change.after => None,
            Some(code) if is_test_file => edit_of_test_file(change, code, &all),
            Some(code) => edit_of_inline_tests(change, code, &all),
            None if is_test_file => Some(FrozenEdit::whole_file(change, false)),
            None => None,
        };
        edits.extend(edit);
    }
    edits
}

fn edit_of_test_file(change: &Change, code: &TestCodeChange, all: &AllTests) -> Option<FrozenEdit> {
    let has_same_tokens = change.is_edit()
        && Syntax::of(&change.path)
            .is_some_and(|syntax| !change.differs_in(|text| syntax.tokens(text)));
    if code.before == code.after || has_same_tokens {
        return None;
    }
    let only_adds = all.only_adds(&change.path, code);
    Some(FrozenEdit::whole_file(change, only_adds))
}

/// For a Rust file that has code beside its tests. Those may follow their code to another file.
fn edit_of_inline_tests(
    change: &Change,
    code: &TestCodeChange,
    all: &AllTests,
) -> Option<FrozenEdit> {
    let left_with_their_code =
        code.after.tests.is_empty() && !code.before.tests.is_empty() && all.keeps(code);
    if left_with_their_code || code.before == TestCode::default() || code.before == code.after {
        return None;
    }
    let frozen = InlineTests::of(change.text_before(), false)?;
    let edited = InlineTests::of(change.text_after(), false)?;
    let restore = |source: &String| edited.replaced_in(source, &frozen, change.text_before());
    Some(FrozenEdit {
        path: change.path.clone(),
        only_adds: all.only_adds(&change.path, code),
        restored: change.after.as_ref().map(restore),
    })
}

/// The tests of all the changed files.
#[derive(Default)]
struct AllTests<'a> {
    now: HashSet<&'a TestBlock>,
    /// For each name, how many more tests have it than before.
    gained: HashMap<&'a str, isize>,
}

impl<'a> AllTests<'a> {
    fn of(files: impl Iterator<Item = &'a TestCodeChange>) -> Self {
        let mut all = Self::default();
        for code in files {
            for test in &code.before.tests {
                *all.gained.entry(&test.name).or_default() -= 1;
            }
            for test in &code.after.tests {
                *all.gained.entry(&test.name).or_default() += 1;
                all.now.insert(test);
            }
        }
        all
    }

    fn gained_a_namesake(&self, test: &TestBlock) -> bool {
        self.gained[test.name.as_str()] > 0
    }

    /// Whether each frozen test is where it was, or has moved and left no namesake behind.
    fn keeps(&self, code: &TestCodeChange) -> bool {
        let here: HashSet<&TestBlock> = code.after.tests.iter().collect();
        let has_moved = |test| self.now.contains(test) && !self.gained_a_namesake(test);
        let mut frozen = code.before.tests.iter();
        frozen.all(|test| here.contains(test) || has_moved(test))
    }

    fn only_adds(&self, path: &ProjectPath, code: &TestCodeChange) -> bool {
        let namesakes = |code: &TestCode, test: &TestBlock| {
            let tests = code.tests.iter();
            tests.filter(|other| other.name == test.name).count()
        };
        // In Python a later definition replaces an earlier one.
        let is_redefined = |test: &TestBlock| {
            self.gained_a_namesake(test)
                && namesakes(&code.after, test) > namesakes(&code.before, test)
        };
        let redefines = path.ends_with(".py") && code.before.tests.iter().any(is_redefined);
        self.keeps(code) && !redefines && code.keeps_support()
    }
}
