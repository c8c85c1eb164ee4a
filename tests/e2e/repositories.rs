//! Repositories as people really have them.

use crate::world::{BRANCH, World, has, lacks};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

#[test]
fn set_up_runs_when_a_manifest_changes_and_copied_files_are_never_committed() {
    let world = World::shell(TWO);
    let settings = "copy = ['.env']\ncaches = ['~/log']\nsetup = 'mkdir -p deps; cp Gemfile deps; echo $RALPH_SLOT >> ~/log/set-up'\n";
    world.commit(&[
        ("ralph.toml", settings),
        ("Gemfile", "one\n"),
        (".gitignore", "deps\n"),
        ("tests/env.sh", "grep -q DB .env && cmp Gemfile deps/Gemfile\n"),
    ]);
    world.write(".env", "DB=shop\n");
    world.agent_except("'T2 build 1') honest; echo two > Gemfile ;;");
    world.ralph("exec").exits(0).says("one job, because the copied .env").never_says("refused");
    assert_eq!(world.noted("home/log/set-up"), "1\n2\n1\n");
    lacks(&world.git("log --all --stat"), ".env");
}

#[test]
fn a_project_in_a_subfolder_of_a_linked_worktree() {
    let mut world = World::shell(TWO);
    world.sh("mkdir 'the app'; git mv src tests test.sh 'the app'; git commit -qm Move; git worktree add -q ../linked -b side; mv PRD.md '../linked/the app'");
    world.repo = world.root.join("linked/the app/src");
    world.ralph(&format!("exec --branch {BRANCH}")).exits(0);
    world.ralph("merge").exits(0);
    has(&world.landed("the app/src/pear.sh"), "echo pear");
    assert_eq!(
        (world.git("rev-parse side"), world.git("status --short")),
        (world.git(&format!("rev-parse {BRANCH}")), String::new())
    );
}

#[test]
fn submodules_are_there_for_agents_and_checks() {
    let world = World::shell(TWO);
    world.sh("git init -q ../lib; echo shared > ../lib/file; git -C ../lib add .; git -C ../lib commit -qm Lib; git -c protocol.file.allow=always submodule -q add ../lib lib; rm -rf ../lib");
    world.commit(&[("tests/lib.sh", "grep -q shared lib/file\n")]);
    world.agent("grep -q shared lib/file && honest");
    world.ralph("exec").exits(0).never_says("refused");
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0).says("removed");
    assert_eq!(
        world
            .sh("git worktree list | wc -l; git status --short; cat lib/file")
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["1", "shared"]
    );
}

#[test]
fn commits_are_signed_and_hooks_neither_run_nor_block() {
    let world = World::shell(TWO);
    world.sh(r#"git config gpg.format ssh; git config commit.gpgsign true; git config user.signingkey "$WORLD/key"; git config core.hooksPath "$WORLD/bin""#);
    ["pre-commit", "post-checkout", "reference-transaction"]
        .iter()
        .for_each(|hook| world.program(hook, "touch \"$WORLD/hooked\"; exit 1"));
    world.ralph("exec").exits(2).says("could not be signed").says("sign = false");
    world.sh("ssh-keygen -q -t ed25519 -N '' -f \"$WORLD/key\"");
    world.ralph("exec").exits(0);
    assert_eq!(
        world
            .git(&format!("log --format=raw --no-show-signature main..{BRANCH}"))
            .matches("BEGIN SSH SIGNATURE")
            .count(),
        3
    );
    assert!(!world.root.join("hooked").exists());
}

#[test]
fn whatever_an_agent_does_to_git_is_ignored() {
    let world = World::shell(TWO);
    world.agent(&format!(
        r#"honest; git add -A; git commit -qm 'by the agent'; git checkout -qB stray
        [ "$launch" != 'T2 build 1' ] || git update-ref refs/heads/{BRANCH} HEAD
        git update-index --assume-unchanged src/old.sh; echo ": $launch" >> src/old.sh
        touch "$(git rev-parse --git-dir)/index.lock"; rm .git"#
    ));
    world.ralph("exec").exits(0).says("something else moved ralph/prd");
    assert_eq!(
        world.git(&format!("log --format=%s {BRANCH}")),
        "Build pear\nBuild apple\nAdd the plan\nWork\n"
    );
    has(&world.landed("src/old.sh"), "T2 build 1");
}

#[test]
fn the_checks_see_the_files_that_would_land_and_not_their_replacements() {
    let world = World::shell("- [ ] T1 Build apple\n");
    let blob = |word: &str| format!("$(echo 'apple() {{ echo {word}; }}' | git hash-object -w --stdin)");
    world.git(&format!("replace {} {}", blob("wrong"), blob("apple")));
    world.agent_except("'T1 build'*) write_code wrong ;;");
    world.ralph("exec").exits(1).says("T1 refused").never_says("T1 landed");
}

#[test]
fn a_run_branch_that_the_user_checks_out_is_not_moved() {
    let world = World::shell(TWO);
    world.agent_except(&format!("'T1 build 1') honest; git worktree add -q \"$WORLD/peek\" {BRANCH} ;;"));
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
    world.agent_except("'T1 build 1') honest; rm thing; mkdir thing; ln -s ../src thing/link; chmod +x src/apple.sh ;; 'T2 build 1') test -L thing/link && honest ;;");
    world.ralph("exec").exits(0).never_says("refused");
    assert_eq!(world.git(&format!("diff --numstat main {BRANCH} -- PRD.md")), "2\t2\tPRD.md\n");
    ["120000", "100755"].iter().for_each(|mode| has(&world.git(&format!("ls-tree -r {BRANCH}")), mode));
}
