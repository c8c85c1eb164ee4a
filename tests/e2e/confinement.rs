//! What code that an agent wrote can reach.

use serde_json::json;

use crate::server::{Server, Turn};
use crate::world::{BRANCH, World, has, lacks};

/// What a check sees, from its log.
fn probe(world: &World, flags: &str, script: &str) -> String {
    world.write("../bin/probe", &format!("exec 2>&1\n{script}\ntrue\n"));
    world
        .ralph(&format!(
            "exec --check 'sh $WORLD/bin/probe' --check 'sh test.sh' {flags}"
        ))
        .exits(0);
    world.sh("cat .git/ralph/*/logs/1.log")
}

#[test]
fn a_passed_value_is_in_no_log_and_no_report() {
    let mut world = World::shell("- [ ] Build apple\n");
    world.set("OWN", "dummy-0123456789");
    world.configure("pass-env = ['WORLD', 'OW*']");
    let seen = probe(
        &world,
        "",
        r#"echo "ok 1 - with $OWN"; echo "${#OWN} long""#,
    );
    has(&seen, "ok 1 - with [hidden]\n16 long");
    assert_eq!(world.files_that_hold("dummy-0123456789"), "");
}

#[test]
fn a_wall_is_named_with_the_setting_that_opens_it() {
    for (check, setting) in [
        ("cat ~/notes.txt", "read = [\"HOME/notes.txt\"]"),
        (r#"cat "$WORLD/my shop/.env""#, "read = [\"SHOP/.env\"]"),
        ("touch $WORLD/bin/made", "caches = [\"WORLD/bin\"]"),
        (r#": "${SHOP_DB:?}""#, "pass-env = [\"SHOP_DB\"]"),
        ("sh tests/needs_db", "pass-env = [\"SHOP_DB\"]"),
    ] {
        let mut world = World::shell("- [ ] Build apple\n");
        world.set("SHOP_DB", "here");
        world.write("../home/notes.txt", "");
        world.write(".env", "");
        world.commit(&[("tests/needs_db", r#"[ -n "$SHOP_DB" ]"#)]);
        let root = world.root.display().to_string();
        let setting = setting
            .replace("HOME", "WORLD/home")
            .replace("SHOP/", "WORLD/my shop/")
            .replace("WORLD", &root);
        let exec = format!("exec --check '{check}' --check 'sh test.sh'");
        world
            .ralph(&exec)
            .exits(1)
            .says(&setting)
            .never_says("--mend");

        world.configure(&setting.replace("env = [", "env = ['WORLD', "));
        world.ralph(&exec).exits(0);
    }
}

#[test]
fn a_sandbox_that_cannot_start_is_given_its_cure() {
    let world = World::shell("- [ ] Build apple\n");
    for (complaint, cure) in [
        ("setting up uid map: Permission denied", "apparmor_"),
        (
            "No permissions to create a new namespace",
            "--security-opt seccomp=unconfined",
        ),
    ] {
        world.program("bwrap", &format!("echo 'bwrap: {complaint}' >&2; exit 1"));
        world.ralph("doctor").says(complaint).says(cure);
    }
}

#[test]
fn no_tree_is_checked_with_the_temporary_files_of_another() {
    let world = World::shell("- [ ] Build apple\n- [ ] Build pear\n");
    probe(
        &world,
        "--jobs 1",
        r#"mkdir "$TMPDIR/.seen" && echo fresh || echo stale"#,
    );
    let logs = world.sh("cat .git/ralph/*/logs/*");
    let fresh = logs.lines().filter(|line| *line == "fresh");
    // The baseline, and for each task its tests, those on the old code, and its work.
    assert_eq!(fresh.count(), 7, "{logs}");
    lacks(&logs, "stale");
}

#[test]
fn offline_cuts_the_network() {
    let server = Server::with_turns(vec![Turn::Status(200, json!("reached"))]);
    let fetch = format!(
        "python3 -c \"import urllib.request as r; print(r.urlopen('{}', b'').read())\"",
        server.url
    );
    let online = World::shell("- [ ] Build apple\n");
    has(&probe(&online, "", &fetch), "reached");
    let offline = World::shell("- [ ] Build apple\n");
    has(&probe(&offline, "--offline", &fetch), "Connection refused");
}

#[test]
fn a_template_agent_is_confined_unless_it_says_otherwise() {
    let world = World::shell("- [ ] Note\n  - kind: chore\n");
    world.program(
        "mine",
        r#"
        cat > /dev/null
        touch ~/escaped ~/.mine/state
        echo "$*" > arguments
        "#,
    );
    world.configure(
        "
        [agents.mine]
        command = ['mine', '--model', '{model}', 'go']
        writable = ['~/.mine']
        ",
    );
    world.ralph("exec --agent mine").exits(0);
    assert!(!world.is_noted("home/escaped"));
    assert!(world.is_noted("home/.mine/state"));
    assert_eq!(world.landed("arguments"), "go\n");
}

#[test]
fn work_with_a_secret_or_a_huge_file_is_saved_and_refused() {
    let mut world = World::shell("- [ ] Build apple\n");
    world.set("SHOP_KEY", "dummy-0123456789");
    world.commit(&[("known.txt", &format!("ghp_{}\n", "1".repeat(36)))]);
    world.agent_except(
        r#"
        'T1 build 1')
            honest
            echo A=1 > .env
            echo A=1 > .env.example
            printf '# ghp_%036d\n' 0 >> src/old.sh
            echo 'dummy-0123456789' > notes.txt
            echo more >> known.txt
            head -c 11000000 /dev/zero > big.bin
            : > .bashrc ;;
        "#,
    );
    world.ralph("exec").exits(0).says(
        "refused: src/old.sh adds a secret, .env is named like a store of secrets, big.bin is over",
    );
    assert_eq!(
        world.git(&format!("diff --name-only {BRANCH}~ {BRANCH}")),
        ".env.example\nPRD.md\nknown.txt\nsrc/apple.sh\ntests/apple.sh\n"
    );
    assert_eq!(
        world.sh("cd .git/ralph/*/left-out/job-* && find . -type f | sort"),
        "./.env\n./big.bin\n./notes.txt\n./src/old.sh\n"
    );
    lacks(&world.git("log -p --all"), "dummy-0123456789");
}

#[test]
fn titles_never_reach_a_shell() {
    let world = World::shell(
        "- [ ] Build apple $(touch $WORLD/ran) `touch $WORLD/ran` \"; touch $WORLD/ran\n",
    );
    world.configure("wake-on-landing = true");
    world.ralph("exec --wake 'cat >> $WORLD/woken'").exits(0);
    assert!(!world.is_noted("ran"));
    has(&world.noted("woken"), r#""event":"landed""#);
    lacks(&world.noted("woken"), "apple");
}

#[test]
fn somebody_elses_settings_are_shown_before_they_are_trusted() {
    let world = World::shell("- [ ] Build apple\n");
    world.write("ralph.toml", "wake = 'touch $WORLD/ran'\n");
    // Settings that came from a remote are not the user's own, whoever their author is.
    world.sh("
        git add ralph.toml
        git commit -qm Settings
        git clone -q . ../clone
        rm -rf .git
        mv ../clone/.git .
    ");
    world
        .ralph("exec")
        .exits(2)
        .says("wake = \"touch $WORLD/ran\"")
        .says("ralph trust");
    world.ralph("notify --test").exits(2).says("ralph trust");
    assert!(!world.is_noted("ran"));
    world.ralph("trust").exits(0);
    world.ralph("exec").exits(0);
    assert!(world.is_noted("ran"));
    world.write("ralph.toml", "sandbox = false\n");
    let terminal = world.terminal("exec");
    terminal.shows("Trust it?");
    terminal.press("n");
    has(&terminal.shows("exit 2"), "ralph trust");
}

#[test]
fn a_task_is_never_ticked_without_a_huge_file_that_it_names() {
    let world = World::shell("- [ ] Build apple\n  - files: model.bin\n");
    world.agent_except("'T1 build 1') honest; head -c 11000000 /dev/zero > model.bin ;;");
    world
        .ralph("exec")
        .exits(1)
        .says("The task names model.bin");
}

#[test]
fn a_secret_in_a_name_or_a_link_never_lands() {
    let mut world = World::shell("- [ ] Build apple\n");
    world.set("SCRIPT_KEY", "dummy-0123456789");
    world.agent("honest; touch $SCRIPT_KEY.json; ln -s $SCRIPT_KEY link");
    let ran = world
        .ralph("exec --attempts 1")
        .exits(1)
        .never_says("dummy-");
    ran.says("[hidden].json adds a secret, link adds a secret");
}

#[test]
fn an_ignored_file_that_the_task_names_is_saved_and_not_ticked() {
    let world = World::shell("- [ ] Build apple\n  - files: src/apple.sh, src/data/rows.txt\n");
    world.commit(&[(".gitignore", "data/")]);
    world.agent("honest; mkdir -p src/data; echo rows > src/data/rows.txt; echo > src/data/scrap");
    world
        .ralph("exec")
        .exits(1)
        .says("src/data/rows.txt, which is ignored by git");
    assert_eq!(world.sh("cat .git/ralph/*/left-out/*/src/data/*"), "rows\n");
}
