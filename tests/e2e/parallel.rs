//! Several agents at once, and the landing chain.

use crate::world::{World, finish, has, lacks, until};

const TWO: &str = "\
- [ ] T1 Build apple
  - needs: none
- [ ] T2 Build pear
  - needs: none
";

/// As `agent_except`, for a T2 that starts beside T1 and finishes after T1 has landed.
fn agents_in_turn(world: &World, arms: &str) {
    world.agent(&format!(
        r#"
        if [ "$launch" = 'T2 build 1' ]; then
            until git show ralph/prd:src/apple.sh > /dev/null 2>&1; do sleep 0.02; done
        fi
        is_first_repair() {{
            [ $(grep -c repair "$WORLD/ledger") = 1 ]
        }}
        case $launch in
            {arms}
            *) honest ;;
        esac
        "#
    ));
}

/// A world with two plans, PRD.md for an apple and OTHER.md for a pear.
fn two_plans() -> World {
    let world = World::shell("- [ ] Build apple\n");
    world.write("OTHER.md", &world.read("PRD.md").replace("apple", "pear"));
    world
}

#[test]
fn agents_work_side_by_side_each_with_its_own_place() {
    let world = World::shell(TWO);
    world.agent(
        r#"
        echo "$PWD" > "$WORLD/$name.folder"
        echo "$TMPDIR" > "$WORLD/$name.temporary"
        echo "$RALPH_SLOT" > "$WORLD/$name.slot"
        echo "$RALPH_PORT_FIRST" > "$WORLD/$name.port"
        hold $name
        honest
        "#,
    );
    let run = world.start("exec");
    assert_ne!(world.held("apple"), world.held("pear"));
    for own in ["folder", "temporary", "slot", "port"] {
        assert_ne!(
            world.noted(&format!("apple.{own}")),
            world.noted(&format!("pear.{own}"))
        );
    }
    until("the status shows what an agent printed", || {
        let shown = world.ralph("status").exits(0).says("running, 0 of 2 done");
        shown.text.contains("working on T2 tests 1")
    });
    world.release("apple");
    world.release("pear");
    finish(run).exits(0);
}

#[test]
fn a_conflict_goes_to_a_repair_agent_and_markers_never_land() {
    let world = World::shell(TWO);
    world.commit(&[("list", "start\n")]);
    agents_in_turn(
        &world,
        "
        *build*)
            honest
            echo $name >> list ;;
        *repair*)
            if ! is_first_repair; then
                grep -v '^[<=>]' list > kept
                mv kept list
            fi ;;
        ",
    );
    world
        .ralph("exec --attempts 1")
        .exits(0)
        .says("T2 needs a repair: it conflicts")
        .says("list still has conflict markers");
    has(&world.prompt("T2 repair 1"), "conflicts: `list`");
    assert_eq!(world.landed("list"), "start\napple\npear\n");
}

#[test]
fn a_repair_cannot_drop_the_other_sides_test() {
    let world = World::shell(TWO);
    agents_in_turn(
        &world,
        "
        'T1 tests 1')
            honest
            echo '[ $? = 0 ] && test ! -f clash' >> tests/apple.sh ;;
        'T2 build 1')
            honest
            touch clash ;;
        'T2 repair 1')
            if is_first_repair; then rm tests/apple.sh; else rm clash; fi ;;
        ",
    );
    world
        .ralph("exec")
        .exits(0)
        .says("merged with work that landed meanwhile")
        .says("put back for the next try: tests/apple.sh");
    has(&world.prompt("T2 repair 1"), "FAILED tests/apple.sh");
    has(&world.landed("tests/apple.sh"), "clash");
}

#[test]
fn two_plans_share_a_repository_and_the_machines_cap() {
    let world = two_plans();
    world.configure("machine-agents = 1");
    world.agent(
        r#"
        mkdir "$WORLD/seat" || echo shared >> "$WORLD/ledger"
        hold go
        honest
        rmdir "$WORLD/seat"
        "#,
    );
    let first = world.start("exec");
    let second = world.start("exec OTHER.md");
    until("one waits for the other", || {
        world.ralph("status").text.contains("waiting its turn")
    });
    world.release("go");
    finish(first).exits(0);
    finish(second).exits(0);
    lacks(&world.noted("ledger"), "shared");

    world
        .ralph("merge")
        .exits(2)
        .says("several runs could be meant");
    world.ralph("merge PRD.md").exits(0);
    world.ralph("merge my-shop-other").exits(0);
    assert_eq!(world.sh("ls src"), "apple.sh\nold.sh\npear.sh\n");
    assert_eq!(world.git("status --short"), "");
    world
        .ralph("report --all")
        .says("my-shop-prd: merged")
        .says("my-shop-other: merged");
}

#[test]
fn a_repair_keeps_both_sides_of_a_conflicted_test_file() {
    let world = World::shell(TWO);
    world.commit(&[("tests/all.sh", "set -e\n")]);
    agents_in_turn(
        &world,
        r#"
        *tests*)
            write_code stub
            echo ". ./src/$name.sh; $name | grep -qx $name" >> tests/all.sh ;;
        *repair*)
            if is_first_repair; then
                git show HEAD:tests/all.sh > tests/all.sh
            else
                perl -ni -e 'print unless /^[<=>]/' tests/all.sh
            fi ;;
        "#,
    );
    world
        .ralph("exec")
        .exits(0)
        .says("a test of the task passes without the code");
    has(&world.landed("tests/all.sh"), "grep -qx pear");
}

/// Both tasks add to a binary file, one that is not UTF-8 and a large one. The repair is `repair`.
fn awkward_conflicts(repair: &str) -> World {
    let world = World::shell(TWO);
    world.sh(r"
        printf '\0' > logo
        printf 'caf\351\n' > latin
        seq 300000 > large
        git add logo latin large
        git commit -qm Add
    ");
    let arms = format!(
        "
        *build*)
            honest
            echo $name | tee -a logo latin large ;;
        *repair*)
            {repair} ;;
        "
    );
    agents_in_turn(&world, &arms);
    world
}

#[test]
fn a_conflict_that_git_cannot_mark_must_be_resolved_too() {
    let world = awkward_conflicts(
        "
        if is_first_repair; then
            sed -i '/^[<=>]/d' latin large
        else
            show_own_side=$(sed -n 's/  this task: //p' RALPH_CONFLICTS.txt)
            $show_own_side >> logo
            rm RALPH_CONFLICTS.txt
        fi
        ",
    );
    world
        .ralph("exec --attempts 1")
        .exits(0)
        .says("RALPH_CONFLICTS.txt still lists conflicts");
    assert_eq!(world.landed("logo"), "\0apple\n\0pear\n");
}

#[test]
fn markers_are_found_in_a_file_that_is_not_utf8() {
    awkward_conflicts("rm -f RALPH_CONFLICTS.txt; sed -i '/^[<=>]/d' large")
        .ralph("exec --attempts 1")
        .exits(1)
        .parks_for("latin still has conflict markers");
}

#[test]
fn markers_are_found_in_a_large_file() {
    awkward_conflicts("rm -f RALPH_CONFLICTS.txt; sed -i '/^[<=>]/d' latin")
        .ralph("exec --attempts 1")
        .exits(1)
        .parks_for("large still has conflict markers");
}

#[test]
fn two_runs_share_neither_a_number_nor_a_port() {
    let world = two_plans();
    world.agent(
        r#"
        echo "$RALPH_SLOT" > "$WORLD/$name.slot"
        echo "$RALPH_PORT_FIRST" > "$WORLD/$name.port"
        hold $name
        honest
        "#,
    );
    let first = world.start("exec");
    let second = world.start("exec OTHER.md");
    world.held("apple");
    world.held("pear");
    assert_ne!(world.noted("apple.slot"), world.noted("pear.slot"));
    assert_ne!(world.noted("apple.port"), world.noted("pear.port"));
    world.release("apple");
    world.release("pear");
    finish(first).exits(0);
    finish(second).exits(0);
}
