//! Losing a worker, the supervisor or the server, and stopping.

use nix::sys::signal::Signal;

use super::fleet::Fleet;
use crate::world::{BRANCH, World, finish, is_alive, signal, until};

/// The first builder leaves a file, and waits.
fn with_a_builder_that_holds() -> Fleet {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.agent_except(
        r#"'T1 build'*)
            if [ ! -e "$WORLD/build.held" ]; then
                echo "$WORKER" > half-done
                until [ -e "$WORLD/build" ] || [ ! -d "$WORLD" ]; do
                    echo $$ > "$WORLD/build.held"; date +%N; sleep 0.1
                done
            fi
            honest ;;"#,
    );
    Fleet::around(world)
}

#[track_caller]
fn landed_once(fleet: &Fleet, builds: usize) {
    let expected = [vec!["T1 tests 1"], vec!["T1 build 1"; builds]].concat();
    assert_eq!(fleet.launches(), expected);
    let landings = fleet.git(&format!("log --format=%s --grep=Ralph-Task {BRANCH}"));
    assert_eq!(landings, "Build apple\n");
    assert_eq!(fleet.refs_on_remote(), "");
}

/// The worker itself, and not the program that hides the user's folders from it.
fn process_of(fleet: &Fleet, name: &str) -> u32 {
    let lock = fleet.sh(&format!(
        "cat ../{name}/.local/share/ralph/workers/*/*/.lock"
    ));
    lock.parse().unwrap()
}

#[test]
fn a_killed_worker_costs_no_attempt_and_its_successor_ends_its_agent() {
    let fleet = with_a_builder_that_holds();
    let _worker = fleet.worker("ash");
    let run = fleet.start("exec --attempts 1 --heartbeat 2s");
    fleet.held("build");
    signal(process_of(&fleet, "ash"), Signal::SIGKILL);
    let agent = fleet.held("build");
    let _successor = fleet.worker("ash");
    finish(run).exits(0).says("its worker, ash, fell silent");
    assert!(!is_alive(agent));
    landed_once(&fleet, 2);
    let saved = "git -C ../ash/.local/share/ralph/workers/*/*/hub log --all --name-only";
    assert!(fleet.sh(saved).contains("half-done"));
}

#[test]
fn the_late_result_of_a_worker_that_was_away_is_ignored() {
    let fleet = with_a_builder_that_holds();
    let _first = fleet.worker("ash");
    let run = fleet.start("exec --attempts 1 --heartbeat 2s");
    fleet.held("build");
    let away = process_of(&fleet, "ash");
    signal(away, Signal::SIGSTOP);
    fleet.release("build");
    let _second = fleet.worker("elm");
    finish(run).exits(0);
    signal(away, Signal::SIGCONT);
    until("the worker learns of it", || {
        fleet.noted("ash.log").contains("a job was given up")
    });
    assert!(
        !fleet
            .git(&format!("ls-tree {BRANCH}"))
            .contains("half-done")
    );
    landed_once(&fleet, 2);
}

#[test]
fn a_killed_supervisor_rejoins_its_agent() {
    let fleet = with_a_builder_that_holds();
    let _worker = fleet.worker("ash");
    let mut run = fleet.start("exec");
    fleet.held("build");
    for _ in 0..2 {
        until("the supervisor waits for the agent", || {
            let status = fleet.status();
            status["pid"] == run.id() && status["activity"].to_string().contains("build on ash")
        });
        run.kill().unwrap();
        run.wait().unwrap();
        run = fleet.start("exec");
    }
    fleet.release("build");
    finish(run).exits(0);
    assert_eq!(fleet.landed("half-done"), "ash\n");
    landed_once(&fleet, 1);
}

#[test]
fn a_killed_server_costs_nothing() {
    let mut fleet = with_a_builder_that_holds();
    let _worker = fleet.worker("ash");
    let run = fleet.start("exec");
    let agent = fleet.held("build");
    fleet.server = None;
    fleet.release("build");
    until("the agent has ended", || !is_alive(agent));
    fleet.start_server();
    finish(run).exits(0);
    landed_once(&fleet, 1);
}

#[test]
fn stop_ends_a_remote_agent_and_keeps_its_work_with_or_without_a_supervisor() {
    for has_crashed in [false, true] {
        let fleet = with_a_builder_that_holds();
        let _worker = fleet.worker("ash");
        let mut run = fleet.start("exec");
        let agent = fleet.held("build");
        if has_crashed {
            run.kill().unwrap();
            run.wait().unwrap();
        }
        fleet.ralph("stop").exits(0);
        assert!(!is_alive(agent));
        finish(run);
        assert_eq!(fleet.refs_on_remote(), "");
        fleet.ralph("exec").exits(0);
        assert_eq!(fleet.landed("half-done"), "ash\n");
        landed_once(&fleet, 2);
    }
}

#[test]
fn a_worker_that_is_stopped_hands_its_work_to_another() {
    let fleet = with_a_builder_that_holds();
    let _first = fleet.worker("ash");
    let run = fleet.start("exec --attempts 1");
    fleet.held("build");
    let _second = fleet.worker("elm");
    signal(process_of(&fleet, "ash"), Signal::SIGTERM);
    finish(run).exits(0);
    assert_eq!(fleet.landed("half-done"), "ash\n");
    landed_once(&fleet, 2);
}

#[test]
fn a_run_that_crashed_on_a_worker_goes_on_here_from_its_work() {
    let fleet = with_a_builder_that_holds();
    let _worker = fleet.worker("ash");
    let mut run = fleet.start("exec");
    let agent = fleet.held("build");
    run.kill().unwrap();
    run.wait().unwrap();
    fleet.ralph("exec --runner local").exits(0);
    assert!(!is_alive(agent));
    assert_eq!(fleet.landed("half-done"), "ash\n");
    landed_once(&fleet, 2);
}

#[test]
fn a_stop_that_cannot_reach_the_workers_says_so_and_can_be_repeated() {
    let mut fleet = with_a_builder_that_holds();
    let _worker = fleet.worker("ash");
    let mut run = fleet.start("exec");
    let agent = fleet.held("build");
    fleet.server = None;
    until("the server is blamed", || {
        fleet
            .ralph("status")
            .text
            .contains("the server is out of reach")
    });
    run.kill().unwrap();
    run.wait().unwrap();
    fleet
        .ralph("stop")
        .exits(2)
        .says("its agents on the workers may go on");
    fleet.start_server();
    fleet.ralph("stop").exits(0);
    assert!(!is_alive(agent));
    assert_eq!(fleet.refs_on_remote(), "");
}
