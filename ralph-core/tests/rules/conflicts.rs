//! A resolved conflict has no markers, and keeps both sides' assertions.

use ralph_core::evidence::{
    CONFLICT_LIST, ConflictedTest, TestPaths, judge_conflicted_test, judge_resolution,
};

use crate::facts::{change, verdict};

const MARKED: &str = "<<<<<<< ours\nassert a\n=======\nassert b\n>>>>>>> theirs\n";

#[test]
fn markers_and_the_list_of_conflicts_never_land() {
    // The second column is what git counted, for a file that had a conflict.
    for (change, gained_markers, expected) in [
        (change("src/a.py", "x\n", "y\n"), None, "ok"),
        (
            change("src/a.py", "x\n", MARKED),
            None,
            "ConflictMarkersLeft",
        ),
        (
            change("docs/merging.md", MARKED, &format!("{MARKED}more\n")),
            None,
            "ok",
        ),
        (change("tests/conflict.txt", "", MARKED), None, "ok"),
        (
            change("tests/test_a.py", "x\n", MARKED),
            Some(true),
            "ConflictMarkersLeft",
        ),
        (
            change("large.bin", "\0old", "\0new"),
            Some(true),
            "ConflictMarkersLeft",
        ),
        (change("large.bin", "\0old", "\0new"), Some(false), "ok"),
        (
            change(CONFLICT_LIST, "", "logo.png\n"),
            Some(false),
            "ConflictListLeft",
        ),
    ] {
        let judged = judge_resolution(&change, gained_markers, &TestPaths::default());
        assert_eq!(verdict(&judged), expected, "{change:?}");
    }
}

#[test]
fn both_sides_assertions_survive_unless_both_changed_the_same_one() {
    for (ancestor, resolved, expected) in [
        ("", "assert a\nassert b\n", "ok"),
        ("", "assert  b\n  assert a\n", "ok"),
        ("", "assert a\n", "AssertionLost"),
        ("", "", "AssertionLost"),
        ("assert old\n", "assert a_and_b\n", "ok"),
    ] {
        let file = ConflictedTest {
            path: &"tests/test_a.py".into(),
            ancestor,
            merged: MARKED,
            resolved,
        };
        assert_eq!(
            verdict(&judge_conflicted_test(&file)),
            expected,
            "{resolved:?}"
        );
    }
}
