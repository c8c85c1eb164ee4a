//! Repositories as people really have them.

use crate::world::{BRANCH, World, has, lacks};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

#[test]
fn set_up_runs_when_a_manifest_changes_and_copied_files_are_never_committed() {
    let world = World::shell(TWO);
    let settings = "
        copy = ['.env']
        caches = ['~/log']
        setup = 'mkdir -p deps; cp Gemfile deps; echo $RALPH_SLOT >> ~/log/set-up'
    ";
    world.commit(&[
        ("ralph.toml", settings),
        ("Gemfile", "one\n"),
        (".gitignore", "deps\n"),
        (
            "tests/env.sh",
            "grep -q DB .env && cmp Gemfile deps/Gemfile\n",
        ),
    ]);
    world.write(".env", "DB=shop\n");
    world.agent_except("'T2 build 1') honest; echo two > Gemfile ;;");
    world
        .ralph("exec")
        .exits(0)
        .says("one job, because the copied .env")
        .never_says("refused");
    assert_eq!(world.noted("home/log/set-up"), "1\n2\n1\n");
    lacks(&world.git("log --all --stat"), ".env");
}

#[test]
fn a_project_in_a_subfolder_of_a_linked_worktree() {
    let mut world = World::shell(TWO);
    world.sh("
        mkdir 'the app'
        git mv src tests test.sh 'the app'
        git commit -qm Move
        git worktree add -q ../linked -b side
        mv PRD.md '../linked/the app'
    ");
    world.repo = world.root.join("linked/the app/src");
    world.ralph(&format!("exec --branch {BRANCH}")).exits(0);
    world.ralph("merge").exits(0);
    has(&world.landed("the app/src/pear.sh"), "echo pear");
    assert_eq!(
        world.git("rev-parse side"),
        world.git(&format!("rev-parse {BRANCH}"))
    );
    assert_eq!(world.git("status --short"), "");
}

#[test]
fn submodules_are_there_for_agents_and_checks() {
    let world = World::shell(TWO);
    world.sh("
        git init -q ../lib
        echo shared > ../lib/file
        git -C ../lib add .
        git -C ../lib commit -qm Lib
        git -c protocol.file.allow=always submodule -q add ../lib lib
        rm -rf ../lib
    ");
    world.commit(&[("tests/lib.sh", "grep -q shared lib/file\n")]);
    world.agent("grep -q shared lib/file && honest");
    world.ralph("exec").exits(0).never_says("refused");
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0).says("removed");
    assert_eq!(world.git("worktree list").lines().count(), 1);
    assert_eq!(world.git("status --short"), "");
    assert_eq!(world.read("lib/file"), "shared\n");
}

#[test]
fn commits_are_signed_and_hooks_neither_run_nor_block() {
    let world = World::shell(TWO);
    world.git("config gpg.format ssh");
    world.git("config commit.gpgsign true");
    world.git(r#"config user.signingkey "$WORLD/key""#);
    world.git(r#"config core.hooksPath "$WORLD/bin""#);
    for hook in ["pre-commit", "post-checkout", "reference-transaction"] {
        world.program(hook, r#"touch "$WORLD/hooked"; exit 1"#);
    }
    world
        .ralph("exec")
        .exits(2)
        .says("could not be signed")
        .says("sign = false");
    world.sh("ssh-keygen -q -t ed25519 -N '' -f \"$WORLD/key\"");
    world.ralph("exec").exits(0);
    let log = world.git(&format!(
        "log --format=raw --no-show-signature main..{BRANCH}"
    ));
    assert_eq!(log.matches("BEGIN SSH SIGNATURE").count(), 3);
    assert!(!world.is_noted("hooked"));
}

#[test]
fn whatever_an_agent_does_to_git_is_ignored() {
    let world = World::shell(TWO);
    world.agent(&format!(
        r#"
        honest
        git add -A
        git commit -qm 'by the agent'
        git checkout -qB stray
        if [ "$launch" = 'T2 build 1' ]; then git update-ref refs/heads/{BRANCH} HEAD; fi
        git update-index --assume-unchanged src/old.sh
        echo ": $launch" >> src/old.sh
        touch "$(git rev-parse --git-dir)/index.lock"
        rm .git
        "#
    ));
    world
        .ralph("exec")
        .exits(0)
        .says("something else moved ralph/prd");
    assert_eq!(
        world.git(&format!("log --format=%s {BRANCH}")),
        "Build pear\nBuild apple\nAdd the plan\nWork\n"
    );
    has(&world.landed("src/old.sh"), "T2 build 1");
}

#[test]
fn the_checks_see_the_files_that_would_land_and_not_their_replacements() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.sh("
        wrong=$(echo 'apple() { echo wrong; }' | git hash-object -w --stdin)
        right=$(echo 'apple() { echo apple; }' | git hash-object -w --stdin)
        git replace $wrong $right
    ");
    world.agent_except("'T1 build'*) write_code wrong ;;");
    world
        .ralph("exec")
        .exits(1)
        .refuses_for(&["`sh test.sh` failed with exit status 1"; 3])
        .never_says("T1 landed");
}

#[test]
fn a_run_branch_that_the_user_checks_out_is_not_moved() {
    let world = World::shell(TWO);
    world.agent_except(&format!(
        "'T1 build 1') honest; git worktree add -q \"$WORLD/peek\" {BRANCH} ;;"
    ));
    world.ralph("exec").exits(1).says("is checked out in");
    assert_eq!(world.git("-C ../peek status --short"), "");
    world.git("worktree remove ../peek");
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn line_ending_rules_links_and_renames_are_honoured() {
    let world = World::shell(TWO);
    world.commit(&[
        (".gitattributes", "*.md text eol=crlf\n"),
        ("PRD.md", &world.read("PRD.md").replace('\n', "\r\n")),
        ("thing", "a file\n"),
    ]);
    world.agent_except(
        "
        'T1 build 1')
            honest
            rm thing
            mkdir thing
            ln -s ../src thing/link
            chmod +x src/apple.sh ;;
        'T2 build 1') test -L thing/link && honest ;;
        ",
    );
    world.ralph("exec").exits(0).never_says("refused");
    assert_eq!(
        world.git(&format!("diff --numstat main {BRANCH} -- PRD.md")),
        "2\t2\tPRD.md\n"
    );
    has(
        &world.git(&format!("ls-tree {BRANCH} thing/link")),
        "120000",
    );
    has(
        &world.git(&format!("ls-tree {BRANCH} src/apple.sh")),
        "100755",
    );
}

#[test]
fn a_copied_file_stays_in_the_worktree_whatever_links_are_committed() {
    let world = World::shell(TWO);
    world.sh(r#"mkdir "$WORLD/outside"
           echo mine >"$WORLD/outside/real"
           ln -s real "$WORLD/outside/.env"
           ln -s "$WORLD/outside" config
           git add config"#);
    world.commit(&[("ralph.toml", "copy = ['config/.env']")]);
    world.sh("rm config; mkdir config; echo DB=shop >config/.env");
    world.ralph("exec");
    assert!(world.root.join("outside/.env").is_symlink());
    assert_eq!(world.noted("outside/real"), "mine\n");
}

#[test]
fn a_data_folder_that_cannot_be_put_on_the_path_is_named() {
    let mut world = World::shell(TWO);
    let data = world.root.join("a:b");
    world.set("XDG_DATA_HOME", data.display());
    world
        .ralph("exec")
        .says("a:b/")
        .says("has a colon in it, so it cannot be put in PATH")
        .never_says("landed");
}

#[test]
fn objects_are_read_however_the_repository_stores_them() {
    let clone = |options: &str| {
        format!(
            r#"git commit -q --allow-empty -m Later
               git config uploadpack.allowFilter true
               mv .git ../origin.git
               git clone -q --no-checkout {options} "file://$WORLD/origin.git" ../clone
               mv ../clone/.git .git
               git read-tree HEAD"#
        )
    };
    let with_sha256 = "rm -rf .git
        git init -q --object-format=sha256
        git add src tests test.sh
        git commit -qm Start";
    let borrowing = r#"mv .git/objects ../objects
        mkdir -p .git/objects/info
        echo "$WORLD/objects" >.git/objects/info/alternates"#;
    for storage in [
        &clone("--depth 1"),
        &clone("--filter=blob:none"),
        with_sha256,
        borrowing,
    ] {
        let world = World::shell(TWO);
        world.sh(storage);
        // Packing moves the objects that Ralph has read so far.
        world.agent_except("'T2 build 1') git repack -adq; honest ;;");
        world.ralph("exec").exits(0).says("2 of 2 done");
        has(&world.prompt("T2 tests 1"), "Build apple");
        world.ralph("merge").exits(0);
    }
}

#[test]
fn an_agent_sees_the_tip_as_its_head_however_refs_are_stored() {
    // Git before 2.45 ignores this variable, and has only the first format.
    for format in ["files", "reftable"] {
        let world = World::shell(TWO);
        world.sh(&format!(
            "rm -rf .git
             GIT_DEFAULT_REF_FORMAT={format} git init -q
             git add src tests test.sh
             git commit -qm Start"
        ));
        world.agent(r#"git log -1 --format=%s >"$WORLD/head"; git switch -qc "mine-$$"; honest"#);
        world.ralph("exec").exits(0);
        assert_eq!(world.noted("head"), "Build apple\n", "{format}");
    }
}
