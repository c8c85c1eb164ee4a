//! What defines a check cannot be weakened, but ordinary work goes on.

use std::collections::BTreeMap;

use ralph_core::checklist::Kind;
use ralph_core::checks::Check;
use ralph_core::evidence::{Basis, Guard, Patterns, TaskScope, TestPaths};
use ralph_core::tree::Change;

use crate::facts::{change, planned, red, task};

const PACKAGE: &str =
    r#"{"scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"}, "dependencies": {}}"#;
const MAKEFILE: &str =
    "OBJS = a.o\nRUN = pytest\ntest: lint\n\t$(RUN) -q\nlint:\n\tsh scripts/lint.sh\n";

#[derive(Debug, PartialEq)]
enum Fate {
    Stays,
    /// It stays, and the task's tests must then still fail without its code.
    Redefines,
    PutBack,
}
use Fate::{PutBack, Redefines, Stays};

fn project() -> BTreeMap<&'static str, &'static str> {
    BTreeMap::from([
        ("package.json", PACKAGE),
        ("Makefile", MAKEFILE),
        ("scripts/lint.sh", "ruff check\n"),
        ("test.sh", "set -e\npython app.py\nsh tests/a.sh\n"),
        ("app.py", "pass"),
        ("Cargo.toml", "[dependencies]\n"),
        ("pyproject.toml", "[project]\nname = 'a'\n"),
    ])
}

fn rewritten(path: &str, text: &str) -> Change {
    change(path, project().get(path).unwrap_or(&""), text)
}

fn appended(path: &str, more: &str) -> Change {
    rewritten(path, &format!("{}{more}", project()[path]))
}

/// The task also adds the test `tests/b.sh`.
fn fate(task: &TaskScope, basis: &Basis, edit: &Change) -> Fate {
    let checks = ["npm test", "make test", "sh test.sh"].map(Check::new);
    let guard = Guard {
        task,
        basis,
        tests: &TestPaths::default(),
        protected: &Patterns::new(&["vendor".into()]).unwrap(),
        plan_paths: &["PRD.md".into()],
        definitions: Some(Guard::find_definitions(&checks, task, &project())),
    };
    let mut edit = edit.clone();
    if !guard.needs_text_of(&edit.path) {
        edit.after = Some("\0a hash".into());
    }
    let protection = guard.protect(&[edit, change("tests/b.sh", "", "true\n")]);
    match (protection.put_back.len(), protection.redefined.len()) {
        (0, 0) => Stays,
        (0, 1) => Redefines,
        (1, 0) => PutBack,
        _ => panic!("{protection:?}"),
    }
}

#[track_caller]
fn assert_fates(rows: Vec<(Change, Fate)>) {
    for (edit, expected) in rows {
        let fate = fate(&task("Build", &[]), &red(&["new"]), &edit);
        assert_eq!(fate, expected, "{edit:?}");
    }
}

#[test]
fn in_package_json_and_javascript_settings() {
    let package = |from, to| rewritten("package.json", &PACKAGE.replace(from, to));
    let vitest = |test| {
        rewritten(
            "vitest.config.ts",
            &format!("export default {{ test: {test} }}"),
        )
    };
    assert_fates(vec![
        (package("jest", "true"), PutBack),
        (package(r#""dev""#, r#""pretest""#), PutBack),
        (package("{}", r#"{"a": "1"}"#), Stays),
        (package("vite", "next"), Stays),
        (vitest("{ environment: 'jsdom' }"), Stays),
        (vitest("{ exclude: ['a'] }"), PutBack),
        (rewritten(".eslintrc.json", "{}"), PutBack),
    ]);
}

#[test]
fn in_makefiles_and_scripts() {
    let makefile = |from, to| rewritten("Makefile", &MAKEFILE.replace(from, to));
    assert_fates(vec![
        (makefile("\t$(RUN)", "\t-$(RUN)"), PutBack),
        (makefile("pytest", "true"), PutBack),
        (makefile("test: lint", "test:"), PutBack),
        (appended("Makefile", "test:\n\ttrue\n"), PutBack),
        (makefile("a.o", "a.o b.o"), Stays),
        (appended("Makefile", "docs:\n\tmdbook build\n"), Stays),
        (rewritten("scripts/lint.sh", "true\n"), PutBack),
        (appended("test.sh", "exit 0 # tests/b.sh\n"), PutBack),
        (appended("test.sh", "sh tests/b.sh\n"), Stays),
        (rewritten("app.py", "print(1)"), Stays),
    ]);
}

#[test]
fn in_rust_and_python_settings() {
    let pytest = |setting| {
        appended(
            "pyproject.toml",
            &format!("[tool.pytest.ini_options]\n{setting}\n"),
        )
    };
    assert_fates(vec![
        (appended("Cargo.toml", "itoa = '1'\n"), Stays),
        (appended("Cargo.toml", "[lib]\ntest = false\n"), PutBack),
        (
            rewritten(".cargo/config.toml", "[target.x]\nrunner = 'true'\n"),
            PutBack,
        ),
        (
            appended("pyproject.toml", "dependencies = ['six']\n"),
            Stays,
        ),
        (pytest("addopts = '-k no'"), PutBack),
        (pytest("asyncio_mode = 'auto'"), Stays),
        (
            rewritten(
                "conftest.py",
                "def pytest_runtest_makereport(item):\n    pass\n",
            ),
            PutBack,
        ),
        (
            rewritten("conftest.py", "@pytest.fixture\ndef db(): pass\n"),
            Stays,
        ),
    ]);
}

#[test]
fn a_task_may_change_a_check_only_as_its_stated_job() {
    let script = rewritten("test.sh", "true\n");
    let manifest = appended("Cargo.toml", "[lib]\ntest = false\n");
    let settings = rewritten("ralph.toml", "jobs = 1\n");
    let chore = planned(Kind::Chore);
    for (task, basis, edit, expected) in [
        (
            task("Speed up `test.sh`.", &[]),
            red(&[]),
            &script,
            Redefines,
        ),
        (task("Build", &["test.sh"]), red(&[]), &script, Redefines),
        (task("Build", &["Cargo.toml"]), red(&[]), &manifest, PutBack),
        (
            task("Tidy", &["Cargo.toml"]),
            chore.clone(),
            &manifest,
            Redefines,
        ),
        (task("Tidy", &[]), chore.clone(), &settings, PutBack),
        (task("Tidy", &["ralph.toml"]), chore, &settings, Stays),
    ] {
        assert_eq!(fate(&task, &basis, edit), expected, "{task:?}");
    }
}

#[test]
fn no_task_may_change_the_plan_a_submodule_or_a_protected_path() {
    let submodule = Change {
        is_submodule: true,
        ..rewritten("theirs", "a commit")
    };
    for edit in [
        rewritten("PRD.md", "- [x]"),
        rewritten("a/vendor/lib.sh", "mine"),
        submodule,
    ] {
        let names_it = task(&format!("Edit {}", edit.path), &[&edit.path]);
        assert_eq!(fate(&names_it, &planned(Kind::Chore), &edit), PutBack);
    }
}
