//! Which files are tests, which are only words, and which never land.

use std::convert::Infallible;

use ralph_core::ProjectPath;
use ralph_core::evidence::{NewFile, Patterns, TestPaths, is_code, may_land};

use crate::facts::task;

#[test]
fn tests_are_known_by_their_places_their_names_and_the_users_patterns() {
    let patterns = ["checks/", "/golden/*.txt"].map(String::from);
    let tests = TestPaths(Patterns::new(&patterns).unwrap());
    for (path, is_test) in [
        ("tests/a.sh", true),
        ("pkg/testdata/in.json", true),
        ("src/__mocks__/db.js", true),
        ("src/a.test.ts", true),
        ("a_test.go", true),
        ("app/test_views.py", true),
        ("src/parser/tests.rs", true),
        ("src/snapshots/a.snap", true),
        ("deep/checks/a.c", true),
        ("golden/a.txt", true),
        ("deep/golden/a.txt", false),
        ("tests/README.md", false),
        ("spec/design.md", false),
        ("src/contest.rs", false),
        ("latest/a.py", false),
    ] {
        assert_eq!(tests.contains(&path.into()), is_test, "{path}");
    }
}

#[test]
fn a_project_needs_more_than_prose_and_settings() {
    for (path, expected) in [
        ("main.py", true),
        ("docs/conf.py", true),
        ("README.md", false),
        ("LICENSE-MIT", false),
        (".github/workflows/ci.yml", false),
        ("ralph.toml", false),
    ] {
        assert_eq!(is_code(path), expected, "{path}");
    }
}

#[test]
fn a_task_about_docs_needs_no_test_if_it_changed_only_those() {
    for (title, changed, expected) in [
        ("Update the README", &["README.md"][..], true),
        ("Document the flags", &["docs/flags.md", "NOTES.md"], true),
        ("Update the README", &["README.md", "src/a.rs"], false),
        ("Update the docs", &["QUESTIONS.md"], false),
        ("Implement document upload", &["README.md"], false),
    ] {
        let task = task(title, &[]);
        let changed: Vec<ProjectPath> = changed.iter().map(|path| (*path).into()).collect();
        let only_docs = task.changed_only_docs(&changed, &TestPaths::default());
        assert_eq!(task.is_about_docs() && only_docs, expected, "{title}");
    }
}

#[test]
fn secrets_and_huge_files_never_land_unless_a_task_names_a_fixture() {
    let token = format!("ghp_{}", "0".repeat(36));
    let huge = 11 << 20;
    for (path, bytes, text, is_listed, expected) in [
        ("notes.txt", 5, "words", false, true),
        (".env.example", 4, "A=1", false, true),
        ("tests/.env", 4, "A=1", false, true),
        ("tests/key.txt", 40, &token, true, true),
        (".env", 4, "A=1", true, false),
        ("notes.txt", 40, &token, true, false),
        ("tests/key.txt", 40, &token, false, false),
        ("tests/big.bin", huge, "", true, false),
    ] {
        let file = NewFile {
            path: &path.into(),
            bytes,
            is_listed,
        };
        let read = || Ok::<_, Infallible>(text.to_owned());
        assert_eq!(
            may_land(&file, &TestPaths::default(), read),
            Ok(expected),
            "{path}"
        );
    }
}
