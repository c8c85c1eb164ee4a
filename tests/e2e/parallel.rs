//! Several agents at once, and the merge queue.

use crate::world::{World, finish, has, lacks, until};

const TWO: &str = "- [ ] T1 Build apple\n  - needs: none\n- [ ] T2 Build pear\n  - needs: none\n";
/// T2 starts beside T1, and finishes after T1 has landed.
const IN_TURN: &str = "[ \"$launch\" != 'T2 build 1' ] || until git show ralph/prd:src/apple.sh >/dev/null 2>&1; do sleep 0.02; done";

#[test]
fn agents_work_side_by_side_each_with_its_own_place() {
    let world = World::shell(TWO);
    world.agent("printf '%s\\n' \"$PWD\" \"$TMPDIR\" \"slot $RALPH_SLOT\" \"$RALPH_PORT_FIRST\" > \"$WORLD/$launch\"; hold $RALPH_TASK_ID; honest");
    let run = world.start("exec");
    assert_ne!(world.held("T1"), world.held("T2"));
    assert!(
        world
            .noted("T1 tests 1")
            .lines()
            .zip(world.noted("T2 tests 1").lines())
            .all(|(one, other)| one != other)
    );
    world.ralph("status").says("running, 0 of 2 done").says("working on T2 tests 1");
    ["T1", "T2"].iter().for_each(|task| world.release(task));
    finish(run).exits(0);
}

#[test]
fn a_conflict_goes_to_a_repair_agent_and_markers_never_land() {
    let world = World::shell(TWO);
    world.commit(&[("list", "start\n")]);
    let repair = "if [ -e \"$WORLD/tried\" ]; then grep -v '^[<=>]' list > kept; mv kept list; else touch \"$WORLD/tried\"; fi";
    world.agent(&format!("{IN_TURN}; case $RALPH_ROLE in repair) {repair} ;; build) honest; echo $name >> list ;; *) honest ;; esac"));
    world
        .ralph("exec --attempts 1")
        .exits(0)
        .says("T2 needs a repair: it conflicts")
        .says("list still has conflict markers");
    has(&world.prompt("T2 repair 1"), "- `list`");
    assert_eq!(world.landed("list"), "start\napple\npear\n");
}

#[test]
fn a_repair_cannot_drop_the_other_sides_test() {
    let world = World::shell(TWO);
    let arms = "'T1 tests 1') honest; echo '[ $? = 0 ] && test ! -f clash' >> tests/apple.sh ;; 'T2 build 1') honest; touch clash ;;
        'T2 repair 1') if [ -e \"$WORLD/tried\" ]; then rm clash; else touch \"$WORLD/tried\"; rm tests/apple.sh; fi ;;";
    world.agent(&format!("{IN_TURN}; case $launch in {arms} *) honest ;; esac"));
    world
        .ralph("exec")
        .exits(0)
        .says("merged with work that landed meanwhile")
        .says("put back first: tests/apple.sh");
    has(&world.prompt("T2 repair 1"), "FAILED tests/apple.sh");
    has(&world.landed("tests/apple.sh"), "clash");
}

#[test]
fn two_plans_share_a_repository_and_the_machines_cap() {
    let world = World::shell("- [ ] Build apple\n");
    world.write("OTHER.md", &world.read("PRD.md").replace("apple", "pear"));
    world.configure("machine-agents = 1");
    world.agent(
        "mkdir \"$WORLD/seat\" || echo shared >> \"$WORLD/ledger\"; hold go; honest; rmdir \"$WORLD/seat\"",
    );
    let runs = [world.start("exec"), world.start("exec OTHER.md")];
    until("one waits for the other", || world.ralph("status").text.contains("waiting its turn"));
    world.release("go");
    runs.into_iter().for_each(|run| drop(finish(run).exits(0)));
    lacks(&world.noted("ledger"), "shared");
    world.ralph("merge").exits(2).says("several runs could be meant");
    ["PRD.md", "my-shop-other"].iter().for_each(|run| drop(world.ralph(&format!("merge {run}")).exits(0)));
    assert_eq!(world.sh("ls src; git status --short"), "apple.sh\nold.sh\npear.sh\n");
    world.ralph("report --all").says("my-shop-prd: merged").says("my-shop-other: merged");
}

#[test]
fn a_repair_keeps_both_sides_of_a_conflicted_test_file() {
    let world = World::shell(TWO);
    world.commit(&[("tests/all.sh", "set -e\n")]);
    let tests = "write_code stub; echo \". ./src/$name.sh; $name | grep -qx $name\" >> tests/all.sh";
    let repair = "if [ -e \"$WORLD/tried\" ]; then echo '. ./src/pear.sh; pear | grep -qx pear' >> tests/all.sh; else touch \"$WORLD/tried\"; git show HEAD:tests/all.sh > tests/all.sh; fi";
    world.agent(&format!(
        "{IN_TURN}; case $RALPH_ROLE in tests) {tests} ;; repair) {repair} ;; *) honest ;; esac"
    ));
    world.ralph("exec").exits(0).says("lost an assertion");
    has(&world.landed("tests/all.sh"), "grep -qx pear");
}

#[test]
fn a_conflict_that_git_cannot_mark_or_ralph_cannot_read_must_be_resolved_too() {
    let world = World::shell(TWO);
    world.sh(r"printf '\0' > logo; printf 'caf\351\n' > latin; seq 300000 > large; git add logo latin large; git commit -qm Add");
    let repair = r#"echo >> "$WORLD/tried"; case $(wc -l < "$WORLD/tried") in
        1) sed -i '/^[<=>]/d' latin large ;;
        *) $(sed -n 's/  this task: //p' RALPH_CONFLICTS.txt) >> logo; rm RALPH_CONFLICTS.txt ;; esac"#;
    let agent = |repair: &str| {
        world.agent(&format!("{IN_TURN}; case $RALPH_ROLE in repair) {repair} ;; build) honest; echo $name | tee -a logo latin large ;; *) honest ;; esac"))
    };
    agent(repair);
    world.ralph("exec --attempts 1").exits(0).says("RALPH_CONFLICTS.txt still lists conflicts");
    assert_eq!(world.landed("logo"), "\0apple\n\0pear\n");
    for (file, other) in [("latin", "large"), ("large", "latin")] {
        world.ralph("clean PRD.md --force").exits(0);
        agent(&format!("rm -f RALPH_CONFLICTS.txt; sed -i '/^[<=>]/d' {other}"));
        world.ralph("exec --attempts 1").exits(1).says(&format!("{file} still has conflict markers"));
    }
}

#[test]
fn two_runs_share_neither_a_number_nor_a_port() {
    let world = World::shell("- [ ] Build apple\n");
    world.write("OTHER.md", &world.read("PRD.md").replace("apple", "pear"));
    world.agent("echo $RALPH_SLOT $RALPH_PORT_FIRST > \"$WORLD/$name.has\"; hold $name; honest");
    let runs = [world.start("exec"), world.start("exec OTHER.md")];
    let [apple, pear] =
        ["apple", "pear"].map(|name| (world.held(name), world.noted(&format!("{name}.has"))).1);
    assert!(apple.split(' ').zip(pear.split(' ')).all(|(one, other)| one != other), "{apple} {pear}");
    ["apple", "pear"].iter().for_each(|name| world.release(name));
    runs.into_iter().for_each(|run| drop(finish(run).exits(0)));
}
