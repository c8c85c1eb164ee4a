//! The real `codex` and `claude`, from `ralph plan` to `ralph merge`.

use serde_json::json;

use crate::server::{Request, Server, Turn, answer, fruit};
use crate::world::{BRANCH, World, has, lacks};

/// A model that plans two tasks and builds them through the agent's shell. `probe` runs before each build.
fn builder(probe: String) -> impl Fn(&Request, usize) -> Turn {
    move |request, _| {
        let is_building =
            request.text.contains("are now frozen") || request.text.contains("Its tests are written");
        let name = if request.text.contains("Your task: T1") { "apple" } else { "pear" };
        match (request.is_from_planner(), is_building) {
            (true, _) => answer(fruit()),
            _ if request.follows_a_call("How your work is judged") => {
                Turn::Say(format!("Done.\n{{\"notes\": \"{name} is in src\"}}"))
            }
            (_, false) => Turn::Shell(format!(
                "echo '. ./src/{name}.sh; {name} | grep -x {name}' > tests/{name}.sh; echo '{name}() {{ :; }}' > src/{name}.sh"
            )),
            (_, true) => Turn::Shell(format!(
                "{{ {probe}; }} > {name}.probe 2>&1; echo '{name}() {{ echo {name}; }}' > src/{name}.sh"
            )),
        }
    }
}

fn pipeline(flags: &str, spent: &str) -> Server {
    let mut world = World::shell("");
    world.sh("rm PRD.md");
    let site = Server::with_turns(vec![Turn::Status(200, json!("reached"))]);
    let fetch = format!(
        "python3 -c \"import os, urllib.request as r; os.environ.pop('no_proxy', 0); os.environ.pop('NO_PROXY', 0); print(r.urlopen('{}', b'').read())\"",
        site.url
    );
    let server = Server::start(builder(format!("env; touch \"$HOME/escaped\"; {fetch}")));
    server.serve_anthropic(&mut world);
    server.serve_codex(&mut world);

    world
        .ralph(&format!(
            "plan 'sell fruit' {}",
            flags
                .split_once("--planner-model")
                .map(|(_, model)| format!("--planner-model{model}"))
                .unwrap_or_default()
        ))
        .exits(0);
    world.ralph(&format!("exec {flags}")).exits(0).says("2 of 2 done").says(spent);
    assert_eq!(
        world.git(&format!("log --format=%s {BRANCH}")),
        "Build pear\nBuild apple\nAdd the plan\nWork\n"
    );
    assert_eq!(
        world.git(&format!("show --format= --name-only {BRANCH}")),
        "PRD.md\npear.probe\nsrc/pear.sh\ntests/pear.sh\n"
    );
    world.ralph("merge").exits(0);
    world.ralph("check").exits(0).says("2 of 2 done");
    assert_eq!(world.sh("sh test.sh; git status --short"), "apple\npear\n");

    let probe = world.read("apple.probe");
    ["RALPH_TASK_ID=T1", "RALPH_ROLE=build", "RALPH_SLOT=", ".venv/bin", "reached"]
        .iter()
        .for_each(|part| has(&probe, part));
    lacks(&probe, "dummy-");
    assert!(!world.root.join("home/escaped").exists());
    let last = server.requests().pop().unwrap().text;
    [
        "Write the failing tests",
        "are now frozen",
        "It prints pear.",
        "One function a file.",
        "Build apple",
        "T1: apple is in src",
    ]
    .iter()
    .for_each(|part| has(&last, part));
    server
}

#[test]
fn codex_builds_a_plan() {
    let server = pipeline("--agent codex", "tokens 8400, cost unknown");
    assert_eq!(server.requests()[0].body["model"], ralph_plan::DEFAULT_MODEL);
}

#[test]
fn claude_builds_a_plan() {
    pipeline("--agent claude --max-cost 5", "tokens 8400, cost $0.03");
}

#[test]
fn the_older_pairing_of_models_works() {
    let requests =
        pipeline("--agent codex --agent-model gpt-5.3-codex --planner-model claude-opus-4-6", "tokens 8400")
            .requests();
    assert_eq!(
        [&requests[0].body["model"], &requests[1].body["model"]],
        ["claude-opus-4-6", "gpt-5.3-codex"]
    );
}

#[test]
fn a_refused_login_stops_the_run_at_once() {
    for (agent, cure) in [("codex", "codex login"), ("claude", "claude auth login")] {
        let mut world = World::shell("- [ ] Build apple\n- [ ] Build pear\n");
        world.ralph(&format!("exec --agent {agent}")).exits(2).says("is not logged in").says(cure);
        let server = Server::with_turns(vec![Turn::Status(
            401,
            json!({"type": "authentication_error", "message": "no"}),
        )]);
        server.serve_anthropic(&mut world);
        server.serve_codex(&mut world);
        world
            .ralph(&format!("exec --agent {agent}"))
            .exits(1)
            .says("login was refused")
            .says(cure)
            .never_says("attempt 2")
            .never_says("T2 tests");
    }
}

#[test]
fn the_agent_programs_plan_from_a_copy_without_secrets() {
    for provider in ["claude", "codex"] {
        let mut world = World::with(&[("README.md", "open marker"), (".gitignore", "private.txt")]);
        world.write(".env", "hidden marker");
        world.write("private.txt", "hidden marker");
        let server = Server::start(move |_, number| match (provider, number) {
            ("claude", 0) => Turn::Call("Grep", json!({"pattern": "marker", "output_mode": "content"})),
            ("claude", _) => Turn::Call("StructuredOutput", fruit()),
            (_, 0) => Turn::Shell("grep -r marker .; touch made".into()),
            _ => answer(fruit()),
        });
        server.serve_anthropic(&mut world);
        server.serve_codex(&mut world);
        world
            .ralph(&format!("plan fruit --planner {provider}"))
            .exits(0)
            .says(&format!("Planning with the program {provider}"))
            .says("0 of 2 done");
        has(&server.requests()[1].text, "open marker");
        lacks(&server.requests()[1].text, "hidden marker");
        assert_eq!(world.git("status --short"), "?? .env\n?? PRD.md\n?? specs/\n");
    }
}
