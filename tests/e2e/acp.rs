//! Agents that speak the Agent Client Protocol: the real ones, and a script for what they seldom do.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::agents::builder;
use crate::server::{Server, Turn};
use crate::world::{World, finish, has, lacks};

/// Takes one task through tests, build and audit. `failure` is the answer to the request after the
/// first command.
fn builds_a_task(agent: &str, model: &str, spent: &str, failure: Option<u16>) {
    let mut world = World::shell("- [ ] T1 Build apple\n").audited();
    let probe = "env | grep -v dummy; cat \"$WORLD/home/private\"; touch \"$WORLD/escaped\"";
    world.commit(&[("probe.sh", probe)]);
    world.write("../home/private", "the user's diary");
    world.set("GITHUB_TOKEN", "forge-token-1");
    world.set("RALPH_BACK_OFF", "10ms");
    let is_down = AtomicBool::new(false);
    let is_over = AtomicBool::new(false);
    let server = Server::start(move |request, number| {
        let has_begun = request.follows_a_call("How your work is judged");
        if is_down.load(Ordering::Relaxed) && !has_begun && request.text.contains("\"tools\"") {
            is_over.store(true, Ordering::Relaxed);
        }
        match failure {
            Some(status) if has_begun && !is_over.load(Ordering::Relaxed) => {
                is_down.store(true, Ordering::Relaxed);
                Turn::Status(status, json!({"message": "the service is down"}))
            }
            _ => builder(request, number),
        }
    });
    server.serve_acp(agent, &mut world);

    let ran = world.ralph(&format!(
        "exec --agent {agent} --agent-model {model} --attempts 1"
    ));
    let ran = ran
        .exits(0)
        .says("1 of 1 done")
        .says(spent)
        .refuses_for(&[]);
    assert_eq!(
        ran.text.contains("the service is down"),
        failure.is_some(),
        "{}",
        ran.text
    );
    has(&world.git("log -1 ralph/prd"), "Ralph-Audit: passed");
    has(
        &world.ralph("logs --task T1").stdout,
        "sh probe.sh > apple.probe",
    );

    let probe = world.landed("apple.probe");
    has(&probe, "RALPH_ROLE=build");
    lacks(&probe, "diary");
    lacks(&probe, "GITHUB_TOKEN");
    assert!(!world.is_noted("escaped"));

    let requests = server.requests();
    let build = requests
        .iter()
        .find(|request| request.text.contains("are now frozen"));
    let build = build.expect("the conversation that wrote the tests goes on");
    has(&build.text, "Write the failing tests");
    let model = model.trim_start_matches("scripted/");
    assert!(
        build.body["model"] == model || build.path.contains(model),
        "{}",
        build.path
    );
}

#[test]
fn opencode_builds_a_task_through_an_outage() {
    builds_a_task("opencode", "scripted/chosen", "tokens unknown", Some(500));
}

#[test]
fn copilot_builds_a_task_through_an_outage_that_it_calls_an_end_of_turn() {
    builds_a_task("copilot", "chosen", "tokens 7350", Some(500));
}

#[test]
fn gemini_builds_a_task() {
    builds_a_task("gemini", "gemini-2.5-flash", "tokens 6300", None);
}

#[test]
#[cfg(target_os = "linux")]
fn qwen_builds_a_task() {
    builds_a_task("qwen", "chosen", "tokens unknown", None);
}

#[test]
fn opencode_sends_nothing_to_a_model_that_the_user_has_not_chosen() {
    let mut world = World::shell("- [ ] T1 Build apple\n");
    let server = Server::start(builder);
    server.serve_acp("opencode", &mut world);
    // Its makers' service is the scripted one here.
    let settings = json!({"provider": {"opencode": {"options": {"baseURL": server.url}}}});
    world.write(
        "../home/.config/opencode/opencode.json",
        &settings.to_string(),
    );
    let ran = world.ralph("exec --agent opencode");
    ran.exits(1)
        .says("which you have not chosen. Name a model with `--agent-model`");
    assert!(server.requests().is_empty());
}

/// An agent of the user's own. `turn` is shell code that runs when its prompt has come.
pub fn with_script(turn: &str) -> World {
    let mut world = World::shell("- [ ] T1 Build apple\n");
    let script = format!(
        r#"
        send() {{ echo "{{\"jsonrpc\": \"2.0\", $1}}"; }}
        update() {{ send "\"method\": \"session/update\", \"params\": {{\"update\": {{$1}}}}"; }}
        say() {{ update "\"sessionUpdate\": \"agent_message_chunk\", \"content\": {{\"text\": \"$1\"}}"; }}
        call() {{ update '"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Work"'; }}
        stop() {{ send "\"id\": 3, \"result\": {{\"stopReason\": \"$1\", \"usage\": {{\"totalTokens\": 5}}}}"; }}
        read -r _; send '"id": 1, "result": {{"protocolVersion": 1}}'
        read -r _; send '"id": 2, "result": {{"sessionId": "s"}}'
        read -r _; . "$WORLD/agent.sh" </dev/null >/dev/null
        first() {{ [ "$(wc -l <"$WORLD/ledger")" -eq 1 ]; }}
        {turn}
        honest; stop end_turn; cat
        "#
    );
    world.program("speaker", &script);
    world.agent(":");
    world.configure(
        "[agents.mine]\ncommand = ['speaker']\nprotocol = 'acp'\ncounts-tokens = true\nsandbox = false",
    );
    world.set("RALPH_AGENT", "mine");
    world.set("RALPH_BACK_OFF", "10ms");
    world
}

#[test]
fn a_failure_of_the_service_spends_no_attempt() {
    for (first_turn, said) in [
        (
            "say 'We are overloaded'; stop end_turn; exit",
            "We are overloaded",
        ),
        (
            "read -r _; stop cancelled; exit",
            "its model has not answered",
        ),
        ("exit 0", "it exited with status 0"),
    ] {
        let world = with_script(&format!("if first; then {first_turn}; fi"));
        world
            .ralph("exec --attempts 1 --heartbeat 2s")
            .exits(0)
            .says(said);
        assert_eq!(world.launches(), ["T1 tests 1", "T1 tests 1", "T1 build 1"]);
    }
}

#[test]
fn a_program_that_does_not_speak_the_protocol_stops_the_run() {
    let world = with_script("");
    world.program("speaker", "echo Welcome; cat >/dev/null");
    let ran = world.ralph("exec --attempts 1 --heartbeat 100ms");
    ran.exits(1)
        .says("keeps failing: it has opened no session")
        .refuses_for(&[]);
}

#[test]
fn a_command_that_hangs_or_a_crash_does_spend_one() {
    for (turn, reason) in [
        ("call; cat >/dev/null", "the agent made no progress"),
        ("call; exit 0", "the agent exited with status 0"),
    ] {
        let ran = with_script(turn).ralph("exec --attempts 1 --heartbeat 500ms");
        ran.exits(1).parks_for(reason);
    }
}

#[test]
fn a_stop_cancels_the_turn_and_counts_what_it_spent() {
    let world = with_script(
        r#"call; write_test; echo $$ >"$WORLD/turn.held"
        read -r message; echo "$message" >"$WORLD/heard"; stop cancelled; exit"#,
    );
    let run = world.start("exec --max-tokens 100");
    world.held("turn");
    world.ralph("stop").exits(0);
    finish(run).exits(130).says("tokens 5");
    has(&world.noted("heard"), "session/cancel");
}

#[test]
fn a_limit_on_tokens_stops_an_agent_that_reports_none() {
    let world =
        with_script(r#"honest; send '"id": 3, "result": {"stopReason": "end_turn"}'; exit"#);
    world
        .ralph("exec --max-tokens 100")
        .exits(1)
        .says("without reporting its tokens");
    assert_eq!(world.launches(), ["T1 tests 1"]);
}

#[test]
fn with_no_agent_chosen_one_that_is_signed_in_is_taken() {
    let mut world = World::shell("- [x] T1 Build apple\n");
    world.write("../home/.config/ralph/config.toml", "");
    world.set("GITHUB_TOKEN", "forge-token-1");
    world
        .ralph("exec")
        .exits(2)
        .says("no agent is signed in")
        .says("codex login")
        .says("opencode auth login");

    world.set("COPILOT_GITHUB_TOKEN", "dummy-token");
    world.ralph("exec").exits(0).says("Agent    copilot");
    world.set("GEMINI_API_KEY", "dummy-key");
    world
        .ralph("doctor")
        .exits(0)
        .says("agent     gemini; billed by the token, to the key in GEMINI_API_KEY")
        .says("also      copilot; billed to your GitHub Copilot plan")
        .says("also      claude is not logged in");
    world
        .ralph("exec --agent opencode --max-tokens 5")
        .exits(2)
        .says("reports no tokens");
}
