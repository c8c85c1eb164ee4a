"""The runs to record. Each function leaves a world as its test in tests/e2e/released finds it."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from world import World, kill, until

SCENARIOS: dict[str, Callable[[World], None]] = {}

TWO = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n"

# It waits for as long as `$WORLD/block` exists, so that a run can be killed at a gate.
RUNNER = """\
[ ! -e "$WORLD/block" ] || echo 'the check is blocked'
while [ -e "$WORLD/block" ]; do sleep 0.02; done
for test in tests/*.sh; do sh "$test" || { echo "FAILED $test"; exit 1; }; done
"""

JUNIT_RUNNER = """\
open my $report, '>', "$ENV{RALPH_REPORTS}/junit.xml" or die;
print $report '<testsuite name="shop">';
for my $test (glob 'tests/*.sh') {
    my ($name) = $test =~ /(\\w+)\\.sh/;
    my $failure = system('sh', $test) ? '<failure/>' : '';
    $failed = 1 if $failure;
    print $report qq(<testcase classname="shop" name="$name">$failure</testcase>);
}
print $report '</testsuite>';
exit $failed;
"""

# T2's test cannot pass. Its builder mends the test, so a referee is called, who does `{referee}`.
DISPUTE = """
    'T2 tests 1')
        if grep -q referee "$WORLD/prompts/$launch"; then
            {referee}
        else
            honest
            echo false >> tests/pear.sh
        fi ;;
    'T2 build 1')
        write_test
        write_code 'pear; : secret recipe' ;;
"""


def scenario(record: Callable[[World], None]) -> Callable[[World], None]:
    SCENARIOS[record.__name__.replace("_", "-")] = record
    return record


def shop(world: World, tasks: str = TWO) -> None:
    """A shell project, and an untracked plan with these tasks."""
    world.commit(
        {
            "test.sh": RUNNER,
            "src/old.sh": "old() { echo old; }\n",
            "tests/old.sh": ". ./src/old.sh\nold | grep -qx old\n",
        }
    )
    world.plan(tasks)


def new_task(name: str) -> dict[str, str]:
    return {"title": f"Build {name}", "detail": f"All about {name}.", "kind": "behaviour"}


def kill_at_hold(world: World, args: str = "exec", hold: str = "kill") -> None:
    run = world.start(args)
    agent = world.held(hold)
    kill(run.pid)
    kill(agent)


def kill_at_blocked_check(world: World, args: str = "exec") -> None:
    run = world.start(args)
    logs = world.run_folder() / "logs"
    until(
        "a check is blocked",
        lambda: any("the check is blocked" in log.read_text() for log in logs.glob("*")),
    )
    kill(run.pid)
    (world.root / "block").unlink()


def hold_the_landing(world: World) -> tuple[int, Path]:
    """Start a run whose second landing waits for a lock on the branch. Give it and the lock."""
    lock = world.repo / ".git/refs/heads/ralph/prd.lock"
    shop(world)
    world.agent_except(f"'T2 build 1') honest; touch '{lock}' ;;")
    run = world.start("exec")
    world.journaled(event="started", task="T2", step="land")
    return run.pid, lock


@scenario
def finished(world: World) -> None:
    shop(
        world,
        """\
        - [x] T0 Build old
        - [ ] T1 Build apple
        - [ ] T2 Tidy
          - kind: chore
        - [ ] T3 Sweep
        - [ ] T4 Update the README
        - [ ] T5 Have old
          - verify: `sh tests/old.sh`
        - [ ] T6 Cover
          - kind: coverage
        - [ ] T7 Reword
          - kind: refactor
        - [ ]* T8 Build fig
        """,
    )
    world.configure("planner = 'claude'")
    del world.env["RALPH_REVIEW"]
    world.planner_answers({"findings": [new_task("plum")]}, {"findings": []})
    world.agent_except("""
        'T1 build 1')
            honest
            echo 'exit 0' > test.sh
            said='{"notes": "Apples are in src."}' ;;
        T2*)
            echo tidy > tidy.txt
            echo A=1 > .env ;;
        T3*)
            echo swept > swept.txt
            said='{"kind": "chore"}' ;;
        T4*) echo 'A shop.' > README.md ;;
        T5*) said='{"kind": "done"}' ;;
        T6*) echo '. ./src/old.sh; old | grep -q l' > tests/more.sh ;;
        T7*) echo 'old() { printf "old\\n"; }' > src/old.sh ;;
    """)
    world.ralph("exec --agent claude")


@scenario
def merged(world: World) -> None:
    """Two plans in turn, of which the first founds the project."""
    world.plan("- [ ] T1 Set up\n")
    world.write("../runner", RUNNER)
    world.agent_except("""
        T1*)
            mkdir src tests
            cp "$WORLD/runner" test.sh
            echo 'old() { echo old; }' > src/old.sh
            echo '. ./src/old.sh; old | grep -qx old' > tests/old.sh ;;
    """)
    world.ralph("exec")
    world.ralph("merge")
    world.plan(TWO)
    world.git("commit -qam 'Plan more'")
    world.agent_except("")
    world.ralph("exec")
    world.ralph("merge")


@scenario
def killed_baseline(world: World) -> None:
    shop(world)
    world.write("../block", "")
    kill_at_blocked_check(world)


@scenario
def killed_testing(world: World) -> None:
    """For the second time: it was killed in T1's build, and resumed."""
    shop(world)
    world.agent_except("'T1 build 1') write_code half; hold first ;;")
    kill_at_hold(world, hold="first")
    world.settle()
    world.agent_except("'T2 tests 1') write_test; echo work > half; hold kill ;;")
    kill_at_hold(world)


@scenario
def killed_red_gate(world: World) -> None:
    shop(world)
    world.agent_except("""'T2 tests 1') honest; touch "$WORLD/block" ;;""")
    kill_at_blocked_check(world, "exec --agent claude")


@scenario
def killed_building(world: World) -> None:
    shop(world)
    world.agent_except("""
        'T2 build 1')
            write_code wrong
            echo '{"notes": "Pears bruise."}' ;;
        'T2 build 2')
            echo work > half
            hold kill ;;
    """)
    kill_at_hold(world)


@scenario
def killed_disputing(world: World) -> None:
    shop(world)
    world.agent_except(DISPUTE.format(referee="echo work > half; hold kill"))
    kill_at_hold(world)


@scenario
def killed_red_gate_after_dispute(world: World) -> None:
    shop(world)
    world.agent_except(DISPUTE.format(referee='write_test; touch "$WORLD/block"'))
    kill_at_blocked_check(world)


@scenario
def killed_green_gate(world: World) -> None:
    shop(world)
    world.agent_except("""'T2 build 1') honest; touch "$WORLD/block" ;;""")
    kill_at_blocked_check(world)


@scenario
def killed_repairing(world: World) -> None:
    shop(world, "- [ ] T1 Build apple\n  - needs: none\n- [ ] T2 Build pear\n  - needs: none\n")
    world.commit({"list": "start\n"})
    world.agent_except("""
        'T1 build 1')
            honest
            echo apple >> list ;;
        'T2 build 1')
            until git show ralph/prd:src/apple.sh > /dev/null 2>&1; do sleep 0.02; done
            honest
            echo pear >> list ;;
        'T2 repair 1')
            if [ -e "$WORLD/tried" ]; then
                echo work > half
                hold kill
            fi
            touch "$WORLD/tried" ;;
    """)
    kill_at_hold(world)


@scenario
def killed_landing(world: World) -> None:
    """The branch has yet to move."""
    supervisor, lock = hold_the_landing(world)
    os.kill(supervisor, signal.SIGSTOP)
    ref_writer = int(world.run(f"pgrep -P {supervisor} -f update-ref"))
    kill(ref_writer)
    kill(supervisor)
    lock.unlink()


@scenario
def killed_after_landing(world: World) -> None:
    """The branch has moved, and the journal does not say so."""
    supervisor, lock = hold_the_landing(world)
    # By now git has been asked, and does its part without the supervisor.
    world.run("sleep 1")
    kill(supervisor)
    lock.unlink()
    until("the branch has moved", lambda: "Build pear" in world.git("log ralph/prd"))


@scenario
def killed_replanning(world: World) -> None:
    shop(world)
    world.configure("planner = 'claude'\nattempts = 1")
    del world.env["RALPH_REPLAN"]
    world.agent_except("'T2 build 1') write_code wrong ;;")
    kill_at_hold(world, hold="planner")


@scenario
def parked(world: World) -> None:
    """T2 fails, is split by the planner, and fails again."""
    shop(world)
    world.configure("planner = 'claude'\nattempts = 2")
    del world.env["RALPH_REPLAN"]
    world.planner_answers(
        {"guidance": "Use the seed.", "first": [new_task("seed")], "question": ""}
    )
    world.agent_except("""
        'T2 build 1') write_code broken; exit 1 ;;
        'T2 build 2') write_code wrong ;;
    """)
    world.ralph("exec", status=1)


@scenario
def blocked(world: World) -> None:
    shop(world)
    world.agent_except("""
        'T2 build 1')
            echo work > half
            echo '{"blocked": "Which colour?"}' ;;
    """)
    world.ralph("exec", status=1)


@scenario
def taken_over(world: World) -> None:
    shop(world)
    world.agent_except("'T2 build 1') write_code wrong ;;")
    world.ralph("exec --attempts 1", status=1)
    worktree = world.ralph("take T2").splitlines()[0]
    world.write(f"{worktree}/src/pear.sh", "pear() { echo pear; } # by hand\n")
    world.write(f"{worktree}/half", "work\n")


@scenario
def outbox(world: World) -> None:
    """The sink is down, and comes from somebody else's settings, which the user has trusted."""
    shop(world)
    wake = "echo $PPID > $WORLD/sender.held; test -e $WORLD/up && cat >> $WORLD/woken"
    world.commit({"ralph.toml": f"wake = '{wake}'\n"}, "--author 'Other <other@example.com>'")
    world.ralph("trust")
    run = world.start("exec")
    run.wait()
    until("a process of its own tries again", lambda: world.held("sender") != run.pid)
    world.settle()
    kill(world.held("sender"))


@scenario
def inbox(world: World) -> None:
    """The supervisor is frozen when the order comes, and is then killed."""
    shop(world)
    world.agent_except("'T1 build 1') echo work > half; hold kill ;;")
    run = world.start("exec")
    agent = world.held("kill")
    run.send_signal(signal.SIGSTOP)
    world.ralph("tell T2 'Green ones'")
    kill(run.pid)
    kill(agent)


@scenario
def detached(world: World) -> None:
    """As a reboot leaves it."""
    shop(world)
    world.env["DEEPSEEK_API_KEY"] = "dummy"
    world.agent_except("'T2 build 1') echo work > half; hold kill ;;")
    world.ralph("exec --detach --wake 'cat >> $WORLD/woken'")
    agent = world.held("kill")
    for lock in ("watchdog", "lock"):
        kill(int((world.run_folder() / lock).read_text()))
    kill(agent)
    world.run('tmux -S "$TMUX_TMPDIR"/*/ralph-* kill-server || true')


@scenario
def per_test(world: World) -> None:
    """One test fails already, and another needs the variable `DB`."""
    shop(world)
    world.commit(
        {"junit.pl": JUNIT_RUNNER, "tests/broken.sh": "false\n", "tests/db.sh": 'test "$DB"\n'}
    )
    world.plan(TWO, check="perl junit.pl")
    world.env["DB"] = "shop"
    world.ralph("exec --only T1")


@scenario
def limited(world: World) -> None:
    """An outage, a fault and a usage limit. The user then loses patience, and presses Ctrl-C."""
    shop(world)
    world.agent_except("""
        'T2 build 1')
            case $(grep -c "$launch" "$WORLD/ledger") in
            1)
                echo '{"type":"result","is_error":true,"terminal_reason":"api_error",' \\
                    '"api_error_status":529,"result":"Overloaded"}' ;;
            2) echo 'Something odd' >&2 ;;
            3)
                echo work > half
                echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}'
                echo '{"type":"result","is_error":true,"result":"Limit reached"}' ;;
            esac
            exit 1 ;;
    """)
    run = world.start("exec --agent claude")
    world.journaled(event="waiting", cause="usage_limit")
    run.send_signal(signal.SIGINT)
    run.wait()


@scenario
def steered(world: World) -> None:
    """Every order, and a plan that is edited meanwhile. It is killed while paused."""
    tasks = TWO + "- [ ] T3 Build plum\n- [ ] T4 Get a permit\n  - kind: manual\n"
    shop(world, tasks)
    world.agent_except("'T1 tests 1') hold first ;;")
    run = world.start("exec --jobs 1")
    world.held("first")
    world.ralph("pause")
    world.ralph("resume")
    world.ralph("pause")
    world.ralph("skip T1")
    worktree = world.ralph("take T1").splitlines()[0]
    world.write(f"{worktree}/src/apple.sh", "apple() { echo apple; }\n")
    world.write(f"{worktree}/tests/apple.sh", ". ./src/apple.sh\napple | grep -qx apple\n")
    world.ralph("hand-back T1")
    until("T1 has landed", lambda: "T1 landed" in world.ralph("logs"))
    world.ralph("skip T2")
    world.ralph("retry T2")
    world.ralph("tell T2 'Green ones'")
    world.ralph("skip T3")
    world.plan(tasks.replace("[ ] T4", "[x] T4"))
    until("the edit is read", lambda: "2 of 4 done" in world.ralph("status"))
    kill(run.pid)


@scenario
def mending(world: World) -> None:
    """Refused for a red check, killed while mending it, and given up by the monitor."""
    shop(world)
    world.plan(TWO, check="cat tidy && sh test.sh")
    world.ralph("exec", status=2)
    world.agent_except("'M1 build 1') echo work > half; hold kill ;;")
    kill_at_hold(world, "exec --mend")
    world.ralph("monitor")
