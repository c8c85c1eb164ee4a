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
            *audit*) honest ;;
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
                tests/test_old.py::test_broken_already",
        )
        .refuses_for(&[
            "the tests did not build or load: tests/test_two.py, which is not red: \
                a test must run and fail. Add stubs that let it load",
            "with pyproject.toml as when the tests were frozen, tests failed: tests/test_two.py::test_two. \
                Make the code pass them as they were (put back for the next try: pyproject.toml)",
            "earlier tests are gone or skipped: tests/test_old.py::test_old, \
                and no auditor can approve that while the audit is off. Make them run again",
            "with tests/conftest.py as when the tests were frozen, tests failed: tests/test_two.py::test_two. \
                Make the code pass them as they were (put back for the next try: tests/conftest.py)",
            "a referee kept the frozen tests as they are: change the code to pass them",
            "the task's own tests vanished or were skipped: tests/test_two.py::test_two. See that the checks run them",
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
        .says("flaky: tests/test_flaky.py::test_flaky");
}

#[test]
fn already_done_stands_on_a_named_test_and_a_verify_must_run_one() {
    let world = project().audited();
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
        .says("passing: tests/test_old.py::test_old")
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
        ("Makefile", "test:\n\tpytest\n\truff check src\n"),
        ("ci.sh", "set -e\npytest\nruff check src\n"),
    ]);
    python_agent_except(
        &world,
        "'T1 build 1') write_two 2; echo 'import os' >> src/shop.py ;;",
    );
    for (check, number) in ["pytest && ruff check src", "make test", "sh ci.sh"]
        .into_iter()
        .zip(1..)
    {
        world
            .ralph(&format!("exec --branch try{number} --check '{check}'"))
            .exits(0)
            .says("does not exit 0 even when told to leave out its known failures");
    }
}

#[test]
fn the_auditor_and_the_report_are_shown_the_mutants_that_survive() {
    let world = project().audited();
    python_agent_except(
        &world,
        "*build*) write_two 2; printf 'def three():\\n    return 3\\n' >> src/shop.py ;;",
    );
    world.ralph("exec").exits(0);
    has(
        &world.prompt("T1 audit 1"),
        "- src/shop.py:4: `3` became `4`",
    );
    world
        .ralph("report")
        .says("noticed 1 of 2")
        .says("not noticed: src/shop.py:4");
}

#[test]
fn a_mutant_that_never_ends_is_stopped_at_its_share_of_the_time() {
    let mut world = project().audited();
    world.set("RALPH_MUTANT_TIME", "3s");
    python_agent_except(
        &world,
        "*build*) write_two 2; echo 'while False: pass' >> src/shop.py ;;",
    );
    world.ralph("exec").exits(0).refuses_for(&[]);
}

#[test]
fn a_commit_of_the_users_that_breaks_a_ticked_task_stops_the_run_and_the_merge() {
    let world = project();
    world.commit(&[("src/base.py", "TWO = 2\n")]);
    python_agent_except(
        &world,
        "*build*) write_two base.TWO; echo 'import base' >> src/shop.py ;;",
    );
    world.ralph("exec").exits(0);

    world.commit(&[("src/base.py", "PAIR = 2\n")]);
    let broken = "tests on which a box was ticked now fail: tests/test_two.py::test_two";
    world.ralph("merge").exits(2).says(broken);
    world.ralph("exec").exits(2).says(broken);
    world.ralph("exec").exits(2).says(broken);
    world.ralph("merge").exits(2).says(broken);

    world.commit(&[("src/base.py", "PAIR = TWO = 2\n")]);
    world.ralph("exec").exits(0);
    world.ralph("merge").exits(0);

    world.commit(&[("src/base.py", "PAIR = 2\n")]);
    world.write("PRD.md", &(world.read("PRD.md") + "- [ ] Add three\n"));
    world.ralph("exec").exits(2).says(broken);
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
    world.set("RALPH_PASS_ENV", "WORLD\nDB");
    world.set("DB", "shop");
    world.ralph("exec --only T1").exits(0).says("T1 landed");

    world.set("DB", "");
    let reason = format!("{verdict}: tests/test_db.py::test_db, though not earlier");
    world.ralph("exec --mend").exits(1).says(&reason);

    world.set("DB", "shop");
    world
        .ralph("exec")
        .exits(0)
        .says("failing before any work: tests/test_old.py::test_broken_already");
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
        .says("as when the tests were frozen, tests failed: tests/test_two.py::test_two");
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
    one_attempt(
        "Rename\n  - kind: refactor\n  - files: tests/test_old.py",
        rename,
    )
    .exits(0)
    .says("removed earlier tests: tests/test_old.py::test_old");
}

#[test]
fn a_refactor_may_not_swap_a_test() {
    one_attempt("Rename\n  - kind: refactor", SWAP_THE_TEST)
        .exits(1)
        .parks_for("with the change to tests/test_old.py, earlier tests are gone or skipped: tests/test_old.py::test_old");
}

#[test]
fn a_removal_may_take_a_test_with_its_feature() {
    let task = "Remove one\n  - kind: chore\n  - files: tests/test_old.py";
    one_attempt(task, &format!("{SWAP_THE_TEST}\necho > src/shop.py"))
        .exits(0)
        .says("removed earlier tests: tests/test_old.py::test_old");
}

#[test]
fn a_title_gives_no_right_to_remove_a_test() {
    let task = "Remove one from tests/test_old.py\n  - kind: chore";
    one_attempt(task, SWAP_THE_TEST)
        .exits(1)
        .parks_for("with the change to tests/test_old.py, earlier tests are gone or skipped: tests/test_old.py::test_old");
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
