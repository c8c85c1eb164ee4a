//! Runs that released versions wrote must open, report and resume in every later version.
//!
//! `tests/released/recorder/scenarios.py` shows how each run came about. The launches that these
//! tests see are only those after the restoring.

use std::fs;

use serde_json::{Value, json};

use crate::recorded::{Recorded, recorded};
use crate::world::{BRANCH, NO_LAUNCH, has, lacks, until};

/// What most of the runs come to: a commit for each of their two tasks, and a merge.
#[track_caller]
fn lands_both_once(run: &Recorded) {
    run.has_commits(&["Build pear", "Build apple", "Add the plan", "Work"]);
    run.merges();
    assert_eq!(run.world.read("PRD.md").matches("[x]").count(), 2);
}

#[test]
fn a_finished_run_is_neither_done_nor_reviewed_again() {
    for mut run in recorded("finished") {
        run.world.env.remove("RALPH_REVIEW");
        let world = &run.world;
        world
            .ralph("exec --agent claude")
            .exits(0)
            .says("9 of 9 done")
            .says("tokens 1200, cost $12.00");
        assert_eq!(world.launches(), NO_LAUNCH);
        run.has_commits(&[
            "Build plum",
            "Reword",
            "Cover",
            "Have old",
            "Update the README",
            "Sweep",
            "Tidy",
            "Build apple",
            "Add the plan",
            "Work",
        ]);
        run.merges();
    }
}

#[test]
fn a_merged_run_takes_a_further_task() {
    for run in recorded("merged") {
        let world = &run.world;
        world.ralph("merge").exits(0).says("already");
        world.commit(&[("PRD.md", &(world.read("PRD.md") + "- [ ] T3 Build plum\n"))]);
        world.ralph("exec").exits(0).says("3 of 3 done");
        assert_eq!(world.launches(), ["T3 tests 1", "T3 build 1"]);
        run.has_commits(&[
            "Build plum",
            "Work",
            "Build pear",
            "Build apple",
            "Plan more",
            "Set up",
            "Add the plan",
            "Start the project",
        ]);
        run.merges();
    }
}

#[test]
fn killed_in_the_baseline_it_does_everything() {
    for run in recorded("killed-baseline") {
        let world = &run.world;
        world.ralph("exec").exits(0).says("restarted after a crash");
        assert_eq!(
            world.launches(),
            ["T1 tests 1", "T1 build 1", "T2 tests 1", "T2 build 1"]
        );
        lands_both_once(&run);
    }
}

#[test]
fn killed_while_testing_it_keeps_the_agents_work() {
    for run in recorded("killed-testing") {
        let world = &run.world;
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 tests 1", "T2 build 1"]);
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn killed_at_the_red_gate_it_keeps_the_tests_and_what_was_spent() {
    for run in recorded("killed-red-gate") {
        let world = &run.world;
        world
            .ralph("exec --agent claude")
            .exits(0)
            .says("tokens 400, cost $4.00");
        assert_eq!(world.launches(), ["T2 build 1"]);
        lands_both_once(&run);
    }
}

#[test]
fn killed_while_building_it_keeps_the_work_the_failure_and_the_notes() {
    for run in recorded("killed-building") {
        let world = &run.world;
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 build 2"]);
        has(&world.prompt("T2 build 2"), "FAILED tests/pear.sh");
        has(&world.prompt("T2 build 2"), "Pears bruise.");
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn killed_in_a_dispute_it_calls_a_fresh_referee_and_keeps_the_builders_work() {
    for run in recorded("killed-disputing") {
        let world = &run.world;
        world.agent("write_test");
        world.ralph("exec").exits(0).says("T2 referee");
        assert_eq!(world.launches(), ["T2 tests 1"]);
        has(&world.prompt("T2 tests 1"), "\n-false\n");
        has(&world.landed("src/pear.sh"), "secret recipe");
        // The first referee's work is saved, but no ruling is built on it.
        has(&world.git("log --name-only --glob=refs/ralph"), "\nhalf\n");
        lacks(&world.git(&format!("ls-tree {BRANCH}")), "half");
        lands_both_once(&run);
    }
}

#[test]
fn killed_after_a_dispute_it_keeps_the_ruling_and_the_builders_work() {
    for run in recorded("killed-red-gate-after-dispute") {
        let world = &run.world;
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), NO_LAUNCH);
        has(&world.landed("src/pear.sh"), "secret recipe");
        lacks(&world.landed("tests/pear.sh"), "false");
        lands_both_once(&run);
    }
}

#[test]
fn killed_at_the_green_gate_it_needs_no_agent() {
    for run in recorded("killed-green-gate") {
        let world = &run.world;
        world.ralph("exec").exits(0).says("T2 landed");
        assert_eq!(world.launches(), NO_LAUNCH);
        lands_both_once(&run);
    }
}

#[test]
fn killed_in_a_repair_it_keeps_the_conflict_and_the_agents_work() {
    for run in recorded("killed-repairing") {
        let world = &run.world;
        world.agent("grep -v '^[<=>]' list > kept; mv kept list");
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 repair 1"]);
        assert_eq!(world.landed("list"), "start\napple\npear\n");
        assert_eq!(world.landed("half"), "work\n");
        run.has_commits(&["Build pear", "Build apple", "Add the plan", "Work", "Work"]);
        run.merges();
    }
}

#[test]
fn killed_before_the_branch_moved_it_lands_the_task() {
    for run in recorded("killed-landing") {
        let world = &run.world;
        lacks(&world.git(&format!("log {BRANCH}")), "Build pear");
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), NO_LAUNCH);
        lands_both_once(&run);
    }
}

#[test]
fn killed_after_the_branch_moved_it_does_not_land_the_task_again() {
    for run in recorded("killed-after-landing") {
        let world = &run.world;
        has(&world.git(&format!("log {BRANCH}")), "Build pear");
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), NO_LAUNCH);
        lands_both_once(&run);
    }
}

#[test]
fn killed_while_replanning_it_asks_the_planner_again() {
    for mut run in recorded("killed-replanning") {
        run.world.env.remove("RALPH_REPLAN");
        let world = &run.world;
        let advice = json!({"guidance": "Try harder.", "first": [], "question": ""});
        world.write("../answers", &advice.to_string());
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["planner", "T2 tests 1", "T2 build 1"]);
        has(&world.prompt("planner"), "FAILED tests/pear.sh");
        has(&world.prompt("T2 tests 1"), "Try harder.");
        lands_both_once(&run);
    }
}

#[test]
fn a_parked_task_starts_afresh_with_the_planners_guidance() {
    for run in recorded("parked") {
        let world = &run.world;
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 tests 1", "T2 build 1"]);
        has(&world.prompt("T2 tests 1"), "Use the seed.");
        has(&world.git("log -p --glob=refs/ralph"), "echo wrong");
        run.has_commits(&[
            "Build pear",
            "Update the plan",
            "Build seed",
            "Build apple",
            "Add the plan",
            "Work",
        ]);
        run.merges();
    }
}

#[test]
fn a_blocked_task_goes_on_from_its_work_once_answered() {
    for run in recorded("blocked") {
        let world = &run.world;
        world.ralph("tell T2 'Green ones'").exits(0);
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 build 1"]);
        has(&world.prompt("T2 build 1"), "Green ones");
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn a_task_that_was_taken_over_is_handed_back_with_the_persons_edits() {
    for run in recorded("taken-over") {
        let world = &run.world;
        world.ralph("hand-back T2").exits(0);
        world
            .ralph("exec")
            .exits(0)
            .says("T2 landed: Build pear (red, then green");
        assert_eq!(world.launches(), NO_LAUNCH);
        has(&world.landed("src/pear.sh"), "by hand");
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn a_waiting_message_is_delivered_and_settings_stay_trusted() {
    for run in recorded("outbox") {
        let world = &run.world;
        let letter: Value =
            serde_json::from_str(&world.sh("cat .git/ralph/*/outbox/*/*.json")).unwrap();
        world.release("up");
        world.ralph("monitor").exits(0);
        let delivered: Value = serde_json::from_str(&world.noted("woken")).unwrap();
        assert_eq!(delivered, letter["wake"]);
        assert_eq!(world.status()["undelivered"], json!([]));

        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), NO_LAUNCH);
        run.has_commits(&["Build pear", "Build apple", "Add the plan", "Work", "Work"]);
        run.merges();

        // It was the recorded trust that let the run go on.
        fs::remove_dir_all(world.root.join("home/.local/share/ralph/trusted")).unwrap();
        world.ralph("exec").exits(2).says("ralph trust");
    }
}

#[test]
fn a_waiting_order_is_obeyed_once() {
    for run in recorded("inbox") {
        let world = &run.world;
        world.ralph("exec").exits(0).says("T2 was told: Green ones");
        assert_eq!(world.launches(), ["T1 build 1", "T2 tests 1", "T2 build 1"]);
        assert_eq!(world.prompt("T2 tests 1").matches("Green ones").count(), 1);
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn the_monitor_brings_a_detached_run_back_with_its_arguments() {
    for mut run in recorded("detached") {
        run.world
            .ralph("monitor")
            .exits(0)
            .says("it needs DEEPSEEK_API_KEY");
        run.world.set("DEEPSEEK_API_KEY", "dummy");
        let world = &run.world;
        world.ralph("monitor").exits(0).says("brought back");
        world.ralph("wait").exits(0).says("2 of 2 done");
        until("the user is told", || {
            world.noted("woken").contains("finished")
        });
        has(&world.noted("woken"), "restarted");
        assert_eq!(world.launches(), ["T2 build 1"]);
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn tests_that_passed_then_must_still_pass() {
    for mut run in recorded("per-test") {
        run.world
            .ralph("exec")
            .exits(1)
            .says("tests failed: shop › db, though not earlier");
        run.world.set("DB", "shop");
        run.world.set("RALPH_PASS_ENV", "WORLD\nDB");
        let world = &run.world;
        // Ralph cannot tell this runner to leave its known failure out.
        world
            .ralph("exec")
            .exits(2)
            .says("its known failures (shop › broken)");
        world.sh("git rm -q tests/broken.sh; git commit -qm Mend");
        world
            .ralph("exec")
            .exits(0)
            .says("T2 landed: Build pear (red, then green)");
        assert_eq!(world.launches(), ["T2 tests 1", "T2 build 1"]);
        has(
            &world.git(&format!("log --format=%s {BRANCH}")),
            "Build apple",
        );
        run.merges();
    }
}

#[test]
fn interrupted_at_a_usage_limit_it_has_spent_no_attempt() {
    for run in recorded("limited") {
        let world = &run.world;
        world.ralph("exec").exits(0);
        assert_eq!(world.launches(), ["T2 build 1"]);
        assert_eq!(world.landed("half"), "work\n");
        lands_both_once(&run);
    }
}

#[test]
fn orders_that_were_given_still_stand() {
    for run in recorded("steered") {
        let world = &run.world;
        world.ralph("resume").exits(0);
        world.ralph("exec").exits(1).says("T3 Build plum (skipped)");
        assert_eq!(world.launches(), ["T2 tests 1", "T2 build 1"]);
        has(&world.prompt("T2 tests 1"), "Green ones");

        world.ralph("retry T3").exits(0);
        world.ralph("exec").exits(0).says("4 of 4 done");
        run.has_commits(&[
            "Build plum",
            "Build pear",
            "Update the plan",
            "Build apple",
            "Add the plan",
            "Work",
        ]);
        run.merges();
    }
}

#[test]
fn a_mend_that_the_monitor_gave_up_goes_on_from_its_work() {
    for run in recorded("mending") {
        let world = &run.world;
        world.agent_except("M1*) touch tidy ;;");
        world.ralph("exec --mend").exits(0);
        assert_eq!(
            world.launches(),
            [
                "M1 build 1",
                "T1 tests 1",
                "T1 build 1",
                "T2 tests 1",
                "T2 build 1"
            ]
        );
        assert_eq!(world.landed("half"), "work\n");
        run.has_commits(&[
            "Build pear",
            "Build apple",
            "Make the checks pass",
            "Add the plan",
            "Work",
        ]);
        run.merges();
    }
}
