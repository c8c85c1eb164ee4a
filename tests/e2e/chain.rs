//! Several landing commits under check at once.

use nix::sys::signal::Signal;

use crate::world::{BRANCH, World, finish, has, lacks, signal, until};

/// Notes each landing commit by its ticks, holds it until the test lets go, and fails on a file `bad`.
const GATE: &str = r#"
ticks=$(grep -o 'x. T[0-9]' PRD.md | cut -c4- | paste -sd+ -)
[ -n "$ticks" ] || exit 0
echo "$ticks" >> "$WORLD/checked"
until [ -e "$WORLD/go" ] || [ ! -d "$WORLD" ]; do sleep 0.02; done
[ ! -e bad ]
"#;

const EXEC: &str = "exec --check 'sh test.sh' --check 'sh gate.sh'";

/// T2 is built once T1 is being checked, and so stands behind it.
fn two_in_a_row(arms: &str) -> World {
    let world = World::shell(
        "- [ ] T1 Build apple\n  - needs: none\n- [ ] T2 Build pear\n  - needs: none\n",
    );
    // So that the check can keep a ledger.
    world.configure("sandbox = false");
    world.commit(&[("gate.sh", GATE)]);
    world.agent(&format!(
        r#"
        if [ "$launch" = 'T2 build 1' ]; then
            until [ -e "$WORLD/checked" ]; do sleep 0.02; done
        fi
        rm -f bad
        honest
        case $launch in {arms} esac
        "#
    ));
    world
}

fn until_both_are_being_checked(world: &World) {
    until("both are being checked", || {
        world.noted_so_far("checked") == "T1\nT1+T2\n"
    });
}

#[test]
fn two_commits_are_checked_at_once_each_as_itself_and_only_once() {
    let world = two_in_a_row("");
    let run = world.start(EXEC);
    until_both_are_being_checked(&world);
    lacks(&world.landed("PRD.md"), "[x]");
    world.release("go");
    finish(run).exits(0);

    assert_eq!(world.noted("checked"), "T1\nT1+T2\n");
    let first = world.git(&format!("show {BRANCH}~:PRD.md"));
    has(&first, "[x] T1");
    has(&first, "[ ] T2");
}

#[test]
fn a_task_pays_nothing_for_the_failure_of_the_one_ahead() {
    let world = two_in_a_row("'T1 build 1') touch bad ;;");
    let run = world.start(EXEC);
    until_both_are_being_checked(&world);
    world.release("go");
    finish(run)
        .exits(0)
        .says("T1 refused")
        .never_says("T2 refused");
    let mut launches = world.launches();
    launches.retain(|launch| launch.starts_with("T2"));
    assert_eq!(launches, ["T2 tests 1", "T2 build 1"]);
}

#[test]
fn a_task_that_is_taken_out_takes_its_code_and_its_tick_with_it() {
    let world = two_in_a_row("");
    let run = world.start(EXEC);
    until_both_are_being_checked(&world);
    world.ralph("skip T1").exits(0);
    until("T2 is checked alone", || {
        world.noted("checked").ends_with("\nT2\n")
    });
    world.release("go");
    finish(run).exits(1);
    has(&world.landed("PRD.md"), "[ ] T1");
    lacks(&world.git(&format!("ls-tree -r {BRANCH}")), "apple");
}

#[test]
fn the_chain_is_built_again_after_a_kill() {
    let world = two_in_a_row("");
    let run = world.start(EXEC);
    until_both_are_being_checked(&world);
    signal(run.id(), Signal::SIGKILL);
    finish(run);
    world.release("go");
    world.ralph(EXEC).exits(0).says("2 of 2 done");
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn a_need_that_is_added_late_still_lands_first() {
    let world = two_in_a_row("");
    let run = world.start(EXEC);
    until_both_are_being_checked(&world);
    let edited = world.read("PRD.md").replacen("none", "T2", 1);
    world.write("PRD.md", &edited.replace("`sh test.sh`", "`false`"));
    until("T2 is checked alone", || {
        world.noted("checked").ends_with("\nT2\n")
    });
    world.release("go");
    finish(run)
        .exits(0)
        .says("keeps those that it started with");
    let subjects = world.git(&format!("log --format=%s {BRANCH}"));
    has(&subjects, "Build apple\nBuild pear\n");
}
