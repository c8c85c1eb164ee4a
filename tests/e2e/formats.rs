//! Other tools' task files, and plans that change while they run.

use std::fs;
use std::path::Path;

use crate::world::{BRANCH, World, finish, has, lacks, until};

/// Runs the fixture `name` from `place`, and compares it afterwards with itself, ticked by `ticks`.
fn run_fixture(name: &str, place: &str, ticks: &[(&str, &str)]) -> World {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let text = fs::read_to_string(fixtures.join(name)).unwrap();
    let world = World::shell("");
    world.sh("rm PRD.md");
    world.write(place, &text);
    let design = Path::new(place).with_file_name("design.md");
    world.write(design.to_str().unwrap(), "Designed with care.\n");
    world.agent(
        r#"
        honest
        if [ $RALPH_ROLE != tests ] && grep -q 'then plum' "$WORLD/prompts/$launch"; then
            name=plum
            honest
        fi
        "#,
    );
    world
        .ralph("exec --check 'sh test.sh' --jobs 1")
        .exits(0)
        .never_says("refused");
    world.ralph("merge").exits(0);
    let mut expected = text;
    for (open, ticked) in ticks {
        expected = expected.replace(open, ticked);
    }
    assert_eq!(world.read(place), expected);
    world.ralph("check").exits(0);
    world
}

const BOXES: &[(&str, &str)] = &[("[ ] ", "[x] ")];
const BOOLEANS: &[(&str, &str)] = &[("false", "true")];

#[test]
fn nested_lists() {
    run_fixture("nested.md", "TODO.md", BOXES);
}

#[test]
fn task_headings() {
    let world = run_fixture("headings.md", "docs/plans/fruit.md", BOXES);
    has(&world.prompt("1 tests 1"), "cover the core");
}

#[test]
fn spec_kit_tests_are_the_tests_phase_of_the_work_that_follows() {
    let world = run_fixture("spec-kit.md", "specs/001-fruit/tasks.md", BOXES);
    assert_eq!(
        world.launches(),
        [
            "T001 tests 1",
            "T001 build 1",
            "T003 tests 1",
            "T003 build 1"
        ]
    );
    has(
        &world.prompt("T003 tests 1"),
        "T002 [P] [US1] Contract test",
    );
    has(&world.prompt("T003 tests 1"), "Designed with care.");
}

#[test]
fn kiro_skips_optional_tasks_unless_asked() {
    let world = run_fixture("kiro.md", ".kiro/specs/fruit/tasks.md", BOXES);
    world
        .ralph("exec --check 'sh test.sh' --optional")
        .exits(0)
        .says("1.3 landed");
}

#[test]
fn openspec() {
    let world = run_fixture("openspec.md", "openspec/changes/fruit/tasks.md", BOXES);
    has(&world.prompt("1.1 build 1"), "- `sh tests/apple.sh`");
}

#[test]
fn prd_json_runs_in_order_of_priority() {
    let world = run_fixture("prd.json", "prd.json", BOOLEANS);
    assert_eq!(world.launches()[0], "US-002 tests 1");
}

#[test]
fn ralph_tui_stories() {
    let world = run_fixture("stories.json", "tasks/prd.json", BOOLEANS);
    assert_eq!(world.launches()[0], "B tests 1");
}

#[test]
fn ralphy_json() {
    run_fixture("ralphy.json", "tasks.json", BOOLEANS);
}

#[test]
fn task_master() {
    run_fixture(
        "task-master.json",
        ".taskmaster/tasks/tasks.json",
        &[("pending", "done"), ("in-progress", "done")],
    );
}

#[test]
fn a_folder_of_files() {
    let world = World::shell("");
    world.write("work/10-last.md", "- [ ] Build pear\r\n");
    world.write("work/2-first.md", "\u{feff}+ [ ] Build apple");
    world.ralph("exec work --check 'sh test.sh'").exits(0);
    world.ralph("merge").exits(0);
    assert_eq!(world.git("log -2 --format=%s"), "Build pear\nBuild apple\n");
    assert_eq!(world.read("work/10-last.md"), "- [x] Build pear\r\n");
    assert_eq!(world.read("work/2-first.md"), "\u{feff}+ [x] Build apple");
}

#[test]
fn a_whole_document_or_one_sentence_is_one_task() {
    let world = World::shell("");
    world.write("IDEA.md", "# Build apple\n\nMake it crisp.\n");
    world
        .ralph("exec IDEA.md --check 'sh test.sh'")
        .exits(2)
        .says("--task-unit file");
    world.agent_except("'T1 build '[1-3]) write_code wrong ;;");
    world
        .ralph("exec IDEA.md --check 'sh test.sh' --task-unit file")
        .exits(0)
        .says("attempt 4");
    world.ralph("merge").exits(0);
    world.agent("honest");
    world
        .ralph("do 'Build pear\n- [ ] this is no task' --check 'sh test.sh'")
        .exits(0)
        .says("1 of 1 done");
    has(&world.prompt("T1 tests 1"), "this is no task");
    world
        .ralph("merge")
        .exits(0)
        .says("Merged 1 commit from ralph/build-pear");
}

#[test]
fn steps_for_a_person_are_reported_and_never_ticked() {
    let world = World::shell(
        "\
- [ ] T1 Build apple
  - [ ] Check it by hand
- [ ] T2 Deploy to production
- [ ] T3 Build pear
",
    );
    world
        .ralph("exec")
        .exits(1)
        .says("these need a person: Check it by hand")
        .says("T2 Deploy to production (for a person)")
        .says("T3 landed");
    has(
        &world.landed("PRD.md"),
        "[x] T1 Build apple\n  - [ ] Check it by hand\n- [ ] T2",
    );
}

#[test]
fn several_usual_names_are_listed() {
    let world = World::with(&[
        ("TODO.md", "- [ ] a\n"),
        ("specs/1/tasks.md", "- [ ] b\n"),
        ("plan.md", "No boxes.\n"),
    ]);
    world
        .ralph("check")
        .exits(2)
        .says("several task files")
        .says("TODO.md")
        .says("specs/1/tasks.md")
        .never_says("plan.md");
}

#[test]
fn edits_during_a_run_are_picked_up_without_losing_what_landed() {
    let world =
        World::shell("- [ ] Build apple\n- [ ] Build pear\n- [ ] Build plum\n- [ ] Build fig\n");
    world.agent_except("'T2 build 1') hold edit; honest ;;");
    let run = world.start("exec");
    world.held("edit");
    world.plan("- [ ] Build apple\n- [ ] Bui");
    until("the broken edit is reported", || {
        world
            .ralph("logs")
            .text
            .contains("the last good one goes on")
    });
    world.plan("- [ ] Build lime\n- [ ] Build pear\n- [x] Build fig\n- [ ] Biuld apple.\n");
    world.release("edit");
    finish(run).exits(0).says("4 of 4 done");
    assert_eq!(
        world.git(&format!("log -3 --format=%s {BRANCH}")),
        "Build lime\nBuild pear\nBuild apple\n"
    );
    assert_eq!(
        world.landed("PRD.md"),
        world.read("PRD.md").replace("[ ]", "[x]")
    );
    lacks(&world.git(&format!("ls-tree -r {BRANCH}")), "plum");
}

#[test]
fn a_task_whose_meaning_was_edited_does_not_keep_its_tick() {
    let plan = "- [ ] T1 Build apple\n  - [ ] Guests may eat it\n";
    for (word, edited) in [
        ("Build", "Never Build"),
        ("may", "may not"),
        ("it\n", "it\n  - verify: `false`\n"),
    ] {
        let world = World::shell(plan);
        world.ralph("exec").exits(0);
        world.plan(&plan.replace(word, edited));
        world
            .ralph("exec --attempts 1")
            .exits(1)
            .says("so it starts again");
        lacks(&world.landed("PRD.md"), "[x]");
    }
}

#[test]
fn a_criterion_added_to_a_landed_task_is_not_ticked_for_free() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.ralph("exec").exits(0);
    world.plan("- [ ] T1 Build apple\n  - [ ] and peel it\n");
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("T1 has new criteria");
    has(&world.landed("PRD.md"), "[ ] and peel it");
}

#[test]
fn check_needs_no_git_and_refuses_what_is_no_plan() {
    let world = World::shell(
        "\
- [x] T1 Build apple
- [ ] T2 Build pear
  - needs: T1
- [ ] T3 Build plum
  - kind: chore
",
    );
    world.sh(r"
        rm -rf .git
        printf '\377\376-\000' > wide.md
        head -c 9000000 /dev/zero | tr '\000' x > huge.md
    ");
    let sound = world.ralph("check").exits(1).text;
    assert_eq!(world.ralph("check --json").json()["tasks"][1]["line"], 8);
    world.ralph("check wide.md").exits(2).says("not UTF-8 text");
    world
        .ralph("check huge.md")
        .exits(2)
        .says("over the limit of 8 MiB");
    world.plan("- [ ] T1 Build apple\n  - spec: specs/gone.md\n");
    let broken = world.ralph("check").exits(2).text;
    let shown = format!("{sound}{broken}").replace(world.repo.to_str().unwrap(), "PROJECT");
    insta::assert_snapshot!(shown);
}
