//! Kills, interruptions and a full disk.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use nix::sys::signal::Signal;
use ralph_exec::{AgentProgram, CancellationToken, Options, Run, Template};

use crate::world::{BRANCH, RALPH, World, finish, has, is_alive, signal, until};

const TWO: &str = "- [ ] T1 Build apple\n- [ ] T2 Build pear\n";

/// Runs the plan in the current folder, and dies just after the journal has got this record.
fn die_at(record: u64) {
    let command = vec!["sh".into(), format!("{}/agent.sh", std::env::var("WORLD").unwrap())];
    let agent = AgentProgram::from_template("script", Template { command, writable: vec![], sandbox: false });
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
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run).unwrap();
}

#[test]
fn a_kill_after_any_journal_write_loses_nothing_and_lands_nothing_twice() {
    if let Ok(record) = std::env::var("DIE_AT") {
        return die_at(record.parse().unwrap());
    }
    for record in 1.. {
        let world = World::shell(TWO);
        world.agent_except("'T1 build 1') write_code wrong ;;");
        let mut victim = world.command(std::env::current_exe().unwrap());
        let status = victim
            .args(["--exact", std::thread::current().name().unwrap()])
            .env("DIE_AT", record.to_string())
            .output()
            .unwrap()
            .status;
        world.ralph("exec").exits(0);
        assert_eq!(
            world.git(&format!("log --format=%s {BRANCH}")),
            "Build pear\nBuild apple\nAdd the plan\nWork\n",
            "record {record}"
        );
        assert_eq!(
            (world.landed("PRD.md").matches("[x]").count(), world.launches().len()),
            (2, 5),
            "record {record}"
        );
        if status.signal().is_none() {
            return assert!(status.success() && record > 30);
        }
    }
}

#[test]
fn a_kill_between_moving_the_branch_and_recording_it_lands_once() {
    let world = World::shell(TWO);
    world.ralph("exec --only T1").exits(0);
    world.sh("journal=$(echo .git/ralph/*/journal.jsonl); sed '/\"step\":\"land\"/q' $journal > cut; mv cut $journal");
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

#[test]
fn work_in_progress_survives_each_way_of_stopping() {
    for (signals, code) in
        [(&[Signal::SIGINT][..], 130), (&[Signal::SIGINT, Signal::SIGTERM], 130), (&[Signal::SIGKILL], -1)]
    {
        let world = World::shell(TWO);
        world.agent_except(
            "'T1 build 1') [ -f half ] || { trap '' TERM; echo work > half; hold first; }; honest ;;",
        );
        let run = world.start("exec");
        let agent = world.held("first");
        world.ralph("exec").exits(2).says(&format!("held by process {}", run.id()));
        signals.iter().for_each(|sent| signal(run.id(), *sent));
        finish(run).exits(code);
        assert_eq!(is_alive(agent), code == -1);
        world.ralph("exec").exits(0).never_says("attempt 2");
        assert!(!is_alive(agent));
        assert_eq!(world.landed("half"), "work\n");
    }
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
    let world = World::shell(TWO);
    world.agent_except("'T2 build 1') [ -f half ] || { echo work > half; head -c 100000000 /dev/zero > \"$XDG_DATA_HOME/filler\"; hold full; }; honest ;;");
    let inside = format!(
        "mount -t tmpfs -o size=200m small \"$XDG_DATA_HOME\"; {RALPH} exec --no-sandbox || echo \"status $?\"; rm \"$XDG_DATA_HOME/filler\"; {RALPH} exec --no-sandbox"
    );
    let output = world.sh(&format!(
        "export XDG_DATA_HOME=\"$WORLD/small\"; mkdir \"$XDG_DATA_HOME\"; unshare -Urm sh -ec '{inside}'"
    ));
    ["is nearly full", "status 1", "2 of 2 done"].iter().for_each(|part| has(&output, part));
    assert_eq!(world.landed("half"), "work\n");
}
