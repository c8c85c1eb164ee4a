//! Commits that a team would accept.

use crate::world::{BRANCH, World, has};

fn with_hook(pattern: &str) -> World {
    let world = World::shell("- [ ] T1 Build apple\n\n  Buyers keep asking for it.\n");
    let hook =
        format!("#!/bin/sh\nhead -n 1 \"$1\" | grep -qE '{pattern}' || {{ echo Not so; exit 1; }}");
    world.write(".git/hooks/commit-msg", &hook);
    world.sh("chmod +x .git/hooks/commit-msg");
    world
}

fn subjects(world: &World) -> String {
    world.git(&format!("log --format=%s main..{BRANCH}"))
}

#[test]
fn the_message_says_what_changed_why_and_what_was_decided() {
    let world =
        World::shell("- [ ] T1 Build apple as the shop has none\n\n  Buyers keep asking for it.\n");
    world.sh("for subject in 'feat: a' 'fix(core): b'; do git commit --allow-empty -m \"$subject\"; done");
    world.agent(r#"honest; echo '{"subject": "Sell apples", "notes": "It is a function."}'"#);
    world.ralph("exec").exits(0);
    assert_eq!(subjects(&world), "feat: sell apples\nchore: add the plan\n");
    has(
        &world.git(&format!("log -1 --format=%b {BRANCH}")),
        "Why: Buyers keep asking for it.\n\nNotes: It is a function.\n\nRalph-Task: T1\n",
    );
    has(
        &world.git("log --glob=refs/ralph --format=%s"),
        "on T1: Build apple",
    );

    // The task is still known by its title.
    world.sh("rm .git/ralph/*/journal.jsonl");
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 2);
}

#[test]
fn a_hook_that_is_newer_than_the_history_is_obeyed() {
    let world = with_hook("^(feat|chore): ");
    world.ralph("exec").exits(0);
    assert_eq!(subjects(&world), "feat: build apple\nchore: add the plan\n");
}

#[test]
fn a_hook_that_no_style_passes_asks_for_a_template_before_any_work() {
    let world = with_hook("^SHOP-");
    world
        .ralph("exec")
        .exits(2)
        .says("Not so")
        .says("commit-template");
    world.configure("commit-template = 'SHOP-{id} {title}'");
    world.ralph("exec").exits(0);
    assert_eq!(
        subjects(&world),
        "SHOP-T1 Build apple\nSHOP-T1 Add the plan\n"
    );
}

#[test]
fn a_hooks_limit_on_length_and_its_sign_off_are_met() {
    let world = with_hook("^.{1,50}$");
    world.sh(r#"printf '\ngrep -q ^Signed-off-by "$1"\n' >> .git/hooks/commit-msg"#);
    world.plan("- [ ] Build apple for all of the buyers who keep asking for it every week\n");
    world
        .ralph("exec")
        .exits(2)
        .says("git config format.signOff true");
    world.git("config format.signOff true");
    world.ralph("exec").exits(0);
    has(
        &subjects(&world),
        "Build apple for all of the buyers who keep asking\n",
    );
    has(
        &world.git(&format!("log -1 {BRANCH}")),
        "ralph/prd\n    Signed-off-by: Test <",
    );
}
