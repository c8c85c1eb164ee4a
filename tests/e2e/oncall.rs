//! The planner during a run.

use serde_json::{Value, json};

use crate::server::{Server, Turn, answer};
use crate::world::{BRANCH, Ran, World, has};

/// A world with these tasks and a planner that takes these turns. `switch` is the variable by which
/// other tests turn that stage off.
fn on_call(switch: &str, tasks: &str, turns: Vec<Turn>) -> (World, Server) {
    let mut world = World::shell(tasks);
    let server = Server::with_turns(turns);
    server.serve_anthropic(&mut world);
    world.env.remove(switch);
    (world, server)
}

fn follow_up(name: &str) -> Value {
    json!({
        "title": format!("Build {name}"),
        "detail": format!("All about {name}."),
        "kind": "behaviour",
    })
}

#[test]
fn a_stuck_task_is_split_and_keeps_its_own_verify() {
    let split =
        answer(json!({"guidance": "Use the seed.", "first": [follow_up("seed")], "question": ""}));
    let (world, server) = on_call(
        "RALPH_REPLAN",
        "- [ ] T1 Build apple\n  - verify: `test -f src/apple.sh`\n",
        vec![split],
    );
    world.agent_except(
        "
        'T1 build'*)
            if [ -f src/seed.sh ]; then honest; else write_code wrong$RALPH_ATTEMPT; fi
            echo '{\"notes\": \"It needs a seed\"}' ;;
        ",
    );
    world
        .ralph("exec")
        .exits(0)
        .says("T1.1 added: Build seed")
        .says("tokens 1050");
    has(&server.requests()[0].text, "FAILED tests/apple.sh");
    has(&server.requests()[0].text, "+apple() { echo wrong2; }");
    has(&server.requests()[0].text, "T1: It needs a seed");
    has(&world.prompt("T1 tests 1"), "Use the seed.");
    has(&world.prompt("T1 tests 1"), "test -f src/apple.sh");
    assert_eq!(
        world.git(&format!("log -2 --format=%s {BRANCH}")),
        "Build apple\nBuild seed\n"
    );
    has(&world.landed("PRD.md"), "- [x] T1.1 Build seed");
}

/// Runs a T1 that always fails beside a sound T2. Asserts that the planner is asked once, that T1
/// has this many launches, and that T2 lands all the same.
#[track_caller]
fn replanned_once(turn: Turn, launches_of_t1: usize) -> Ran {
    let (world, server) = on_call(
        "RALPH_REPLAN",
        "- [ ] T1 Build apple\n- [ ] T2 Build pear\n  - needs: none\n",
        vec![turn],
    );
    world.agent_except("'T1 build'*) write_code wrong ;;");
    let ran = world.ralph("exec").exits(1).says("T2 landed");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(world.noted("ledger").matches("T1").count(), launches_of_t1);
    ran
}

#[test]
fn a_task_that_fails_again_after_its_replan_is_parked() {
    replanned_once(answer(json!({"guidance": "Try harder."})), 7)
        .says("T1 was told: Try harder.")
        .says("T1 is parked")
        .parks_for("`sh test.sh` failed with exit status 1");
}

#[test]
fn the_planner_may_put_a_question_to_the_user() {
    replanned_once(answer(json!({"question": "Red or green?"})), 3)
        .says("T1 is blocked: Red or green?");
}

#[test]
fn a_planner_that_is_away_stops_nothing() {
    replanned_once(Turn::Status(401, json!({})), 3)
        .says("T1 could not be re-planned")
        .says("key was refused");
}
