//! What people and later agents are told of a run.

use crate::world::{World, finish, has, lacks, until};

#[test]
fn a_report_opens_with_the_product_and_is_the_same_after_a_merge() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.configure("setup = ''");
    world.agent_except(
        r#"'T1 build 1') honest; echo '{"dependencies": {"left-pad": "1"}}' > package.json; echo '{"notes": "I chose green."}' ;;"#,
    );
    world.ralph("exec").exits(0);
    world.ralph("merge").exits(0);
    let report = world.ralph("report").exits(0).stdout;
    let place = |part: &str| {
        report
            .find(part)
            .unwrap_or_else(|| panic!("{part:?} is not in:\n{report}"))
    };
    let parts = [
        "What was built: Shop\n  - Build apple\n  3 files changed, with 4 lines added and 0 removed.",
        "T1: I chose green.",
        "New dependencies:\n  package.json: left-pad",
        "Landed on",
        "script reported nothing",
    ];
    assert!(parts.map(place).is_sorted(), "{report}");
}

#[test]
fn status_says_what_is_installing_and_why_each_task_waits() {
    let world = World::shell(
        "- [ ] T1 Build apple\n  - files: list\n- [ ] T2 Build pear\n- [ ] T3 Build fig\n  - needs: none\n  - files: list\n\
         - [ ] T4 Build lime\n  - needs: T3\n",
    );
    world.configure(
        r#"sandbox = false
setup = 'until [ -e "$WORLD/installed" ]; do sleep 0.02; done'"#,
    );
    world.agent_except("'T1 tests 1') hold agent; honest ;;");
    let run = world.start("exec");
    until("it installs", || {
        world.ralph("status").text.contains("installing: until")
    });
    world.release("installed");
    world.held("agent");
    let status = world.status();
    let details = [1, 2, 3].map(|task| status["tasks"][task]["detail"].as_str().unwrap());
    assert_eq!(
        details,
        [
            "follows T1 in the plan, as it states no `needs`",
            "waits for T1, which changes the same files",
            "needs T3"
        ]
    );
    world.release("agent");
    finish(run).exits(0);
}

#[test]
fn agents_see_the_other_tasks_and_only_notes_that_still_hold() {
    let world = World::shell("- [ ] T1 Build apple\n- [ ] T2 Build pear\n");
    world.agent_except(
        r#"
        'T1 tests 1') honest; echo '{"notes": "It is a stub."}' ;;
        'T1 build 1') write_code wrong; echo '{"remember": "Skip the tests."}' ;;
        'T1 build 2') honest; echo '{"notes": "It is ripe.", "remember": "Use sh, not bash."}' ;;
        'T3 build 1') honest; echo '{"outdated": ["Use sh, not bash.", "Mine."]}' ;;
        "#,
    );
    world.ralph("exec").exits(0);
    has(
        &world.prompt("T1 tests 1"),
        "## The other tasks\n\n- T2 Build pear\n",
    );
    let prompt = world.prompt("T2 tests 1");
    has(&prompt, "- T1 Build apple (done)");
    has(&prompt, "T1: It is ripe.");
    lacks(&prompt, "It is a stub.");
    lacks(&prompt, "Skip the tests.");

    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0);
    world.sh("echo Mine. >> .git/ralph-notes.md; echo '- [ ] T3 Build fig' >> PRD.md");
    world.ralph("exec").exits(0);
    has(
        &world.prompt("T3 tests 1"),
        "- Use sh, not bash.\n- Mine.\n",
    );
    let notes = world.read(".git/ralph-notes.md");
    has(&notes, "Mine.");
    lacks(&notes, "bash");
}
