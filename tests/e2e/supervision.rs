//! Stalls, time limits, service failures and spending.

use crate::world::{Ran, World, finish, has, is_alive, until};

const APPLE: &str = "- [ ] T1 Build apple\n";
const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

/// Puts a `claude` on the path that runs the scripted agent, prints `$result`, then runs `$after`.
/// Unless the agent says otherwise, the result is a success that used 100 tokens and cost $1.
pub fn pose_as_claude(world: &World) {
    let script = r#"
        case $1 in --version|auth) exit ;; esac
        echo "$*" > "$WORLD/arguments"
        result='{"type":"result","is_error":false,"result":"done",'
        result=$result'"total_cost_usd":1,"usage":{"input_tokens":100}}'

        meet_outage() {
            result='{"type":"result","is_error":true,"terminal_reason":"api_error",'
            result=$result'"api_error_status":529,"result":"Overloaded"}'
        }
        # Takes the seconds until the limit resets.
        meet_usage_limit() {
            resets_at=$(($(date +%s) + $1))
            info='{"status":"rejected","resetsAt":'$resets_at'}'
            echo '{"type":"rate_limit_event","rate_limit_info":'$info'}'
            result='{"type":"result","is_error":true}'
        }

        . "$WORLD/agent.sh"
        echo "$result"
        $after
    "#;
    world.program("claude", script);
}

#[test]
fn a_stalled_agent_is_ended_with_all_its_descendants() {
    let world = World::shell(APPLE);
    world.agent_except(
        r#"
        'T1 build 1')
            env -i perl -MPOSIX -e '
                exit if fork;
                setsid;
                open F, ">", $ARGV[0];
                print F $$;
                close F;
                sleep 99;
            ' "$WORLD/hidden.held"
            while echo 'Let me look again.'; do sleep 0.3; done ;;
        "#,
    );
    world
        .ralph("exec --heartbeat 1s")
        .exits(0)
        .says("no progress on two heartbeats");
    assert!(!is_alive(world.held("hidden")));
}

#[test]
fn changing_files_is_progress_but_an_attempt_still_has_an_end() {
    let world = World::shell(APPLE);
    world.configure("attempt-time = '4s'");
    world.agent_except("'T1 build 1') while :; do date > busy; sleep 0.4; done ;;");
    world
        .ralph("exec --heartbeat 1s")
        .exits(0)
        .says("ran out of time after 4s")
        .never_says("no progress");
}

#[test]
fn a_check_that_hangs_is_ended_and_is_not_red() {
    let world = World::shell(APPLE);
    world.configure("check-time = '2s'");
    world.agent_except("'T1 tests 1') echo 'sleep 99' > tests/apple.sh ;;");
    world
        .ralph("exec")
        .exits(0)
        .says("ran out of time, which is not red");
}

#[test]
fn a_set_up_that_hangs_is_ended() {
    let world = World::shell(APPLE);
    world.configure("check-time = '1s'\nsetup = 'sleep 99'");
    world
        .ralph("exec")
        .exits(2)
        .says("the set-up command `sleep 99` ran out of time");
}

#[test]
fn an_agent_that_lingers_after_its_result_is_judged_on_its_work() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.agent("honest; after='sleep 99'");
    world
        .ralph("exec --agent claude --heartbeat 1s")
        .exits(0)
        .never_says("refused");
}

#[test]
fn outages_and_usage_limits_spend_no_attempt() {
    let mut world = World::shell(APPLE);
    world.set("RALPH_BACK_OFF", "100ms");
    pose_as_claude(&world);
    world.agent(
        r#"
        case $(grep -c . "$WORLD/ledger") in
            1) meet_outage ;;
            3) meet_usage_limit 2 ;;
            *) honest ;;
        esac
        "#,
    );
    world
        .ralph("exec --agent claude --attempts 1 --wake 'cat >> $WORLD/woken'")
        .exits(0)
        .says("claude failed, and rests until")
        .says("at its usage limit");
    assert_eq!(
        world.launches(),
        ["T1 tests 1", "T1 tests 1", "T1 build 1", "T1 build 1"]
    );
    has(&world.noted("woken"), r#"{"event":"usage_limit""#);
}

#[test]
fn the_fallback_agent_works_until_the_limit_resets() {
    let world = World::shell(TWO);
    pose_as_claude(&world);
    world.configure("fallback-agent = 'script'");
    world.agent(
        r#"
        program=${0##*/}
        echo $program >> "$WORLD/who"
        if [ ! -e "$WORLD/resets_at" ]; then
            meet_usage_limit 2
            echo $resets_at > "$WORLD/resets_at"
        else
            honest
        fi
        # The fallback outlasts the wait, which is a second at least.
        if [ $program = agent.sh ]; then
            sleep 1
            until [ $(date +%s) -ge $(cat "$WORLD/resets_at") ]; do sleep 0.1; done
        fi
        "#,
    );
    world.ralph("exec --agent claude").exits(0);
    assert_eq!(
        world.noted("who"),
        "claude\nagent.sh\nclaude\nclaude\nclaude\n"
    );
}

#[test]
fn a_usage_limit_that_one_run_meets_pauses_the_others() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.agent("meet_usage_limit 600");
    world.write("OTHER.md", &world.read("PRD.md"));
    let first = world.start("exec --agent claude");
    until("the first run waits", || {
        world.status()["state"] == "waiting"
    });
    world
        .ralph("exec OTHER.md --agent claude --max-time 3s")
        .exits(1)
        .says("a run on this machine has met it")
        .says("the time limit was reached");
    assert_eq!(world.launches().len(), 1);
    world.ralph("stop my-shop-prd").exits(0);
    finish(first).exits(130);
}

/// Runs until the latest run waits for its agent, and then stops it.
fn until_it_waits(world: &World, args: &str) -> Ran {
    let run = world.start(args);
    until("the run waits", || world.status()["state"] == "waiting");
    world.ralph("stop").exits(0);
    finish(run).exits(130)
}

#[test]
fn empty_sessions_stop_the_run_and_show_stderr() {
    let mut world = World::shell(APPLE);
    world.set("RALPH_BACK_OFF", "100ms");
    world.program(
        "claude",
        r#"
        if [ "$1" = -p ]; then
            echo 'error: unknown option' >&2
            exit 1
        fi
        "#,
    );
    world
        .ralph("exec --agent claude")
        .exits(1)
        .says("claude keeps failing")
        .says("unknown option")
        .never_says("parked");

    world.configure("limit-pattern = 'unknown opt'");
    until_it_waits(&world, "exec --agent claude").says("at its usage limit");
    until_it_waits(&world, "exec --agent claude --branch other")
        .says("a run on this machine has met it");
}

#[test]
fn spending_has_an_end() {
    for (limit, reason) in [
        ("--max-cost 2", "the cost limit was reached"),
        ("--max-tokens 200", "the token limit was reached"),
    ] {
        let world = World::shell(TWO);
        pose_as_claude(&world);
        world
            .ralph(&format!("exec --agent claude {limit}"))
            .exits(1)
            .says(reason)
            .says("1 of 2 done")
            .says("tokens 200, cost $2.00");
    }
}

#[test]
fn the_last_attempt_escalates() {
    let world = World::shell(APPLE);
    pose_as_claude(&world);
    world.configure("agent-model = 'small'\nlast-model = 'large'");
    world.agent_except(
        r#"
        'T1 build'*)
            grep -o -- '--model [a-z]*' "$WORLD/arguments" >> "$WORLD/models"
            write_code wrong ;;
        "#,
    );
    world
        .ralph("exec --agent claude")
        .exits(1)
        .parks_for("`sh test.sh` failed");
    assert_eq!(
        world.noted("models"),
        "--model small\n--model small\n--model large\n"
    );
}

#[test]
fn logs_are_capped_and_nothing_reaches_the_terminal_as_control() {
    let mut world = World::shell(APPLE);
    world.set("SCRIPT_KEY", "dummy-secret-value");
    world.agent(
        r#"
        yes "$(printf '%4000s' x)" | head -n 3000
        printf '\033]0;title\007\033[2Jkey %s\n' "$SCRIPT_KEY"
        printf '{"blocked": "\\u001b[31mred"}\n'
        "#,
    );
    world
        .ralph("exec")
        .exits(1)
        .says("is blocked: red")
        .never_says("\u{1b}");
    world
        .ralph("logs --task T1")
        .exits(0)
        .says("key [hidden]")
        .never_says("\u{1b}");
    assert!(world.sh("cat .git/ralph/*/logs/*").len() < 5 << 20);
}
