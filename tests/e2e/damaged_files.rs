//! An unreadable spec is not an empty one, and a damaged file is not an absent one.

use nix::sys::signal::Signal;

use crate::world::{NO_LAUNCH, World, finish, has, signal, until};

const ONE_TASK: &str = "- [ ] T1 Build apple\n";
const SECOND_HAS_A_SPEC: &str = "\
- [ ] T1 Build apple
- [ ] T2 Build pear
  - spec: [T2](pear.md)
- [ ] T3 Build plum
  - needs: T1
";
/// Text that is no JSON of the right shape, and that no message may repeat.
const DAMAGE: &str = r#"echo '"hunter2"' >"#;

fn damage_in_run(world: &World, name: &str) {
    world.sh(&format!("cd .git/ralph/*/ && {DAMAGE} {name}"));
}

#[test]
fn a_spec_that_cannot_be_read_stops_the_run_before_any_agent() {
    let world = World::shell(SECOND_HAS_A_SPEC);
    world.sh(r"printf 'A pear is \377' >pear.md");
    world.ralph("check").says("pear.md").says("UTF-8");
    world.ralph("exec").exits(2).says("pear.md").says("UTF-8");
    assert_eq!(world.launches(), NO_LAUNCH);
}

#[test]
fn a_spec_that_becomes_unreadable_parks_its_task_and_no_other() {
    let world = World::shell(SECOND_HAS_A_SPEC);
    world.write("pear.md", "A pear is green.\n");
    world.agent_except("'T1 build 1') hold build; honest ;;");
    let run = world.start("exec");
    world.held("build");
    world.sh(r"printf 'A pear is \377' >pear.md");
    world.release("build");
    finish(run)
        .exits(1)
        .says("T2 is blocked")
        .says("pear.md: this file is not UTF-8 text")
        .says("T3 landed");
    assert!(!world.launches().contains(&"T2 tests 1".into()));

    world.write("pear.md", "A pear is green.\n");
    world.ralph("exec").exits(0);
    has(&world.prompt("T2 tests 1"), "A pear is green.");
}

#[test]
fn damaged_results_of_the_last_tip_are_named_and_not_quoted() {
    let world = World::shell(ONE_TASK);
    world.agent("true");
    world.ralph("exec --attempts 1").exits(1);
    damage_in_run(&world, "accepted.json");
    world.agent("honest");
    world
        .ralph("exec")
        .says("accepted.json is damaged. Move it away")
        .never_says("hunter2")
        .never_says("T1 landed");
    world.sh("rm .git/ralph/*/accepted.json");
    world.ralph("exec").exits(0);
}

#[test]
fn a_run_whose_description_is_damaged_is_not_taken_for_no_run() {
    let world = World::shell(ONE_TASK);
    world.ralph("exec").exits(0);
    damage_in_run(&world, "run.json");
    for command in ["exec", "stop", "merge", "clean"] {
        world
            .ralph(command)
            .exits(2)
            .says("run.json is damaged. Move it away, then run `ralph exec`");
    }
    world.sh("rm .git/ralph/*/run.json");
    world.ralph("exec").exits(0).says("1 of 1 done");
    assert_eq!(world.launches(), ["T1 tests 1", "T1 build 1"]);
}

#[test]
fn the_list_of_runs_and_the_monitor_name_what_they_cannot_read() {
    let world = World::shell(ONE_TASK);
    world.ralph("exec").exits(0);
    damage_in_run(&world, "relaunch.json");
    world.ralph("monitor").says("relaunch.json is damaged");

    world.sh(&format!(
        r#"for run in "$HOME"/.local/share/ralph/runs/*; do {DAMAGE} "$run"; done"#
    ));
    for command in ["status", "monitor"] {
        world.ralph(command).exits(0).says(".json is damaged");
    }
}

#[test]
fn a_damaged_order_is_reported_and_the_run_goes_on() {
    let world = World::shell(ONE_TASK);
    world.agent_except("'T1 build 1') hold build; honest ;;");
    let run = world.start("exec");
    world.held("build");
    world.sh(&format!(
        "cd .git/ralph/*/ && mkdir -p inbox && {DAMAGE} order && mv order inbox/1-1.json"
    ));
    until("the order is taken", || {
        world.sh("ls .git/ralph/*/inbox").is_empty()
    });
    world.release("build");
    finish(run)
        .exits(0)
        .says("1-1.json could not be read and was dropped; give it again");
}

#[test]
fn a_damaged_message_shows_as_not_delivered() {
    let world = World::shell(ONE_TASK);
    world.ralph("exec").exits(0);
    world.sh("cd .git/ralph/*/ && mkdir -p outbox/sink");
    damage_in_run(&world, "outbox/sink/1.json");
    world
        .ralph("status")
        .says("not delivered")
        .says("1.json is damaged");
}

#[test]
fn work_is_saved_even_if_nothing_says_whose_it_is() {
    let world = World::shell(ONE_TASK);
    world.agent_except("'T1 build 1') echo precious >src/draft.sh; hold build ;;");
    let run = world.start("exec");
    world.held("build");
    signal(run.id(), Signal::SIGKILL);
    finish(run);
    let occupant = world.sh(r#"find "$HOME" .git -name occupant"#);
    world.sh(&format!("{DAMAGE} '{}'", occupant.trim()));

    world.agent("honest");
    world.ralph("exec").exits(0);
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0);
    let saved = world.git("for-each-ref --format='%(refname)' 'refs/ralph/*/unclaimed-*'");
    let draft = world.git(&format!("show {}:src/draft.sh", saved.trim()));
    assert_eq!(draft, "precious\n");
}
