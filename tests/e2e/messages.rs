//! The wake sinks and the outbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;

use crate::server::{Server, Turn};
use crate::world::{World, finish, has, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

#[test]
fn a_commands_secrets_are_never_shown_and_cleaning_keeps_its_message() {
    let mut world = World::shell(TWO);
    world.set("RALPH_BACK_OFF", "100ms");
    let wake = "KEY=secret-key test -e $WORLD/up && cat >> $WORLD/woken \
        || { echo http://host/secret-path; exit 1; }";
    world
        .ralph(&format!("exec --only T1 --wake '{wake}'"))
        .exits(0)
        .says("command `test …`")
        .never_says("secret");
    world.ralph("merge").exits(0);
    world
        .ralph("clean")
        .exits(0)
        .says("A message has yet to be delivered");
    world.ralph("status --json").exits(0).never_says("secret");
    world.ralph("report").exits(0).never_says("secret");
    assert_eq!(
        world.sh("grep -rl secret .git/ralph | xargs basename"),
        "request.json\n"
    );
    has(&world.sh("ls -ld .git/ralph/*"), "drwx------");

    world.release("up");
    until("it is delivered", || {
        world.status()["undelivered"] == json!([])
    });
    has(&world.noted("woken"), r#""event":"finished""#);
    world.ralph("clean").exits(0).says("removed");
}

#[test]
fn a_redirect_is_no_delivery() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let mut world = World::shell(TWO);
    world.set(
        "RALPH_WEBHOOKS",
        format!("http://{}/old", server.server_addr()),
    );
    let notify = world.start("notify --test");
    let location = tiny_http::Header::from_bytes("Location", "/new").unwrap();
    let redirect = tiny_http::Response::empty(301).with_header(location);
    server.recv().unwrap().respond(redirect).unwrap();
    finish(notify).exits(1).says("HTTP 301");
}

fn a_webhook_that_is_down_at_the_finish_gets_the_message_later(exec: &str) {
    let http_status = Arc::new(AtomicU16::new(503));
    let server = Server::start({
        let http_status = http_status.clone();
        move |_, _| Turn::Status(http_status.load(Ordering::SeqCst), json!({}))
    });
    let mut world = World::shell(TWO);
    world.set("RALPH_BACK_OFF", "100ms");
    world.set("RALPH_WEBHOOKS", format!("{}/secret-path", server.url));
    world.ralph(exec).exits(0).never_says("secret-path");
    until("the failure shows", || {
        let shown = world.ralph("status").exits(0).never_says("secret-path");
        shown.text.contains("json webhook at 127.0.0.1: HTTP 503")
    });
    assert_eq!(world.files_that_hold("secret-path"), "");

    http_status.store(200, Ordering::SeqCst);
    until("it is delivered", || {
        world.status()["undelivered"] == json!([])
    });
    let requests = server.requests();
    assert!(requests.len() > 1);
    assert_eq!(requests[0].body["event"], "finished");
    for request in &requests {
        assert_eq!(request.body, requests[0].body);
    }
}

#[test]
fn a_foreground_run_leaves_its_last_message_to_be_tried_again() {
    a_webhook_that_is_down_at_the_finish_gets_the_message_later("exec");
}

#[test]
fn a_detached_run_tries_its_last_message_again() {
    a_webhook_that_is_down_at_the_finish_gets_the_message_later("exec --detach");
}

#[test]
fn a_slow_sink_holds_up_no_work() {
    let world = World::shell(TWO);
    world.configure("wake-on-landing = true");
    world.program(
        "slow-sink",
        r#"
        until git show ralph/prd:src/pear.sh; do sleep 0.05; done
        cat >> "$WORLD/woken"
        "#,
    );
    world
        .ralph("exec --wake slow-sink")
        .exits(0)
        .never_says("is waiting for");
    assert_eq!(world.noted("woken").lines().count(), 3);
}

#[test]
fn notify_tries_every_sink_in_its_own_format() {
    let server = Server::with_turns(vec![Turn::Status(200, json!({}))]);
    let mut world = World::shell(TWO);
    let urls = ["", "slack+", "discord+", "ntfy+", "openclaw+"]
        .map(|format| format!("{format}{}/hook", server.url));
    world.configure(&format!("webhooks = {urls:?}\nopenclaw = true"));
    for program in ["openclaw", "notify-send", "osascript"] {
        world.program(program, r#"echo "$*" >> "$WORLD/programs""#);
    }
    world.set("RALPH_OPENCLAW_TOKEN", "dummy");
    world.set("RALPH_DESKTOP", "on");
    world
        .ralph("notify --test --wake 'exit 3'")
        .exits(1)
        .says("failed  command `exit …`: exit status 3")
        .says("sent    desktop notice");

    let [plain, slack, discord, ntfy, openclaw] = &server.requests()[..] else {
        panic!("each of the five webhooks should get one request");
    };
    has(&plain.text, r#"{"event":"test""#);
    has(&slack.text, r#"{"text":"Ralph: "#);
    has(&discord.text, r#""allowed_mentions":{"parse":[]}"#);
    has(&ntfy.text, "Ralph: this is a test");
    has(&openclaw.text, r#""mode":"now""#);
    has(&openclaw.headers, "authorization: bearer dummy");
    has(
        &world.noted("programs"),
        "system event --mode now --text Ralph: this is a test",
    );
}

#[test]
fn a_webhook_that_is_gone_is_given_up() {
    let server = Server::with_turns(vec![Turn::Status(404, json!({}))]);
    let mut world = World::shell(TWO);
    world.set("RALPH_WEBHOOKS", &server.url);
    world.ralph("exec --only T1").exits(0);
    world.ralph("status").exits(0).says("HTTP 404");
    world.ralph("monitor").exits(0);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn two_projects_with_one_folder_name_are_told_apart() {
    let mut world = World::shell(TWO);
    world.sh("mkdir ../other; cp -R \"$PWD\" ../other");
    for project in ["my shop", "other/my shop"] {
        world.repo = world.root.join(project);
        world
            .ralph("exec --only T1 --wake 'cat >> $WORLD/woken'")
            .exits(0);
    }
    let woken = world.noted("woken");
    let messages = serde_json::Deserializer::from_str(&woken).into_iter::<serde_json::Value>();
    let runs = Vec::from_iter(messages.map(|message| message.unwrap()["run"].clone()));
    assert_eq!(runs[0], "my-shop-prd");
    assert_ne!(runs[0], runs[1]);
}
