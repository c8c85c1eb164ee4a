//! Whether a conflict was resolved, and resolved without dropping either side's tests.

use crate::evidence::refusal::{CONFLICT_LIST, Refusal};
use crate::evidence::sides::TestPaths;
use crate::ids::RepoPath;
use crate::regex;
use crate::tree::Change;

/// Judges one changed file. For a file that had a conflict, `gained_markers` is what git counted,
/// since git also merges files that are too large to read here or are not UTF-8.
pub fn judge_resolution(
    change: &Change,
    gained_markers: Option<bool>,
    tests: &TestPaths,
) -> Result<(), Refusal> {
    if change.path == CONFLICT_LIST && change.before.is_none() {
        return Err(Refusal::ConflictListLeft);
    }
    let has_markers = gained_markers.unwrap_or_else(|| {
        // A fixture may be about conflicts.
        markers(change.text_after()) > markers(change.text_before())
            && !tests.contains(&change.path)
    });
    if has_markers {
        return Err(Refusal::ConflictMarkersLeft(change.path.clone()));
    }
    Ok(())
}

fn markers(text: &str) -> usize {
    text.lines()
        .filter(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> "))
        .count()
}

/// A file of tests that had a conflict. A version in which it does not exist is empty.
#[derive(Debug)]
pub struct ConflictedTest<'a> {
    /// The file.
    pub path: &'a RepoPath,
    /// Its text where both sides started.
    pub ancestor: &'a str,
    /// Its text as git merged it, with markers.
    pub merged: &'a str,
    /// Its text after the repair.
    pub resolved: &'a str,
}

/// Both sides' assertions must survive, except in a conflict where both changed the same one.
pub fn judge_conflicted_test(file: &ConflictedTest<'_>) -> Result<(), Refusal> {
    let both_changed_one = missing_assertion(file.ancestor, file.merged).is_some();
    let required = if both_changed_one {
        regex!(r"(?ms)^<<<<<<< .*?^>>>>>>> ").replace_all(file.merged, "")
    } else {
        file.merged.into()
    };
    match missing_assertion(&required, file.resolved) {
        Some(line) => Err(Refusal::AssertionLost {
            path: file.path.clone(),
            line: line.trim().to_owned(),
        }),
        None => Ok(()),
    }
}

fn missing_assertion<'a>(from: &'a str, within: &str) -> Option<&'a str> {
    let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
    let within = without_spaces(within);
    let assertion = regex!(r"assert|expect|t\.(Error|Fatal)|\bgrep |^\s*(\[|test) ");
    from.lines()
        .find(|line| assertion.is_match(line) && !within.contains(&without_spaces(line)))
}
