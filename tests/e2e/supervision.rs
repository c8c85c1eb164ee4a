//! Stalls, time limits, service failures and spending.

use crate::world::{World, finish, is_alive, until};

const APPLE: &str = "- [ ] T1 Build apple\n";

/// Puts a `claude` on the path that runs the scripted agent, then prints the result in `$result` if it set one.
pub fn pose_as_claude(world: &World) {
    let done = r#"{"type":"result","is_error":false,"result":"done","total_cost_usd":1,"usage":{"input_tokens":100}}"#;
    let script = format!(
        "case $1 in --version|auth) exit ;; esac\necho \"$*\" > \"$WORLD/arguments\"\nresult='{done}'\n. \"$WORLD/agent.sh\"\necho \"$result\"\n$after"
    );
    world.program("claude", &script);
}

fn limited(seconds: u32) -> String {
    format!(
        r#"echo '{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":'$(($(date +%s) + {seconds}))'}}}}'; result='{{"type":"result","is_error":true}}'"#
    )
}

#[test]
fn a_stalled_agent_is_ended_with_all_its_descendants() {
    let world = World::shell(APPLE);
    let hide = r#"env -i perl -MPOSIX -e 'exit if fork; setsid; open F, q(>), $ARGV[0]; print F $$; close F; sleep 99' "$WORLD/hidden.held""#;
    world.agent_except(&format!(
        "'T1 build 1') {hide}; while echo 'Let me look again.'; do sleep 0.3; done ;;"
    ));
    world.ralph("exec --heartbeat 1s").exits(0).says("no progress on two heartbeats");
    assert!(!is_alive(world.held("hidden")));
}

#[test]
fn changing_files_is_progress_but_an_attempt_still_has_an_end() {
    let world = World::shell(APPLE);
    world.configure("attempt-time = '4s'");
    world.agent_except("'T1 build 1') while :; do date > busy; sleep 0.4; done ;;");
    world.ralph("exec --heartbeat 1s").exits(0).says("ran out of time after 4s").never_says("no progress");
}

#[test]
fn a_check_or_set_up_that_hangs_is_ended_and_is_not_red() {
    let world = World::shell(APPLE);
    world.configure("check-time = '2s'");
    world.agent_except("'T1 tests 1') echo 'sleep 99' > tests/apple.sh ;;");
    world.ralph("exec").exits(0).says("ran out of time, which is not red");
    world.plan("- [ ] T2 Build pear\n");
    world.configure("check-time = '1s'\nsetup = 'sleep 99'");
    world.ralph("exec").exits(2).says("the set-up command `sleep 99` ran out of time");
}

#[test]
fn an_agent_that_lingers_after_its_result_is_judged_on_its_work() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.agent("honest; after='sleep 99'");
    world.ralph("exec --agent claude --heartbeat 1s").exits(0).never_says("refused");
}

#[test]
fn outages_and_usage_limits_spend_no_attempt() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    let outage = r#"result='{"type":"result","is_error":true,"terminal_reason":"api_error","api_error_status":529,"result":"Overloaded"}'"#;
    world.agent(&format!(
        "case $(grep -c . \"$WORLD/ledger\") in 1) {outage} ;; 3) {} ;; *) honest ;; esac",
        limited(2)
    ));
    world
        .ralph("exec --agent claude --attempts 1 --wake 'cat >> $WORLD/woken'")
        .exits(0)
        .says("claude failed, and rests until")
        .says("at its usage limit");
    assert_eq!(world.launches(), ["T1 tests 1", "T1 tests 1", "T1 build 1", "T1 build 1"]);
    crate::world::has(&world.noted("woken"), r#"{"event":"usage_limit""#);
}

#[test]
fn the_fallback_agent_works_until_the_limit_resets() {
    let world = World::shell("- [ ] T1 Build apple\n- [ ] T2 Build pear\n");
    pose_as_claude(&world);
    world.configure("fallback-agent = 'script'");
    let wait_for_reset = "until [ $(date +%s) -gt $(($(cat \"$WORLD/met\") + 3)) ]; do sleep 0.1; done";
    world.agent(&format!("echo ${{0##*/}} >> \"$WORLD/who\"; if [ ! -e \"$WORLD/met\" ]; then date +%s > \"$WORLD/met\"; {}; else honest; {wait_for_reset}; fi", limited(2)));
    world.ralph("exec --agent claude").exits(0);
    assert_eq!(world.noted("who"), "claude\nagent.sh\nclaude\nclaude\nclaude\n");
}

#[test]
fn a_usage_limit_that_one_run_meets_pauses_the_others() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.agent(&limited(600));
    world.write("OTHER.md", &world.read("PRD.md"));
    let first = world.start("exec --agent claude");
    until("the first run waits", || world.status()["state"] == "waiting");
    world
        .ralph("exec OTHER.md --agent claude --max-time 3s")
        .exits(1)
        .says("a run on this machine has met it")
        .says("the time limit was reached");
    assert_eq!(world.launches().len(), 1);
    world.ralph("stop my-shop-prd").exits(0);
    finish(first).exits(130);
}

#[test]
fn empty_sessions_stop_the_run_and_show_stderr() {
    let world = World::shell(APPLE);
    world.program("claude", "case $1 in -p) echo \"error: unknown option\" >&2; exit 1 ;; esac");
    world
        .ralph("exec --agent claude")
        .exits(1)
        .says("claude keeps failing")
        .says("unknown option")
        .never_says("parked");
    world.configure("limit-pattern = 'unknown opt'");
    world.ralph("exec --agent claude --max-time 2s").exits(1).says("at its usage limit");
    world.ralph("exec --agent claude --max-time 2s --branch other").says("a run on this machine has met it");
}

#[test]
fn spending_has_an_end_and_the_last_attempt_escalates() {
    for limit in ["--max-cost 2", "--max-tokens 200"] {
        let world = World::shell("- [ ] T1 Build apple\n- [ ] T2 Build pear\n");
        pose_as_claude(&world);
        world
            .ralph(&format!("exec --agent claude {limit}"))
            .exits(1)
            .says("limit was reached")
            .says("1 of 2 done")
            .says("tokens 200, cost $2.00");
    }
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.configure("agent-model = 'small'\nlast-model = 'large'");
    world.agent_except("'T1 build'*) grep -o -- '--model [a-z]*' \"$WORLD/arguments\" >> \"$WORLD/models\"; write_code wrong ;;");
    world.ralph("exec --agent claude").exits(1);
    assert_eq!(world.noted("models"), "--model small\n--model small\n--model large\n");
}

#[test]
fn logs_are_capped_and_nothing_reaches_the_terminal_as_control() {
    let mut world = World::shell(APPLE);
    world.set("SOME_API_KEY", "dummy-secret-value");
    world.agent(r#"yes "$(printf '%4000s' x)" | head -n 3000; printf '\033]0;title\007\033[2Jkey %s\n{"blocked": "\\u001b[31mred"}\n' "$SOME_API_KEY""#);
    world.ralph("exec").exits(1).says("is blocked: red").never_says("\u{1b}");
    world.ralph("logs --task T1").says("key [hidden]").never_says("\u{1b}");
    assert!(world.sh("cat .git/ralph/*/logs/*").len() < 5 << 20);
}
