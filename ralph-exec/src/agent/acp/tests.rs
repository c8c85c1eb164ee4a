//! The client against scripted agents. The errors are those that the real programs gave.

use ralph_core::Usage;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Client, Failures, Habits};
use crate::agent::cli::{AgentOutput, Choice, OutputReader, OutputSummary};
use crate::agent::interface::Launch;
use crate::model::Session;
use crate::os::Confinement;
use crate::store::Log;

const AS_TEXT: Failures = Failures::AsText {
    retry: "Info: ",
    error: "Error: ",
};

struct Launched {
    sent: Vec<Value>,
    logged: Vec<String>,
    summary: OutputSummary,
}

/// A message with neither an id nor a method is the response to the latest request.
fn launch(
    failures: Failures,
    model: Option<&str>,
    resume: Option<&Session>,
    script: &[Value],
) -> Launched {
    let folder = tempfile::tempdir().unwrap();
    let (confinement, log, cancel) = (
        Confinement::default(),
        Log::default(),
        CancellationToken::new(),
    );
    let folder = &folder.path().join("untouched");
    let mut launch = Launch::outside_any_task("whole", folder, folder, &confinement, &log, &cancel);
    if resume.is_some() {
        (launch.resume, launch.prompt) = (resume, "go on");
    }
    let choice = Choice {
        agent: "it",
        setting: "agent",
        model,
    };
    let habits = Habits {
        failures,
        ..Habits::UNKNOWN
    };
    let mut client = Box::new(Client::new(&launch, &choice, habits, true));

    let mut sent: Vec<Value> = vec![serde_json::from_str(&client.greeting().unwrap()).unwrap()];
    let mut logged = vec![];
    for mut message in script.iter().cloned() {
        if message["method"].is_null() {
            let request = sent.iter().rfind(|sent| sent["method"].is_string());
            message["id"] = request.unwrap()["id"].clone();
        }
        for output in client.line(&message.to_string()) {
            match output {
                AgentOutput::Send(line) => sent.push(serde_json::from_str(&line).unwrap()),
                AgentOutput::Activity(text) => logged.push(text),
                _ => {}
            }
        }
    }
    Launched {
        sent,
        logged,
        summary: client.finish(&launch),
    }
}

fn initialized(capabilities: Value) -> Value {
    json!({"result": {"protocolVersion": 1, "agentCapabilities": capabilities}})
}

fn opened() -> Value {
    json!({"result": {"sessionId": "new"}})
}

fn turn(failures: Failures, script: &[Value]) -> Launched {
    launch(
        failures,
        None,
        None,
        &[&[initialized(json!({})), opened()], script].concat(),
    )
}

fn update(update: Value) -> Value {
    json!({"method": "session/update", "params": {"update": update}})
}

fn says(text: &str) -> Value {
    update(json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}))
}

fn calls() -> Value {
    update(json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "ls"}))
}

fn stops(reason: &str) -> Value {
    json!({"result": {"stopReason": reason}})
}

fn fails(code: i64, message: &str) -> Value {
    json!({"error": {"code": code, "message": message}})
}

#[test]
fn a_failure_of_the_service_is_told_from_the_end_of_the_work() {
    use Failures::{AsErrors, Unknown};
    let end = || stops("end_turn");
    let counted = json!({"result": {"stopReason": "end_turn", "usage": {"outputTokens": 9}}});
    let detailed = |details| json!({"error": {"code": -32603, "message": "Internal error", "data": {"details": details}}});
    let retried = "Error: Failed to get response from the AI model; retried 5 times Last error:";
    for (failures, script, expected) in [
        (
            Unknown,
            vec![calls(), says("The quota is in."), end()],
            "Done",
        ),
        (
            Unknown,
            vec![says(r#"{"blocked": "Which?"}"#), end()],
            "Done",
        ),
        (Unknown, vec![says("I would rather not."), counted], "Done"),
        (
            Unknown,
            vec![says("We are in high demand"), end()],
            "Outage",
        ),
        (
            Unknown,
            vec![says("You have hit your usage limit"), end()],
            "UsageLimit",
        ),
        (Unknown, vec![end()], "Fault"),
        (AsErrors, vec![says("I would rather not."), end()], "Done"),
        (AsErrors, vec![calls(), stops("max_tokens")], "Failed"),
        (AsErrors, vec![stops("refusal")], "Failed"),
        (AsErrors, vec![calls(), stops("something new")], "Failed"),
        (
            AsErrors,
            vec![fails(-32000, "Authentication required")],
            "Fatal",
        ),
        (AsErrors, vec![fails(401, "no")], "Fatal"),
        (AsErrors, vec![fails(400, "API key not valid.")], "Fatal"),
        (
            AsErrors,
            vec![fails(500, "models/nope is not found")],
            "Fatal",
        ),
        (
            AsErrors,
            vec![fails(429, "Your quota will reset after 2h3m4s.")],
            "UsageLimit { until: Some",
        ),
        (
            AsErrors,
            vec![fails(429, "A usage limit. Try again in 2 hours.")],
            "UsageLimit { until: Some",
        ),
        (AsErrors, vec![detailed("401 no")], "Fatal"),
        (
            AsErrors,
            vec![fails(-32603, "Internal error: invalid x-api-key")],
            "Fatal",
        ),
        (AsErrors, vec![calls(), detailed("500 no")], "Outage"),
        (AsErrors, vec![detailed("Connection error.")], "Outage"),
        (
            AsErrors,
            vec![detailed("400 maximum context length is 9")],
            "Failed",
        ),
        (
            AsErrors,
            vec![fails(429, "You have exhausted your daily quota")],
            "UsageLimit",
        ),
        (
            AS_TEXT,
            vec![says("Error: Authentication failed (HTTP 401)."), end()],
            "Fatal",
        ),
        (
            AS_TEXT,
            vec![calls(), says(&format!("{retried} 500 no")), end()],
            "Outage",
        ),
        (
            AS_TEXT,
            vec![calls(), says("Info: Retrying..."), says("Done."), end()],
            "Done",
        ),
        (
            AS_TEXT,
            vec![says("Error: "), says("is the prefix now."), end()],
            "Done",
        ),
    ] {
        let ending = format!("{:?}", turn(failures, &script).summary.ending.unwrap());
        assert!(ending.starts_with(expected), "{script:?}: {ending}");
    }
}

#[test]
fn the_last_message_is_what_follows_the_last_tool_call() {
    let named = update(
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "rawInput": {"command": "ls -a"}}),
    );
    let output = json!([{"content": {"text": "a\n"}}]);
    let ended = update(
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed", "content": output}),
    );
    let script = [
        says("I will "),
        says("look."),
        calls(),
        named.clone(),
        named,
        ended,
        says("Do"),
        says("ne."),
        stops("end_turn"),
    ];
    let launched = turn(Failures::Unknown, &script);
    assert_eq!(
        launched.logged,
        ["I will look.", "ls", "$ ls -a", "a", "Done."]
    );
    assert_eq!(launched.summary.message, "Done.");
}

#[test]
fn leave_is_given_once_by_its_kind_and_nothing_else_is_offered() {
    let asks = |kinds: &[&str]| {
        let options = Vec::from_iter(
            kinds
                .iter()
                .map(|kind| json!({"kind": kind, "optionId": format!("id of {kind}")})),
        );
        json!({"id": 3, "method": "session/request_permission", "params": {"options": options}})
    };
    let script = [
        asks(&["reject_once", "allow_always", "allow_once"]),
        asks(&["allow_always", "reject_once"]),
        asks(&[]),
        json!({"id": "r", "method": "fs/read_text_file"}),
    ];
    let sent = turn(Failures::Unknown, &script).sent;
    assert_eq!(sent[3]["result"]["outcome"]["optionId"], "id of allow_once");
    assert_eq!(
        sent[4]["result"]["outcome"]["optionId"],
        "id of reject_once"
    );
    assert_eq!(sent[5]["result"]["outcome"]["outcome"], "cancelled");
    assert_eq!(
        (&sent[6]["id"], &sent[6]["error"]["code"]),
        (&json!("r"), &json!(-32601))
    );
}

#[test]
fn a_conversation_goes_on_or_else_starts_with_the_whole_prompt() {
    let earlier = Session {
        id: "old".into(),
        spent: Usage::of_call(None, Some(1.0)),
    };
    let can_resume = || initialized(json!({"sessionCapabilities": {"resume": {}}}));
    let can_load = initialized(json!({"loadSession": true}));
    let continued = || json!({"result": null});
    for (opening, methods, prompt, session, cost) in [
        (
            vec![can_resume(), continued()],
            "resume",
            "go on",
            Some("old"),
            0.5,
        ),
        (
            vec![can_load, says("replayed"), continued()],
            "load",
            "go on",
            Some("old"),
            0.5,
        ),
        (
            vec![can_resume(), fails(-32002, "gone"), opened()],
            "resume new",
            "whole",
            Some("new"),
            1.5,
        ),
        (
            vec![initialized(json!({})), opened()],
            "new",
            "whole",
            None,
            1.5,
        ),
    ] {
        let spent = update(
            json!({"sessionUpdate": "usage_update", "cost": {"amount": 1.5, "currency": "USD"}}),
        );
        let end = json!({"result": {"stopReason": "end_turn", "usage": {"totalTokens": 7}}});
        let script = [opening, vec![spent, says("Done."), end]].concat();
        let Launched { sent, summary, .. } =
            launch(Failures::AsErrors, None, Some(&earlier), &script);
        let sent_methods = Vec::from_iter(sent.iter().map(|sent| sent["method"].as_str().unwrap()));
        assert_eq!(
            sent_methods.join(" ").replace("session/", ""),
            format!("initialize {methods} prompt")
        );
        assert_eq!(sent.last().unwrap()["params"]["prompt"][0]["text"], prompt);
        assert_eq!(
            summary.session.map(|session| session.id).as_deref(),
            session
        );
        assert_eq!(summary.usage, Usage::of_call(Some(7), Some(cost)));
        assert_eq!(summary.message, "Done.");
    }
}

#[test]
fn no_prompt_is_given_with_another_model_or_version_than_was_asked_for() {
    let with_models = json!({"result": {"sessionId": "new", "configOptions": [{"id": "m", "category": "model"}]}});
    for (script, expected) in [
        (
            vec![json!({"result": {"protocolVersion": 2}})],
            "speaks version 2",
        ),
        (
            vec![initialized(json!({})), opened()],
            "offers no choice of model",
        ),
        (
            vec![initialized(json!({})), with_models, fails(-32602, "no")],
            "does not know the model",
        ),
    ] {
        let launched = launch(Failures::Unknown, Some("big"), None, &script);
        let ending = format!("{:?}", launched.summary.ending);
        assert!(
            ending.starts_with("Some(Fatal") && ending.contains(expected),
            "{ending}"
        );
        assert!(
            launched
                .sent
                .iter()
                .all(|sent| sent["method"] != "session/prompt")
        );
    }
}
