//! Which files are tests, which are only words, and which never land.

use ralph_core::evidence::{
    AddedSecret, Patterns, Sides, TestPaths, WrittenFile, is_code, objection_to,
};

use crate::task::Task;

#[test]
fn tests_are_known_by_their_places_their_names_and_the_users_patterns() {
    let patterns = ["checks/", "/golden/*.txt"].map(String::from);
    let tests = TestPaths(Patterns::new(&patterns).unwrap());
    for (path, is_test) in [
        ("tests/a.sh", true),
        ("pkg/testdata/in.json", true),
        ("src/__mocks__/db.js", true),
        ("src/a.test.ts", true),
        ("Shop.Tests/One.cs", true),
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

/// The later version of a file with the earlier one's judge. `None` if the judge is the same.
fn with_earlier_judge(check: &str, path: &str, earlier: &str, later: &str) -> Option<String> {
    let task =
        Task::new(check, &format!("{path} <- {earlier}")).edit(&format!("{path} <- {later}"));
    let sides = Sides::new(&task.lab, &task.rules, &task.work).unwrap();
    let changes = sides
        .judge_changes(&task.work.base, &task.work.head)
        .unwrap();
    let text = task
        .lab
        .files(&sides.undo(&task.work.head, &changes).unwrap())
        .remove(path);
    text.filter(|_| !changes.is_empty())
        .map(|text| text.split_whitespace().collect())
}

#[test]
fn of_a_file_that_is_both_only_the_judge_is_taken() {
    let package = r#"{"scripts": {"test": "a"}, "version": "1"}"#;
    let rust = "fn a() {} #[test] fn t() { 1 }";
    for (path, earlier, later, expected) in [
        (
            "package.json",
            package,
            r#"{"scripts": {"test": "a", "start": "b"}, "version": "2"}"#,
            None,
        ),
        (
            "package.json",
            package,
            r#"{"exports": {"z": 1, "a": 2}, "jest": {}, "scripts": {"test": "b", "pretest": "c"}}"#,
            Some(r#"{"exports":{"z":1,"a":2},"scripts":{"test":"a"}}"#),
        ),
        (
            "pyproject.toml",
            "[project]; a = 1; [tool.mypy]; b = 1",
            "[tool.mypy]; b = 1; [project]; a = 2",
            None,
        ),
        (
            "pyproject.toml",
            "[project]; a = 1; [tool.mypy]; b = 1",
            "[project]; a = 2",
            Some("[project]a=2[tool.mypy]b=1"),
        ),
        (
            "Cargo.toml",
            "[lib]; name = 'a'",
            "[lib]; name = 'b'; test = false",
            Some("[lib]name=\"b\""),
        ),
        ("src/a.rs", rust, "fn b() {} #[test] fn t() { 1 }", None),
        (
            "src/a.rs",
            rust,
            "fn b() {} #[test] fn t() { 2 }",
            Some("fnb(){}#[test]fnt(){1}"),
        ),
        // What cannot be split is taken whole.
        ("Cargo.toml", "a = 1", "a =", Some("a=1")),
        ("src/a.rs", "// too large", "fn b() {}", Some("//toolarge")),
        ("Makefile", "a", "b", Some("a")),
        ("vite.config.ts", "a", "b", Some("a")),
        ("boot.js", "a", "b", Some("a")),
        ("src/main.js", "a", "b", None),
    ] {
        let found = with_earlier_judge("node --require ./boot.js --test", path, earlier, later);
        assert_eq!(found.as_deref(), expected, "{path}: {later}");
    }
}

#[test]
fn inline_tests_that_follow_their_code_have_not_changed() {
    let source = "fn a() {} #[test] fn t() { 1 }";
    let task = Task::new("pytest", &format!("src/a.rs <- {source}"))
        .edit(&format!("-src/a.rs | src/b.rs <- {source}"));
    let sides = Sides::new(&task.lab, &task.rules, &task.work).unwrap();
    assert_eq!(
        sides
            .judge_changes(&task.work.base, &task.work.head)
            .unwrap(),
        []
    );
}

#[test]
fn secrets_and_huge_files_never_land_unless_a_task_names_a_fixture() {
    let (token, own) = (Some(AddedSecret::ByItsForm), Some(AddedSecret::OfTheUser));
    let huge = 11 << 20;
    for (path, is_new, bytes, adds, is_listed, expected) in [
        ("notes.txt", true, 5, None, false, true),
        (".env.example", true, 4, None, false, true),
        (".envrc", true, 9, None, false, true),
        ("tests/.env", true, 4, None, false, true),
        ("tests/key.txt", true, 40, token, true, true),
        (".env", false, 4, None, false, true),
        ("big.bin", false, huge, None, false, true),
        (".env", true, 4, None, true, false),
        ("notes.txt", true, 40, token, true, false),
        ("notes.txt", false, 40, token, true, false),
        ("tests/key.txt", true, 40, token, false, false),
        ("tests/key.txt", true, 40, own, true, false),
        ("tests/big.bin", true, huge, None, true, false),
    ] {
        let file = WrittenFile {
            path: &path.into(),
            is_new,
            bytes,
            is_listed,
            adds,
        };
        assert_eq!(
            objection_to(&file, &TestPaths::default()).is_none(),
            expected,
            "{file:?}"
        );
    }
}

#[test]
fn what_a_runners_settings_load_is_a_part_of_the_judge() {
    for settings in [
        r#"package.json <- {"jest": {"setupFilesAfterEnv": ["<rootDir>/src/boot.js"]}}"#,
        "vite.config.ts <- export default {test: {setupFiles: './src/boot.js'}}",
    ] {
        let task = Task::new("npm test", settings).edit("src/boot.js <- x | src/main.js <- x");
        let sides = Sides::new(&task.lab, &task.rules, &task.work).unwrap();
        let changes = sides
            .judge_changes(&task.work.base, &task.work.head)
            .unwrap();
        assert_eq!(
            Vec::from_iter(changes.iter().map(|change| &change.path)),
            ["src/boot.js"]
        );
    }
}
