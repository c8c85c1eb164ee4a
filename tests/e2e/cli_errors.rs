//! Files that the program cannot read, and the log that `RALPH_LOG` turns on.

use crate::world::World;

const ONE_TASK: &str = "- [ ] T1 Build apple\n";
const DAMAGE_REQUEST: &str = "for file in .git/ralph/*/request.json; do echo '{' >\"$file\"; done";

/// A shell command that runs the program, for where its streams must be redirected.
fn in_shell(arguments: &str) -> String {
    format!("'{}' {arguments}", env!("CARGO_BIN_EXE_ralph"))
}

/// A run whose agent killed its supervisor, and whose messages go to `$WORLD/woken`.
fn crashed_run() -> World {
    let mut world = World::shell(ONE_TASK);
    world.set("RALPH_WAKE", "cat >>\"$WORLD/woken\"");
    world.agent("kill -9 \"$(cat \"$WORLD/supervisor\")\"");
    world.sh(&format!(
        "sh -c 'echo $$ >\"$WORLD/supervisor\"; exec \"$@\"' sh {} >/dev/null 2>&1 || true",
        in_shell("exec")
    ));
    world.ralph("wait").exits(1).says("crashed");
    world
}

#[test]
fn nothing_is_run_without_the_flags_in_a_damaged_request() {
    let world = World::shell(ONE_TASK);
    world.ralph("exec").exits(0);
    world.sh(DAMAGE_REQUEST);
    let folder = world.sh("echo \"$PWD\"/.git/ralph/*");
    let supervise = format!("background supervise '{}'", folder.trim());
    for command in ["merge", "take T1", &supervise] {
        world
            .ralph(command)
            .exits(2)
            .says("error: the run's flags are not known")
            .says("request.json is damaged")
            .says("Run `ralph exec` with them again");
    }
    world.ralph("exec").exits(0).never_says("damaged");
    world.ralph("merge").exits(0).says("Merged 2 commits");
}

#[test]
fn a_run_with_a_damaged_request_is_still_stopped_reported_and_cleaned() {
    let world = crashed_run();
    world.sh(DAMAGE_REQUEST);
    world.ralph("status").exits(0).says("crashed");
    world
        .ralph("stop")
        .exits(0)
        .says("warning: the run's flags are not known")
        .says("is stopped");
    world.sh("grep stopped \"$WORLD/woken\"");
    world
        .ralph("report")
        .exits(0)
        .says("request.json is damaged")
        .says("0 of 1 done");
    world.ralph("clean").exits(0);
}

#[test]
fn a_crash_is_announced_whatever_else_is_broken() {
    let world = crashed_run();
    world.sh(DAMAGE_REQUEST);
    world.write(
        "ralph.toml",
        "webhooks = 'https://example.invalid/secret'\n",
    );
    // The run was started with a RALPH_LOG that meant nothing to Ralph then.
    world.sh(r#"for file in .git/ralph/*/relaunch.json; do
             sed 's/"env":{/&"RALPH_LOG":"my.log",/' "$file" >"$file.new" && mv "$file.new" "$file"
           done"#);
    world
        .ralph("monitor")
        .exits(0)
        .says("warning: RALPH_LOG is not valid")
        .says("request.json is damaged")
        .says("warning: ralph.toml cannot be used")
        .never_says("secret")
        .says("it was killed");
    world.sh("grep failed \"$WORLD/woken\"");
}

#[test]
fn an_unreadable_log_is_reported() {
    let world = World::shell(ONE_TASK);
    world.ralph("exec").exits(0);
    world.sh("for log in .git/ralph/*/logs/*.log; do rm \"$log\"; mkdir \"$log\"; done");
    world
        .ralph("logs --task T1")
        .exits(0)
        .says("warning: cannot read");
}

#[test]
fn an_unreadable_snapshot_is_an_error_until_it_is_replaced() {
    let world = World::shell(ONE_TASK);
    world.ralph("prompts test --update").exits(0);
    world.write("ralph-prompts/snapshots/rules.md", "\0");
    world
        .ralph("prompts test")
        .exits(2)
        .says("snapshots/rules.md")
        .says("not UTF-8 text");
    world.ralph("prompts test --update").exits(0).says("1 of");
    world.ralph("prompts test").exits(0);
}

#[test]
fn doctor_says_when_it_cannot_read_the_plan() {
    let world = World::shell(ONE_TASK);
    world.ralph("doctor").never_says("not a valid plan");
    world.write("PRD.md", "- [ ] T1 Build apple\n- [ ] T1 Build pear\n");
    world
        .ralph("doctor")
        .says("warning: PRD.md is not a valid plan");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_gets_one_warning() {
    let world = World::shell(ONE_TASK);
    let errors = world.sh(&in_shell("prompts 2>&1 >/dev/full"));
    assert_eq!(
        errors.matches("cannot write to standard output").count(),
        1,
        "{errors}"
    );
}

#[test]
fn the_log_is_off_unless_asked_for_and_stays_out_of_standard_output() {
    let mut world = World::shell(ONE_TASK);
    world.ralph("status").exits(0).never_says("DEBUG");
    for (value, is_logged) in [
        ("", false),
        ("info", false),
        ("debug", true),
        ("ralph_exec::git=trace,info", false),
        ("ralph::logging=trace,info", true),
    ] {
        world.set("RALPH_LOG", value);
        let errors = world.sh(&in_shell("status 2>&1 >/dev/null"));
        assert_eq!(
            errors.contains("DEBUG ralph::logging"),
            is_logged,
            "{value}: {errors}"
        );
    }
    world.set("RALPH_LOG", "trace");
    let events = world.sh(&in_shell("exec --json"));
    assert!(events.contains("\"ended\""), "{events}");
    for line in events.lines() {
        serde_json::from_str::<serde_json::Value>(line).expect(line);
    }
}

#[test]
fn the_log_has_nothing_from_the_http_client() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let mut world = World::shell(ONE_TASK);
    world.set(
        "RALPH_WEBHOOKS",
        format!("http://{}/secret", server.server_addr()),
    );
    world.set("RALPH_LOG", "trace");
    std::thread::spawn(move || {
        server
            .recv()
            .unwrap()
            .respond(tiny_http::Response::empty(200))
    });
    world
        .ralph("notify --test")
        .exits(0)
        .says("DEBUG ralph::logging")
        .never_says("hyper")
        .never_says("reqwest")
        .never_says("secret");
}

#[test]
fn a_log_filter_that_cannot_be_understood_is_an_error() {
    let mut world = World::shell(ONE_TASK);
    world.set("RALPH_LOG", "degub");
    world
        .ralph("status")
        .exits(2)
        .says("RALPH_LOG is not valid: `degub` is not one of");
    world.set("RALPH_LOG", "reqwest=trace");
    world
        .ralph("status")
        .exits(2)
        .says("`reqwest` is not in one of Ralph's crates");
}

#[test]
fn doctor_refuses_the_settings_and_prompts_that_a_run_would_refuse() {
    for (path, text, reason) in [
        ("ralph.toml", "watchdog-time = '500ms'", "at least 1s"),
        ("ralph.toml", "back-off = '0s'", "above zero"),
        ("ralph-prompts/rules.md.j2", "{% if", "rules.md.j2"),
    ] {
        let world = World::shell(ONE_TASK);
        world.write(path, text);
        world.ralph("doctor").exits(1).says(reason);
        world.ralph("exec").exits(2).says(reason);
    }
}
