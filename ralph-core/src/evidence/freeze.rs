//! What a builder may do to frozen tests.

use std::collections::{HashMap, HashSet};

use super::edits::{TestCode, moved_files};
use super::rust_items::InlineTests;
use super::tokens::{Syntax, TestBlock};
use super::{Change, TestPaths};

/// What a builder did to one file of frozen tests, beyond formatting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thaw {
    /// The file.
    pub path: String,
    /// Whether every frozen test is still there as it was. The change may then stay,
    /// provided that the tests pass without it too.
    pub only_adds: bool,
    /// The file with its tests put back, where that is not simply the frozen file.
    pub restored: Option<String>,
}

/// The files in `changes`, from the frozen tree to the builder's, in which frozen tests were touched.
///
/// A file of tests may move only if results come `per_test`, since nothing else shows that it still runs.
pub fn thaw(changes: &[Change], paths: &TestPaths, per_test: bool) -> Vec<Thaw> {
    let changes: Vec<Change> =
        changes.iter().filter(|change| paths.may_hold_tests(&change.path)).cloned().collect();
    let read = |change: &Change, source: &Option<String>| {
        source.as_ref().map_or(Some(TestCode::default()), |source| paths.read(&change.path, source))
    };
    let code: Vec<_> =
        changes.iter().map(|change| read(change, &change.before).zip(read(change, &change.after))).collect();
    let (moved, all) = (moved_files(&changes), AllTests::of(code.iter().flatten()));
    let thaw = |(change, code): (&Change, &Option<(TestCode, TestCode)>)| {
        let whole = |only_adds: bool| Thaw { path: change.path.clone(), only_adds, restored: None };
        match code {
            _ if paths.contains(&change.path) && moved.contains(change.path.as_str()) => {
                Some(whole(per_test))
            }
            _ if change.before.is_none() || change.before == change.after => None,
            Some((frozen, now)) if paths.contains(&change.path) => {
                let tokens =
                    |source: &Option<String>| Some(Syntax::of(&change.path)?.tokens(source.as_ref()?));
                let is_same = frozen == now
                    || tokens(&change.before).is_some_and(|before| Some(before) == tokens(&change.after));
                (!is_same).then(|| whole(all.only_adds(&change.path, frozen, now)))
            }
            Some((frozen, now)) => inline(change, frozen, now, &all),
            None => paths.contains(&change.path).then(|| whole(false)),
        }
    };
    changes.iter().zip(&code).filter_map(thaw).collect()
}

/// A Rust file that has code beside its tests. Those may follow their code to another file.
fn inline(change: &Change, frozen: &TestCode, now: &TestCode, all: &AllTests) -> Option<Thaw> {
    let left_with_its_code = now.tests.is_empty() && !frozen.tests.is_empty() && all.keeps(frozen, now);
    if left_with_its_code || *frozen == TestCode::default() {
        return None;
    }
    let (before, after) = (change.before.as_deref()?, change.after.as_deref().unwrap_or_default());
    let (old, new) = (InlineTests::of(before, false)?, InlineTests::of(after, false)?);
    let restored = change.after.is_some().then(|| new.replaced_in(after, &old, before));
    (frozen != now).then(|| Thaw {
        path: change.path.clone(),
        only_adds: all.only_adds(&change.path, frozen, now),
        restored,
    })
}

/// The tests of all the changed files.
struct AllTests<'a> {
    now: HashSet<&'a TestBlock>,
    /// For each name, how many more tests have it than before.
    gained: HashMap<&'a str, isize>,
}

impl<'a> AllTests<'a> {
    fn of(code: impl Iterator<Item = &'a (TestCode, TestCode)>) -> Self {
        let mut all = Self { now: HashSet::new(), gained: HashMap::new() };
        for (frozen, now) in code {
            all.now.extend(&now.tests);
            let counted =
                frozen.tests.iter().map(|test| (test, -1)).chain(now.tests.iter().map(|test| (test, 1)));
            counted.for_each(|(test, step)| *all.gained.entry(&test.name).or_default() += step);
        }
        all
    }

    /// Whether each frozen test is where it was, or has moved and left no namesake to be taken for it.
    fn keeps(&self, frozen: &TestCode, now: &TestCode) -> bool {
        let here: HashSet<&TestBlock> = now.tests.iter().collect();
        frozen.tests.iter().all(|test| {
            here.contains(test) || (self.now.contains(test) && self.gained[test.name.as_str()] <= 0)
        })
    }

    fn only_adds(&self, path: &str, frozen: &TestCode, now: &TestCode) -> bool {
        // In Python a later definition replaces an earlier one.
        let namesakes = |code: &TestCode, test: &TestBlock| {
            code.tests.iter().filter(|other| other.name == test.name).count()
        };
        let redefines = path.ends_with(".py")
            && frozen.tests.iter().any(|test| {
                self.gained[test.name.as_str()] > 0 && namesakes(now, test) > namesakes(frozen, test)
            });
        self.keeps(frozen, now) && !redefines && now.keeps_support_of(frozen)
    }
}
