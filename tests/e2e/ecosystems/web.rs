//! A web app from one sentence to a running product, with a real database and a real browser.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::server::{Server, answer, plan};
use crate::world::{RALPH, World, finish, has, signal, until};

const SIGN: &str = r#"python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1], b"").read().decode())' "http://127.0.0.1:$RALPH_PORT_WEB/$1""#;

/// Its auditor measures the page in the browser. Its first builder leaves the page too wide.
const AGENT: &str = r#"
cat > /dev/null
look() {
  page="http://127.0.0.1:$RALPH_PORT_WEB/"
  browse() { "$RALPH_BROWSER" --headless --no-sandbox --disable-background-networking --window-size=500,400 "$@" "$page"; }
  sh sign.sh Ada > /dev/null
  browse --screenshot="$RALPH_SCREENSHOTS/page.png"
  width=$(browse --dump-dom | sed -n 's/.*<title>\([0-9]*\).*/\1/p')
  if [ "$width" -le 500 ]; then verdict=yes; else verdict=no; fi
}
case "$RALPH_TASK_ID $RALPH_ROLE $RALPH_ATTEMPT" in
  'T1 build'*) mkdir tests; echo true > tests/first.sh; echo 'for test in tests/*.sh; do sh $test || exit; done' > test.sh ;;
  'T2 tests'*) cp "$1/sign.sh" .; echo 'sh sign.sh Grace | grep -q Grace' > tests/sign.sh ;;
  'T2 build 1') cp "$1/server.py" .; echo 'main { width: 2000px }' > style.css ;;
  'T2 build 2') echo 'main { max-width: 100% }' > style.css ;;
  *audit*)
    verdict=yes
    [ ! -e server.py ] || look
    for number in $(seq "$RALPH_QUESTIONS"); do
      echo "{\"question\": $number, \"answer\": \"$verdict\", \"because\": \"It is ${width:-0} pixels wide.\", \"tests\": [], \"screenshots\": [${width:+\"page.png\"}]}"
    done | paste -sd, - | sed 's/.*/{"answers": [&]}/' ;;
esac
"#;

/// The plan takes its database from what the planner is told of the machine.
fn guest_book(prompt: &str) -> Value {
    let quoted_after = |words| {
        prompt
            .split_once(words)
            .unwrap()
            .1
            .split('`')
            .nth(1)
            .unwrap()
    };
    let mut plan = plan(vec![
        json!({"id": "T1", "title": "Set up", "kind": "chore", "acceptance": ["A test runs."]}),
        json!({
            "id": "T2",
            "title": "Show the guests",
            "needs": ["T1"],
            "covers": ["R1"],
            "acceptance": ["The page fits a phone."],
            "verify": "sh tests/sign.sh",
        }),
    ]);
    plan["requirements"][0]["text"] = "Guests can sign, on a phone too.".into();
    plan["services"] = json!([
        {"name": "db", "command": quoted_after("its command is"), "ready": quoted_after("its `ready` is")},
        {"name": "web", "command": "DATABASE_URL=postgres://postgres@localhost:$RALPH_PORT_DB/postgres python3 server.py"},
    ]);
    plan
}

#[test]
#[ignore = "needs PostgreSQL and Chromium"]
fn a_sentence_becomes_a_running_app_and_its_broken_layout_is_caught_with_a_screenshot() {
    let mut world = World::empty().with_acceptance();
    let server = Server::start(|request, _| answer(guest_book(&request.text)));
    server.serve_anthropic(&mut world);
    world.write("../kit/agent.sh", AGENT);
    world.write("../kit/sign.sh", SIGN);
    world.write(
        "../kit/server.py",
        include_str!("../../fixtures/guest-book/server.py"),
    );
    let kit = world.root.join("kit").display().to_string();
    world.configure(&format!(
        "[agents.confined]\ncommand = ['sh', '{kit}/agent.sh', '{kit}']\nread = ['{kit}']"
    ));

    world
        .ralph("run 'a guest book' --yes --agent confined")
        .exits(0)
        .says(
            "T2 refused: the auditor said no to “The page fits a phone.”: It is 2008 pixels wide.",
        )
        .says("met: R1 Guests can sign, on a phone too.");
    let report = world.ralph("report --format html").exits(0).stdout;
    let (_, caught) = report.split_once("Faults that were caught").unwrap();
    has(
        caught.split_once("<h2>").unwrap().0,
        "data:image/png;base64,iVBOR",
    );

    world.ralph("merge").exits(0);
    world.ralph("check").exits(0);
    let mut serve = world.command("sh");
    let serving = serve
        .args(["-c", r#"exec "$0" serve > "$WORLD/served""#, RALPH])
        .spawn()
        .unwrap();
    until("it is served", || {
        world.noted_so_far("served").contains("Ctrl-C")
    });
    let port = world.sh(r#"sed -n 's/^web .*://p' "$WORLD/served""#);
    let page = world.sh(&format!(
        "export RALPH_PORT_WEB={}; sh sign.sh Ada >&2; sh sign.sh Alan",
        port.trim()
    ));
    has(&page, "Ada\nAlan");
    signal(serving.id(), Signal::SIGINT);
    finish(serving).exits(0);
}
