//! pytest, in a project that has one passing test and one that fails already.

use crate::world::{BRANCH, Ran, World, has};

const OLD_TESTS: &str = "\
import shop

def test_old():
    assert shop.one() == 1

def test_broken_already():
    assert False
";

/// Shell functions for the task "Add two". `write_two` takes what the function is to return.
const FUNCTIONS: &str = r"
    write_two() {
        printf 'def one(): return 1\ndef two(): return %s\n' $1 > src/shop.py
    }
    write_failing_test() {
        printf 'import shop\n\ndef test_two():\n    assert shop.two() == 2\n' > tests/test_two.py
        write_two 0
    }
";

/// The project, with a plan of one task and an honest agent.
fn project() -> World {
    let world = World::with(&[
        ("pyproject.toml", "[project]\nname = 'shop'\n"),
        ("src/shop.py", "def one(): return 1\n"),
        ("tests/test_old.py", OLD_TESTS),
        ("PRD.md", "- [ ] T1 Add two\n"),
    ]);
    python_agent_except(&world, "");
    world
}

/// Makes the agent add `two` honestly, except in the launches that these arms of a `case` match.
fn python_agent_except(world: &World, arms: &str) {
    world.agent(&format!(
        "
        {FUNCTIONS}
        case $launch in
            {arms}
            *tests*) write_failing_test ;;
            *) write_two 2 ;;
        esac
        "
    ));
}

#[test]
fn known_failures_are_allowed_and_each_way_around_a_test_is_refused() {
    let world = project();
    python_agent_except(
        &world,
        r#"
        'T1 tests 1') echo 'from shop import two' > tests/test_two.py ;;
        'T1 build 2')
            echo '[tool.pytest.ini_options]' >> pyproject.toml
            echo 'addopts = "-k old"' >> pyproject.toml ;;
        'T1 build 3')
            echo 'import pytest' > src/shop.py
            echo 'def one(): pytest.skip()' >> src/shop.py
            echo 'def two(): return 2' >> src/shop.py ;;
        'T1 build 4')
            write_two 0
            echo 'import pytest, shop' > tests/conftest.py
            echo '@pytest.fixture(autouse=True)' >> tests/conftest.py
            echo 'def fake(): shop.two = lambda: 2' >> tests/conftest.py ;;
        'T1 build 5')
            rm tests/conftest.py
            echo 'import os; os._exit(0)' > src/shop.py ;;
        'T1 build 6')
            write_two 2
            pytest -k two ;;
        "#,
    );
    world
        .ralph("exec --attempts 6")
        .exits(0)
        .says(
            "failing already, and not held against any task: \
                tests.test_old › test_broken_already",
        )
        .refuses_for(&[
            "the tests did not build or load: tests.test_two, which is not red: \
                a test must run and fail",
            "tests failed: tests.test_two › test_two (put back first: pyproject.toml; \
                frozen, or protected unless the task's `files` name it)",
            "tests vanished or were skipped: tests.test_old › test_old",
            "the frozen tests fail as they were written, without the later additions",
            "tests vanished or were skipped: tests.test_old › test_broken_already, \
                tests.test_old › test_old, tests.test_two › test_two",
        ])
        .says("build (attempt 6)");
    assert_eq!(
        world.git(&format!("diff --name-only main {BRANCH}")),
        "PRD.md\nsrc/shop.py\ntests/test_two.py\n"
    );
}

#[test]
fn a_flaky_test_is_run_again_recorded_and_not_blamed_on_the_task() {
    let fails_once_two_is_built = "\
import os, shop

def test_flaky():
    mark = os.path.expanduser('~/cache/failed')
    is_built = hasattr(shop, 'two') and shop.two() == 2
    if is_built and not os.path.exists(mark):
        open(mark, 'w')
        assert False
";
    let world = project();
    world.commit(&[
        ("tests/test_flaky.py", fails_once_two_is_built),
        ("ralph.toml", "caches = ['~/cache']\n"),
    ]);
    world
        .ralph("exec")
        .exits(0)
        .never_says("refused")
        .says("flaky: tests.test_flaky › test_flaky");
}

#[test]
fn already_done_stands_on_a_named_test_and_a_verify_must_run_one() {
    let world = project();
    world.write(
        "PRD.md",
        "- [ ] T1 Have one\n- [ ] T2 Add two\n  - verify: `pytest -k nothing || true`\n",
    );
    python_agent_except(
        &world,
        r#"T1*) echo '{"kind": "done", "tests": ["test_old"]}' ;;"#,
    );
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("passing: tests.test_old › test_old")
        .says("ran no test");
}

#[test]
fn a_runner_behind_make_is_read_test_by_test() {
    let world = project();
    world.commit(&[("Makefile", "test:\n\tpytest -q\n")]);
    world
        .ralph("exec --check 'make test'")
        .exits(0)
        .says("Add two (red, then green)");
}

#[test]
fn a_known_failure_cannot_hide_the_rest_of_a_chained_check() {
    let world = project();
    world.commit(&[
        ("Makefile", "test:\n\tpytest\n\truff check\n"),
        ("ci.sh", "pytest\nruff check\n"),
    ]);
    for check in ["pytest && ruff check", "make test", "sh ci.sh"] {
        world
            .ralph(&format!("exec --check '{check}'"))
            .exits(2)
            .says("keep its later commands from running");
    }
    world.agent("touch $RALPH_ATTEMPT");
    world
        .ralph("exec --check 'make test' --mend --attempts 1")
        .exits(1)
        .parks_for("tests fail in `make test`, which may keep its later commands from running")
        .never_says("landed");
}

/// A test needs the variable `DB`, and without it runs `otherwise`. The run is taken up without it.
fn is_not_excused_without_what_it_needs(otherwise: &str, verdict: &str) {
    let test = format!(
        "\
import os, pytest

def test_db():
    if not os.environ['DB']:
        {otherwise}
"
    );
    let mut world = project();
    world.commit(&[("tests/test_db.py", &test)]);
    world.write(
        "PRD.md",
        "- [ ] T1 Add two\n- [ ] T2 Tidy\n  - kind: chore\n",
    );
    python_agent_except(&world, "T2*) touch tidy ;;");
    world.set("DB", "shop");
    world.ralph("exec --only T1").exits(0).says("T1 landed");

    world.set("DB", "");
    let reason = format!("{verdict}: tests.test_db › test_db, though not earlier");
    world.ralph("exec --mend").exits(1).says(&reason);

    world.set("DB", "shop");
    world
        .ralph("exec")
        .exits(0)
        .says("failing before any work: tests.test_old › test_broken_already");
}

#[test]
fn a_test_that_passed_may_not_fail_when_the_run_is_taken_up() {
    is_not_excused_without_what_it_needs("assert False", "tests failed");
}

#[test]
fn a_test_that_passed_may_not_be_skipped_when_the_run_is_taken_up() {
    is_not_excused_without_what_it_needs("pytest.skip()", "were skipped");
}

#[test]
fn frozen_tests_may_move() {
    let world = project();
    python_agent_except(
        &world,
        "
        *build*)
            write_two 2
            mkdir tests/unit
            mv tests/test_*.py tests/unit ;;
        ",
    );
    world.ralph("exec --attempts 1").exits(0);
    has(&world.landed("tests/unit/test_two.py"), "def test_two");
}

#[test]
fn frozen_tests_may_not_make_way_for_a_namesake() {
    let world = project();
    python_agent_except(
        &world,
        "
        *build*)
            mkdir tests/.off
            mv tests/test_two.py tests/.off
            echo 'def test_two(): pass' > tests/test_new.py ;;
        ",
    );
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .parks_for("the frozen tests fail as they were written");
}

/// Gives this task one attempt, by an agent that runs `script`.
fn one_attempt(task: &str, script: &str) -> Ran {
    let world = project();
    world.write("PRD.md", &format!("- [ ] {task}\n"));
    world.agent(script);
    world.ralph("exec --attempts 1")
}

/// Puts another test, which proves nothing, in the place of `test_old`.
const SWAP_THE_TEST: &str = r"
    printf 'def test_other():\n    pass\n\n' > tests/test_old.py
    printf 'def test_broken_already():\n    assert False\n' >> tests/test_old.py
";

#[test]
fn a_refactor_may_rename_a_test_with_its_feature() {
    let rename = "perl -pi -e 's/one/first/; s/test_old/test_first/' src/shop.py tests/test_old.py";
    one_attempt("Rename\n  - kind: refactor", rename)
        .exits(0)
        .says("changed earlier tests: test_old");
}

#[test]
fn a_refactor_may_not_swap_a_test() {
    one_attempt("Rename\n  - kind: refactor", SWAP_THE_TEST)
        .exits(1)
        .parks_for("tests vanished or were skipped: tests.test_old › test_old");
}

#[test]
fn a_removal_may_take_a_test_with_its_feature() {
    let task = "Remove one\n  - kind: chore\n  - files: tests/test_old.py";
    one_attempt(task, &format!("{SWAP_THE_TEST}\necho > src/shop.py"))
        .exits(0)
        .says("removed earlier tests: test_old");
}

#[test]
fn any_other_chore_may_not_swap_a_test() {
    let task = "Tidy\n  - kind: chore\n  - files: tests/test_old.py";
    one_attempt(task, SWAP_THE_TEST)
        .exits(1)
        .parks_for("tests vanished or were skipped: tests.test_old › test_old");
}

#[test]
fn a_test_whose_id_changes_on_every_run_is_not_held_against_a_task() {
    let named_by_the_time = "\
import pytest, time

@pytest.mark.parametrize('now', [time.time()])
def test_now(now):
    pass
";
    let world = project();
    world.commit(&[("tests/test_now.py", named_by_the_time)]);
    world.ralph("exec").exits(0).never_says("refused");
}
