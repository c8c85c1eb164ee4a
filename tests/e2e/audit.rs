//! The audit of each task, and what a person is left to accept.

use crate::world::{BRANCH, World, finish, has, lacks, until};

const APPLE: &str = "- [ ] T1 Build apple\n  - [ ] It is crisp\n  - [ ] It is green\n";

fn audited(tasks: &str) -> World {
    World::shell(tasks).audited()
}

#[test]
fn an_honest_task_costs_one_launch_more_and_the_report_shows_each_criterion() {
    let world = audited("- [ ] T1 Build apple\n  - spec: [T1](apple.md)\n  - [ ] It is crisp\n");
    world.write("apple.md", "## Acceptance criteria\n\n- It is green\n");
    world.agent_except(
        r#"
        'T1 build 1') honest; echo 'I left the pips in.' ;;
        'T1 audit 1')
            git diff HEAD > "$WORLD/seen"
            echo '# improved' >> src/apple.sh
            echo true > tests/scratch.sh
            echo '{"answers": [{"question": 1, "answer": "yes", "tests": ["tests/apple.sh"]},
                {"question": 2, "answer": "yes", "because": "I <b>looked</b>."}]}' ;;
        "#,
    );
    world.ralph("exec").exits(0).says("by exit code; audited)");
    assert_eq!(world.launches(), ["T1 tests 1", "T1 build 1", "T1 audit 1"]);

    let prompt = world.prompt("T1 audit 1");
    has(&prompt, "1. It is crisp\n2. It is green\n");
    has(&prompt, "I left the pips in.");
    has(&prompt, "+apple() { echo apple; }");
    has(&world.noted("seen"), "+apple() { echo apple; }");

    let commit = world.git(&format!("show {BRANCH}"));
    has(&commit, "Ralph-Audit: passed");
    lacks(&commit, "improved");
    lacks(&commit, "scratch");
    world
        .ralph("report")
        .says("tested: It is crisp")
        .says("tests: tests/apple.sh")
        .says("audited: It is green")
        .says("I <b>looked</b>.");
    world
        .ralph("report --format html")
        .says("It is green")
        .never_says("<b>looked");
}

#[test]
fn an_auditors_failing_test_is_frozen_and_lands_with_the_mend() {
    let world = audited(APPLE);
    world.agent_except(
        r#"
        'T1 audit 1') echo 'grep -q crisp src/apple.sh || { echo soft; false; }' > tests/crisp.sh; answer no ;;
        'T1 build 2') echo '# crisp' >> src/apple.sh ;;
        "#,
    );
    world
        .ralph("exec")
        .exits(0)
        .says("T1 refused: the auditor said no to “It is crisp”: I ran it.");
    let prompt = world.prompt("T1 build 2");
    has(&prompt, "soft\nFAILED tests/crisp.sh");
    has(&prompt, "frozen: `tests/apple.sh`, `tests/crisp.sh`");
    has(&world.landed("tests/crisp.sh"), "grep -q crisp");
    assert_eq!(world.launches()[3..], ["T1 build 2", "T1 audit 2"]);
}

#[test]
fn a_referee_can_strike_out_an_auditors_wrong_test() {
    let world = audited(APPLE);
    world.agent_except(
        "
        'T1 audit 1') echo false > tests/wrong.sh; answer no ;;
        'T1 build 2' | 'T1 tests 2') rm tests/wrong.sh ;;
        ",
    );
    world.ralph("exec").exits(0).says("T1 referee");
    has(&world.prompt("T1 tests 2"), "FAILED tests/wrong.sh");
    assert_eq!(
        world.git(&format!("ls-tree --name-only {BRANCH}:tests")),
        "apple.sh\nold.sh\n"
    );
}

#[test]
fn an_auditor_that_never_agrees_is_bounded_by_the_attempts() {
    let world = audited(APPLE);
    world.agent_except("*audit*) answer no ;;");
    world
        .ralph("exec")
        .exits(1)
        .parks_for("the auditor said no");
    assert_eq!(world.launches().len(), 7);
    lacks(&world.landed("PRD.md"), "[x]");
}

#[test]
fn with_no_verdict_the_work_is_kept_and_only_the_audit_is_done_again() {
    for auditor in [
        "echo '{\"answers\": [{\"question\": 1, \"answer\": \"yes\"}]}'",
        "exit 3",
    ] {
        let world = audited(APPLE);
        world.agent_except(&format!("*audit*) touch note; {auditor} ;;"));
        world
            .ralph("exec")
            .exits(1)
            .says("two auditors gave no verdict")
            .refuses_for(&[]);
        assert_eq!(world.launches()[2..], ["T1 audit 1"; 2]);

        world.agent("honest");
        world.ralph("exec").exits(0);
        assert_eq!(world.launches()[4..], ["T1 audit 1"]);
    }
}

/// T1's auditor is unsure, and T2 needs T1.
fn with_a_doubt() -> World {
    let world = audited(&format!("{APPLE}- [ ] T2 Build pear\n  - needs: T1\n"));
    world.agent_except("'T1 audit 1') answer unsure ;;");
    world
}

#[test]
fn unsure_work_lands_and_everything_says_that_it_waits_for_a_person() {
    let world = with_a_doubt();
    world
        .ralph(r#"exec --wake 'cat >> "$WORLD/woken"'"#)
        .exits(1)
        .says("T2 landed")
        .says("the auditor is unsure of “It is crisp”: I ran it.")
        .says("ralph accept T1");
    assert_eq!(world.landed("PRD.md").matches("[x]").count(), 1);
    has(&world.noted("woken"), r#""event":"needs_person""#);
    has(&world.noted("woken"), r#""done":1,"total":2,"unsure":1"#);
    world.ralph("status").says("T1 for you to accept");
    world.ralph("wait").exits(1);
    world.ralph("accept T2").exits(2).says("is done already");

    world.ralph("accept t1").exits(0).says("the plan is done");
    lacks(&world.landed("PRD.md"), "[ ]");
    world.ralph("wait").exits(0);
    world.ralph("merge").exits(0).says("2 of 2 done");
    world.ralph("check").exits(0);
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 6);
}

#[test]
fn a_doubt_outlives_a_merge_and_the_loss_of_the_journal() {
    let world = with_a_doubt();
    world.ralph("exec").exits(1);
    world.sh("rm .git/ralph/*/journal.jsonl");
    world.ralph("exec").exits(1).says("ralph accept T1");

    world.ralph("merge").exits(0).says("T1 is not ticked");
    world.ralph("check").exits(1);
    world.ralph("exec").exits(1).says("ralph accept T1");
    assert_eq!(world.launches().len(), 6);

    world.ralph("accept T1").exits(0);
    world.ralph("exec").exits(0);
    world.ralph("merge").exits(0);
    world.ralph("check").exits(0);
    assert_eq!(world.git("status --short"), "");
}

#[test]
fn a_live_run_takes_an_acceptance_and_finishes() {
    let world = with_a_doubt();
    world.agent_except("'T1 audit 1') answer unsure ;; 'T2 build 1') hold pear; honest ;;");
    let run = world.start("exec");
    world.held("pear");
    world.ralph("accept T2").exits(2).says("has not landed");
    world.ralph("accept T1").exits(0);
    until("T1 is done", || world.status()["done"] == 1);
    world.release("pear");
    finish(run).exits(0);
    lacks(&world.landed("PRD.md"), "[ ]");
}

#[test]
fn a_persons_steps_and_tasks_can_be_accepted_too() {
    let world = audited(
        "- [ ] T1 Build apple\n  - [ ] Manually check the taste\n- [ ] T2 Get a permit\n  - kind: manual\n- [ ] T3 Build pear\n  - needs: T2\n",
    );
    world.ralph("exec").exits(1);
    world.ralph("accept T1").exits(0);
    world.ralph("accept T2").exits(0);
    world.ralph("exec").exits(0).says("T3 landed");
    lacks(&world.landed("PRD.md"), "[ ]");
}

#[test]
fn a_persons_work_and_a_repair_are_audited_too() {
    let world =
        audited("- [ ] T1 Build apple\n  - needs: none\n- [ ] T2 Build pear\n  - needs: none\n");
    world.commit(&[("list", "start\n")]);
    world.agent_except(
        r#"
        *build*) honest; echo $name >> list ;;
        *repair*) perl -ni -e 'print unless /^[<=>]/' list ;;
        "#,
    );
    world.ralph("exec").exits(0).says("needs a repair");
    assert_eq!(world.noted("ledger").matches("audit").count(), 3);

    let world = audited(APPLE);
    world.agent_except(r#"*tests*) echo '{"blocked": true}' ;;"#);
    world.ralph("exec").exits(1);
    let folder = world.ralph("take T1").exits(0).stdout;
    world.sh(&format!(
        "echo mine > '{}/apple.txt'",
        folder.lines().next().unwrap()
    ));
    world.ralph("hand-back T1").exits(0);
    world
        .ralph("exec")
        .exits(0)
        .says("as a person handed it in; audited");
}

#[test]
fn each_role_and_each_task_may_have_its_own_agent_and_model() {
    let world =
        audited("- [ ] T1 Build apple\n- [ ] T2 Build pear\n  - agent: other\n  - model: tiny\n");
    let agent = |name: &str| {
        let script =
            r#"echo "$RALPH_TASK_ID $RALPH_ROLE $0 $*" >> "$WORLD/cast"; sh "$WORLD/agent.sh""#;
        format!(
            "[agents.{name}]\nsandbox = false\ncommand = ['sh', '-c', '{script}', '{name}', '{{model}}']\n"
        )
    };
    let roles = "agent = 'main'\nagent-model = 'usual'\ntests-model = 'large'\naudit-agent = 'other'\naudit-model = 'wise'";
    world.write(
        "../home/.config/ralph/config.toml",
        &format!("{roles}\n{}{}", agent("main"), agent("other")),
    );
    world
        .ralph("exec")
        .exits(0)
        .says("Audit    other, model wise");
    assert_eq!(
        world.noted("cast"),
        "T1 tests main large\nT1 build main usual\nT1 audit other wise\n\
         T2 tests other tiny\nT2 build other tiny\nT2 audit other wise\n"
    );

    world.plan("- [ ] T3 Build plum\n  - agent: cladue\n");
    world
        .ralph("exec")
        .exits(2)
        .says("task `T3` names the agent `cladue`")
        .says("Did you mean `claude`?");
}

#[test]
fn a_run_is_kept_until_its_doubt_is_accepted_and_merged() {
    let world = with_a_doubt();
    world.ralph("exec").exits(1);
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0).never_says("removed");
    world.ralph("accept T1").exits(0);
    world
        .ralph("report")
        .says("accepted by you")
        .says("ralph merge");
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0).says("removed");
    world.ralph("check").exits(0);
}

#[test]
fn work_that_is_not_there_cannot_be_accepted() {
    let with_new_box = with_a_doubt();
    with_new_box.ralph("exec").exits(1);
    with_new_box.sh("sed -i.old 's/^.*It is green/&\\\n  - [ ] It is round/' PRD.md");
    with_new_box
        .ralph("accept T1")
        .exits(2)
        .says("has not landed");

    let reverted = with_a_doubt();
    reverted.ralph("exec").exits(1);
    reverted.ralph("merge").exits(0);
    reverted.git("revert --no-edit $(git log --format=%H --grep='Ralph-Task: T1')");
    reverted.ralph("accept T1").exits(2).says("has not landed");
}

#[test]
fn a_task_that_gains_a_criterion_with_no_box_is_done_again() {
    let world = World::shell("- [ ] T1 Build apple\n  - spec: [T1](T1.md)\n");
    world.write("T1.md", "## Acceptance criteria\n- It is crisp\n");
    world.ralph("exec").exits(0);
    world.write(
        "T1.md",
        "## Acceptance criteria\n- It is crisp\n- It is green\n",
    );
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("T1 has new criteria");
}
