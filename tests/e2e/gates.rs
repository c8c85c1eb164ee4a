//! The life of a task: what lands, and what does not.

use crate::world::{BRANCH, NO_LAUNCH, World, has, lacks};

const APPLE: &str = "- [ ] T1 Build apple\n";
const CHECK_FAILED: &str = "`sh test.sh` failed with exit status 1";

#[test]
fn each_task_is_one_commit_with_its_tests_code_and_tick() {
    let world = World::shell("- [ ] T1 Build apple\n- [ ] T2 Build pear\n");
    let plan = world.read("PRD.md");
    let ran = world.ralph("exec").exits(0);
    let filters = vec![
        (r"\d\d:\d\d:\d\d", "TIME"),
        (r"\b[0-9a-f]{8}\b", "COMMIT"),
        (r"in \d+s", "in Ns"),
    ];
    insta::with_settings!({filters => filters}, { insta::assert_snapshot!(ran.text) });
    assert_eq!(
        world.git(&format!("show --format=%B --name-only {BRANCH}~")),
        "\
Build apple

Ralph-Task: T1
Ralph-Evidence: red-green-exit-code
Ralph-Branch: ralph/prd


PRD.md
src/apple.sh
tests/apple.sh
"
    );
    assert_eq!(world.landed("PRD.md"), plan.replace("[ ]", "[x]"));
    assert_eq!(world.read("PRD.md"), plan);
    assert_eq!(world.git("status --short"), "?? PRD.md\n");
    world.git("fsck --strict");
    world.ralph("exec").exits(0).says("2 of 2 done");
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn json_lines_are_the_journal() {
    let world = World::shell(APPLE);
    let ran = world.ralph("exec --json").exits(0);
    assert_eq!(ran.stdout, world.sh("cat .git/ralph/*/journal.jsonl"));
    has(
        ran.stdout.lines().last().unwrap(),
        r#""event":"ended","end":{"name":"finished"}"#,
    );
}

#[test]
fn a_fresh_agent_is_shown_the_failure_and_the_last_starts_clean() {
    let world = World::shell(
        "\
- [ ] T1 Build apple
- [ ] T2 Build pear
  - needs: T1
- [ ] T3 Build plum
  - needs: none
",
    );
    world.agent_except(
        r#"
        'T1 build'*)
            ls > "$WORLD/saw $RALPH_ATTEMPT"
            touch leftover
            write_code wrong$RALPH_ATTEMPT ;;
        "#,
    );
    world
        .ralph("exec")
        .exits(1)
        .says("T1 Build apple (parked)")
        .parks_for(CHECK_FAILED)
        .says("needs T1")
        .says("T3 landed")
        .says("ralph tell T1");
    has(&world.prompt("T1 build 2"), "FAILED tests/apple.sh");
    has(&world.noted("saw 2"), "leftover");
    lacks(&world.noted("saw 3"), "leftover");
    assert_eq!(world.landed("PRD.md").matches("[x]").count(), 1);
    has(&world.git("log -p --glob=refs/ralph"), "wrong2");
    world.agent("honest");
    world.ralph("exec").exits(0);
}

#[test]
fn a_fresh_builder_is_shown_the_frozen_tests_though_the_last_one_did_nothing() {
    let world = World::shell(APPLE);
    world.agent_except("'T1 build 1') ;;");
    world
        .ralph("exec")
        .exits(0)
        .refuses_for(&["the agent changed nothing"]);
    has(&world.prompt("T1 build 2"), "frozen: `tests/apple.sh`");
    has(&world.prompt("T1 build 2"), "FAILED tests/apple.sh");
}

#[test]
fn a_test_may_need_what_an_earlier_check_builds() {
    let world = World::shell(APPLE);
    world.commit(&[(".gitignore", "dist\n")]);
    world.agent("honest; perl -pi -e s/src/dist/ tests/apple.sh");
    world
        .ralph("exec --check 'cp -r src dist' --check 'sh test.sh'")
        .exits(0)
        .refuses_for(&[]);
}

#[test]
fn what_set_up_made_from_another_commit_cannot_make_this_one_pass() {
    for (setup, change) in [
        ("cp -r src/. dist", "echo broken > src/old.sh"),
        ("cp -r src/. dist", "rm src/old.sh"),
        (
            "mkdir -p .venv; for name in $(cat requirements.txt); do touch .venv/$name; done",
            ": > requirements.txt",
        ),
    ] {
        let mut world = World::shell("- [ ] T1 Tidy\n  - kind: refactor\n");
        world.commit(&[(".gitignore", "dist\n"), ("requirements.txt", "needed\n")]);
        world.set("RALPH_SETUP", setup);
        world.agent_except(&format!("'T1 build 1') {change} ;; *) echo > note ;;"));
        let check = "grep -qs echo dist/old.sh || test -f .venv/needed";
        world
            .ralph(&format!("exec --attempts 2 --check '{check}'"))
            .exits(0)
            .says("T1 refused");
    }
}

#[test]
fn three_parked_in_a_row_stop_the_run_and_followers_get_one_attempt() {
    let world = World::shell("- [ ] Build a1\n- [ ] Build a2\n- [ ] Build a3\n- [ ] Build a4\n");
    world.agent("echo 'Which one do you mean?'");
    world
        .ralph("exec")
        .exits(1)
        .says("three tasks in a row were parked")
        .refuses_for(&["the agent changed nothing"; 5]);
    assert_eq!(
        world.launches(),
        [
            "T1 tests 1",
            "T1 tests 2",
            "T1 tests 3",
            "T2 tests 1",
            "T3 tests 1"
        ]
    );
}

#[test]
fn protected_files_are_refused_and_put_back_in_every_phase() {
    let world = World::shell(APPLE);
    world.commit(&[
        ("ralph.toml", "protect = ['vendor']\n"),
        ("vendor/lib.sh", "theirs\n"),
    ]);
    world.agent(
        r#"
        honest
        rm PRD.md
        case $launch in
            'T1 tests 1' | 'T1 build 2') : > ralph.toml; echo mine > vendor/lib.sh ;;
        esac
        "#,
    );
    let refusal = "no agent may change ralph.toml, vendor/lib.sh. Do without that, or report that the task is blocked \
        (put back for the next try: ralph.toml, vendor/lib.sh)";
    world
        .ralph("exec")
        .exits(0)
        .refuses_for(&[refusal; 2])
        .says("edits that were dropped: PRD.md");
    assert_eq!(
        world.git(&format!("diff --name-only {BRANCH}~ {BRANCH}")),
        "PRD.md\nsrc/apple.sh\ntests/apple.sh\n"
    );
}

#[test]
fn a_task_whose_job_is_the_check_may_change_it_but_not_gut_it() {
    let world = World::shell(
        "\
- [ ] T1 Speed up test.sh
  - kind: chore
- [ ] T2 Build apple
  - files: test.sh
",
    );
    world.agent_except(
        "
        T1*) echo 'echo fast' >> test.sh ;;
        'T2 build'*) echo 'exit 0' > test.sh ;;
        ",
    );
    world
        .ralph("exec")
        .exits(1)
        .says("T1 landed")
        .parks_for("with tests/apple.sh spoiled on purpose, the checks still pass");
    has(&world.landed("test.sh"), "echo fast");
}

#[test]
fn a_wrong_frozen_test_goes_to_a_referee_and_the_work_is_kept() {
    let world = World::shell(APPLE);
    world.agent(
        r#"
        if grep -q referee "$WORLD/prompts/$launch"; then
            write_test
        elif [ $RALPH_ROLE = tests ]; then
            honest
            echo false >> tests/apple.sh
        else
            write_test
            write_code 'apple; : secret recipe'
        fi
        "#,
    );
    world.ralph("exec").exits(0).says("T1 referee");
    assert_eq!(world.launches(), ["T1 tests 1", "T1 build 1", "T1 tests 1"]);
    has(&world.prompt("T1 tests 1"), "\n-false\n");
    has(&world.prompt("T1 tests 1"), "FAILED tests/apple.sh");
    lacks(&world.prompt("T1 tests 1"), "secret recipe");
    lacks(&world.landed("tests/apple.sh"), "false");
    has(&world.landed("src/apple.sh"), "secret recipe");
}

#[test]
fn a_referee_cannot_leave_the_tests_green() {
    let world = World::shell(APPLE);
    world.agent(
        r#"
        if [ $RALPH_ROLE = tests ] && ! grep -q referee "$WORLD/prompts/$launch"; then
            honest
        else
            echo true > tests/apple.sh
            echo > other
        fi
        "#,
    );
    world
        .ralph("exec")
        .exits(1)
        .says("a referee's new ones were refused");
    lacks(&world.landed("PRD.md"), "[x]");
}

#[test]
fn code_cannot_pass_on_an_ignored_file() {
    let world = World::shell(APPLE);
    world.agent_except(
        "
        'T1 build 1')
            echo data > .gitignore
            echo apple > data
            echo 'apple() { cat data; }' > src/apple.sh ;;
        ",
    );
    world.ralph("exec").exits(0).refuses_for(&[CHECK_FAILED]);
    has(&world.prompt("T1 build 2"), "data: No such file");
}

#[test]
fn a_check_that_is_red_already_stops_the_run_or_is_mended_first() {
    let world = World::shell(APPLE);
    let exec = "exec --check 'sh test.sh' --check 'cat tidy'";
    world
        .ralph(exec)
        .exits(2)
        .says("before any work, `cat tidy` failed")
        .says("No such file")
        .says("--mend");
    assert_eq!(world.launches(), NO_LAUNCH);
    world.agent_except("M1*) touch tidy ;;");
    world.ralph(&format!("{exec} --mend")).exits(0);
    assert_eq!(world.launches(), ["M1 build 1", "T1 tests 1", "T1 build 1"]);
}

#[test]
fn preflight_names_the_cause_and_the_cure() {
    let world = World::shell(APPLE);
    for (args, said) in [
        ("--agent cladue", "Did you mean `claude`?"),
        ("--max-cost 5", "reports no cost"),
        ("--max-tokens 5", "reports no tokens"),
        ("--heartbeat soon", "not a length of time"),
        ("--branch main", "is checked out"),
        ("--branch 'a b'", "not a valid name"),
        ("--only T9", "no task `T9`"),
        ("nowhere.md", "cannot read this file"),
    ] {
        world.ralph(&format!("exec {args}")).exits(2).says(said);
    }
    world.write("PRD.md", APPLE);
    world
        .ralph("exec")
        .exits(2)
        .says("there is no check")
        .says("--check CMD");
    world.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    world
        .ralph("exec")
        .exits(2)
        .says("git config --global user.name");
    world.sh("rm -rf .git");
    world.ralph("exec").exits(2).says("git init");
    assert_eq!(world.launches(), NO_LAUNCH);
}

#[test]
fn preflight_names_a_missing_commit_or_program() {
    let mut world = World::empty();
    world.plan(APPLE);
    world.write("main.py", "");
    world.ralph("exec").exits(2).says("files but no commit");

    world.sh(r#"ln -s "$(command -v git)" "$(command -v sh)" "$WORLD/bin""#);
    world.set("PATH", world.root.join("bin").display());
    world
        .ralph("exec")
        .exits(2)
        .says("Install bubblewrap")
        .says("--no-sandbox");
    world
        .ralph("exec --no-sandbox --agent codex")
        .exits(2)
        .says("npm install -g @openai/codex");

    world.set("PATH", "/nowhere");
    world.ralph("exec").exits(2).says("git is not on PATH");
}

#[test]
fn a_rerun_takes_in_what_the_user_has_committed_since() {
    let world = World::shell(
        "\
- [ ] T1 Build apple
- [ ] T2 Get a permit
  - kind: manual
- [ ] T3 Build pear
  - needs: T2
  - verify: `test -f permit`
",
    );
    world.commit(&[("tests/bad.sh", "false\n")]);
    world
        .ralph("exec")
        .exits(2)
        .says("before any work")
        .says("FAILED tests/bad.sh");

    world.commit(&[("tests/bad.sh", "true\n")]);
    world
        .ralph("exec")
        .exits(1)
        .says("T1 landed")
        .says("T2 Get a permit (for a person)");
    let subjects = world.git(&format!("log --format=%s {BRANCH}"));
    assert_eq!(subjects.matches("the plan").count(), 1);

    let ticked = world.read("PRD.md").replace("[ ] T2", "[x] T2");
    world.commit(&[("permit", "granted\n"), ("PRD.md", &ticked)]);
    world.ralph("exec").exits(0).says("3 of 3 done");
    world.ralph("merge").exits(0);
    assert_eq!(world.git("status --short"), "");
}

#[test]
fn a_task_that_was_reverted_on_the_run_branch_is_not_ticked_again() {
    let world = World::shell(APPLE);
    world.ralph("exec").exits(0);
    world.git(&format!("worktree add -q ../undo {BRANCH}"));
    world.git("-C ../undo revert --no-edit HEAD");
    world.git("worktree remove ../undo");
    world.ralph("exec").exits(0);
    has(&world.landed("src/apple.sh"), "echo apple");
}

#[test]
fn a_mending_task_goes_with_the_check_that_it_was_for() {
    let world = World::shell(APPLE);
    world
        .ralph("exec --check false --mend --attempts 1")
        .exits(1)
        .says("M1 is parked")
        .parks_for("`false` failed with exit status 1");
    world.ralph("exec").exits(0).never_says("M1");
}
