//! A builder may format frozen tests and add to them, but not edit them.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, FrozenEdit, Guard, Patterns, TaskScope, TestPaths};
use ralph_core::tree::Change;

use crate::facts::{PYTHON, change, planned, red, task};

const RUST: &str = "fn f() -> u8 { 0 }

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn one() { assert_eq!(f(), 1); }
}
";
const SCRIPT: &str = "import { f } from './m';
it('works', () => {
  expect(f('a')).toEqual([1, 2]);
});
";

#[derive(Debug, PartialEq)]
enum Fate {
    Stays,
    /// It stays if the frozen tests pass without it too.
    OnlyAdds,
    PutBack,
}
use Fate::{OnlyAdds, PutBack, Stays};

fn frozen_edits(task: &TaskScope, basis: &Basis, changes: &[Change]) -> Vec<FrozenEdit> {
    let guard = Guard {
        task,
        basis,
        tests: &TestPaths::default(),
        protected: &Patterns::default(),
        plan_paths: &[],
        definitions: None,
    };
    if !guard.has_frozen_tests() {
        return vec![];
    }
    guard.frozen_edits(changes)
}

fn fate(task: &TaskScope, basis: &Basis, changes: &[Change]) -> Fate {
    match frozen_edits(task, basis, changes).first() {
        None => Stays,
        Some(edit) if edit.only_adds => OnlyAdds,
        Some(_) => PutBack,
    }
}

#[track_caller]
fn assert_fates(path: &str, before: &str, rows: Vec<(String, Fate)>) {
    for (after, expected) in rows {
        let changes = [change(path, before, &after)];
        let fate = fate(&task("Build", &[]), &red(&["one"]), &changes);
        assert_eq!(fate, expected, "{after}");
    }
}

#[test]
fn in_rust() {
    let rows = vec![
        (RUST.replace("{ 0 }", "{ 1 }"), Stays),
        (RUST.replace("f(), 1)", "\n f(),\n 1,\n)"), Stays),
        (
            RUST.replace("#[test]", "#[test] fn two() {}\n#[test]"),
            OnlyAdds,
        ),
        (
            RUST.replace("super::*;", "super::*; use crate::fake::f;"),
            OnlyAdds,
        ),
        (RUST.replace("f(), 1", "f(), 0"), PutBack),
        (RUST.replace("#[test]", "#[test] #[ignore]"), PutBack),
        (RUST.replace("cfg(test)", "cfg(any())"), PutBack),
    ];
    assert_fates("src/lib.rs", RUST, rows);
}

#[test]
fn in_python() {
    let formatted = PYTHON
        .replace("('a b')", "(\n  \"a b\",\n    )")
        .replace("    assert", "\tassert");
    let rows = vec![
        (formatted, Stays),
        (
            format!("import os\n{PYTHON}\ndef test_more():\n    pass\n"),
            OnlyAdds,
        ),
        (PYTHON.replace("import m\n", ""), OnlyAdds),
        (format!("{PYTHON}\ndef test_old():\n    pass\n"), PutBack),
        (PYTHON.replace("a b", "ab"), PutBack),
        (PYTHON.replace("(1,)", "(1)"), PutBack),
        (
            PYTHON.replace("    assert", "    return\n    assert"),
            PutBack,
        ),
    ];
    assert_fates("tests/test_m.py", PYTHON, rows);
}

#[test]
fn in_javascript() {
    let formatted = SCRIPT
        .replace('\'', "\"")
        .replace(';', "")
        .replace("[1, 2]", "[\n    1,\n    2,\n  ]");
    let rows = vec![
        (formatted, Stays),
        (SCRIPT.replace("it(", "it.skip("), PutBack),
    ];
    assert_fates("m.test.js", SCRIPT, rows);

    let prettier = "a();\nit('b', (x) => c({ k: 1 }));\n".to_owned();
    assert_fates(
        "m.test.js",
        "a(); it('b', x => c({ 'k': 1 }))",
        vec![(prettier, Stays)],
    );
}

#[test]
fn in_other_files() {
    assert_fates("tests/data.json", "[1]", vec![("[ 1 ]".into(), PutBack)]);
    assert_fates("src/snapshots/a.snap", "", vec![("new".into(), Stays)]);
    assert_fates("tests/a.sh", "false\n", vec![(String::new(), PutBack)]);
    assert_fates("conftest.py", "", vec![("import fake\n".into(), OnlyAdds)]);
    assert_fates("vite.config.ts", "a", vec![("b".into(), OnlyAdds)]);
}

#[test]
fn inline_tests_are_put_back_without_the_code_beside_them() {
    let edits = |changes: &[Change]| frozen_edits(&task("Build", &[]), &red(&["one"]), changes);
    let built = RUST.replace("{ 0 }", "{ 7 }");
    let edited = edits(&[change("a.rs", RUST, &built.replace("f(), 1", "f(), 7"))]);
    assert_eq!(edited[0].restored.as_ref(), Some(&built));

    let moved = edits(&[change("a.rs", RUST, ""), change("b/mod.rs", "", &built)]);
    assert_eq!(moved, []);
}

#[test]
fn a_file_of_tests_may_move_only_if_each_test_is_reported() {
    let moved = [
        change("tests/a.sh", "true\n", ""),
        change("tests/off/a.sh", "", "true\n"),
    ];
    assert_eq!(fate(&task("Build", &[]), &red(&["one"]), &moved), OnlyAdds);
    assert_eq!(fate(&task("Build", &[]), &red(&[]), &moved), PutBack);
}

#[test]
fn a_chore_edits_only_the_tests_that_it_names() {
    let edit = [change("tests/data.json", "[1]", "[2]")];
    for (task, basis, expected) in [
        (task("Refresh", &[]), planned(Kind::Chore), PutBack),
        (
            task("Refresh", &["tests/data.json"]),
            planned(Kind::Chore),
            Stays,
        ),
        (
            task("Refresh `data.json`", &[]),
            planned(Kind::Chore),
            Stays,
        ),
        (
            task("Refresh", &["tests/data.json"]),
            red(&["one"]),
            PutBack,
        ),
        (task("Refresh", &[]), planned(Kind::Refactor), Stays),
    ] {
        assert_eq!(fate(&task, &basis, &edit), expected, "{task:?}");
    }
}
