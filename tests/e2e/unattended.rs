//! tmux, the watchdog and the wake sinks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::server::{Server, Turn};
use crate::world::{RALPH, World, finish, has, is_alive, lacks, signal, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

/// A detached run whose agent holds at T2's build.
fn detached(prepare: impl FnOnce(&mut World)) -> World {
    let mut world = World::shell(TWO);
    world.agent_except("'T2 build 1') echo \"$ANTHROPIC_API_KEY\" > \"$WORLD/key\"; hold go; honest ;;");
    world.write(
        "../home/.tmux.conf",
        "set -g base-index 1\nset -g default-command false\nset -g destroy-unattached on\n",
    );
    prepare(&mut world);
    world.ralph("exec --detach --wake 'cat >> $WORLD/woken;'").exits(0).says("running under tmux");
    world.held("go");
    world
}

fn tmux(world: &World, args: &str) -> String {
    world.sh(&format!("tmux -S \"$TMUX_TMPDIR\"/*/ralph-* {args}"))
}

fn has_no_server(world: &World) -> bool {
    tmux(world, "has-session || echo gone").contains("gone")
}

fn supervisor(world: &World) -> u32 {
    world.status()["pid"].as_u64().unwrap_or(0) as u32
}

fn watchdog(world: &World) -> u32 {
    world.sh("cat .git/ralph/*/watchdog").parse().unwrap()
}

fn events(world: &World) -> Vec<String> {
    let event = |line: &str| serde_json::from_str::<Value>(line).unwrap()["event"].as_str().unwrap().into();
    world.noted("woken").lines().map(event).collect()
}

#[track_caller]
fn finishes(world: &World, expected: &[&str]) {
    world.release("go");
    world.ralph("wait").exits(0).says("2 of 2 done");
    assert_eq!(events(world), expected);
}

/// As a reboot would.
fn kill_everything(world: &World) {
    let pids = [watchdog(world), supervisor(world), world.held("go")];
    pids.iter().for_each(|pid| signal(*pid, Signal::SIGKILL));
    world.sh("tmux -S \"$TMUX_TMPDIR\"/*/ralph-* kill-server || true");
    until("they are gone", || !pids.iter().any(|pid| is_alive(*pid)));
}

#[test]
fn a_detached_run_has_the_callers_environment_and_leaves_no_secret_about() {
    let world = detached(|world| world.set("ANTHROPIC_API_KEY", "dummy-detached-key"));
    assert_eq!(world.noted("key"), "dummy-detached-key\n");
    lacks(
        &world
            .sh("ps -A -o args; grep -r dummy-detached \"$HOME\" .git || true")
            .replace("grep -r dummy-detached", ""),
        "dummy-detached",
    );
    world.ralph("exec --detach").exits(2).says("held by process");
    until("the agent has a window", || tmux(&world, "list-windows").contains("task-t2"));
    let terminal = world.terminal("attach");
    has(&terminal.shows("Heartbeat"), "task-t2");
    terminal.tmux("kill-server");
    finishes(&world, &["finished"]);
    until("the tmux server has gone", || has_no_server(&world));
}

#[test]
fn detach_shows_why_a_run_did_not_start() {
    World::shell(TWO)
        .ralph("exec --detach --check 'echo broken; false'")
        .exits(2)
        .says("before any work")
        .says("broken");
}

#[test]
fn a_supervisor_that_dies_or_freezes_is_restarted() {
    for sent in [Signal::SIGKILL, Signal::SIGSTOP] {
        let world = detached(|_| {});
        let (first, agent) = (supervisor(&world), world.held("go"));
        signal(first, sent);
        until("another agent has taken over", || world.launches().len() == 5);
        assert!(!is_alive(first) && !is_alive(agent));
        finishes(&world, &["restarted", "finished"]);
    }
}

#[test]
fn the_watchdog_gives_up_and_says_so() {
    let world = World::shell(TWO);
    world.agent("kill -9 $PPID");
    world.ralph("exec --detach --wake 'cat >> $WORLD/woken'").exits(0);
    world.ralph("wait").exits(1).says("the supervisor ended 6 times in a row");
    until("the user is told", || world.noted("woken").contains("gave_up"));
    assert_eq!(world.ralph("monitor").exits(0).text, "");
}

#[test]
fn a_run_that_the_user_stopped_stays_stopped() {
    let world = detached(|_| {});
    world.ralph("stop").exits(0).says("is stopped");
    assert_eq!(world.ralph("monitor").exits(0).text, "");
    world.ralph("wait").exits(130);
    has(&world.noted("woken"), r#""event":"stopped""#);
    assert!(!is_alive(world.held("go")));
}

#[test]
fn a_run_outlives_its_tmux_server() {
    let world = detached(|_| {});
    tmux(&world, "kill-server");
    world.ralph("monitor").exits(0);
    has(&world.terminal("attach").shows("Heartbeat"), "task-t2");
    finishes(&world, &["finished"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_brought_back_keeps_its_proxy_its_desktop_and_its_socket() {
    let world = detached(|world| {
        world.program(
            "notify-send",
            "echo \"$DBUS_SESSION_BUS_ADDRESS $https_proxy $3\" >> \"$WORLD/noticed\"",
        );
        world.set("RALPH_DESKTOP", "on");
        world.set("DBUS_SESSION_BUS_ADDRESS", "unix:path=bus");
        world.set("https_proxy", "http://127.0.0.1:1");
        world.set("ALL_PROXY", "http://me:dummy-password@127.0.0.1:1");
    });
    kill_everything(&world);
    lacks(&world.sh("cat .git/ralph/*/*.json"), "dummy-password");
    let monitor = format!("env -i HOME=\"$HOME\" WORLD=\"$WORLD\" PATH=/usr/bin:/bin {RALPH} monitor");
    has(&world.sh(&monitor), "it needs ALL_PROXY");
    has(&world.noted("noticed"), "unix:path=bus http://127.0.0.1:1 Ralph");
    has(&world.sh(&monitor.replace("env -i", "env -i ALL_PROXY=")), "brought back");
    has(&tmux(&world, "list-windows"), "watchdog");
    finishes(&world, &["needs_person", "restarted", "finished"]);
}

#[test]
fn after_a_reboot_the_monitor_brings_a_run_back_or_asks_for_its_key() {
    let world = detached(|world| world.set("ANTHROPIC_API_KEY", "dummy"));
    kill_everything(&world);
    let monitor = |key: &str| {
        world.sh(&format!("cd /; env -i HOME=\"$HOME\" WORLD=\"$WORLD\" TMUX_TMPDIR=\"$TMUX_TMPDIR\" PATH=/usr/bin:/bin {key} {RALPH} monitor"))
    };
    (0..2).for_each(|_| has(&monitor(""), "it needs ANTHROPIC_API_KEY"));
    has(&monitor("ANTHROPIC_API_KEY=dummy"), "brought back");
    finishes(&world, &["needs_person", "restarted", "finished"]);
}

#[test]
fn each_crash_without_the_agents_own_key_is_reported_once() {
    let mut world = detached(|world| {
        ["DEEPSEEK_API_KEY", "GITHUB_TOKEN"].iter().for_each(|name| world.set(name, "dummy"));
    });
    for crash in 1..=2 {
        kill_everything(&world);
        std::fs::remove_file(world.root.join("go.held")).unwrap();
        ["DEEPSEEK_API_KEY", "GITHUB_TOKEN"].iter().for_each(|name| drop(world.env.remove(*name)));
        (0..2).for_each(|_| drop(world.ralph("monitor").says("it needs DEEPSEEK_API_KEY. ")));
        assert_eq!(world.noted("woken").matches("needs_person").count(), crash);
        world.set("DEEPSEEK_API_KEY", "dummy");
        world.ralph("exec --detach --wake 'cat >> $WORLD/woken;'").exits(0);
    }
}

#[test]
fn a_run_comes_back_without_its_folder_or_its_program() {
    let world = World::shell(TWO);
    world.agent_except("'T2 build 1') hold go; honest ;;");
    world.sh(&format!(
        "mkdir gone; cd gone; cp {RALPH} .; ./ralph exec --detach --wake 'cat >> $WORLD/woken'"
    ));
    world.held("go");
    kill_everything(&world);
    world.sh("rm -r gone");
    world.ralph("monitor").says("brought back");
    finishes(&world, &["restarted", "finished"]);
}

#[test]
fn a_run_whose_settings_broke_meanwhile_is_given_up_with_the_cause() {
    let world = detached(|_| {});
    kill_everything(&world);
    world.write("ralph.toml", "job = 2\n");
    world.ralph("monitor").says("it could not go on").never_says("brought back");
    world.ralph("wait").exits(1).says("there is no setting `job`");
    assert_eq!(events(&world), ["gave_up"]);
}

#[test]
fn the_monitor_replaces_a_dead_watchdog() {
    let world = detached(|_| {});
    let (first, dog) = (supervisor(&world), watchdog(&world));
    signal(dog, Signal::SIGKILL);
    until("it is gone", || !is_alive(dog));
    world.ralph("monitor").says("a new watchdog");
    until("that one watches", || tmux(&world, "list-windows").contains("task-t2"));
    assert_eq!(supervisor(&world), first);
    signal(first, Signal::SIGSTOP);
    until("another agent has taken over", || world.launches().len() == 5);
    finishes(&world, &["restarted", "finished"]);
}

#[test]
fn a_new_watchdog_that_comes_after_a_stop_starts_nothing() {
    let world = detached(|_| {});
    let dog = watchdog(&world);
    signal(dog, Signal::SIGKILL);
    until("it is gone", || !is_alive(dog));
    let real = world.sh("command -v tmux");
    let late = "case $* in *new-session*) echo $$ > \"$WORLD/late.held\"; until [ -e \"$WORLD/late\" ]; do sleep 0.02; done ;; esac";
    world.program("tmux", &format!("{late}; exec {} \"$@\"", real.trim()));
    let monitor = world.start("monitor");
    world.held("late");
    world.ralph("stop").exits(0);
    world.release("late");
    finish(monitor).exits(0);
    until("the watchdog has left", || has_no_server(&world));
    assert_eq!((events(&world), world.launches().len()), (vec!["stopped".into()], 4));
}

#[test]
fn stopping_a_crashed_or_frozen_run_says_so_and_restarts_nothing() {
    let crash: fn(&World) = kill_everything;
    for harm in [crash, |world| signal(supervisor(world), Signal::SIGSTOP)] {
        let world = detached(|_| {});
        harm(&world);
        world.ralph("stop").exits(0);
        until("the user is told", || !events(&world).is_empty());
        assert_eq!((events(&world), world.launches().len()), (vec!["stopped".into()], 4));
    }
}

#[test]
fn no_command_reaches_another_projects_run_unasked() {
    let mut world = detached(|_| {});
    world.git("init -q ../other");
    world.repo = world.root.join("other");
    world.ralph("stop").exits(2).says("this project has no run");
    world.ralph("clean --all --force").exits(2).says("cannot be used with");
    world.repo = world.root.clone();
    finishes(&world, &["finished"]);
}

#[test]
fn a_commands_secrets_are_never_shown_and_cleaning_keeps_its_message() {
    let world = World::shell(TWO);
    let wake = "KEY=secret-key test -e $WORLD/up && cat >> $WORLD/woken || { echo http://host/secret-path; exit 1; }";
    world.ralph(&format!("exec --only T1 --wake '{wake}'")).says("command `test …`").never_says("secret");
    world.ralph("merge").exits(0);
    world.ralph("clean").exits(0).says("A message has yet to be delivered");
    ["status --json", "report"].iter().for_each(|command| drop(world.ralph(command).never_says("secret")));
    assert_eq!(
        world.sh("grep -rl secret .git/ralph | xargs basename; ls -ld .git/ralph/* | cut -c1-10"),
        "request.json\ndrwx------\n"
    );
    world.release("up");
    until("it is delivered", || world.status()["undelivered"] == json!([]));
    world.ralph("clean").exits(0).says("removed");
}

#[test]
fn a_redirect_is_no_delivery() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let mut world = World::shell(TWO);
    world.set("RALPH_WEBHOOKS", format!("http://{}/old", server.server_addr()));
    let notify = world.start("notify --test");
    let moved = tiny_http::Header::from_bytes("Location", "/new").unwrap();
    server.recv().unwrap().respond(tiny_http::Response::empty(301).with_header(moved)).unwrap();
    finish(notify).exits(1).says("HTTP 301");
}

#[test]
fn a_webhook_that_is_down_at_the_finish_gets_the_message_later() {
    for flags in ["", "--detach"] {
        let is_up = Arc::new(AtomicBool::new(false));
        let up = is_up.clone();
        let server = Server::start(move |_, _| {
            Turn::Status(if up.load(Ordering::SeqCst) { 200 } else { 503 }, json!({}))
        });
        let mut world = World::shell(TWO);
        world.set("RALPH_WEBHOOKS", format!("{}/secret-path", server.url));
        world.ralph(&format!("exec {flags}")).exits(0).never_says("secret-path");
        until("the failure shows", || {
            world
                .ralph("status")
                .never_says("secret-path")
                .text
                .contains("json webhook at 127.0.0.1: HTTP 503")
        });
        assert_eq!(world.sh("grep -rl secret-path \"$HOME\" .git || true"), "");
        is_up.store(true, Ordering::SeqCst);
        until("it is delivered", || world.status()["undelivered"] == json!([]));
        let requests = server.requests();
        assert!(
            requests.len() > 1
                && requests
                    .iter()
                    .all(|request| request.body == requests[0].body && request.body["event"] == "finished")
        );
    }
}

#[test]
fn a_slow_sink_holds_up_no_work() {
    let world = World::shell(TWO);
    world.configure("wake-on-landing = true");
    world
        .ralph("exec --wake 'until git show ralph/prd:src/pear.sh; do sleep 0.05; done; cat >> $WORLD/woken'")
        .exits(0)
        .never_says("is waiting for");
    assert_eq!(world.noted("woken").lines().count(), 3);
}

#[test]
fn notify_tries_every_sink_in_its_own_format() {
    let server = Server::with_turns(vec![Turn::Status(200, json!({}))]);
    let mut world = World::shell(TWO);
    let urls =
        ["", "slack+", "discord+", "ntfy+", "openclaw+"].map(|format| format!("{format}{}/hook", server.url));
    world.configure(&format!("webhooks = {urls:?}\nopenclaw = true"));
    ["openclaw", "notify-send", "osascript"]
        .iter()
        .for_each(|program| world.program(program, "echo \"$*\" >> \"$WORLD/programs\""));
    world.set("RALPH_OPENCLAW_TOKEN", "dummy");
    world.set("RALPH_DESKTOP", "on");
    world
        .ralph("notify --test --wake 'exit 3'")
        .exits(1)
        .says("failed  command `exit …`: exit status 3")
        .says("sent    desktop notice");
    let expected = [
        r#"{"event":"test""#,
        r#"{"text":"Ralph: "#,
        r#""allowed_mentions":{"parse":[]}"#,
        "Ralph: this is a test",
        r#""mode":"now""#,
    ];
    server.requests().iter().zip(expected).for_each(|(request, part)| has(&request.text, part));
    has(&server.requests()[4].headers, "authorization: bearer dummy");
    has(&world.noted("programs"), "system event --mode now --text Ralph: this is a test");
}
