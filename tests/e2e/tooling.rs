//! The demo, settings, prompts and the other small commands.

use crate::world::{NO_LAUNCH, World, has};

/// A home with no git identity, and a temporary folder of the test's own.
fn newcomer() -> World {
    let mut world = World::empty();
    world.sh("rm ~/.gitconfig");
    world.set("TMPDIR", world.root.clone().display());
    world
}

#[test]
fn the_demo_refuses_a_lie_and_ticks_every_box() {
    newcomer()
        .ralph("demo")
        .exits(0)
        .says("are scripts, not models")
        .says("T2 refused: tests failed: dashes")
        .says("T3 refused: the auditor said no")
        .says("acceptance found 0 faults")
        .says("3 of 3 done");
}

#[test]
fn the_demo_runs_even_without_a_sandbox() {
    let world = newcomer();
    world.program("bwrap", "exit 1");
    world
        .ralph("demo")
        .exits(0)
        .says("run unconfined")
        .says("3 of 3 done");
}

#[test]
fn a_setting_comes_from_a_flag_a_variable_the_project_then_the_user() {
    let mut world = World::shell("- [ ] Build apple\n");
    world.configure("jobs = 5");
    world.ralph("exec --dry-run").says("5 jobs");
    world.write("ralph.toml", "\u{feff}jobs = 6\r\n");
    world.ralph("exec --dry-run").says("6 jobs");
    world.set("RALPH_JOBS", 7);
    world.set("RALPH_CHECKS", "true");
    world
        .ralph("exec --dry-run")
        .says("7 jobs")
        .says("Checks   true");
    world.ralph("exec --dry-run --jobs 8").says("8 jobs");
    world.set("RALPH_JOBS", "many");
    world.ralph("exec").exits(2).says("RALPH_JOBS is not valid");
}

#[test]
fn a_faulty_setting_gets_its_line_and_a_hint() {
    let world = World::shell("- [ ] Build apple\n");
    for (line, hint) in [
        ("max_cost = 3", "did you mean `max-cost`?"),
        ("planner = 'antropic'", "did you mean `anthropic`?"),
        ("checks = 'cargo test'", "write a list"),
        ("heartbeat = '6'", "not a length of time"),
        ("agent = “claude”", "straight quotes"),
    ] {
        world.write("ralph.toml", &format!("# Mine\n{line}\n"));
        world.ralph("exec").exits(2).says("ralph.toml:2").says(hint);
    }
}

#[test]
fn init_writes_settings_that_doctor_accepts() {
    let manifest = "package = { name = 'shop', edition = '2021' }";
    let world = World::with(&[("Cargo.toml", manifest), ("src/lib.rs", "")]);
    world
        .ralph("init")
        .exits(0)
        .says("checks = [\"cargo test --workspace\"]");
    world.ralph("init").exits(2).says("delete it first");
    // The agent of the user's own settings is kept.
    world.ralph("doctor").exits(0).says("absent planner");

    world.sh(r#"rm ralph.toml "$HOME/.config/ralph/config.toml""#);
    world.ralph("init").exits(0).never_says("\nagent = ");
    world
        .ralph("doctor")
        .exits(1)
        .says("ok     settings")
        .says("ok     sandbox")
        .says("failed agent     no agent is signed in")
        .says("codex is not logged in. Run `codex login`");
}

#[test]
fn a_prompt_is_shown_as_it_is_sent() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.commit(&[("PRD.md", &world.read("PRD.md"))]);
    let shown = world.ralph("prompts show tests --task T1").exits(0).stdout;
    world.ralph("exec").exits(0);
    assert_eq!(shown, world.prompt("T1 tests 1"));
}

#[test]
fn prompts_are_overridden_tested_and_checked_before_anything_is_spent() {
    let world = World::shell("- [ ] T1 Build apple\n");
    world.ralph("prompts test --update").exits(0);
    world.ralph("prompts copy rules").exits(0);
    world.ralph("prompts").says("(overridden)");
    world.ralph("prompts test").exits(0);
    for broken in [
        "{% if failure %}{{ failure.resaon }}{% endif %}",
        "{% if %}",
    ] {
        world.write(
            "ralph-prompts/rules.md.j2",
            &format!("First line\n{broken}\n"),
        );
        world
            .ralph("exec")
            .exits(2)
            .says("ralph-prompts/rules.md.j2:2");
    }
    assert_eq!(world.launches(), NO_LAUNCH);
    world.write("ralph-prompts/rules.md.j2", "Mind {{ task.id }}.\n");
    world.ralph("prompts test").exits(1).says("+Mind T2.");
    world.ralph("exec").exits(0);
    has(&world.prompt("T1 build 1"), "Mind T1.");
}

#[test]
fn help_completions_man_page_and_schema() {
    let world = World::empty();
    insta::assert_snapshot!(world.ralph("--help").exits(0).text);
    world
        .ralph("completions bash")
        .exits(0)
        .says("--agent-model");
    world.ralph("man").exits(0).says(".SS \"ralph exec\"");
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md"))
            .unwrap();
    let schema = world.ralph("schema").exits(0).json();
    let settings = schema["properties"].as_object().unwrap();
    assert!(settings.contains_key("agent"));
    for setting in settings.keys() {
        has(&manual, &format!("`{setting}`"));
    }
}
