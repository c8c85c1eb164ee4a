//! Reading real runners' output, and the rules that keep it meaningful.

use std::collections::BTreeMap;

use ralph_core::evidence::*;

fn results(fixture: &str) -> TestResults {
    let text =
        std::fs::read_to_string(format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut transcript = Transcript::default();
    text.lines().filter(|_| fixture.ends_with(".txt")).for_each(|line| transcript.line(line));
    let mut results = transcript.finish();
    if !fixture.ends_with(".txt") {
        read_report(&text, "/project", &mut results);
    }
    results
}

#[test]
fn each_runner_is_read_test_by_test() {
    let fixtures = "cargo-test.txt cargo-build-error.txt nextest.txt go-test.txt pytest.xml pytest-import-error.xml vitest.xml jest.json node.xml";
    let describe = |fixture: &str| {
        let results = results(fixture);
        let tests: String = results.iter().map(|(id, status)| format!("  {status:?} {id}\n")).collect();
        format!("{fixture}\n{tests}  broken: {:?}\n", results.broken)
    };
    insta::assert_snapshot!(fixtures.split(' ').map(describe).collect::<String>());
}

/// Tests are written `+passed -failed ?skipped`.
fn suite(tests: &str) -> Suite {
    let mut results = TestResults::default();
    for (mark, name) in tests.split_whitespace().map(|test| test.split_at(1)) {
        results.record(
            name.split('/'),
            [("+", Status::Passed), ("-", Status::Failed)]
                .into_iter()
                .find(|(own, _)| *own == mark)
                .map_or(Status::Skipped, |(_, status)| status),
        );
    }
    let exit = Exit::Code(results.any(Status::Failed).into());
    Suite(vec![CheckRun {
        command: "pytest".into(),
        is_runner: true,
        has_later_steps: false,
        exit,
        results,
        output: String::new(),
    }])
}

fn change(path: &str, before: &str, after: &str) -> Change {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Change { path: path.into(), before: text(before), after: text(after) }
}

const PYTHON: &str = "import m\n\ndef test_old():\n    assert m.f('a b') == (1,)\n";

#[test]
fn red_is_a_new_or_changed_test_that_ran_and_failed() {
    let edits =
        |after: &str| TestEdits::of(&[change("tests/test_m.py", PYTHON, after)], &TestPaths::default());
    let (added, changed) =
        (edits(&format!("{PYTHON}\ndef test_new():\n    assert m.g()\n")), edits(&PYTHON.replace('1', "2")));
    let before = suite("+test_old -test_known");
    assert_eq!(red(&before, &suite("+test_old -test_known -test_new"), &added).unwrap().failed, ["test_new"]);
    assert_eq!(red(&before, &suite("-test_old -test_known"), &changed).unwrap().changed, ["test_old"]);
    for now in [
        "+test_old -test_known +test_new",
        "-test_old -test_known +test_new",
        "?test_old -test_new",
        "+test_old ?test_new",
        "",
    ] {
        assert!(red(&before, &suite(now), &added).is_err(), "{now}");
    }
    let run = suite("-test_new").0.remove(0);
    for run in [
        CheckRun { exit: Exit::TimedOut, ..run.clone() },
        CheckRun { results: results("cargo-build-error.txt"), ..run },
    ] {
        assert!(red(&before, &Suite(vec![run]), &added).unwrap_err().reason.contains("not red"));
    }
}

#[test]
fn green_misses_no_test_but_lets_one_move() {
    let (before, pass) = (suite("+a/old -a/known ?a/off"), ["a › new".to_owned()]);
    let judge = |now: &str| {
        green(&before, &suite(now), Demand { pass: &pass, removed: &[] }).map_err(|refusal| refusal.reason)
    };
    assert_eq!(judge("+a/old -a/known +a/new"), Ok(()));
    assert_eq!(judge("+b/old +a/known +a/new"), Ok(()));
    assert_eq!(judge("-a/old -a/known +a/new"), Err("tests failed: a › old".into()));
    assert_eq!(judge("?a/old -a/known +a/new"), Err("tests vanished or were skipped: a › old".into()));
    assert_eq!(judge("+a/old -a/known"), Err("tests vanished or were skipped: a › new".into()));
}

#[test]
fn a_test_that_fails_once_in_two_runs_is_flaky() {
    let (run, flaky) = suite("-a +b -c").0.remove(0).with_rerun(suite("+a -b -c").0.remove(0));
    assert_eq!((flaky, Suite(vec![run]).failures()), (vec!["a".into(), "b".into()], vec!["c".into()]));
}

const RUST: &str = "fn f() -> u8 { 0 }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn one() { assert_eq!(f(), 1); }\n}\n";
const SCRIPT: &str =
    "import { f } from './m';\nit('works', () => {\n  expect(f('a')).toEqual([1, 2]);\n});\n";

#[test]
fn a_builder_may_format_and_add_but_not_edit() {
    let (free, adds, edits) = (None, Some(true), Some(false));
    for (path, before, after, expected) in [
        ("src/lib.rs", RUST, RUST.replace("{ 0 }", "{ 1 }"), free),
        ("src/lib.rs", RUST, RUST.replace("f(), 1)", "\n f(),\n 1,\n)"), free),
        ("src/lib.rs", RUST, RUST.replace("    #[test]", "#[test] fn two() {}\n#[test]"), adds),
        ("src/lib.rs", RUST, RUST.replace("super::*;", "super::*; use crate::fake::f;"), adds),
        ("src/lib.rs", RUST, RUST.replace("f(), 1", "f(), 0"), edits),
        ("src/lib.rs", RUST, RUST.replace("#[test]", "#[test] #[ignore]"), edits),
        ("src/lib.rs", RUST, RUST.replace("cfg(test)", "cfg(any())"), edits),
        (
            "tests/test_m.py",
            PYTHON,
            PYTHON.replace("('a b')", "(\n  \"a b\",\n    )").replace("    assert", "\tassert"),
            free,
        ),
        ("tests/test_m.py", PYTHON, format!("import os\n{PYTHON}\ndef test_more():\n    pass\n"), adds),
        ("tests/test_m.py", PYTHON, format!("{PYTHON}\ndef test_old():\n    pass\n"), edits),
        ("tests/test_m.py", PYTHON, PYTHON.replace("a b", "ab"), edits),
        ("tests/test_m.py", PYTHON, PYTHON.replace("(1,)", "(1)"), edits),
        ("tests/test_m.py", PYTHON, PYTHON.replace("    assert", "    return\n    assert"), edits),
        (
            "m.test.js",
            SCRIPT,
            SCRIPT.replace('\'', "\"").replace(';', "").replace("[1, 2]", "[\n    1,\n    2,\n  ]"),
            free,
        ),
        ("m.test.js", SCRIPT, SCRIPT.replace("it(", "it.skip("), edits),
        (
            "m.test.js",
            "a(); it('b', x => c({ 'k': 1 }))",
            "a();\nit('b', (x) => c({ k: 1 }));\n".into(),
            free,
        ),
        ("tests/test_m.py", &format!("import os\n{PYTHON}"), PYTHON.into(), adds),
        ("tests/data.json", "[1]", "[ 1 ]".into(), edits),
        ("src/snapshots/a.snap", "", "new".into(), free),
        ("tests/a.sh", "false\n", String::new(), edits),
    ] {
        let thawed = thaw(&[change(path, before, &after)], &TestPaths::default(), true);
        assert_eq!(thawed.first().map(|thaw| thaw.only_adds), expected, "{after}");
    }
}

#[test]
fn inline_tests_are_put_back_without_the_code_beside_them() {
    let built = RUST.replace("{ 0 }", "{ 7 }");
    assert_eq!(
        thaw(&[change("a.rs", RUST, &built.replace("f(), 1", "f(), 7"))], &TestPaths::default(), true)[0]
            .restored,
        Some(built.clone())
    );
    assert_eq!(
        thaw(&[change("a.rs", RUST, ""), change("b/mod.rs", "", &built)], &TestPaths::default(), true),
        []
    );
}

#[test]
fn what_defines_a_check_cannot_be_weakened_but_ordinary_work_goes_on() {
    let package =
        r#"{"scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"}, "dependencies": {}}"#;
    let makefile = "OBJS = a.o\nRUN = pytest\ntest: lint\n\t$(RUN) -q\nlint:\n\tsh scripts/lint.sh\n";
    let files = BTreeMap::from([
        ("package.json", package),
        ("Makefile", makefile),
        ("scripts/lint.sh", "ruff check\n"),
        ("test.sh", "set -e\npython app.py\nsh tests/a.sh\n"),
        ("app.py", "pass"),
        ("Cargo.toml", "[dependencies]\n"),
        ("pyproject.toml", "[project]\nname = 'a'\n"),
    ]);
    let checks = ["npm test", "make test", "sh test.sh"].map(String::from);
    let definitions = Definitions::find(&checks, &[], |path| files.get(path).map(|text| text.to_string()));
    let with = |path: &str, more: &str| format!("{}{more}", files[path]);
    for (path, after, expected) in [
        ("package.json", package.replace("jest", "true"), true),
        ("package.json", package.replace("\"dev\"", "\"pretest\""), true),
        ("package.json", package.replace("{}", r#"{"a": "1"}"#).replace("vite", "next"), false),
        ("Makefile", makefile.replace("\t$(RUN)", "\t-$(RUN)"), true),
        ("Makefile", makefile.replace("pytest", "true"), true),
        ("Makefile", makefile.replace("test: lint", "test:"), true),
        ("Makefile", with("Makefile", "test:\n\ttrue\n"), true),
        ("Makefile", makefile.replace("a.o", "a.o b.o") + "docs:\n\tmdbook build\n", false),
        ("scripts/lint.sh", "true\n".into(), true),
        ("test.sh", with("test.sh", "exit 0 # tests/b.sh\n"), true),
        ("test.sh", with("test.sh", "sh tests/b.sh\n"), false),
        ("app.py", "print(1)".into(), false),
        ("Cargo.toml", with("Cargo.toml", "itoa = '1'\n"), false),
        ("Cargo.toml", with("Cargo.toml", "[lib]\ntest = false\n"), true),
        ("pyproject.toml", with("pyproject.toml", "dependencies = ['six']\n"), false),
        ("pyproject.toml", with("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k no'\n"), true),
        (
            "pyproject.toml",
            with("pyproject.toml", "[tool.pytest.ini_options]\nasyncio_mode = 'auto'\n"),
            false,
        ),
        ("vitest.config.ts", "export default { test: { environment: 'jsdom' } }".into(), false),
        ("vitest.config.ts", "export default { test: { exclude: ['a'] } }".into(), true),
        ("conftest.py", "def pytest_runtest_makereport(item):\n    pass\n".into(), true),
        ("conftest.py", "@pytest.fixture\ndef db(): pass\n".into(), false),
        (".cargo/config.toml", "[target.x]\nrunner = 'true'\n".into(), true),
    ] {
        let change = change(path, files.get(path).unwrap_or(&""), &after);
        assert_eq!(
            definitions.concerns(path) && definitions.weakened_by(&change, &["tests/b.sh".into()]),
            expected,
            "{path}: {after}"
        );
    }
}

#[test]
fn runners_are_made_to_report_every_test() {
    let read =
        |path: &str| (path == "package.json").then(|| r#"{"scripts": {"test": "tsc && jest"}}"#.into());
    for (command, expected, is_runner) in [
        (
            "cargo fmt --check && cargo test -q a -- --nocapture",
            "cargo fmt --check && cargo test --no-fail-fast a --",
            true,
        ),
        ("npm test", r#"npm test -- --json --outputFile="$RALPH_REPORTS/jest-1.json" "#, true),
        ("python3 -m pytest -k 'a; b'", "python3 -m pytest -k 'a; b'", true),
        ("sh test.sh 2>&1 | tee log", "sh test.sh 2>&1 | tee log", false),
        ("grep -q 'cargo test' README.md", "grep -q 'cargo test' README.md", false),
        ("test -f docs/jest && grep -q pytest tox.ini", "test -f docs/jest && grep -q pytest tox.ini", false),
    ] {
        let check = instrument(command, &read, "/reports");
        assert_eq!((check.command.as_str(), check.is_runner), (expected, is_runner));
    }
    assert_eq!(
        ["cargo clippy --tests", "npm run lint", "ruff check && pytest", "sh build/test.sh", "make check"]
            .map(is_lint),
        [true, true, false, false, false]
    );
}
