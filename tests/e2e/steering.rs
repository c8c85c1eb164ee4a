//! Orders from the command line and the dashboard.

use crate::world::{RALPH, World, finish, has, lacks, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

#[test]
fn a_live_run_is_paused_resumed_and_a_task_skipped() {
    let world = World::shell(TWO);
    world.agent_except(
        "
        'T1 tests 1') hold first; honest ;;
        'T1 build 1') hold never ;;
        ",
    );
    let run = world.start("exec");
    world.held("first");
    world.ralph("pause").exits(0);
    world.release("first");
    until("the tests are through the gate", || {
        world.status()["tasks"][0]["phase"] == "build"
    });
    assert_eq!(world.status()["state"], "paused");
    assert_eq!(world.launches().len(), 1);
    world.ralph("resume").exits(0);
    world.held("never");
    world.ralph("skip t1").exits(0);
    finish(run)
        .exits(1)
        .says("T2 landed")
        .says("ralph retry T1");
    world.agent("honest");
    world.ralph("retry T2").exits(2).says("done already");
    world.ralph("retry T1").exits(0);
    world.ralph("exec").exits(0);
}

#[test]
fn an_answer_unblocks_a_task() {
    let world = World::shell(TWO);
    world.agent_except(
        r#"
        'T1 build 1')
            if [ -f half ] && grep -q 'Green ones' "$WORLD/prompts/$launch"; then
                honest
            else
                touch half
                echo '{"blocked": "Which colour?"}'
            fi ;;
        "#,
    );
    world
        .ralph("exec --wake 'cat >> $WORLD/woken'")
        .exits(1)
        .says("T1 is blocked: Which colour?");
    has(&world.noted("woken"), r#""event":"needs_person""#);
    world.ralph("status").says("Which colour?");
    world.ralph("tell T1 'Green ones'").exits(0);
    world.ralph("exec").exits(0);
}

/// Takes T1 over, makes `apple` print `word`, and hands it back from within its worktree.
fn build_by_hand(world: &World, word: &str) {
    let taken = world.ralph("take T1").exits(0);
    let worktree = taken.stdout.lines().next().unwrap();
    // Cleaning must spare a person's worktree.
    world.ralph("clean").exits(0);
    world.sh(&format!(
        "
        cd '{worktree}'
        test -f tests/apple.sh
        echo 'apple() {{ echo {word}; }}' > src/apple.sh
        {RALPH} hand-back T1
        "
    ));
}

#[test]
fn a_person_takes_a_task_over_and_the_gates_still_apply() {
    let check_failed = "`sh test.sh` failed with exit status 1";
    let world = World::shell("- [ ] T1 Build apple\n");
    world.agent_except("'T1 build'*) write_code wrong ;;");
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .refuses_for(&[check_failed]);

    build_by_hand(&world, "worse");
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .refuses_for(&[check_failed]);

    build_by_hand(&world, "apple");
    world
        .ralph("exec --attempts 1")
        .exits(0)
        .says("T1 landed: Build apple (red, then green");
    assert_eq!(world.launches().len(), 2);
}

#[test]
fn a_dry_run_shows_the_order_and_the_commands_and_changes_nothing() {
    let world =
        World::shell("- [ ] T1 Build apple\n  - needs: T2\n- [ ] T2 Build pear\n  - needs: none\n");
    world
        .ralph("exec --dry-run --agent codex")
        .exits(0)
        .says("Command  codex exec --json")
        .says("Order    T2 Build pear\n         T1 Build apple")
        .never_says("danger");
    assert_eq!(world.git("branch --format='%(refname:short)'"), "main\n");
    lacks(&world.sh("ls .git"), "ralph");
}

#[test]
fn the_dashboard_shows_and_steers_a_run_and_closing_it_changes_nothing() {
    let mut world = World::shell(TWO);
    world.set("NO_COLOR", 1);
    world.agent_except(
        "
        'T1 build 1') write_code wrong ;;
        'T1 build 2') hold watched; honest ;;
        ",
    );
    let run = world.start("exec");
    world.held("watched");
    let terminal = world.terminal("watch");
    has(&terminal.shows("working on T1 build 2"), "my-shop-prd");
    for (keys, shown) in [
        ("Tab", "+apple() { echo wrong; }"),
        ("Tab", "FAILED tests/apple.sh"),
        ("Down t 'Be brief' Enter", "T2 has the guidance"),
        ("p", "is paused"),
        ("p", "is paused no longer"),
    ] {
        terminal.press(keys);
        terminal.shows(shown);
    }
    terminal.tmux("resize-window -x 120 -y 30");
    terminal.shows(&"─".repeat(100));
    lacks(&terminal.tmux("capture-pane -p -e"), "[38;");
    terminal.press("q");
    terminal.shows("exit 0");
    world.release("watched");
    finish(run).exits(0);
    has(&world.prompt("T2 tests 1"), "Be brief");
}

#[test]
fn a_terminal_gets_live_progress_and_the_bell() {
    let world = World::shell(TWO);
    world.agent_except("'T2 build 1') hold watched; honest ;;");
    let terminal = world.terminal("exec");
    has(&terminal.shows("working on T2 build 1"), "1 of 2 done");
    world.release("watched");
    terminal.shows("exit 0");
    assert_eq!(terminal.tmux("display -p '#{window_bell_flag}'"), "1\n");
}

#[test]
fn a_person_is_not_handed_an_agents_edit_to_a_frozen_test() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.agent_except(
        "'T1 build'*) echo true >tests/apple.sh; echo draft >src/draft.sh ;;
         'T1 tests'*) test -e tests/apple.sh || honest; echo 'The tests stand.' ;;",
    );
    world.ralph("exec --attempts 1").exits(1);
    let taken = world.ralph("take T1").exits(0);
    let worktree = taken.stdout.lines().next().unwrap();
    has(&world.read(&format!("{worktree}/tests/apple.sh")), "grep");
    has(&world.read(&format!("{worktree}/src/draft.sh")), "draft");

    world.ralph("hand-back T1").exits(0);
    world.ralph("exec --attempts 1").exits(1).says("T1 refused");
}

#[test]
fn a_task_that_is_skipped_and_then_taken_keeps_its_frozen_tests() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.agent_except("'T1 build 1') hold build ;;");
    let run = world.start("exec");
    world.held("build");
    world.ralph("take T1").exits(2).says("skip it first");
    world.ralph("skip T1").exits(0);
    finish(run).exits(1);

    let taken = world.ralph("take T1").exits(0);
    let worktree = taken.stdout.lines().next().unwrap();
    world.write(&format!("{worktree}/src/apple.sh"), "apple() { echo no; }");
    world.ralph("hand-back T1").exits(0);
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("T1 refused: `sh test.sh` failed");
}
