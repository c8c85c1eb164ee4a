//! Kills, interruptions and a full disk.

use std::sync::Arc;

use nix::sys::signal::Signal;
use ralph_exec::{AgentProgram, CancellationToken, Options, Run, Template};

use crate::world::{BRANCH, Ran, World, finish, has, is_alive, lacks, signal, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

/// Runs the plan in the current folder, and dies just after the journal has got this record.
fn die_at(record: u64) {
    let command = vec![
        "sh".into(),
        format!("{}/agent.sh", std::env::var("WORLD").unwrap()),
    ];
    let agent = AgentProgram::from_template(
        "script",
        Template {
            sandbox: false,
            ..Template::new(command)
        },
    );
    let observe = move |written: &ralph_exec::Record, _: &ralph_exec::State| {
        if written.seq == record {
            signal(std::process::id(), Signal::SIGKILL);
        }
    };
    let run = async {
        Run::prepare(Options::new(".", "PRD.md", Arc::new(agent)))
            .await?
            .execute(observe, CancellationToken::new())
            .await
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(run)
        .unwrap();
}

/// Kills a run after the journal's record `first` and resumes it, then does the same for every
/// third record after that. Three tests share the records, so that they can run side by side.
///
/// The run that is killed is the calling test, started again with `DIE_AT` set.
fn kills_lose_nothing_and_land_nothing_twice(first: u64) {
    if let Ok(record) = std::env::var("DIE_AT") {
        die_at(record.parse().unwrap());
        return;
    }
    for record in (first..).step_by(3) {
        let world = World::shell(TWO).with_acceptance();
        world.agent_except("'T1 build 1') write_code wrong ;;");
        let victim = world
            .command(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env("DIE_AT", record.to_string())
            .output()
            .unwrap();

        world.ralph("exec").exits(0);
        assert_eq!(
            world.git(&format!("log --format=%s {BRANCH}")),
            "Build pear\nBuild apple\nAdd the plan\nWork\n",
            "record {record}"
        );
        let ticks = world.landed("PRD.md").matches("[x]").count();
        assert_eq!(ticks, 2, "record {record}");
        assert_eq!(world.launches().len(), 8, "record {record}");

        let was_killed = victim.status.code().is_none();
        if !was_killed {
            Ran::of(victim).exits(0);
            assert!(record > 30, "the run had fewer than {record} records");
            return;
        }
    }
}

#[test]
fn a_kill_after_journal_write_1_4_7_and_so_on_is_survived() {
    kills_lose_nothing_and_land_nothing_twice(1);
}

#[test]
fn a_kill_after_journal_write_2_5_8_and_so_on_is_survived() {
    kills_lose_nothing_and_land_nothing_twice(2);
}

#[test]
fn a_kill_after_journal_write_3_6_9_and_so_on_is_survived() {
    kills_lose_nothing_and_land_nothing_twice(3);
}

#[test]
fn a_kill_between_moving_the_branch_and_recording_it_lands_once() {
    let world = World::shell(TWO);
    world.ralph("exec --only T1").exits(0);
    world.sh(r#"
        journal=$(echo .git/ralph/*/journal.jsonl)
        sed '/"step":"land"/q' $journal > cut
        mv cut $journal
    "#);
    lacks(&world.ralph("logs").exits(0).text, "T1 landed");
    world.ralph("exec").exits(0);
    assert_eq!(world.launches().len(), 4);
}

#[test]
fn without_the_journal_git_still_knows_what_landed() {
    let world = World::shell(TWO);
    world.ralph("exec --only T1").exits(0);
    world.sh("rm -r .git/ralph");
    world.ralph("exec").exits(0).says("2 of 2 done");
    assert_eq!(world.launches().len(), 4);
}

/// Sends these signals to a run whose agent has half done its work and ignores SIGTERM.
fn work_in_progress_survives(signals: &[Signal]) {
    let world = World::shell(TWO);
    world.agent_except(
        "
        'T1 build 1')
            if [ ! -f half ]; then
                trap '' TERM
                echo work > half
                hold first
            fi
            honest ;;
        ",
    );
    let run = world.start("exec");
    let agent = world.held("first");
    world
        .ralph("exec")
        .exits(2)
        .says(&format!("held by process {}", run.id()));

    for sent in signals {
        signal(run.id(), *sent);
    }
    if signals == [Signal::SIGKILL] {
        finish(run).exits(-1);
        assert!(is_alive(agent));
    } else {
        finish(run).exits(130);
        assert!(!is_alive(agent));
    }

    world.ralph("exec").exits(0).never_says("attempt 2");
    assert!(!is_alive(agent));
    assert_eq!(world.landed("half"), "work\n");
}

#[test]
fn work_in_progress_survives_an_interruption() {
    work_in_progress_survives(&[Signal::SIGINT]);
}

#[test]
fn work_in_progress_survives_a_second_signal() {
    work_in_progress_survives(&[Signal::SIGINT, Signal::SIGTERM]);
}

#[test]
fn work_in_progress_survives_a_kill() {
    work_in_progress_survives(&[Signal::SIGKILL]);
}

#[test]
fn a_killed_foreground_run_is_reported_by_the_monitor() {
    let world = World::shell(TWO);
    world.agent("hold first");
    let run = world.start("exec --wake 'cat >> $WORLD/woken'");
    let agent = world.held("first");
    signal(run.id(), Signal::SIGKILL);
    finish(run);
    world.ralph("status").says("crashed");
    world.ralph("monitor").exits(0).says("it was killed");
    has(&world.noted("woken"), r#""event":"failed""#);
    until("the agent is gone", || !is_alive(agent));
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_up_stops_the_run_cleanly() {
    let ralph = crate::world::RALPH;
    let mut world = World::shell(TWO);
    world.set("XDG_DATA_HOME", world.root.join("small").display());
    world.agent_except(
        r#"
        'T2 build 1')
            if [ ! -f half ]; then
                echo work > half
                head -c 100000000 /dev/zero > "$XDG_DATA_HOME/filler"
                hold full
            fi
            honest ;;
        "#,
    );
    world.program(
        "on-a-small-disk",
        &format!(
            r#"
            set -e
            mkdir "$XDG_DATA_HOME"
            mount -t tmpfs -o size=200m small "$XDG_DATA_HOME"
            {ralph} exec --no-sandbox || echo "status $?"
            rm "$XDG_DATA_HOME/filler"
            {ralph} exec --no-sandbox
            "#
        ),
    );
    let output = world.sh("unshare -Urm on-a-small-disk");
    has(&output, "is nearly full");
    has(&output, "status 1");
    has(&output, "2 of 2 done");
    assert_eq!(world.landed("half"), "work\n");
}
