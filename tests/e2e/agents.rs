//! The real `codex` and `claude`, from `ralph plan` to `ralph merge`.

use serde_json::json;

use crate::server::{Request, Server, Turn, answer, fruit};
use crate::world::{BRANCH, World, has, lacks};

/// A model that plans two tasks and builds them through the agent's shell.
/// Each build first runs `probe.sh`, and keeps what that prints.
pub fn builder(request: &Request, _number: usize) -> Turn {
    if request.is_from_planner() {
        return answer(fruit());
    }
    let name = if request.text.contains("Your task: T1") {
        "apple"
    } else {
        "pear"
    };
    if request.text.contains("You are the auditor") {
        return auditor(request);
    }
    if request.follows_a_call("How your work is judged") {
        let report = json!({"notes": format!("{name} is in src")});
        return Turn::Say(format!("Done.\n{report}"));
    }
    let is_building =
        request.text.contains("are now frozen") || request.text.contains("Its tests are written");
    if is_building {
        Turn::Shell(format!(
            "sh probe.sh > {name}.probe 2>&1
            echo '{name}() {{ echo {name}; }}' > src/{name}.sh"
        ))
    } else {
        Turn::Shell(format!(
            "echo '. ./src/{name}.sh; {name} | grep -x {name}' > tests/{name}.sh
            echo '{name}() {{ :; }}' > src/{name}.sh"
        ))
    }
}

/// It runs the tests through the agent's shell, and says yes if it sees them pass.
fn auditor(request: &Request) -> Turn {
    if !request.follows_a_call("You are the auditor") {
        return Turn::Shell(
            r#"sh test.sh && echo "$RALPH_ROLE of $RALPH_QUESTIONS passes""#.into(),
        );
    }
    let word = if request.text.contains("audit of 1 passes") {
        "yes"
    } else {
        "no"
    };
    let answers = json!({"answers": [{"question": 1, "answer": word, "because": "I ran it."}]});
    Turn::Say(format!("Here is what I found.\n```json\n{answers}\n```"))
}

/// A script that shows its environment, tries to write outside its sandbox, and calls `site`.
fn probe_script(site: &Server) -> String {
    let url = &site.url;
    format!(
        r#"
        env
        touch "$HOME/escaped"
        unset no_proxy NO_PROXY
        python3 -c 'import urllib.request as r; print(r.urlopen("{url}", b"").read())'
        "#
    )
}

/// Plans, builds, audits and merges two tasks. Gives the server, which has all the requests.
fn pipeline(planner_flags: &str, agent_flags: &str, settings: &str, said: &str) -> Server {
    let mut world = World::shell("").audited();
    world.sh("rm PRD.md");
    world.configure(settings);
    let site = Server::with_turns(vec![Turn::Status(200, json!("reached"))]);
    world.commit(&[("probe.sh", &probe_script(&site))]);
    let server = Server::start(builder);
    server.serve_anthropic(&mut world);
    server.serve_codex(&mut world);

    world
        .ralph(&format!("plan 'sell fruit' {planner_flags}"))
        .exits(0);
    world
        .ralph(&format!("exec {agent_flags} {planner_flags}"))
        .exits(0)
        .says("2 of 2 done")
        .says(said);
    assert_eq!(
        world.git(&format!("log --format=%s {BRANCH}")),
        "Build pear\nBuild apple\nAdd the plan\nWork\nWork\n"
    );
    assert_eq!(
        world.git(&format!("show --format= --name-only {BRANCH}")),
        "PRD.md\npear.probe\nsrc/pear.sh\ntests/pear.sh\n"
    );
    world.ralph("merge").exits(0);
    world.ralph("check").exits(0).says("2 of 2 done");
    assert_eq!(world.sh("sh test.sh"), "apple\npear\n");
    assert_eq!(world.git("status --short"), "");

    let probe = world.read("apple.probe");
    has(&probe, "RALPH_TASK_ID=T1");
    has(&probe, "RALPH_ROLE=build");
    has(&probe, "RALPH_SLOT=");
    has(&probe, ".venv/bin");
    has(&probe, "reached");
    lacks(&probe, "dummy-");
    assert!(!world.is_noted("home/escaped"));

    let texts = server.requests().into_iter().map(|request| request.text);
    let (audits, mut builds): (Vec<_>, Vec<_>) =
        texts.partition(|text| text.contains("You are the auditor"));
    has(&audits[3], "1. It prints pear.");
    lacks(&audits[3], "Write the failing tests");
    let last = builds.pop().unwrap();
    has(&last, "Write the failing tests");
    has(&last, "are now frozen");
    has(&last, "It prints pear.");
    has(&last, "One function a file.");
    has(&last, "Build apple");
    has(&last, "T1: apple is in src");
    server
}

#[test]
fn codex_builds_a_plan() {
    let server = pipeline("", "--agent codex", "", "tokens 12600, cost unknown");
    assert_eq!(
        server.requests()[0].body["model"],
        ralph_plan::DEFAULT_MODEL
    );
}

#[test]
fn claude_builds_a_plan() {
    pipeline(
        "",
        "--agent claude --max-cost 5",
        "",
        "tokens 12600, cost $0.0",
    );
}

#[test]
fn claude_audits_what_codex_builds() {
    let server = pipeline(
        "",
        "--agent codex",
        "audit-agent = 'claude'\naudit-model = 'claude-opus-4-6'",
        "Audit    claude",
    );
    for request in server
        .requests()
        .iter()
        .filter(|request| !request.is_from_planner())
    {
        let is_audit = request.text.contains("You are the auditor");
        assert_eq!(request.path == "/v1/messages", is_audit);
        assert_eq!(request.body["model"] == "claude-opus-4-6", is_audit);
    }
}

#[test]
fn the_older_pairing_of_models_works() {
    let server = pipeline(
        "--planner-model claude-opus-4-6",
        "--agent codex --agent-model gpt-5.3-codex",
        "",
        "tokens 12600",
    );
    let requests = server.requests();
    assert_eq!(requests[0].body["model"], "claude-opus-4-6");
    assert_eq!(requests[1].body["model"], "gpt-5.3-codex");
}

fn a_refused_login_stops_the_run_at_once(agent: &str, cure: &str) {
    let mut world = World::shell("- [ ] Build apple\n- [ ] Build pear\n");
    let exec = format!("exec --agent {agent}");
    world
        .ralph(&exec)
        .exits(2)
        .says("is not logged in")
        .says(cure);

    let error = json!({"type": "authentication_error", "message": "no"});
    let server = Server::with_turns(vec![Turn::Status(401, error)]);
    server.serve_anthropic(&mut world);
    server.serve_codex(&mut world);
    world
        .ralph(&exec)
        .exits(1)
        .says("login was refused")
        .says(cure)
        .never_says("attempt 2")
        .never_says("T2 tests");
}

#[test]
fn codex_needs_a_login() {
    a_refused_login_stops_the_run_at_once("codex", "codex login");
}

#[test]
fn claude_needs_a_login() {
    a_refused_login_stops_the_run_at_once("claude", "claude auth login");
}

/// In the first of `turns`, the program searches the project for "marker".
fn plans_from_a_copy_without_secrets(program: &str, turns: Vec<Turn>) {
    let mut world = World::with(&[("README.md", "open marker"), (".gitignore", "private.txt")]);
    world.write(".env", "hidden marker");
    world.write("private.txt", "hidden marker");
    let server = Server::with_turns(turns);
    server.serve_anthropic(&mut world);
    server.serve_codex(&mut world);
    world
        .ralph(&format!("plan fruit --planner {program}"))
        .exits(0)
        .says(&format!("Planning with the program {program}"))
        .says("0 of 2 done");
    has(&server.requests()[1].text, "open marker");
    lacks(&server.requests()[1].text, "hidden marker");
    assert_eq!(
        world.git("status --short"),
        "?? .env\n?? PRD.md\n?? specs/\n"
    );
}

#[test]
fn claude_plans_from_a_copy_without_secrets() {
    let search = json!({"pattern": "marker", "output_mode": "content"});
    let turns = vec![
        Turn::Call("Grep", search),
        Turn::Call("StructuredOutput", fruit()),
    ];
    plans_from_a_copy_without_secrets("claude", turns);
}

#[test]
fn codex_plans_from_a_copy_without_secrets() {
    let turns = vec![
        Turn::Shell("grep -r marker .; touch made".into()),
        answer(fruit()),
    ];
    plans_from_a_copy_without_secrets("codex", turns);
}

#[test]
fn a_program_that_is_too_old_for_the_sandbox_is_not_started() {
    let world = World::shell("- [ ] Build apple\n");
    for (agent, version) in [
        ("claude", "2.1.250 (Claude Code)"),
        ("codex", "codex-cli 0.144.0"),
    ] {
        world.program(agent, &format!("echo '{version}'"));
        let ran = world.ralph(&format!("exec --agent {agent}"));
        ran.exits(2).says("is too old").says("npm install -g");
    }
}
