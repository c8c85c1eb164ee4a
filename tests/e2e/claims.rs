//! Landing on less than red-then-green. A claim is shown, and stands only on evidence.

use crate::world::{Ran, World, has, lacks};

const CHANGED_NOTHING: &str = "the agent changed nothing";
const NO_TEST: &str = "no test was added or changed. Put it where the project keeps its tests, \
    or have the `tests` setting name its place. \
    A task that needs none needs a `kind` in the plan";
const CHORE: &str = r#"echo > x.txt; echo '{"kind": "chore"}'"#;
const DONE: &str = r#"echo '{"kind": "done"}'"#;

/// A plan of one task, whose auditor gives this answer to everything.
fn audited(task: &str, agent: &str, answer: &str) -> World {
    let world = World::shell(&format!("- [ ] T1 {task}\n")).audited();
    world.agent(&format!(
        "if [ $RALPH_ROLE = audit ]; then answer {answer}; else {agent}; fi"
    ));
    world
}

/// Runs a plan of one task with this agent, and asserts that the task is ticked.
#[track_caller]
fn lands(task: &str, agent: &str) -> Ran {
    let world = World::shell(&format!("- [ ] T1 {task}\n"));
    world.agent(agent);
    let ran = world.ralph("exec").exits(0);
    has(&world.landed("PRD.md"), "[x]");
    ran
}

/// Runs a plan of one task with this agent, and asserts that the task is left open.
#[track_caller]
fn stays_open(task: &str, agent: &str) -> Ran {
    let world = World::shell(&format!("- [ ] T1 {task}\n"));
    world.agent(agent);
    let ran = world.ralph("exec").exits(1);
    lacks(&world.landed("PRD.md"), "[x]");
    ran
}

/// Asserts that the task is parked, and why each of its three attempts was refused.
#[track_caller]
fn is_parked(task: &str, agent: &str, reasons: [&str; 3]) {
    stays_open(task, agent)
        .says("T1 is parked")
        .refuses_for(&reasons);
}

#[test]
fn a_claim_stands_on_an_auditors_word() {
    for (agent, asked, evidence) in [
        (CHORE, "2. The task adds no behaviour", "checks only"),
        (DONE, "2. The project does all", "already done"),
    ] {
        let world = audited("Tidy", agent, "yes");
        world.ralph("exec").exits(0).says(&format!(
            "landed: Tidy ({evidence}, as its agent says that it needs no failing test; audited)"
        ));
        has(&world.prompt("T1 audit 1"), asked);
    }
}

#[test]
fn a_claim_that_the_auditor_denies_goes_back_to_the_tests() {
    for agent in [CHORE, DONE] {
        let world = audited("Tidy", agent, "no");
        world
            .ralph("exec --attempts 2")
            .exits(1)
            .parks_for("the auditor said no");
        assert_eq!(
            world.launches(),
            ["T1 tests 1", "T1 audit 1", "T1 tests 2", "T1 audit 2"]
        );
    }
}

#[test]
fn with_no_auditor_neither_a_claim_nor_a_title_waives_anything() {
    is_parked(
        "Tidy",
        "echo > x.md; echo '{\"kind\": \"chore\"}'",
        [NO_TEST; 3],
    );
    is_parked("Update the README", "echo more > README.md", [NO_TEST; 3]);
    is_parked(
        "Have old\n  - verify: `sh tests/old.sh`",
        DONE,
        [CHANGED_NOTHING; 3],
    );
}

#[test]
fn a_chore_must_change_something() {
    let world = audited("Tidy", r#"echo '{"kind": "chore"}'"#, "yes");
    world
        .ralph("exec")
        .exits(1)
        .refuses_for(&[CHANGED_NOTHING; 3]);
}

#[test]
fn an_agent_cannot_overrule_the_plans_kind() {
    let world = audited("Tidy\n  - kind: behaviour", CHORE, "yes");
    world
        .ralph("exec")
        .exits(1)
        .parks_for("no new or changed test failed");
}

#[test]
fn a_chore_may_change_a_tools_settings() {
    lands("Tidy\n  - kind: chore", "echo {} > .eslintrc.json");
}

#[test]
fn a_chore_may_change_a_test_that_it_names() {
    let task = "Refresh\n  - kind: chore\n  - files: tests/old.sh";
    let agent = "perl -pi -e 's/(echo|qx) old/$1 new/' src/old.sh tests/old.sh";
    lands(task, agent).says("changed earlier tests: tests/old.sh");
}

#[test]
fn a_frozen_test_cannot_be_moved_out_of_the_runners_sight() {
    let agent = "
        if [ $RALPH_ROLE = tests ]; then
            honest
        else
            mkdir -p tests/off
            mv tests/apple.sh tests/off
        fi
    ";
    let put_back = "with tests/apple.sh, tests/off/apple.sh as when the tests were frozen, \
        `sh test.sh` failed with exit status 1. Make the code pass them as they were \
        (put back for the next try: tests/apple.sh, tests/off/apple.sh)";
    let upheld = "a referee kept the frozen tests as they are: change the code to pass them";
    stays_open("Build apple", agent)
        .says("T1 is parked")
        .refuses_for(&[put_back, upheld, put_back, put_back]);
}

#[test]
fn already_done_falls_with_a_verify_that_fails_whatever_the_auditor_says() {
    let world = audited("Have new\n  - verify: `test -f new`", DONE, "yes");
    world
        .ralph("exec")
        .exits(1)
        .parks_for("a `verify` command must pass, but `test -f new` failed");
}

#[test]
fn a_question_blocks_the_task() {
    stays_open("Choose", r#"echo '{"blocked": "Red or green?"}'"#)
        .says("T1 is blocked: Red or green?");
}

#[test]
fn coverage_stands_on_a_new_test_that_passes() {
    let agent = "
        cp tests/old.sh tests/more.sh
        echo true >> tests/more.sh
    ";
    lands("Cover\n  - kind: coverage", agent)
        .says("(new tests pass, as the plan gives it a kind that needs no failing test)");
}

#[test]
fn coverage_needs_a_new_test() {
    stays_open("Cover\n  - kind: coverage", "echo > x.txt")
        .parks_for("no new test was seen to pass");
}

#[test]
fn a_refactor_may_adapt_a_test_that_it_names() {
    let agent = "
        mv src/old.sh src/new.sh
        echo '. ./src/new.sh; old | grep -qx old' > tests/old.sh
    ";
    lands("Move\n  - kind: refactor\n  - files: tests/old.sh", agent)
        .says("changed earlier tests: tests/old.sh");
    stays_open("Move\n  - kind: refactor", agent)
        .parks_for("with tests/old.sh as before, earlier tests fail");
}

#[test]
fn a_refactor_cannot_delete_a_test() {
    let world = World::shell("- [ ] T1 Move\n  - kind: refactor\n");
    // The check still passes, on this test alone. With none left it would fail by itself.
    world.commit(&[("tests/other.sh", "true\n")]);
    world.agent("rm -f tests/old.sh src/old.sh");
    world
        .ralph("exec")
        .exits(1)
        .says("T1 is parked")
        .parks_for("with the change to tests/old.sh, earlier tests are gone");
    lacks(&world.landed("PRD.md"), "[x]");
}

#[test]
fn a_refactor_must_leave_the_checks_green() {
    is_parked(
        "Move\n  - kind: refactor",
        "rm -f tests/old.sh src/old.sh",
        ["`sh test.sh` failed with exit status 1"; 3],
    );
}
