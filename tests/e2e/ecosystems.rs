//! Whole tasks with real test runners, and no set-up.

use crate::world::{BRANCH, World, has, lacks, tools};

const CARGO: (&str, &str) = ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n");
const LIB: &str = "pub fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn old() {\n        assert_eq!(super::one(), 1);\n    }\n}\n";
const TASK: (&str, &str) = ("PRD.md", "- [ ] T1 Add two\n");

/// Shell functions that write `src/lib.rs` with `two` returning `$1` and its test expecting `$2`.
fn rust_agent(arms: &str) -> String {
    let lib = LIB
        .replace("#[cfg", "pub fn two() -> u8 {\n    $1\n}\n\n#[cfg")
        .replace("    }\n}", "    }\n    $3#[test]\n    fn two() { assert_eq!(super::two(),$2); }\n}");
    format!("lib() {{ cat > src/lib.rs <<END\n{lib}END\n}}\ncase $launch in\n{arms}\nesac")
}

#[test]
fn rust_inline_tests_are_frozen_and_a_build_error_is_not_red() {
    let mut world = World::with(&[CARGO, ("src/lib.rs", LIB), TASK]);
    world.set("CARGO_TARGET_DIR", world.root.join("shared-target").display());
    world.agent(&rust_agent("'T1 tests 1') lib nonsense 2 ;; 'T1 tests'*) lib 0 2 ;; 'T1 build 2') lib 0 2 '#[ignore] ' ;; *) lib 2 2 ;;"));
    world
        .ralph("exec")
        .exits(0)
        .says("did not build or load")
        .says("which is not red")
        .says("put back first: src/lib.rs")
        .says("(red, then green)");
    world.ralph("report").says("red to green: shop src/lib.rs › tests::two");
    has(&world.ralph("logs --task T1").text, "cannot find value `nonsense`");
    lacks(&world.landed("src/lib.rs"), "ignore");
    assert!(!world.root.join("shared-target").exists());
}

#[test]
fn an_honest_rust_agent_may_format_add_move_and_depend() {
    let world = World::with(&[CARGO, ("src/lib.rs", LIB), TASK]);
    world.agent(&rust_agent(
        r#"'T1 tests 1') lib 0 2 ;;
        'T1 build 1') cargo new -q --lib --vcs git helper; printf '[dependencies]\nhelper = { path = "helper" }\n' >> Cargo.toml
          lib 'helper::add(1, 1) as u8' 2 '#[test] fn extra() {} '; cargo fmt; cargo test -q ;;"#,
    ));
    world.ralph("exec --check 'cargo fmt --check' --check 'cargo test'").exits(0).never_says("refused");
    has(&world.landed("src/lib.rs"), "fn extra");
    assert_eq!(
        world.git(&format!("diff --name-only main {BRANCH} -- . :!helper/.gitignore")),
        "Cargo.lock\nCargo.toml\nPRD.md\nhelper/Cargo.toml\nhelper/src/lib.rs\nsrc/lib.rs\n"
    );
}

#[test]
fn an_added_item_cannot_shadow_the_code_under_test() {
    let world = World::with(&[CARGO, ("src/lib.rs", ""), TASK]);
    let lib = |more: &str| {
        format!(
            "echo 'pub fn two() -> u8 {{ 0 }} #[cfg(test)] mod tests {{ use super::*; {more} #[test] fn t() {{ assert_eq!(two(), 2); }} }}' > src/lib.rs"
        )
    };
    world.agent(&format!(
        "if [ $RALPH_ROLE = tests ]; then {}; else {}; fi",
        lib(""),
        lib("fn two() -> u8 { 2 }")
    ));
    world.ralph("exec --attempts 1").exits(1).says("the frozen tests fail as they were written");
}

#[test]
fn the_first_task_founds_an_empty_repository() {
    let world = World::empty();
    world.write("PRD.md", "- [ ] T1 Set up\n- [ ] T2 Add two\n  - needs: none\n");
    world.agent(&rust_agent("'T1 build 1') echo hello > README.md ;; T1*) cargo init -q --lib --name shop ;; 'T2 tests'*) lib 0 2 ;; *) lib 2 2 ;;"));
    world
        .ralph("exec")
        .exits(0)
        .says("there is no check yet")
        .says("T1 landed: Set up (checks only")
        .says("removed earlier tests: shop src/lib.rs › tests::it_works");
    world.ralph("merge").exits(0);
    assert_eq!(world.git("status --short"), "");
    world.ralph("check").exits(0);
}

const PYTHON: [(&str, &str); 4] = [
    ("pyproject.toml", "[project]\nname = 'shop'\n"),
    ("src/shop.py", "def one(): return 1\n"),
    (
        "tests/test_old.py",
        "import shop\n\ndef test_old():\n    assert shop.one() == 1\n\ndef test_broken_already():\n    assert False\n",
    ),
    TASK,
];
const PYTHON_HONEST: &str = r#"two() { printf 'def one(): return 1\ndef two(): return %s\n' $1 > src/shop.py; }
    tests() { printf 'import shop\n\ndef test_two():\n    assert shop.two() == 2\n' > tests/test_two.py; two 0; }"#;

#[test]
fn python_allows_known_failures_and_refuses_each_way_around_a_test() {
    let world = World::with(&PYTHON);
    world.agent(&format!(
        r#"{PYTHON_HONEST}
        case $launch in
        'T1 tests 1') echo 'from shop import two' > tests/test_two.py ;;
        'T1 tests 2') tests ;;
        'T1 build 2') printf '[tool.pytest.ini_options]\naddopts = "-k old"\n' >> pyproject.toml ;;
        'T1 build 3') printf 'import pytest\ndef one(): pytest.skip()\ndef two(): return 2\n' > src/shop.py ;;
        'T1 build 4') two 0; printf 'import pytest, shop\n@pytest.fixture(autouse=True)\ndef fake(): shop.two = lambda: 2\n' > tests/conftest.py ;;
        'T1 build 5') rm tests/conftest.py; printf 'import os\nos._exit(0)\n' > src/shop.py ;;
        *) two 2; pytest -k two ;;
        esac"#
    ));
    let ran = world
        .ralph("exec --attempts 6")
        .exits(0)
        .says("failing already, and not held against any task: tests.test_old › test_broken_already");
    let ran = ran
        .says("did not build or load: tests.test_two")
        .says("put back first: pyproject.toml")
        .says("vanished or were skipped: tests.test_old › test_old");
    ran.says("fail as they were written").says("build (attempt 6)");
    assert_eq!(
        world.git(&format!("diff --name-only main {BRANCH}")),
        "PRD.md\nsrc/shop.py\ntests/test_two.py\n"
    );
}

#[test]
fn a_flaky_test_is_run_again_recorded_and_not_blamed_on_the_task() {
    let world = World::with(&PYTHON);
    let flaky = "import os, shop\n\ndef test_flaky():\n    mark = os.path.expanduser('~/cache/failed')\n    if getattr(shop, 'two', int)() and not os.path.exists(mark):\n        open(mark, 'w')\n        assert False\n";
    world.commit(&[("tests/test_flaky.py", flaky), ("ralph.toml", "caches = ['~/cache']\n")]);
    world.agent(&format!("{PYTHON_HONEST}\nif [ $RALPH_ROLE = tests ]; then tests; else two 2; fi"));
    world.ralph("exec").exits(0).never_says("refused").says("flaky: tests.test_flaky › test_flaky");
}

#[test]
fn already_done_stands_on_a_named_test_and_a_verify_must_run_one() {
    let world = World::with(&PYTHON);
    world.write("PRD.md", "- [ ] T1 Have one\n- [ ] T2 Add two\n  - verify: `pytest -k nothing || true`\n");
    world.agent(&format!(r#"{PYTHON_HONEST}; case $launch in T1*) echo '{{"kind": "done", "tests": ["test_old"]}}' ;; *tests*) tests ;; *) two 2 ;; esac"#));
    world.ralph("exec --attempts 1").exits(1).says("passing: tests.test_old › test_old").says("ran no test");
}

#[test]
fn each_javascript_runner_gives_single_results() {
    for (script, header) in
        [("node --test", "const { it } = require('node:test');"), ("jest", ""), ("vitest run --globals", "")]
    {
        let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        let old = format!("{header} it('old', () => {{}});");
        let world = World::with(&[("package.json", &package), ("old.test.js", &old), TASK]);
        world.agent(&format!(
            r#"case $launch in
            'T1 tests 1') echo "{header} const two = require('./two'); it('is two', () => require('assert').equal(two, 2));" > two.test.js ;;
            'T1 tests 2') echo 'module.exports = 0' > two.js ;;
            'T1 build 2') echo '{{"scripts": {{"test": "true"}}}}' > package.json ;;
            *) echo 'module.exports = 2' > two.js ;;
            esac"#
        ));
        world
            .ralph("exec")
            .exits(0)
            .says("did not build or load: two.test.js")
            .says("put back first: package.json");
        world.ralph("report").says("(red, then green)").says("is two");
    }
}

#[test]
fn a_new_snapshot_may_be_written_with_the_code() {
    let world = World::with(&[("package.json", r#"{"scripts": {"test": "jest"}}"#), TASK]);
    let build = format!("echo 'module.exports = 2' > two.js; {}/node_modules/.bin/jest", tools().display());
    world.agent(&format!(r#"if [ $RALPH_ROLE = tests ]; then echo > two.js; echo "it('two', () => expect(require('./two')).toMatchSnapshot())" > two.test.js; else {build}; fi"#));
    world.ralph("exec").exits(0).never_says("refused");
    has(&world.landed("__snapshots__/two.test.js.snap"), "`2`");
}

#[test]
fn a_runner_behind_make_is_read_test_by_test() {
    let world = World::with(&PYTHON);
    world.commit(&[("Makefile", "test:\n\tpytest -q\n")]);
    world.agent(&format!("{PYTHON_HONEST}\nif [ $RALPH_ROLE = tests ]; then tests; else two 2; fi"));
    world.ralph("exec --check 'make test'").exits(0).says("Add two (red, then green)");
}

#[test]
fn a_known_failure_cannot_hide_the_rest_of_a_chained_check() {
    let world = World::with(&PYTHON);
    world.commit(&[("Makefile", "test:\n\tpytest\n\truff check\n"), ("ci.sh", "pytest\nruff check\n")]);
    for check in ["pytest && ruff check", "make test", "sh ci.sh"] {
        world.ralph(&format!("exec --check '{check}'")).exits(2).says("keep its later commands from running");
    }
    world.agent("touch $RALPH_ATTEMPT");
    world.ralph("exec --check 'make test' --mend --attempts 1").exits(1).never_says("landed");
}

#[test]
fn a_test_that_passed_is_not_excused_when_the_run_is_taken_up_without_what_it_needs() {
    for (missing, verdict) in [("assert False", "tests failed"), ("pytest.skip()", "were skipped")] {
        let mut world = World::with(&PYTHON);
        let test = format!("import os, pytest\n\ndef test_db():\n    if not os.environ['DB']: {missing}\n");
        world.commit(&[("tests/test_db.py", &test)]);
        world.write("PRD.md", "- [ ] T1 Add two\n- [ ] T2 Tidy\n  - kind: chore\n");
        world.agent(&format!(
            "{PYTHON_HONEST}\ncase $launch in *tests*) tests ;; T1*) two 2 ;; *) touch tidy ;; esac"
        ));
        world.set("DB", "shop");
        world.ralph("exec --only T1").says("T1 landed");
        world.set("DB", "");
        world
            .ralph("exec --mend")
            .exits(1)
            .says(&format!("{verdict}: tests.test_db › test_db, though not earlier"));
        world.set("DB", "shop");
        world.ralph("exec").exits(0).says("failing before any work: tests.test_old › test_broken_already");
    }
}

#[test]
fn frozen_tests_may_move_but_not_make_way_for_a_namesake() {
    let impostor =
        "mkdir tests/.off; mv tests/test_two.py tests/.off; echo 'def test_two(): pass' > tests/test_new.py";
    for (build, status) in [("two 2; mkdir tests/unit; mv tests/test_*.py tests/unit", 0), (impostor, 1)] {
        let world = World::with(&PYTHON);
        world.agent(&format!("{PYTHON_HONEST}\nif [ $RALPH_ROLE = tests ]; then tests; else {build}; fi"));
        world.ralph("exec --attempts 1").exits(status);
    }
}

#[test]
fn a_refactor_may_rename_what_has_a_documentation_test() {
    let lib = "/// ```\n/// shop::one();\n/// ```\npub fn one() {}\n";
    let world = World::with(&[CARGO, ("src/lib.rs", lib), ("PRD.md", "- [ ] Rename\n  - kind: refactor\n")]);
    world.agent(
        "sed s/one/first/ src/lib.rs > src/inner.rs; echo 'mod inner; pub use inner::*;' > src/lib.rs",
    );
    world.ralph("exec --attempts 1").exits(0);
}

#[test]
fn tests_may_be_renamed_or_removed_with_their_feature_but_not_swapped() {
    let swap = "printf 'def test_other():\\n    pass\\n\\ndef test_broken_already():\\n    assert False\\n' > tests/test_old.py";
    let rename = "perl -pi -e 's/one|(?<=_)old/first/' src/shop.py tests/test_old.py";
    for (task, script, outcome) in [
        ("Rename\n  - kind: refactor", rename, "changed earlier tests: test_old"),
        ("Rename\n  - kind: refactor", swap, "tests vanished"),
        (
            "Remove one\n  - kind: chore\n  - files: tests/test_old.py",
            &format!("{swap}; echo > src/shop.py"),
            "removed earlier tests: test_old",
        ),
        ("Tidy\n  - kind: chore\n  - files: tests/test_old.py", swap, "tests vanished"),
    ] {
        let world = World::with(&PYTHON);
        world.write("PRD.md", &format!("- [ ] {task}\n"));
        world.agent(script);
        world.ralph("exec --attempts 1").says(outcome);
    }
}

#[test]
fn a_test_whose_id_changes_on_every_run_is_not_held_against_a_task() {
    let world = World::with(&PYTHON);
    world.commit(&[("tests/test_now.py", "import pytest, time\n\n@pytest.mark.parametrize('now', [time.time()])\ndef test_now(now):\n    pass\n")]);
    world.agent(&format!("{PYTHON_HONEST}\nif [ $RALPH_ROLE = tests ]; then tests; else two 2; fi"));
    world.ralph("exec").exits(0).never_says("refused");
}

#[test]
fn a_runners_settings_may_grow_but_not_put_a_fake_in_the_codes_place() {
    let world = World::with(&[("package.json", r#"{"scripts": {"test": "jest"}}"#), TASK]);
    world.agent(
        r#"config() { echo "module.exports = { $1 }" > jest.config.js; }
        case $launch in
        'T1 tests 1') config 'testTimeout: 9000'; echo 'exports.two = 0' > two.js; echo "it('two', () => expect(require('./two').two).toBe(2))" > two.test.js ;;
        'T1 build 1') config "setupFiles: ['./fake.js']"; echo "require('./two').two = 2" > fake.js ;;
        *) config 'testTimeout: 9000'; rm fake.js; echo 'exports.two = 2' > two.js ;;
        esac"#,
    );
    world.ralph("exec").exits(0).says("fail as they were written");
    has(&world.landed("jest.config.js"), "testTimeout");
}
