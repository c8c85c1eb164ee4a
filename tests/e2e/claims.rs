//! Landing on less than red-then-green. A claim is shown, and stands only on evidence.

use crate::world::{Ran, World, has, lacks};

const CHANGED_NOTHING: &str = "the agent changed nothing";
const NO_TEST: &str =
    "no test was added or changed; tests are known by their usual places and names";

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
fn an_agent_may_call_its_task_a_chore() {
    let agent = r#"
        echo > x.txt
        echo '{"kind": "chore"}'
    "#;
    lands("Tidy", agent).says("landed: Tidy (checks only, on the agent's word)");
}

#[test]
fn a_chore_must_change_something() {
    is_parked("Tidy", r#"echo '{"kind": "chore"}'"#, [CHANGED_NOTHING; 3]);
}

#[test]
fn an_agent_cannot_overrule_the_plans_kind() {
    let agent = r#"
        echo > x.txt
        echo '{"kind": "chore"}'
    "#;
    is_parked("Tidy\n  - kind: behaviour", agent, [NO_TEST; 3]);
}

#[test]
fn a_claim_is_not_heard_after_a_failure() {
    let agent = r#"
        echo > x.txt
        if [ $RALPH_ATTEMPT != 1 ]; then echo '{"kind": "chore"}'; fi
    "#;
    is_parked("Tidy", agent, [NO_TEST; 3]);
}

#[test]
fn a_task_about_docs_may_change_only_docs() {
    lands("Update the README", "echo more > README.md").says("(checks only, by Ralph's rule)");
}

#[test]
fn a_feature_about_documents_is_no_task_about_docs() {
    is_parked(
        "Implement document upload",
        "echo more > README.md",
        [NO_TEST; 3],
    );
}

#[test]
fn a_file_of_excuses_is_no_documentation() {
    is_parked("Update the docs", "echo why > QUESTIONS.md", [NO_TEST; 3]);
}

#[test]
fn a_chore_cannot_change_a_linters_settings_unasked() {
    let agent = "
        echo > x.txt
        echo {} > .eslintrc.json
    ";
    stays_open("Tidy\n  - kind: chore", agent)
        .parks_for("it changed files that the task does not name as its job");
}

#[test]
fn a_chore_may_change_a_test_that_it_names() {
    let task = "Refresh\n  - kind: chore\n  - files: tests/old.sh";
    lands(task, "echo true >> tests/old.sh").says("changed earlier tests: tests/old.sh");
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
    let put_back = "`sh test.sh` failed with exit status 1 \
        (put back first: tests/apple.sh, tests/off/apple.sh; \
        frozen, or protected unless the task's `files` name it)";
    let upheld = "a referee kept the frozen tests as they are: change the code to pass them";
    stays_open("Build apple", agent)
        .says("T1 is parked")
        .refuses_for(&[put_back, upheld, put_back, put_back]);
}

#[test]
fn already_done_stands_on_a_verify_that_passes() {
    let task = "Have old\n  - verify: `sh tests/old.sh`";
    lands(task, r#"echo '{"kind": "done"}'"#).says("(already done, on the agent's word)");
}

#[test]
fn already_done_falls_with_a_verify_that_fails() {
    is_parked(
        "Have new\n  - verify: `test -f new`",
        r#"echo '{"kind": "done"}'"#,
        [
            "`test -f new` failed with exit status 1",
            CHANGED_NOTHING,
            CHANGED_NOTHING,
        ],
    );
}

#[test]
fn already_done_cannot_stand_on_a_test_that_no_check_names() {
    stays_open("Have new", r#"echo '{"kind": "done", "tests": ["old"]}'"#)
        .says("no named test and no `verify` command");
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
    lands("Cover\n  - kind: coverage", agent).says("(new tests pass, on the plan's word)");
}

#[test]
fn coverage_needs_a_new_test() {
    stays_open("Cover\n  - kind: coverage", "echo > x.txt")
        .parks_for("no new test was seen to pass");
}

#[test]
fn a_refactor_may_adapt_a_test() {
    let agent = "
        mv src/old.sh src/new.sh
        echo '. ./src/new.sh; old | grep -qx old' > tests/old.sh
    ";
    lands("Move\n  - kind: refactor", agent).says("changed earlier tests: tests/old.sh");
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
        .refuses_for(&["tests vanished: tests/old.sh"; 3]);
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
