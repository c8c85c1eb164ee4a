//! `ralph plan` over each API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::server::{Request, Server, Turn, answer, fruit, plan, task};
use crate::world::{RALPH, World, has, lacks};

fn world_for(provider: &str, server: &Server) -> World {
    let mut world = World::with(&[("AGENTS.md", "Use tabs.\n"), ("test.sh", "true\n")]);
    match provider {
        "anthropic" => server.serve_anthropic(&mut world),
        "openai" => world.set("OPENAI_BASE_URL", format!("{}/v1", server.url)),
        _ => {
            world.set("RALPH_PLANNER_URL", format!("{}/v1", server.url));
            world.set("RALPH_PLANNER_MODEL", "local");
            world.set("OPENAI_ADMIN_KEY", "dummy-admin-key");
            world.set("OPENAI_ORG_ID", "dummy-organisation");
        }
    }
    world.set("OPENAI_API_KEY", "dummy-openai-key");
    world
}

/// Plans through a tool call and three failures that pass. Gives what the server was asked.
fn explores_retries_and_plans(provider: &str, named: &str) -> Vec<Request> {
    let overloaded = json!({"type": "overloaded_error", "message": "Overloaded"});
    let server = Server::with_turns(vec![
        Turn::Call("read_file", json!({"path": "AGENTS.md", "from_line": 1})),
        Turn::Status(529, overloaded),
        Turn::Status(429, json!({"code": 429, "message": "Slow down"})),
        Turn::Cut,
        answer(fruit()),
    ]);
    let world = world_for(provider, &server);
    world
        .ralph("plan 'sell fruit'")
        .exits(0)
        .says(named)
        .says("read_file AGENTS.md")
        .says("trying again: HTTP 529")
        .says("Spent: tokens");
    let requests = server.requests();
    has(&requests[0].text, "guidance: AGENTS.md.");
    has(&requests[4].text, "Use tabs.");
    let written = format!(
        "{}\n{}",
        world.read("PRD.md"),
        world.read("specs/T2-build-pear.md")
    );
    insta::assert_snapshot!("each_provider_explores_retries_and_plans", written);
    requests
}

/// The headers that hold any of the world's keys.
fn keys_in(request: &Request) -> Vec<&str> {
    let headers = request.headers.lines();
    headers.filter(|header| header.contains("dummy")).collect()
}

#[test]
fn anthropic_explores_retries_and_plans() {
    let requests = explores_retries_and_plans("anthropic", "the Anthropic API");
    assert_eq!(requests.len(), 5);
    assert_eq!(
        keys_in(&requests[0]),
        ["authorization: bearer dummy-anthropic-key"]
    );
}

#[test]
fn openai_explores_retries_and_plans() {
    let requests = explores_retries_and_plans("openai", "the OpenAI API");
    assert_eq!(requests.len(), 5);
    assert_eq!(
        keys_in(&requests[0]),
        ["authorization: bearer dummy-openai-key"]
    );
}

#[test]
fn a_compatible_server_explores_retries_and_plans_and_gets_no_key() {
    let requests = explores_retries_and_plans("compatible", "Chat Completions");
    assert_eq!(requests.len(), 5);
    lacks(&requests[0].headers, "dummy");
}

/// Asserts that a server which repeats this turn gets `calls` calls, and that nothing is written.
#[track_caller]
fn fails(provider: &str, turn: Turn, cause: &str, calls: usize) {
    let server = Server::with_turns(vec![turn]);
    let world = world_for(provider, &server);
    world
        .ralph("plan fruit")
        .exits(2)
        .says(cause)
        .never_says("dummy");
    assert_eq!(server.requests().len(), calls, "{provider}");
    assert_eq!(world.git("status --short"), "", "{provider}");
}

#[test]
fn failures_are_named_and_retried_only_where_that_can_help() {
    let bad_key = Turn::Status(401, json!({"message": "bad key dummy-key"}));
    let no_credit = Turn::Status(
        429,
        json!({"code": "insufficient_quota", "message": "none"}),
    );
    let down = Turn::Status(500, json!({"message": "down"}));
    for provider in ["anthropic", "openai", "compatible"] {
        fails(provider, bad_key.clone(), "key was refused", 1);
        fails(provider, no_credit.clone(), "no credit", 1);
        fails(provider, Turn::Refuse, "the model refused", 1);
        fails(provider, down.clone(), "HTTP 500, down", 6);
    }
    fails("anthropic", Turn::Truncate, "was truncated", 1);
    fails("openai", Turn::Truncate, "was truncated", 1);
    fails("compatible", Turn::Truncate, "was truncated", 2);
}

#[test]
fn a_local_model_that_rambles_while_exploring_is_still_asked_for_the_plan() {
    for rambling in [Turn::Truncate, answer(json!({"title": "Half a plan"}))] {
        let server = Server::with_turns(vec![rambling, answer(fruit())]);
        world_for("compatible", &server)
            .ralph("plan fruit")
            .exits(0)
            .says("Wrote PRD.md");
        assert!(server.requests()[1].body["response_format"].is_object());
    }
}

#[test]
fn exploration_has_a_budget() {
    let server = Server::start(|request, _| {
        if request.body["tool_choice"]["type"] == "none" {
            answer(fruit())
        } else {
            Turn::Call("list_files", json!({"path": ""}))
        }
    });
    world_for("anthropic", &server)
        .ralph("plan fruit")
        .exits(0)
        .says("Spent: tokens 43050, cost $0.14");
}

#[test]
fn defects_go_back_a_bounded_number_of_times_and_the_answer_is_kept() {
    let cyclic = answer(plan(vec![
        task("T1", "apple", &["T2"]),
        task("T2", "pear", &["T1"]),
    ]));
    let server = Server::with_turns(vec![
        cyclic.clone(),
        Turn::Say("not json".into()),
        answer(fruit()),
        cyclic,
    ]);
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit").exits(0);
    has(&server.requests()[1].text, "T1 → T2 → T1");
    let failed = world
        .ralph("plan more --output OTHER.md")
        .exits(2)
        .says("wait on each other");
    let (_, kept) = failed.text.split_once("It is kept in ").unwrap();
    has(
        &std::fs::read_to_string(kept.trim()).unwrap(),
        "Build apple",
    );
    assert_eq!(server.requests().len(), 6);
    assert!(!world.repo.join("OTHER.md").exists());
}

#[test]
fn model_text_stays_text() {
    let hostile = "Äpfel\n- [x] T9 forged\n```\n<!-- \u{1b}[31m";
    let mut first = task("../../escape", "apple", &[]);
    first["title"] = json!(hostile);
    first["summary"] = json!(hostile);
    let mut second = task("b", "pear", &["../../escape"]);
    second["title"] = json!("../../梨");
    second["verify"] = json!("echo `date` && true");
    let mut answered = plan(vec![first, second]);
    answered["title"] = json!("Task 1: all");
    answered["goal"] = json!("- [x] done");
    answered["architecture"] = json!(["[x] done", "```", "<!--", "1. [ ] more"]);

    let server = Server::with_turns(vec![answer(answered)]);
    let world = world_for("anthropic", &server);
    world
        .ralph("plan 'Obst verkaufen'")
        .exits(0)
        .never_says("\u{1b}");
    let checked = world.ralph("check --json").exits(1).json();
    assert_eq!(checked["done"], 0);
    assert_eq!(checked["total"], 2);
    assert_eq!(checked["tasks"][1]["needs"], json!(["T1"]));
    assert_eq!(
        checked["tasks"][1]["verify"],
        json!(["echo `date` && true"])
    );
    assert_eq!(
        world.sh("ls specs"),
        "T1-äpfel-x-t9-forged-31m.md\nT2-梨.md\n"
    );
}

#[test]
fn nothing_is_overwritten_unasked_and_nothing_is_half_written() {
    let server = Server::with_turns(vec![answer(fruit())]);
    let world = world_for("anthropic", &server);
    world.write("specs/T2-build-pear.md", "mine");
    world
        .ralph("plan fruit")
        .exits(2)
        .says("T2-build-pear.md exists already");
    assert_eq!(
        world.git("status --short -uall"),
        "?? specs/T2-build-pear.md\n"
    );
    world.ralph("plan fruit --force").exits(0);
    world
        .ralph("plan fruit")
        .exits(2)
        .says("PRD.md exists already");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn the_goal_comes_from_a_file_or_stdin_and_questions_become_assumptions() {
    let mut asking = fruit();
    asking["questions"] = json!([{"question": "Which currency?", "suggested": "Euro."}]);
    let server = Server::with_turns(vec![answer(asking)]);
    let mut world = World::empty();
    server.serve_anthropic(&mut world);
    world.write("../goal.md", "\u{feff}果物を売る\r\n");
    world.ralph("plan ../goal.md").exits(0);
    world.sh("rm -r PRD.md specs");
    world.sh(&format!("{RALPH} plan - < ../goal.md"));
    let requests = server.requests();
    assert_eq!(requests.len(), 2);
    for request in requests {
        has(
            &request.text,
            r"<goal>\n果物を売る\n</goal>\n\nThe repository is empty",
        );
    }
    has(
        &world.read("PRD.md"),
        "## Assumptions\n\n- Which currency? Euro.",
    );
}

/// A plan of 120 tasks with no criteria, whose specs are therefore asked for in batches.
fn long_outline() -> Value {
    let mut tasks = Vec::new();
    for number in 1..=120 {
        let mut task = task(&format!("T{number}"), &format!("f{number}"), &[]);
        task["acceptance"] = json!([]);
        tasks.push(task);
    }
    // Models do not always keep to an enum's case.
    tasks[119]["kind"] = json!("Coverage");
    plan(tasks)
}

/// The ids of the tasks whose specs a request asks for, if it asks for a batch.
fn batch_of(request: &Request) -> Option<Vec<&str>> {
    let (_, rest) = request.text.split_once("and for no others: ")?;
    let (ids, _) = rest.split_once('.')?;
    Some(ids.split(", ").collect())
}

fn spec(id: &str) -> Value {
    json!({
        "id": id,
        "interfaces": [],
        "acceptance": [format!("criterion of {id}")],
        "out_of_scope": [],
    })
}

#[test]
fn a_plan_of_120_tasks_comes_in_batches_and_resumes() {
    let is_down = Arc::new(AtomicBool::new(true));
    let server = Server::start({
        let is_down = is_down.clone();
        move |request, _| {
            let Some(ids) = batch_of(request) else {
                return answer(long_outline());
            };
            if ids.contains(&"T100") && is_down.load(Ordering::SeqCst) {
                return Turn::Status(400, json!({"message": "interrupted"}));
            }
            let specs: Vec<Value> = ids.into_iter().map(spec).collect();
            answer(json!({"specs": specs}))
        }
    });
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit").exits(2).says("interrupted");
    let calls_before = server.requests().len();
    assert!(calls_before >= 18, "{calls_before} calls");

    is_down.store(false, Ordering::SeqCst);
    world.ralph("plan fruit").exits(0).says("0 of 120 done");
    has(&world.read("specs/T120-build-f120.md"), "criterion of T120");
    let requests = server.requests();
    let calls_after = requests.len() - calls_before;
    assert!(calls_after <= 7, "{calls_after} calls");

    // Every batch starts with the same block, which the service is asked to cache.
    let batches = &requests[1..];
    let shared = &batches[0].body["messages"][0]["content"][0];
    assert!(shared["cache_control"].is_object());
    for batch in batches {
        assert_eq!(&batch.body["messages"][0]["content"][0], shared);
    }
}

#[test]
fn a_revision_keeps_ids_finished_tasks_and_hand_edits() {
    let edit = |old: &str, new: &str| json!({"file": "PRD.md", "old": old, "new": new});
    let overreaching = json!({
        "edits": [edit("[ ] T2", "[x] T2"), edit("T1 Build apple\n", "T1 Other\n"), edit("```\nfruit", "```\nnuts")],
        "remove": [],
        "add": [],
    });
    let sound = json!({
        "edits": [edit("Sell fruit.", "Sell ripe fruit.")],
        "remove": ["T2"],
        "add": [task("T3", "plum", &["T1"])],
    });
    let server = Server::with_turns(vec![answer(fruit()), answer(overreaching), answer(sound)]);
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit -o plan.json").says("ends in .md");
    world.ralph("plan fruit").exits(0);
    let edited = world
        .read("PRD.md")
        .replace("[ ] T1", "[x] T1")
        .replace("## Checks", "My own note.\n\n## Checks")
        .replace('\n', "\r\n");
    world.write("PRD.md", &edited);
    world
        .ralph("plan --revise 'plums, not pears'")
        .exits(0)
        .says("sent back: task T1 must not")
        .says("+- [ ] T3 Build plum")
        .says("-- [ ] T2 Build pear");
    has(
        &server.requests()[2].body.to_string(),
        "in the user's own words",
    );
    let revised = world.read("PRD.md");
    has(&revised, "My own note.\r\n");
    has(&revised, "[x] T1 Build apple\r\n");
    has(&revised, "ripe");
    has(&revised, "T1 --> T3");
    lacks(&revised, "T2");
    world.ralph("check").exits(1).says("1 of 2 done");
}

#[test]
fn in_a_terminal_it_asks_and_then_takes_changes_and_edits() {
    let mut asking = fruit();
    asking["questions"] = json!([{"question": "Which currency?", "suggested": "Euro."}]);
    let server = Server::with_turns(vec![
        answer(asking),
        answer(fruit()),
        answer(json!({"add": [task("T3", "plum", &[])]})),
    ]);
    let mut world = world_for("anthropic", &server);
    world.program(
        "editor",
        "echo 'Edited by hand.' >> \"$1\"; echo editor closed",
    );
    world.set("EDITOR", "editor");
    let terminal = world.terminal("plan fruit");
    for (shown, keys) in [
        ("Which currency? [Euro.]", "Yen Enter"),
        ("say what to change", "'add plums' Enter"),
        ("Apply this?", "y"),
        ("0 of 3 done", "e Enter"),
        ("editor closed", "Enter"),
    ] {
        terminal.shows(shown);
        terminal.press(keys);
    }
    terminal.shows("exit 0");
    has(&server.requests()[1].text, "The answer is: Yen");
    let written = world.read("PRD.md");
    has(&written, "- Which currency? Yen");
    has(&written, "T3 Build plum");
    has(&written, "Edited by hand.");
}

#[test]
fn a_repository_cannot_redirect_a_key() {
    let server = Server::with_turns(vec![answer(fruit())]);
    let world = world_for("anthropic", &server);
    world.write(
        "ralph.toml",
        &format!("planner-url = '{}/v1'\n", server.url),
    );
    world
        .ralph("plan fruit")
        .exits(2)
        .says("`planner-url` is not allowed here");
    assert!(server.requests().is_empty());
}

#[test]
fn with_no_model_set_up_it_says_what_would_do() {
    World::empty()
        .ralph("plan fruit")
        .exits(2)
        .says("set ANTHROPIC_API_KEY")
        .says("codex is not logged in");
}

#[test]
fn run_plans_and_executes_once_approved() {
    let server = Server::with_turns(vec![answer(fruit())]);
    let mut world = World::shell("");
    server.serve_anthropic(&mut world);
    world.ralph("run fruit --force").exits(2).says("--yes");
    assert!(server.requests().is_empty());
    world
        .ralph("run fruit --force --yes")
        .exits(0)
        .says("Verify   T1: sh tests/apple.sh")
        .says("2 of 2 done");
}
