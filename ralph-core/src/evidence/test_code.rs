//! The test code in one version of a file, with its formatting taken out.

use std::collections::HashSet;

use super::rust_items::InlineTests;
use super::sides::TestPaths;
use super::tokens::{Syntax, TestBlock};
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::Change;

#[derive(Default, PartialEq)]
pub struct TestCode {
    pub tests: Vec<TestBlock>,
    /// Helpers, fixtures and whatever else is test code.
    support: Vec<Vec<String>>,
    /// Sorted, because formatters and linters reorder and prune them.
    imports: Vec<String>,
}

/// The test code of one file, in two trees.
pub struct TestCodeChange {
    pub before: TestCode,
    pub after: TestCode,
}

impl TestCodeChange {
    /// `None` if the file's language cannot be read.
    pub fn read(change: &Change, paths: &TestPaths) -> Option<Self> {
        let read = |source: &Option<String>| match source {
            Some(source) => TestCode::read(&change.path, source, paths),
            None => Some(TestCode::default()),
        };
        Some(Self {
            before: read(&change.before)?,
            after: read(&change.after)?,
        })
    }

    /// Whether every helper and fixture is still there as it was, in the same order.
    pub fn keeps_support(&self) -> bool {
        let mut later = self.after.support.iter();
        let mut earlier = self.before.support.iter();
        earlier.all(|piece| later.any(|other| other == piece))
    }
}

impl TestCode {
    fn read(path: &ProjectPath, source: &str, paths: &TestPaths) -> Option<Self> {
        let mut code = if path.ends_with(".rs") {
            Self::of_rust(InlineTests::of(source, paths.contains(path))?)
        } else if source.starts_with('\0') {
            return None;
        } else {
            Self::of_other_language(Syntax::of(path)?, source)
        };
        code.imports
            .retain(|word| word.contains(char::is_alphanumeric));
        code.imports.sort();
        Some(code)
    }

    fn of_rust(inline: InlineTests) -> Self {
        let items = inline.items.into_iter();
        let (tests, support): (_, Vec<_>) = items.partition(|item| !item.name.is_empty());
        Self {
            tests,
            support: support.into_iter().map(|item| item.tokens).collect(),
            imports: inline.imports,
        }
    }

    fn of_other_language(syntax: Syntax, source: &str) -> Self {
        let (tests, rest) = syntax.split_tests(source);
        let import = regex!(
            r#"(?m)^(from [\w.]+ )?import (\([^)]*\)|[^;'"]*? from ['"][^'"]*['"]|[^;\n]*)"#
        );
        let imports = import.find_iter(&rest);
        let support = syntax.tokens(&import.replace_all(&rest, ""));
        Self {
            tests,
            support: support.into_iter().map(|token| vec![token]).collect(),
            imports: imports
                .flat_map(|import| syntax.tokens(import.as_str()))
                .collect(),
        }
    }
}

/// Both ends of every file that moved without a change.
pub fn moved_files<'a>(changes: &[&'a Change]) -> HashSet<&'a ProjectPath> {
    let mut deleted = HashSet::new();
    let mut added = HashSet::new();
    for change in changes {
        match (&change.before, &change.after) {
            (Some(content), None) => deleted.insert(content),
            (None, Some(content)) => added.insert(content),
            _ => continue,
        };
    }
    let has_moved = |change: &Change| match (&change.before, &change.after) {
        (Some(content), None) => added.contains(content),
        (None, Some(content)) => deleted.contains(content),
        _ => false,
    };
    changes
        .iter()
        .filter(|change| has_moved(change))
        .map(|change| &change.path)
        .collect()
}
