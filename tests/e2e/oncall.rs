//! The planner during a run.

use serde_json::{Value, json};

use crate::server::{Server, Turn, answer};
use crate::world::{BRANCH, World, has};

fn on_call(stage: &str, tasks: &str, turns: Vec<Turn>) -> (World, Server) {
    let (mut world, server) = (World::shell(tasks), Server::with_turns(turns));
    server.serve_anthropic(&mut world);
    world.env.remove(stage);
    (world, server)
}

fn follow_up(name: &str) -> Value {
    json!({"title": format!("Build {name}"), "detail": format!("All about {name}."), "kind": "behaviour"})
}

#[test]
fn a_stuck_task_is_split_and_keeps_its_own_verify() {
    let split = answer(json!({"guidance": "Use the seed.", "first": [follow_up("seed")], "question": ""}));
    let (world, server) =
        on_call("RALPH_REPLAN", "- [ ] T1 Build apple\n  - verify: `test -f src/apple.sh`\n", vec![split]);
    world.agent_except(
        "'T1 build'*) if [ -f src/seed.sh ]; then honest; else write_code wrong$RALPH_ATTEMPT; fi ;;",
    );
    world.ralph("exec").exits(0).says("T1.1 added: Build seed").says("tokens 1050");
    has(&server.requests()[0].text, "FAILED tests/apple.sh");
    ["Use the seed.", "test -f src/apple.sh"].iter().for_each(|part| has(&world.prompt("T1 tests 1"), part));
    assert_eq!(world.git(&format!("log -2 --format=%s {BRANCH}")), "Build apple\nBuild seed\n");
}

#[test]
fn a_task_is_replanned_once_and_a_planner_that_is_away_stops_nothing() {
    for (turn, launches, outcome) in [
        (answer(json!({"guidance": "Try harder."})), 8, "T1 is parked"),
        (answer(json!({"question": "Red or green?"})), 4, "T1 is blocked: Red or green?"),
        (Turn::Status(401, json!({})), 4, "T1 could not be re-planned"),
    ] {
        let (world, server) = on_call(
            "RALPH_REPLAN",
            "- [ ] T1 Build apple\n- [ ] T2 Build pear\n  - needs: none\n",
            vec![turn],
        );
        world.agent_except("'T1 build'*) write_code wrong ;;");
        world.ralph("exec").exits(1).says(outcome).says("T2 landed");
        assert_eq!(
            (
                server.requests().len(),
                world.launches().iter().filter(|launch| launch.starts_with("T1")).count()
            ),
            (1, launches)
        );
    }
}

#[test]
fn findings_of_the_review_pass_the_same_gates_for_two_rounds() {
    let rounds = ["plum", "fig", "lime"].map(|name| answer(json!({"findings": [follow_up(name)]})));
    let (world, server) = on_call(
        "RALPH_REVIEW",
        "- [ ] T1 Build apple\n- [ ] T2 Build docs\n  - kind: chore\n",
        rounds.into(),
    );
    world
        .ralph("exec")
        .exits(0)
        .says("R1 landed: Build plum (red, then green")
        .says("R2 landed: Build fig")
        .says("4 of 4 done");
    assert_eq!(server.requests().len(), 2);
    ["+apple() { echo apple; }", "T2 Build docs: checks only, on the plan's word"]
        .iter()
        .for_each(|part| has(&server.requests()[0].text, part));
    world.ralph("exec").exits(0);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_review_that_cannot_be_had_is_reported() {
    let (world, _server) =
        on_call("RALPH_REVIEW", "- [ ] Build apple\n", vec![Turn::Status(500, json!({"message": "down"}))]);
    world.ralph("exec").exits(0).says("the review could not be done");
}
