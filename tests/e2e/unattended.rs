//! Detached runs: tmux, the watchdog and the monitor.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::world::{RALPH, Ran, World, finish, has, is_alive, lacks, signal, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";
/// The last semicolon is one that tmux would take for its own.
const DETACH: &str = "exec --detach --wake 'cat >> $WORLD/woken;'";
/// Settings under which tmux would be of no use to a run, if it read them.
const TMUX_CONF: &str = "\
set -g base-index 1
set -g default-command false
set -g destroy-unattached on
";

/// A world whose agent holds at T2's build.
fn shop() -> World {
    let world = World::shell(TWO);
    world.agent_except(
        r#"
        'T2 build 1')
            echo "$SCRIPT_KEY" > "$WORLD/key"
            hold go
            honest ;;
        "#,
    );
    world.write("../home/.tmux.conf", TMUX_CONF);
    world
}

/// A [`shop`] whose watchdog notices a freeze sooner. A supervisor beats once a second, so this
/// leaves a healthy one about three seconds' grace on a loaded machine.
fn shop_with_a_quick_watchdog() -> World {
    let mut world = shop();
    world.set("RALPH_WATCHDOG_TIME", "4s");
    world
}

/// Starts a detached run, and waits until its agent holds.
#[track_caller]
fn detach(world: &World) {
    world.ralph(DETACH).exits(0).says("running under tmux");
    world.held("go");
}

/// Runs a command on the run's tmux server.
fn tmux(world: &World, args: &str) -> String {
    world.sh(&format!(r#"tmux -S "$TMUX_TMPDIR"/*/ralph-* {args}"#))
}

fn has_no_server(world: &World) -> bool {
    tmux(world, "has-session || echo gone").contains("gone")
}

fn supervisor(world: &World) -> u32 {
    let pid = world.status()["pid"].as_u64();
    pid.expect("no supervisor is running").try_into().unwrap()
}

fn watchdog(world: &World) -> u32 {
    world.sh("cat .git/ralph/*/watchdog").parse().unwrap()
}

/// The `event` of each message that has arrived.
#[track_caller]
fn events(world: &World) -> Vec<String> {
    let mut events = Vec::new();
    for line in world.noted("woken").lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        events.push(message["event"].as_str().unwrap().to_owned());
    }
    events
}

/// Lets the agent go on, and asserts that the run finishes and which messages it has sent.
#[track_caller]
fn finishes(world: &World, expected: &[&str]) {
    world.release("go");
    world.ralph("wait").exits(0).says("2 of 2 done");
    assert_eq!(events(world), expected);
}

fn kill(pid: u32) {
    signal(pid, Signal::SIGKILL);
    until("the killed process is gone", || !is_alive(pid));
}

/// As a reboot would.
fn kill_everything(world: &World) {
    for pid in [watchdog(world), supervisor(world), world.held("go")] {
        kill(pid);
    }
    tmux(world, "kill-server || true");
}

/// `ralph monitor` as cron would run it: in another folder, with few variables besides `more`.
#[track_caller]
fn monitor_from_cron(world: &World, more: &[(&str, &str)]) -> Ran {
    let output = world
        .command(RALPH)
        .arg("monitor")
        .current_dir("/")
        .env_clear()
        .env("HOME", &world.env["HOME"])
        .env("WORLD", &world.env["WORLD"])
        .env("PATH", "/usr/bin:/bin")
        .envs(more.iter().copied())
        .output()
        .unwrap();
    Ran::of(output).exits(0)
}

#[test]
fn a_detached_run_has_the_callers_environment_and_leaves_no_secret_about() {
    let mut world = shop();
    world.set("SCRIPT_KEY", "dummy-detached-key");
    detach(&world);
    assert_eq!(world.noted("key"), "dummy-detached-key\n");
    lacks(&world.sh("ps -A -o args"), "dummy-detached");
    assert_eq!(world.files_that_hold("dummy-detached"), "");
    world
        .ralph("exec --detach")
        .exits(2)
        .says("held by process");

    until("the agent has a window", || {
        tmux(&world, "list-windows").contains("task-t2")
    });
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

fn the_supervisor_is_restarted_after(sent: Signal) {
    let world = shop_with_a_quick_watchdog();
    detach(&world);
    let first = supervisor(&world);
    let agent = world.held("go");
    signal(first, sent);
    until("another agent has taken over", || {
        world.launches().len() == 5
    });
    assert!(!is_alive(first));
    assert!(!is_alive(agent));
    finishes(&world, &["restarted", "finished"]);
}

#[test]
fn a_supervisor_that_dies_is_restarted() {
    the_supervisor_is_restarted_after(Signal::SIGKILL);
}

#[test]
fn a_supervisor_that_freezes_is_restarted() {
    the_supervisor_is_restarted_after(Signal::SIGSTOP);
}

#[test]
fn the_watchdog_gives_up_and_says_so() {
    let mut world = World::shell(TWO);
    // This shortens the waits between restarts. Every supervisor here is to die anyway.
    world.set("RALPH_WATCHDOG_TIME", "2s");
    world.agent("kill -9 $PPID");
    world.ralph(DETACH).exits(0);
    world
        .ralph("wait")
        .exits(1)
        .says("the supervisor ended 6 times in a row");
    until("the user is told", || {
        world.noted_so_far("woken").contains("gave_up")
    });
    assert_eq!(world.ralph("monitor").exits(0).text, "");
}

#[test]
fn a_run_that_the_user_stopped_stays_stopped() {
    let world = shop();
    detach(&world);
    world.ralph("stop").exits(0).says("is stopped");
    assert_eq!(world.ralph("monitor").exits(0).text, "");
    world.ralph("wait").exits(130).says("interrupted");
    assert_eq!(events(&world), ["stopped"]);
    assert!(!is_alive(world.held("go")));
}

#[test]
fn a_run_outlives_its_tmux_server() {
    let world = shop();
    detach(&world);
    tmux(&world, "kill-server");
    world.ralph("monitor").exits(0);
    has(&world.terminal("attach").shows("Heartbeat"), "task-t2");
    finishes(&world, &["finished"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_brought_back_keeps_its_proxy_its_desktop_and_its_socket() {
    let mut world = shop();
    world.program(
        "notify-send",
        r#"echo "$DBUS_SESSION_BUS_ADDRESS $https_proxy $3" >> "$WORLD/noticed""#,
    );
    world.set("RALPH_DESKTOP", "on");
    world.set("DBUS_SESSION_BUS_ADDRESS", "unix:path=bus");
    world.set("https_proxy", "http://127.0.0.1:1");
    world.set("ALL_PROXY", "http://me:dummy-password@127.0.0.1:1");
    detach(&world);
    kill_everything(&world);
    lacks(&world.sh("cat .git/ralph/*/*.json"), "dummy-password");

    monitor_from_cron(&world, &[]).says("it needs ALL_PROXY");
    has(
        &world.noted("noticed"),
        "unix:path=bus http://127.0.0.1:1 Ralph",
    );
    monitor_from_cron(&world, &[("ALL_PROXY", "")]).says("brought back");
    has(&tmux(&world, "list-windows"), "watchdog");
    finishes(&world, &["needs_person", "restarted", "finished"]);
}

#[test]
fn after_a_reboot_the_monitor_brings_a_run_back_or_asks_for_its_key() {
    let mut world = shop();
    world.set("SCRIPT_KEY", "dummy");
    detach(&world);
    kill_everything(&world);
    // It says so on each pass, but wakes the user only once.
    monitor_from_cron(&world, &[]).says("it needs SCRIPT_KEY");
    monitor_from_cron(&world, &[]).says("it needs SCRIPT_KEY");
    monitor_from_cron(&world, &[("SCRIPT_KEY", "dummy")]).says("brought back");
    finishes(&world, &["needs_person", "restarted", "finished"]);
}

#[test]
fn each_crash_without_the_agents_own_key_is_reported_once() {
    let mut world = shop();
    world.set("SCRIPT_KEY", "dummy");
    world.set("GITHUB_TOKEN", "dummy");
    detach(&world);
    world.env.remove("GITHUB_TOKEN");
    for crash in 1..=2 {
        kill_everything(&world);
        std::fs::remove_file(world.root.join("go.held")).unwrap();
        world.env.remove("SCRIPT_KEY");
        for _ in 0..2 {
            world
                .ralph("monitor")
                .exits(0)
                .says("it needs SCRIPT_KEY. ");
        }
        assert_eq!(world.noted("woken").matches("needs_person").count(), crash);
        world.set("SCRIPT_KEY", "dummy");
        detach(&world);
    }
}

#[test]
fn a_run_comes_back_without_its_folder_or_its_program() {
    let world = shop();
    world.sh(&format!(
        "
        mkdir gone
        cd gone
        cp {RALPH} .
        ./ralph {DETACH}
        "
    ));
    world.held("go");
    kill_everything(&world);
    world.sh("rm -r gone");
    world.ralph("monitor").exits(0).says("brought back");
    finishes(&world, &["restarted", "finished"]);
}

#[test]
fn a_run_whose_settings_broke_meanwhile_is_given_up_with_the_cause() {
    let mut world = shop();
    detach(&world);
    kill_everything(&world);
    world.write("ralph.toml", "job = 2\n");
    // The watchdog that the monitor starts waits between its six tries.
    world.set("RALPH_WATCHDOG_TIME", "1s");
    world
        .ralph("monitor")
        .exits(0)
        .says("it could not go on")
        .never_says("brought back");
    world
        .ralph("wait")
        .exits(1)
        .says("there is no setting `job`");
    assert_eq!(events(&world), ["gave_up"]);
}

#[test]
fn the_monitor_replaces_a_dead_watchdog() {
    let world = shop_with_a_quick_watchdog();
    detach(&world);
    let first = supervisor(&world);
    kill(watchdog(&world));
    world.ralph("monitor").exits(0).says("a new watchdog");
    until("that one watches", || {
        tmux(&world, "list-windows").contains("task-t2")
    });
    assert_eq!(supervisor(&world), first);

    signal(first, Signal::SIGSTOP);
    until("another agent has taken over", || {
        world.launches().len() == 5
    });
    finishes(&world, &["restarted", "finished"]);
}

#[test]
fn a_new_watchdog_that_comes_after_a_stop_starts_nothing() {
    let world = shop();
    detach(&world);
    kill(watchdog(&world));
    let real_tmux = world.sh("command -v tmux");
    let real_tmux = real_tmux.trim();
    let late_tmux = format!(
        r#"
        case $* in *new-session*)
            echo $$ > "$WORLD/late.held"
            until [ -e "$WORLD/late" ] || [ ! -d "$WORLD" ]; do sleep 0.02; done ;;
        esac
        exec {real_tmux} "$@"
        "#
    );
    world.program("tmux", &late_tmux);

    let monitor = world.start("monitor");
    world.held("late");
    world.ralph("stop").exits(0);
    world.release("late");
    finish(monitor).exits(0);
    until("the watchdog has left", || has_no_server(&world));
    assert_eq!(events(&world), ["stopped"]);
    assert_eq!(world.launches().len(), 4);
}

#[track_caller]
fn stopping_says_so_and_restarts_nothing(world: &World) {
    world.ralph("stop").exits(0);
    until("the user is told", || {
        world.noted_so_far("woken").ends_with('\n')
    });
    assert_eq!(events(world), ["stopped"]);
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn a_crashed_run_can_be_stopped() {
    let world = shop();
    detach(&world);
    kill_everything(&world);
    stopping_says_so_and_restarts_nothing(&world);
}

#[test]
fn a_frozen_run_can_be_stopped() {
    // The usual watchdog time outlasts `ralph stop`'s wait, so it is the watchdog that obeys.
    let world = shop();
    detach(&world);
    signal(supervisor(&world), Signal::SIGSTOP);
    stopping_says_so_and_restarts_nothing(&world);
}

#[test]
fn no_command_reaches_another_projects_run_unasked() {
    let mut world = shop();
    detach(&world);
    world.git("init -q ../other");
    world.repo = world.root.join("other");
    world.ralph("stop").exits(2).says("this project has no run");
    world
        .ralph("clean --all --force")
        .exits(2)
        .says("cannot be used with");
    world.repo = world.root.clone();
    finishes(&world, &["finished"]);
}
