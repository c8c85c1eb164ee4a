//! Trying the product as a whole, and the tasks that come of that.

use crate::world::{BRANCH, World, has, lacks};

const PLAN: &str = "\
- [ ] T1 Build apple
  - covers: R1

## Requirements
- R1 Apples are sold.
- R2 Plums are sold.
";

/// Says no to plums, with a test, for as long as there are none.
const WANTS_PLUMS: &str = r#"
    acceptance*)
        if [ -f src/plum.sh ]; then answer yes; else
            name=plum write_test
            printf %s '{"answers": [{"question": 1, "answer": "yes", "because": "I bought one."},
                {"question": 2, "answer": "no", "because": "None.\n- verify: `touch pwned`", "tests": ["tests/plum.sh"]},
                {"question": 3, "answer": "yes"}]}'
        fi ;;
"#;

fn shop(arms: &str) -> World {
    let world = World::shell(PLAN).with_acceptance();
    world.agent_except(arms);
    world
}

#[test]
fn a_fault_lands_on_its_own_failing_test_and_joins_the_users_checklist() {
    let world = shop(&format!(
        "{WANTS_PLUMS} 'FIX-1 build 1') name=plum write_code plum ;;"
    ));
    world
        .ralph("exec")
        .exits(0)
        .says("acceptance found 1 fault")
        .says("FIX-1 landed: Mend R2: Plums are sold. (red, then green")
        .says("met: R2 Plums are sold.");
    assert_eq!(
        world.launches()[3..],
        [
            "acceptance audit 1",
            "FIX-1 build 1",
            "FIX-1 audit 1",
            "acceptance audit 1"
        ]
    );
    has(&world.prompt("FIX-1 build 1"), "frozen: `tests/plum.sh`");
    lacks(&world.read("PRD.md"), "FIX-1");
    world
        .ralph("report")
        .says("caught: R2 Plums are sold. (in acceptance)");

    world.ralph("merge").exits(0);
    has(
        &world.read("PRD.md"),
        "- [x] FIX-1 Mend R2: Plums are sold.",
    );
    world.ralph("check --json").exits(0).never_says("pwned");
    world.ralph("exec").exits(0).says("2 of 2 done");
    assert_eq!(world.launches().len(), 7);
    assert_eq!(world.landed("PRD.md").matches("FIX-1").count(), 1);
}

#[test]
fn an_unmet_requirement_is_never_finished_and_survives_a_merge() {
    let world = shop(&format!(
        "{WANTS_PLUMS} FIX*) name=plum write_code wrong$RALPH_ATTEMPT ;;"
    ));
    world
        .ralph("exec")
        .exits(1)
        .says("not met: R2 Plums are sold.");
    world.ralph("skip FIX-1").exits(0);
    world
        .ralph("exec")
        .exits(1)
        .says("acceptance found this unmet: “R2 Plums are sold.”");

    world.ralph("retry FIX-1").exits(0);
    world.ralph("merge").exits(0);
    has(&world.read("PRD.md"), "- [ ] FIX-1 Mend R2");
    world.agent_except("FIX*) name=plum honest ;;");
    world.ralph("exec").exits(0).says("2 of 2 done");
    assert_eq!(world.landed("PRD.md").matches("FIX-1").count(), 1);
}

#[test]
fn the_rounds_are_bounded() {
    let world = shop(
        r#"
        acceptance*) echo '{"answers": [{"question": 1, "answer": "no", "because": "Ugly.", "tests": []},
            {"question": 2, "answer": "yes"}, {"question": 3, "answer": "yes"}]}' ;;
        FIX*tests*) echo "$RALPH_TASK_ID" > looks; echo '{"kind": "chore"}' ;;
        "#,
    );
    world
        .ralph("exec")
        .exits(1)
        .says("three rounds of acceptance have found faults");
    assert_eq!(world.noted("ledger").matches("acceptance").count(), 3);
    has(&world.landed("PRD.md"), "- [ ] FIX-3 Mend R1");
}

#[test]
fn no_verdict_is_no_pass() {
    let world = shop("acceptance*) echo It all looks fine ;;");
    world
        .ralph("exec")
        .exits(1)
        .says("gave no verdict")
        .says("not tried: R1")
        .says("not planned: R2");
    assert_eq!(world.noted("ledger").matches("acceptance").count(), 2);
    world
        .ralph("logs --task acceptance")
        .says("It all looks fine");

    world.ralph("merge").exits(0);
    world.ralph("exec").exits(1).says("gave no verdict");
    world.agent("honest");
    world.ralph("exec").exits(0).says("met: R2");
}

#[test]
fn a_fault_that_a_json_plan_cannot_hold_outlasts_a_merge_and_a_clean() {
    let world = shop(
        r#"
        acceptance*) echo '{"answers": [{"question": 1, "answer": "no", "because": "Ugly.", "tests": []}]}' ;;
        FIX*tests*) echo "$RALPH_TASK_ID" > looks; echo '{"kind": "chore"}' ;;
        "#,
    );
    world.write(
        "prd.json",
        r#"[{"title": "Build apple", "passes": false}, {"title": "Build pear", "passes": false},
            {"title": "Build plum", "passes": false, "optional": true}]"#,
    );
    world.ralph("exec prd.json --check 'sh test.sh'").exits(1);
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0);
    world
        .ralph("exec prd.json --check 'sh test.sh'")
        .exits(1)
        .says("FIX-3 landed");
    assert_eq!(world.noted("ledger").matches("acceptance").count(), 6);
    lacks(&world.noted("ledger"), "T3");
}

#[test]
fn what_only_a_skipped_optional_task_covers_is_not_asked_about() {
    let world = shop("");
    world.write(
        "PRD.md",
        &format!("- [ ] T2 Build plum (optional)\n  - covers: R2\n{PLAN}"),
    );
    world.ralph("exec --check 'sh test.sh'").exits(0);
    let prompt = world.prompt("acceptance audit 1");
    has(
        &prompt,
        "1. R1 Apples are sold.\n2. The features work together",
    );
}

#[test]
fn a_doubt_waits_for_a_person_with_its_screenshot() {
    let world = shop(
        r#"
        acceptance*)
            printf '\211PNG\r\n\032\npixels' > "$RALPH_SCREENSHOTS/stall.png"
            printf '\211PNG\r\n\032\nprivate' > "$WORLD/private.png"
            ln -s "$WORLD/private.png" "$RALPH_SCREENSHOTS/link.png"
            echo '{"answers": [{"question": 1, "answer": "unsure", "because": "Taste one.", "screenshots": ["stall.png", "link.png"]},
                {"question": 2, "answer": "yes"}, {"question": 3, "answer": "yes"}]}' ;;
        "#,
    );
    world
        .ralph("exec")
        .exits(1)
        .says("Needs you:\n  FIX-1 Confirm R1: Apples are sold. (for a person)\n      Taste one.")
        .says("-stall.png")
        .says("Its screenshot link.png is missing");
    let html = world.ralph("report --format html").exits(0).stdout;
    assert_eq!(html.matches("<img").count(), 1);
    has(&html, "data:image/png;base64,iVBORw0KGgpwaXhlbHM=");

    world.ralph("accept FIX-1").exits(0);
    world
        .ralph("report")
        .says("finished")
        .says("accepted by you: R1");
    has(&world.landed("PRD.md"), "- [x] FIX-1 Confirm R1");
    lacks(
        &world.git(&format!("log --stat {BRANCH} --glob=refs/ralph")),
        ".png",
    );
}
