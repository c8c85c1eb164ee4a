//! `ralph merge`, `pr` and `clean`.

use crate::world::{BRANCH, World, has, lacks};

fn finished() -> World {
    let world = World::shell("- [ ] T1 Build apple\n  - spec: [T1](specs/T1.md)\n");
    world.write("specs/T1.md", "An apple.\n");
    world.ralph("exec").exits(0);
    world
}

#[test]
fn edits_to_the_untracked_plan_and_other_local_work_survive() {
    let world = finished();
    world.write("PRD.md", &(world.read("PRD.md") + "- [ ] T2 Build pear\n"));
    world.write("specs/T1.md", "My own words.\n");
    world.write("src/old.sh", "# mine\n");
    world
        .ralph("merge")
        .exits(0)
        .says("Merged 2 commits")
        .says("1 of 2 done");
    has(
        &world.read("PRD.md"),
        "[x] T1 Build apple\n  - spec: [T1](specs/T1.md)\n- [ ] T2",
    );
    assert_eq!(world.read("specs/T1.md"), "My own words.\n");
    assert_eq!(world.read("src/old.sh"), "# mine\n");
    world.ralph("merge").exits(0).says("already");
    world.ralph("exec").exits(0).says("2 of 2 done");
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn local_changes_in_the_way_stop_it_with_nothing_changed() {
    for ignored in ["", "apple.sh"] {
        let world = finished();
        world.write(".git/info/exclude", ignored);
        world.write("src/apple.sh", "mine\n");
        let before = world.sh("git status --short; cat PRD.md src/apple.sh");
        world
            .ralph("merge")
            .exits(2)
            .says("src/apple.sh")
            .says("Nothing was changed");
        assert_eq!(
            world.sh("git status --short; cat PRD.md src/apple.sh"),
            before
        );
    }
}

#[test]
fn a_branch_that_has_moved_is_merged_only_if_the_result_passes() {
    let world = finished();
    let reworded = world.read("PRD.md").replace("Build apple", "Build `apple`");
    world.commit(&[
        ("tests/none.sh", "test ! -f src/apple.sh\n"),
        ("PRD.md", &reworded),
    ]);
    world.ralph("merge").exits(2).says("FAILED tests/none.sh");
    world.commit(&[("tests/none.sh", "true\n"), ("src/apple.sh", "mine\n")]);
    world
        .ralph("merge")
        .exits(2)
        .says("conflict in src/apple.sh");
    world.git("rm -q src/apple.sh");
    world.git("commit -qm Yield");
    world
        .ralph("merge")
        .exits(0)
        .says("the merged tree passed the checks");
    has(&world.read("PRD.md"), "[x] T1 Build `apple`");
    assert_eq!(world.git("status --short"), "");
}

#[test]
fn a_plan_that_git_does_not_keep_is_ticked_in_place_at_the_merge() {
    for plan in ["ignored.md", "../outside.md"] {
        let world = World::shell("- [ ] Build apple\n");
        world.sh(&format!("mv PRD.md {plan}"));
        world.write(".git/info/exclude", "ignored.md\n");
        world
            .ralph(&format!("exec {plan} --branch {BRANCH}"))
            .exits(0);
        world.ralph(&format!("exec {plan}")).exits(0);
        lacks(&world.read(plan), "[x]");
        lacks(&world.git(&format!("log -p {BRANCH}")), "[x]");
        world.ralph("merge").exits(0);
        has(&world.read(plan), "[x]");
        assert_eq!(world.launches().len(), 2);
    }
}

#[test]
fn after_a_merge_a_new_plan_may_use_the_old_ids() {
    let world = finished();
    world.ralph("merge").exits(0);
    world.plan("- [ ] T1 Build pear\n");
    world.ralph("exec").exits(0).says("T1 landed: Build pear");
}

#[test]
fn before_a_merge_a_new_task_with_an_old_id_gets_another() {
    let world = finished();
    world.plan("- [ ] T1 Build pear\n");
    world.ralph("exec").exits(0).says("T1-2 landed: Build pear");
}

#[test]
fn clean_drops_unmerged_work_only_when_told_to() {
    let world = finished();
    world.ralph("clean").exits(0).says("unmerged work is kept");
    assert_eq!(world.git("worktree list").lines().count(), 1);
    has(&world.landed("PRD.md"), "[x]");
    world
        .ralph("clean my-shop-prd --force")
        .exits(0)
        .says("removed");
    assert_eq!(
        world.git("for-each-ref --format='%(refname)'"),
        "refs/heads/main\n"
    );
    world.ralph("status").says("There are no runs");

    world.ralph("exec").exits(0).says("T1 landed");
    world.ralph("clean PRD.md --force").exits(0).says("removed");
}

#[test]
fn a_pull_request_carries_the_report_and_mentions_nobody() {
    let world = World::shell("- [ ] Build apple for @everyone <b>|#1\n");
    world.git("init -q --bare ../remote");
    world.git("remote add origin ../remote");
    world.program(
        "gh",
        r#"
        echo "$*" > "$WORLD/gh"
        cat >> "$WORLD/gh"
        "#,
    );
    world.ralph("exec").exits(0);
    assert_eq!(world.git("ls-remote origin"), "");
    world.git("push origin main");
    world.ralph("pr").exits(0);
    has(&world.noted("gh"), "--base main");
    has(&world.git("ls-remote origin"), BRANCH);
    has(&world.noted("gh"), "pr create --head ralph/prd");
    has(
        &world.noted("gh"),
        " T1 Build apple for @\u{200b}everyone \\<b\\>\\|#\u{200b}1 (",
    );
    world
        .ralph("report --format html")
        .says("&lt;b&gt;")
        .never_says("@everyone <b>");
}
