//! What reaches a worker and comes back, and which worker gets it.

use super::fleet::Fleet;
use crate::lock_files;
use crate::world::{BRANCH, RALPH, World, finish, has, lacks, until};

const TWO_TASKS: &str = "\
- [ ] T1 Build apple
  - needs: none
- [ ] T2 Build pear
  - needs: none
";

#[test]
fn two_workers_finish_a_plan_and_the_commits_are_the_users() {
    let plan = format!("{TWO_TASKS}- [ ] T3 Build plum\n  - needs: T1, T2\n");
    let world = World::shell(&plan).with_acceptance();
    world.commit(&[("list", "start\n")]);
    world.write(
        ".git/hooks/commit-msg",
        "#!/bin/sh\necho 'Seen: yes' >> \"$1\"\n",
    );
    world.sh("chmod +x .git/hooks/commit-msg");
    // T1 and T2 conflict in `list`. The auditor's picture is too large for the server.
    world.agent_except(
        r#"
        'T1 build'* | 'T2 build'*) hold "$RALPH_TASK_ID"; honest; echo "$name" >> list ;;
        *' repair'*) sed -i '/^[<=>]/d' list ;;
        'T3 audit'*)
            { printf '\211PNG\r\n\032\n'; head -c 3000000 /dev/urandom; } > "$WORLD/page.png"
            cp "$WORLD/page.png" "$RALPH_SCREENSHOTS"
            answer yes | sed 's/"because"/"screenshots": ["page.png"], &/' ;;"#,
    );
    let fleet = Fleet::around(world);
    fleet.commit(&[("not-pushed", "")]);
    let _workers = ["ash", "elm"].map(|name| fleet.worker_with(name, "--repo ../hub.git -j1", &[]));
    fleet.until_listed(&["ash", "elm"]);

    let run = fleet.start("exec --jobs 2");
    for task in ["T1", "T2"] {
        fleet.held(task);
    }
    until("a running agent's words are in its log", || {
        let log = fleet.ralph("logs --task T1").text;
        log.contains("working on T1 build 1")
    });
    fleet
        .ralph("status")
        .says("worker ash: 1 of 1 agent, 0 checks")
        .says(" build on elm (");
    assert_ne!(fleet.refs_on_remote(), "");
    for task in ["T1", "T2"] {
        fleet.release(task);
    }
    finish(run)
        .exits(0)
        .says("Workers  ash: 1 agent (")
        .says("needs a repair")
        .says("acceptance found 0 faults");

    assert_eq!(fleet.refs_on_remote(), "");
    assert_eq!(fleet.git("worktree list").lines().count(), 1);
    let landed = fleet.git(&format!(
        "log -3 --format='%an %cn %(trailers:key=Seen)' {BRANCH}"
    ));
    assert_eq!(landed.matches("Test Test Seen: yes").count(), 3, "{landed}");
    fleet.sh(r#"cmp .git/ralph/*/screenshots/*-page.png "$WORLD/page.png""#);
    let report = fleet.ralph("report").says("gathered by: ").text;
    assert_eq!(report.matches("(green gate)").count(), 3, "{report}");
    fleet.ralph("merge").exits(0).says("3 of 3 done");
    fleet.sh("sh test.sh; test -f src/plum.sh; test -f not-pushed");
}

#[test]
fn a_worker_without_the_repository_the_tools_or_a_sandbox_gets_no_jobs() {
    let world = World::shell(TWO_TASKS);
    world.commit(&[("tests/tool.sh", "own-tool\n")]);
    world.agent(r#"echo "$WORKER" >> "$WORLD/workers"; honest"#);
    let fleet = Fleet::around(world);
    fleet.sh("git init -q --bare ../other.git; mkdir -p ../extra/bin; ln -s /bin/true ../extra/bin/own-tool");
    let path = format!("{}/extra/bin:{}", fleet.root.display(), fleet.env["PATH"]);
    let with_tool = [("PATH", path.as_str())];
    let _stranger = fleet.worker_with("ash", "--repo ../other.git", &with_tool);
    let _bare = fleet.worker("elm");
    let _fit = fleet.worker_with("oak", "--repo ../other.git --repo ../hub.git", &with_tool);
    let _unconfined = fleet.worker_with("fir", "--repo ../hub.git --no-sandbox", &with_tool);
    fleet.until_listed(&["ash", "elm", "fir", "oak"]);

    fleet.ralph("exec").exits(0).never_says("refused");
    assert_eq!(fleet.noted("workers"), "oak\n".repeat(4));
    has(&fleet.noted("ash.log"), "none of its repositories");
    has(&fleet.noted("fir.log"), "its sandbox is off");
    has(&fleet.noted("elm.log"), "own-tool: not found");
}

#[test]
fn a_usage_limit_rests_one_login() {
    let world = World::shell(TWO_TASKS);
    world.configure("limit-pattern = 'out of credit'");
    world.agent(
        r#"echo "$WORKER" >> "$WORLD/workers"
        [ "$WORKER" = elm ] || { echo 'out of credit' >&2; exit 1; }
        honest"#,
    );
    let fleet = Fleet::around(world);
    let _workers = ["ash", "elm"].map(|name| fleet.worker(name));
    fleet.until_listed(&["ash", "elm"]);
    fleet
        .ralph("exec --attempts 1")
        .exits(0)
        .says("the other workers go on while script on ash is at its usage limit");
    assert_eq!(fleet.noted("workers").matches("ash").count(), 1);
    lacks(&fleet.noted("woken"), "usage_limit");
}

#[test]
fn with_no_worker_of_this_version_the_user_is_woken() {
    let mut fleet = Fleet::around(World::shell(TWO_TASKS));
    fleet.ralph("exec").exits(1).says("has no worker");

    let version = env!("CARGO_PKG_VERSION");
    let other = version.replace(char::is_numeric, "9");
    fleet.sh(&format!(
        "perl -pe 's/Ralph \\Q{version}/Ralph {other}/g' '{RALPH}' > ../other && chmod +x ../other"
    ));
    fleet.program = fleet.root.join("other").display().to_string();
    let _worker = fleet.worker("ash");
    fleet.ralph("exec").exits(1).says(&format!(
        "ash: it is Ralph {other}, and this is Ralph {version}"
    ));
    assert_eq!(fleet.noted("woken").matches(r#""failed""#).count(), 2);
    assert_eq!(fleet.launches(), [""; 0]);
}

#[test]
fn no_commit_is_checked_twice_for_want_of_anothers_results() {
    let tasks = ["apple", "pear", "plum", "fig"].map(|name| {
        format!("- [ ] Build {name}\n  - needs: none\n  - verify: `sh tests/{name}.sh`\n")
    });
    let world = World::shell(&tasks.concat());
    // The builders end together, so their commits are checked side by side.
    world.agent_except(
        r#"*build*) until [ "$(grep -c build "$WORLD/ledger")" = 4 ]; do sleep 0.02; done; honest ;;"#,
    );
    let fleet = Fleet::around(world);
    let _workers = ["ash", "elm"].map(|name| fleet.worker(name));
    fleet.until_listed(&["ash", "elm"]);
    // It is slow, so that one worker cannot keep up alone.
    let check = r#"echo "checking $(grep -c '\[x' PRD.md) ticks"; sleep 2; sh test.sh"#;
    fleet
        .ralph(&format!(
            "exec --check {}",
            shlex::try_quote(check).unwrap()
        ))
        .exits(0);
    let logs = fleet.sh("cat .git/ralph/*/logs/*");
    for ticks in 1..=4 {
        assert_eq!(
            logs.matches(&format!("checking {ticks} ticks")).count(),
            1,
            "{logs}"
        );
    }
    fleet
        .ralph("report")
        .says("ash (green gate)")
        .says("elm (green gate)");
}

#[test]
fn a_repository_whose_files_cannot_travel_is_refused_before_anything_is_pushed() {
    let fleet = Fleet::around(World::shell(TWO_TASKS));
    fleet.commit(&[("keys/.gitattributes", "*.pem filter=git-crypt\n")]);
    fleet
        .ralph("exec")
        .exits(2)
        .says("keys/.gitattributes names a filter");
    assert_eq!(fleet.refs_on_remote(), "");
    fleet.git("remote remove origin");
    fleet.ralph("exec").exits(2).says("git remote add");
}

#[test]
fn a_worker_that_skips_a_test_does_not_set_the_standard() {
    let world = World::with(&[
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("shop.py", "ONE = 1\n"),
        (
            "test_shop.py",
            "import os, pytest, shop\ndef test_any(): pass\n\
             @pytest.mark.skipif('LC_TOOL' not in os.environ, reason='no tool')\n\
             def test_one(): assert shop.ONE == 1\n",
        ),
        ("PRD.md", "- [ ] T1 Tidy up\n  - kind: chore\n"),
    ]);
    world.agent("echo 'ONE = 2' > shop.py");
    let fleet = Fleet::around(world);
    let _weak = ["ash", "oak"].map(|name| fleet.worker(name));
    let _equipped = fleet.worker_with("elm", "--repo ../hub.git", &[("LC_TOOL", "1")]);
    fleet.until_listed(&["ash", "elm", "oak"]);
    fleet
        .ralph("exec --attempts 1")
        .exits(1)
        .says("these tests do not pass: test_shop.py::test_one")
        .says("T1 refused: tests failed");
}

#[test]
fn only_the_workers_need_to_know_the_agent() {
    let fleet = Fleet::around(World::shell(TWO_TASKS));
    let _worker = fleet.worker("ash");
    fleet.until_listed(&["ash"]);
    fleet.write("../home/.config/ralph/config.toml", "");
    fleet
        .ralph("exec --agent other")
        .exits(2)
        .says("script; choose one with `--agent`");
    fleet.ralph("exec --agent script").exits(0);
}

#[test]
fn a_remote_that_refuses_pushes_stops_the_run_before_an_agent_is_paid() {
    let fleet = Fleet::around(World::shell(TWO_TASKS));
    let _worker = fleet.worker("ash");
    for (refused, complaint) in [
        ("true", "Why: the remote"),
        (r#"[ -n "$WORKER" ]"#, "ash: the remote"),
    ] {
        fleet.write(
            "../hub.git/hooks/pre-receive",
            &format!("#!/bin/sh\n! {refused}\n"),
        );
        fleet.sh("chmod +x ../hub.git/hooks/pre-receive");
        fleet
            .ralph("exec")
            .exits(1)
            .says(&format!("{complaint} `origin` refuses a push"));
    }
    assert_eq!(fleet.launches(), [""; 0]);
}

#[test]
fn a_worker_makes_a_lock_file_anew_and_the_commit_is_still_the_users() {
    let world = lock_files::crates();
    lock_files::run_both(&world, lock_files::ADD_CRATE);
    let fleet = Fleet::around(world);
    let _worker = fleet.worker("ash");
    fleet
        .ralph("exec --check 'cargo metadata --locked'")
        .exits(0);
    has(&fleet.landed("Cargo.lock"), " \"apple\",\n \"pear\",");
    assert_eq!(
        fleet.git(&format!("log -2 --format=%an {BRANCH}")),
        "Test\nTest\n"
    );
    assert_eq!(fleet.git("worktree list").lines().count(), 1);
}

#[test]
fn workers_that_pass_as_many_tests_but_others_are_not_both_used() {
    let tests = ["ash", "elm"].map(|name| {
        format!(
            "@pytest.mark.skipif(os.environ['LC_TOOL'] != '{name}', reason='no tool')\n\
             def test_{name}(): pass\n"
        )
    });
    let world = World::with(&[
        ("pytest.ini", "[pytest]\n"),
        (
            "test_shop.py",
            &format!("import os, pytest\n{}", tests.concat()),
        ),
        (
            "PRD.md",
            &TWO_TASKS.replace("none\n", "none\n  - kind: chore\n"),
        ),
    ]);
    world.agent(r#"echo "$WORKER" >> "$WORLD/workers"; echo note > "$name.txt""#);
    let fleet = Fleet::around(world);
    let _workers = ["ash", "elm"]
        .map(|name| fleet.worker_with(name, "--repo ../hub.git -j1", &[("LC_TOOL", name)]));
    fleet.until_listed(&["ash", "elm"]);
    fleet.ralph("exec").exits(0).says("these tests do not pass");
    assert_eq!(fleet.sh("sort -u ../workers").lines().count(), 1);
}
