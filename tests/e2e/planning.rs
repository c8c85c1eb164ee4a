//! `ralph plan` over each API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::server::{Server, Turn, answer, fruit, plan, task};
use crate::world::{World, has, lacks};

const PROVIDERS: [&str; 3] = ["anthropic", "openai", "compatible"];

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

#[test]
fn each_provider_explores_retries_and_plans() {
    for (provider, named, key) in [
        ("anthropic", "the Anthropic API", "anthropic"),
        ("openai", "the OpenAI API", "openai"),
        ("compatible", "Chat Completions", ""),
    ] {
        let overloaded = Turn::Status(529, json!({"type": "overloaded_error", "message": "Overloaded"}));
        let limited = Turn::Status(429, json!({"code": 429, "message": "Slow down"}));
        let server = Server::with_turns(vec![
            Turn::Call("read_file", json!({"path": "AGENTS.md", "from_line": 1})),
            overloaded,
            limited,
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
        assert_eq!(requests.len(), if provider == "compatible" { 6 } else { 5 });
        has(&requests[0].text, "guidance (AGENTS.md)");
        has(&requests[4].text, "Use tabs.");
        let keys: Vec<_> = requests[0].headers.lines().filter(|header| header.contains("dummy")).collect();
        assert_eq!(
            keys.concat(),
            if key.is_empty() { String::new() } else { format!("authorization: bearer dummy-{key}-key") }
        );
        insta::allow_duplicates! { insta::assert_snapshot!(world.read("PRD.md") + "\n" + &world.read("specs/T2-build-pear.md")) }
    }
}

#[test]
fn failures_are_named_and_retried_only_where_that_can_help() {
    for provider in PROVIDERS {
        for (turn, cause, calls) in [
            (Turn::Status(401, json!({"message": "bad key dummy-key"})), "key was refused", 1),
            (Turn::Status(429, json!({"code": "insufficient_quota", "message": "none"})), "no credit", 1),
            (Turn::Truncate, "was truncated", if provider == "compatible" { 2 } else { 1 }),
            (Turn::Refuse, "the model refused", 1),
            (Turn::Status(500, json!({"message": "down"})), "HTTP 500, down", 6),
        ] {
            let server = Server::with_turns(vec![turn]);
            let world = world_for(provider, &server);
            world.ralph("plan fruit").exits(2).says(cause).never_says("dummy");
            assert_eq!(
                (server.requests().len(), world.git("status --short").as_str()),
                (calls, ""),
                "{provider}: {cause}"
            );
        }
    }
}

#[test]
fn a_local_model_that_rambles_while_exploring_is_still_asked_for_the_plan() {
    let server = Server::with_turns(vec![Turn::Truncate, answer(fruit())]);
    world_for("compatible", &server).ralph("plan fruit").exits(0).says("Wrote PRD.md");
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
    world_for("anthropic", &server).ralph("plan fruit").exits(0).says("Spent: tokens 43050, cost $0.14");
}

#[test]
fn defects_go_back_a_bounded_number_of_times_and_the_answer_is_kept() {
    let cyclic = answer(plan(vec![task("T1", "apple", &["T2"]), task("T2", "pear", &["T1"])]));
    let server =
        Server::with_turns(vec![cyclic.clone(), Turn::Say("not json".into()), answer(fruit()), cyclic]);
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit").exits(0);
    has(&server.requests()[1].text, "T1 → T2 → T1");
    let failed = world.ralph("plan more --output OTHER.md").exits(2).says("wait on each other");
    has(
        &std::fs::read_to_string(failed.text.rsplit("It is kept in ").next().unwrap().trim()).unwrap(),
        "Build apple",
    );
    assert_eq!((server.requests().len(), world.read("OTHER.md").as_str()), (6, ""));
}

#[test]
fn model_text_stays_text() {
    let hostile = "Äpfel\n- [x] T9 forged\n```\n<!-- \u{1b}[31m";
    let (mut first, mut second) = (task("../../escape", "apple", &[]), task("b", "pear", &["../../escape"]));
    (first["title"], first["summary"], second["title"], second["verify"]) =
        (hostile.into(), hostile.into(), "../../梨".into(), "echo `date` && true".into());
    let mut answered = plan(vec![first, second]);
    (answered["title"], answered["goal"], answered["architecture"]) =
        ("Task 1: all".into(), "- [x] done".into(), json!(["[x] done", "```", "<!--", "1. [ ] more"]));
    let server = Server::with_turns(vec![answer(answered)]);
    let world = world_for("anthropic", &server);
    world.ralph("plan 'Obst verkaufen'").exits(0).never_says("\u{1b}");
    let tasks = world.ralph("check --json").exits(1).says("\"done\":0,\"total\":2").json()["tasks"].clone();
    assert_eq!((&tasks[1]["needs"], &tasks[1]["verify"]), (&json!(["T1"]), &json!(["echo `date` && true"])));
    assert_eq!(world.sh("ls specs"), "T1-äpfel-x-t9-forged-31m.md\nT2-梨.md\n");
}

#[test]
fn nothing_is_overwritten_unasked_and_nothing_is_half_written() {
    let server = Server::with_turns(vec![answer(fruit())]);
    let world = world_for("anthropic", &server);
    world.write("specs/T2-build-pear.md", "mine");
    world.ralph("plan fruit").exits(2).says("T2-build-pear.md exists already");
    assert_eq!(world.git("status --short -uall"), "?? specs/T2-build-pear.md\n");
    world.ralph("plan fruit --force").exits(0);
    world.ralph("plan fruit").exits(2).says("PRD.md exists already");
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
    world.sh(&format!("rm -r PRD.md specs; {} plan - < ../goal.md", crate::world::RALPH));
    server
        .requests()
        .iter()
        .for_each(|request| has(&request.text, "<goal>\\n果物を売る\\n</goal>\\n\\nThe repository is empty"));
    has(&world.read("PRD.md"), "## Assumptions\n\n- Which currency? Euro.");
}

#[test]
fn a_plan_of_120_tasks_comes_in_batches_and_resumes() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let server = Server::start(move |request, _| {
        let Some(ids) =
            request.text.split("and for no others: ").nth(1).and_then(|rest| rest.split('.').next())
        else {
            let outline = |number: usize| {
                let mut task = task(&format!("T{number}"), &format!("f{number}"), &[]);
                (task["acceptance"], task["kind"]) =
                    (json!([]), if number == 120 { "Coverage" } else { "behaviour" }.into());
                task
            };
            return answer(plan((1..=120).map(outline).collect()));
        };
        if ids.contains("T100") && down.load(Ordering::SeqCst) {
            return Turn::Status(400, json!({"message": "interrupted"}));
        }
        answer(
            json!({"specs": ids.split(", ").map(|id| json!({"id": id, "interfaces": [], "acceptance": [format!("criterion of {id}")], "out_of_scope": []})).collect::<Vec<_>>()}),
        )
    });
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit").exits(2);
    let paid = server.requests().len();
    is_down.store(false, Ordering::SeqCst);
    world.ralph("plan fruit").exits(0).says("0 of 120 done");
    has(&world.read("specs/T120-build-f120.md"), "criterion of T120");
    let requests = server.requests();
    assert!(paid >= 18 && requests.len() - paid <= 7, "{paid} and then {}", requests.len() - paid);
    let shared: Vec<&Value> =
        requests[1..].iter().map(|request| &request.body["messages"][0]["content"][0]).collect();
    assert!(shared.iter().all(|block| *block == shared[0] && block["cache_control"].is_object()));
}

#[test]
fn a_revision_keeps_ids_finished_tasks_and_hand_edits() {
    let edit = |old: &str, new: &str| json!({"file": "PRD.md", "old": old, "new": new});
    let overreaching = json!({"edits": [edit("[ ] T2", "[x] T2"), edit("T1 Build apple\n", "T1 Other\n")], "remove": [], "add": []});
    let sound = json!({"edits": [edit("Sell fruit.", "Sell ripe fruit.")], "remove": ["T2"], "add": [task("T3", "plum", &["T1"])]});
    let server = Server::with_turns(vec![answer(fruit()), answer(overreaching), answer(sound)]);
    let world = world_for("anthropic", &server);
    world.ralph("plan fruit").exits(0);
    world.write(
        "PRD.md",
        &world
            .read("PRD.md")
            .replace("[ ] T1", "[x] T1")
            .replace("## Checks", "My own note.\n\n## Checks")
            .replace('\n', "\r\n"),
    );
    world
        .ralph("plan --revise 'plums, not pears'")
        .exits(0)
        .says("sent back: task T1 must not")
        .says("+- [ ] T3 Build plum")
        .says("-- [ ] T2 Build pear");
    let revised = world.read("PRD.md");
    ["My own note.\r\n", "[x] T1 Build apple\r\n", "ripe", "T1 --> T3"]
        .iter()
        .for_each(|part| has(&revised, part));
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
    world.program("editor", "echo 'Edited by hand.' >> \"$1\"; echo editor closed");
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
    ["- Which currency? Yen", "T3 Build plum", "Edited by hand."]
        .iter()
        .for_each(|part| has(&world.read("PRD.md"), part));
}

#[test]
fn a_repository_cannot_redirect_a_key() {
    let server = Server::with_turns(vec![answer(fruit())]);
    let world = world_for("anthropic", &server);
    world.write("ralph.toml", &format!("planner-url = '{}/v1'\n", server.url));
    world.ralph("plan fruit").exits(2).says("`planner-url` is not allowed here");
    assert!(server.requests().is_empty());
    World::empty().ralph("plan fruit").exits(2).says("set ANTHROPIC_API_KEY").says("codex is not logged in");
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
