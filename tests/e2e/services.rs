//! Programs that run beside the checks and the agents.

use std::net::TcpStream;

use nix::sys::signal::Signal;

use crate::world::{World, finish, has, signal, until};

const WEB: &str = r#"
```toml ralph
[[services]]
name = "web"
command = "sh serve.sh"
ready = "sh get.sh src/old.sh"
```
"#;
const GET: &str = r#"python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' "http://127.0.0.1:$RALPH_PORT_WEB/$1""#;

/// A shop whose own test needs its web server.
fn served(tasks: &str) -> World {
    let world = World::shell(&format!("{tasks}{WEB}"));
    world.commit(&[
        (
            "serve.sh",
            "exec python3 -m http.server -b 127.0.0.1 \"$PORT\"\n",
        ),
        ("get.sh", GET),
        ("tests/served.sh", "sh get.sh src/old.sh | grep -q old\n"),
    ]);
    world
}

fn answers(port: &str) -> bool {
    TcpStream::connect(format!("127.0.0.1:{}", port.trim())).is_ok()
}

#[test]
fn checks_agents_and_auditors_each_get_their_own_and_none_is_left() {
    let world = served("- [ ] T1 Build apple\n").audited();
    world.agent(r#"sh get.sh src/apple.sh > "$WORLD/$RALPH_ROLE"; echo "$RALPH_PORT_WEB" > "$WORLD/port"; honest"#);
    world
        .ralph("exec")
        .exits(0)
        .says("Services web: sh serve.sh");
    has(&world.noted("build"), "echo stub");
    has(&world.noted("audit"), "echo apple");
    has(
        &world.prompt("T1 audit 1"),
        "- web, at `localhost:$RALPH_PORT_WEB`",
    );
    assert!(!answers(&world.noted("port")));
}

#[test]
fn work_that_stops_a_service_from_starting_is_refused() {
    let world = served("- [ ] T1 Tidy\n  - kind: chore\n");
    world.sh("git rm -q tests/served.sh; git commit -qm Work");
    world.agent("echo 'echo no such module; exit 7' > serve.sh");
    world
        .ralph("exec --attempts 2")
        .exits(1)
        .says("refused: the service `web` exited with status 7 before it was ready, though it started before");
    has(&world.prompt("T1 build 2"), "no such module");
}

#[test]
fn tests_that_lack_their_service_are_no_known_failures() {
    let world = served("- [ ] T1 Build apple\n");
    world.commit(&[("serve.sh", "echo no such module; exit 7")]);
    world
        .ralph("exec")
        .exits(1)
        .says("the service `web` exited with status 7")
        .says("no such module");
    assert!(world.launches().is_empty());
    world
        .ralph("exec --offline")
        .exits(2)
        .says("no command could reach the services");
}

#[test]
fn a_product_that_never_starts_is_not_accepted() {
    let world =
        served("- [ ] T1 Build apple\n\n## Requirements\n- R1 It is sold.\n").with_acceptance();
    world.sh("git rm -q tests/served.sh serve.sh; git commit -qm Work");
    world.agent_except(r#"FIX*tests*) echo 'exec python3 -m http.server -b 127.0.0.1 $PORT' > serve.sh; echo '{"kind": "chore"}' ;;"#);
    world
        .ralph("exec")
        .exits(0)
        .says("FIX-1 landed: Mend: The service `web` does not start (")
        .says("before it was ready. Unless a task is to make it start");
}

#[test]
fn a_service_ends_even_if_ralph_is_killed() {
    let world = served("- [ ] T1 Build apple\n");
    world.agent(r#"echo "$RALPH_PORT_WEB" > "$WORLD/port"; hold agent"#);
    let run = world.start("exec");
    world.held("agent");
    let port = world.noted("port");
    assert!(answers(&port));
    signal(run.id(), Signal::SIGKILL);
    until("the service has ended", || !answers(&port));
    world.release("agent");
    finish(run);
}

#[test]
fn a_person_can_start_them_on_the_run_branch() {
    let world = served("- [ ] T1 Build apple\n");
    world.ralph("exec").exits(0);
    world.ralph("report").says("To look: ralph serve");

    let mut serve = world.command("sh");
    let serving = serve
        .args([
            "-c",
            r#"exec "$0" serve > "$WORLD/served""#,
            crate::world::RALPH,
        ])
        .spawn()
        .unwrap();
    until("it is served", || {
        world.noted_so_far("served").contains("Ctrl-C")
    });
    let served = world.noted("served");
    let port = served.lines().next().unwrap().rsplit(':').next().unwrap();
    has(
        &world.sh(&format!("RALPH_PORT_WEB={port} sh get.sh src/apple.sh")),
        "echo apple",
    );
    signal(serving.id(), Signal::SIGINT);
    finish(serving).exits(0);
    assert!(!answers(port));
}
