//! A user's ordinary habits with git lose nothing, and end no run falsely.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;

use crate::world::{BRANCH, World, finish, has, signal, until};

const FRUIT: [&str; 4] = ["apple", "pear", "plum", "fig"];

fn tasks(count: usize) -> String {
    let line = |(name, number)| format!("- [ ] T{number} Build {name}\n");
    FRUIT.iter().take(count).zip(1..).map(line).collect()
}

/// The branch `old` has a plan with one task, and `main` has all four.
fn shop() -> World {
    let world = World::shell(&tasks(1));
    world.sh("git add PRD.md; git commit -m Plan; git branch old");
    world.plan(&tasks(4));
    world.git("commit -am 'Plan more'");
    world
}

/// The fruit whose code is in any of these revisions.
fn built_in(world: &World, revisions: &str) -> BTreeSet<&'static str> {
    let code = world.sh(&format!("git grep -h '()' {revisions} -- src || true"));
    let is_built = |name: &&str| code.contains(&format!("{name}() {{ echo {name}; }}"));
    FRUIT.into_iter().filter(is_built).collect()
}

#[track_caller]
fn is_all_in(world: &World, branch: &str) {
    assert_eq!(built_in(world, branch), FRUIT.into());
    let plan = world.git(&format!("show {branch}:PRD.md"));
    assert_eq!(plan.matches("- [x]").count(), 4, "{plan}");
}

#[test]
fn a_switch_or_a_stash_is_no_edit_of_the_plan() {
    for (before, during) in [
        ("", "git switch old"),
        ("git reset HEAD~", "git stash"),
        (
            "git rm --cached PRD.md; git commit -m Untrack",
            "git stash -u",
        ),
    ] {
        let world = shop();
        world.sh(before);
        world.agent_except("'T1 build 1') hold go; honest ;;");
        let run = world.start("exec");
        world.held("go");
        world.sh(during);
        world.release("go");
        finish(run).exits(0).says("4 of 4 done");
        is_all_in(&world, BRANCH);
    }
}

#[test]
fn work_is_kept_until_a_branch_of_the_users_holds_it() {
    let world = shop();
    world.ralph("exec --only T1").exits(0);
    world.git(&format!("switch --detach {BRANCH}"));
    world.ralph("merge").exits(2).says("git switch main");
    world.ralph("clean").never_says("removed");
    assert_eq!(built_in(&world, BRANCH), ["apple"].into());
}

#[test]
fn a_commit_that_the_user_drops_does_not_come_back() {
    for (rewrite, resumes) in [
        ("git reset --hard HEAD~", true),
        ("git reset --hard HEAD~", false),
        (
            "git rm oops; git checkout --orphan new; git commit -m All; git branch -M main",
            true,
        ),
    ] {
        let world = shop();
        world.commit(&[("oops", "")]);
        world
            .ralph(if resumes { "exec --only T1" } else { "exec" })
            .exits(0);
        world.sh(rewrite);
        if resumes {
            world.ralph("exec").exits(0).says("carried over");
        }
        world.ralph("merge").exits(0);
        is_all_in(&world, "main");
        assert_eq!(world.git("log --format=%s -- oops"), "");
        assert_eq!(world.launches().len(), 8);
    }
}

#[test]
fn a_run_goes_on_after_its_project_and_its_plan_are_moved() {
    let mut world = shop();
    world.ralph("exec --only T1,T2").exits(0);
    world.sh("mv \"$PWD\" ../moved");
    world.repo = world.root.join("moved");
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 8);

    world.sh("mkdir docs; git mv PRD.md docs; git commit -m Tidy");
    world.ralph("merge").exits(0);
    assert_eq!(built_in(&world, "main"), FRUIT.into());
}

#[test]
fn what_a_journal_cut_short_forgets_is_read_from_the_branch() {
    let world = shop();
    world.ralph("exec").exits(0);
    world.sh(
        r#"cd .git/ralph/*; head -c $(($(wc -c < journal.jsonl) / 2)) journal.jsonl > half
        mv half journal.jsonl"#,
    );
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 8);
    is_all_in(&world, BRANCH);
}

#[test]
fn work_that_is_pruned_before_it_has_a_ref_is_saved_again() {
    let world = shop();
    let git = world.sh("command -v git");
    world.program(
        "git",
        &format!(
            r#"git='{}'
            "$git" "$@" || exit
            case "$*" in *write-tree) if grep -q build "$WORLD/ledger" && mkdir "$WORLD/pruned"; then
                env -i "$git" -C "$WORLD/my shop" prune --expire=now
            fi ;; esac 2> /dev/null"#,
            git.trim()
        ),
    );
    world.ralph("exec").exits(0).refuses_for(&[]);
    assert!(world.is_noted("pruned"));
    is_all_in(&world, BRANCH);
    world.git("gc --prune=now");
}

#[test]
fn a_closed_terminal_ends_the_agents_and_sends_the_message() {
    let world = shop();
    world.agent("hold go");
    let mut run = world.start("exec --wake 'cat >> $WORLD/woken'");
    let agent = world.held("go");
    drop((run.stdout.take(), run.stderr.take()));
    signal(run.id(), Signal::SIGHUP);
    run.wait().unwrap();
    has(&world.noted("woken"), r#""event":"#);
    assert!(!crate::world::is_alive(agent));
}

#[test]
fn a_file_that_a_filter_makes_small_lands() {
    let world = World::shell(&tasks(1));
    world.sh("git config filter.pack.clean 'gzip -n'; git config filter.pack.smudge gunzip");
    world.commit(&[(".gitattributes", "*.bin filter=pack")]);
    world.agent("honest; head -c 11000000 /dev/zero > big.bin");
    world.ralph("exec").exits(0).refuses_for(&[]);
    world.ralph("merge").exits(0);
    assert_eq!(world.read("big.bin").len(), 11_000_000);
}

/// Does one thing that users do, chosen by a seeded generator. Any of them may be refused.
struct User {
    state: u64,
}

impl User {
    fn pick(&mut self, count: u64) -> u64 {
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.state >> 33) % count
    }

    fn act(&mut self, world: &mut World, may_move: bool) {
        let name = self.pick(1 << 20);
        let script = match self.pick(if may_move { 12 } else { 11 }) {
            0 => "git switch old".into(),
            1 => "git switch main".into(),
            2 => format!("git switch --detach {BRANCH}"),
            3 => format!("echo {name} > scrap; git stash -u"),
            4 => "git stash pop".into(),
            5 => format!("echo > {name}.txt; git add {name}.txt; git commit -m Mine"),
            6 => "git rebase --force-rebase --committer-date-is-author-date old || git rebase --abort".into(),
            7 => "git reflog expire --expire=now --all; git gc --prune=now".into(),
            8 | 9 => format!("'{}' merge", crate::world::RALPH),
            10 => format!("'{}' clean", crate::world::RALPH),
            _ => {
                let moved = world.root.join(format!("shop {name}"));
                std::fs::rename(&world.repo, &moved).unwrap();
                world.repo = moved;
                "echo moved".into()
            }
        };
        let said = world.sh(&format!("({script}) 2>&1 | tail -n 4"));
        println!("$ {script}\n{said}");
    }
}

/// Whatever landed stays on a branch, every tick has its code, and exit 0 means that all is done.
fn the_promise_holds(seed: u64) {
    let mut world = shop();
    world.agent(r#"[ "$RALPH_ROLE" = tests ] || hold "$RALPH_TASK_ID"; honest"#);
    let mut user = User { state: seed };
    let mut landed = BTreeSet::new();
    let mut act = |world: &mut World, may_move| {
        landed.append(&mut built_in(world, BRANCH));
        user.act(world, may_move);
        let held = built_in(
            world,
            "$(git for-each-ref --format='%(refname)' refs/heads)",
        );
        assert!(
            landed.is_subset(&held),
            "{landed:?} landed, {held:?} is left"
        );
    };

    for (only, count) in [("--only T1,T2", 2), ("", 4)] {
        world.git("switch main");
        let mut run = world.start(&format!("exec {only}"));
        for task in count - 1..=count {
            until("an agent builds, or the run ends", || {
                world.is_noted(&format!("T{task}.held")) || run.try_wait().unwrap().is_some()
            });
            act(&mut world, false);
            world.release(&format!("T{task}"));
            // This one races with the gates and the landing.
            act(&mut world, false);
        }
        let mut ran = finish(run);
        if ran.code != 0 {
            println!("{}", ran.text);
            world.git("switch main");
            ran = world.ralph(&format!("exec {only}"));
        }
        ran.exits(0);
        let built = built_in(
            &world,
            "$(git for-each-ref --format='%(refname)' refs/heads)",
        );
        assert_eq!(built, FRUIT.into_iter().take(count).collect());
        for _ in 0..3 {
            act(&mut world, true);
        }
    }

    world.git("switch main");
    world.ralph("exec").exits(0);
    world.ralph("merge");
    is_all_in(&world, "main");
    world.git("fsck");
}

#[test]
fn the_promise_holds_whatever_the_user_does() {
    let seeds = match std::env::var("HABIT_SEEDS") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => 6,
    };
    for seed in 1..=seeds {
        println!("== seed {seed}");
        the_promise_holds(seed);
    }
}
