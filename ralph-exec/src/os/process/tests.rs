//! With real processes.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use super::child::{Output, Process, Streams};
use super::lines::MAX_LINE_BYTES;
use super::mark::ProcessMark;
use super::portable;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn start(command: Command, mark: Option<ProcessMark>) -> Process {
    Process::start(command, None, mark, Streams::Merged).unwrap()
}

async fn next_line(process: &mut Process) -> String {
    match process.next().await {
        Output::Stdout(line) | Output::Stderr(line) => line,
        Output::Exit(code) => panic!("it exited with {code}"),
    }
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 60, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_descendant_that_hides_and_ignores_sigterm_is_ended() {
    let script = r"
        env -i perl -MPOSIX -e '
            exit if fork; setsid; $SIG{TERM} = q(IGNORE); $| = 1; print qq(up\n); sleep 99'
        sleep 99";
    let mark = ProcessMark::outside_any_run();
    let mut process = start(shell(script), Some(mark));
    assert_eq!(next_line(&mut process).await, "up");
    assert!(mark.members().len() >= 2);
    process.stop(|_| {}).await;
    assert_eq!(mark.members(), []);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_process_that_outlives_its_first_thread_is_found() {
    let script = "exec python3 -c '
import ctypes, threading, time
threading.Thread(target=time.sleep, args=[99]).start()
ctypes.CDLL(None).pthread_exit(0)'";
    let mark = ProcessMark::outside_any_run();
    let process = start(shell(script), Some(mark));
    let watched = procfs::process::Process::new(process.pid.as_raw()).unwrap();
    until("it shows as a zombie", || {
        watched.stat().unwrap().state == 'Z'
    })
    .await;
    assert_eq!(mark.members(), [process.pid]);
}

#[tokio::test]
async fn the_portable_search_finds_a_marked_process() {
    let mark = ProcessMark::outside_any_run();
    let mut command = shell("exec sleep 99");
    portable::mark(&mut command, mark.0);
    let process = start(command, None);
    until("it is found", || {
        portable::marked(&|found| found == mark.0) == [process.pid]
    })
    .await;
}

#[tokio::test]
async fn the_portable_search_finds_a_process_that_shows_no_mark() {
    let mark = ProcessMark::outside_any_run();
    let mut process = start(shell("sleep 99 & echo $!; wait"), None);
    let child = Pid::from_raw(next_line(&mut process).await.parse().unwrap());
    portable::note_leader(mark.0, process.pid);
    assert!(portable::marked(&|found| found == mark.0).contains(&child));
    portable::forget_leader(mark.0);
    assert_eq!(portable::marked(&|found| found == mark.0), []);
}

#[tokio::test]
async fn cpu_time_counts_a_busy_descendant_but_not_the_root() {
    let burn = "perl -e '$| = 1; 1 until (times)[0] + (times)[1] > 0.3; print qq($$\\n); sleep 99'";
    let least = Duration::from_millis(250);

    let mark = ProcessMark::outside_any_run();
    let mut parent = start(shell(&format!("{burn}; true")), Some(mark));
    let busy = Pid::from_raw(next_line(&mut parent).await.parse().unwrap());
    assert!(parent.descendants_cpu_time() >= least);
    assert!(portable::cpu_time(&[parent.pid, busy], parent.pid) >= least);

    let mark = ProcessMark::outside_any_run();
    let mut root = start(shell(&format!("exec {burn}")), Some(mark));
    next_line(&mut root).await;
    assert!(root.descendants_cpu_time() < least);
    assert!(portable::cpu_time(&[root.pid], root.pid) < least);
}

#[tokio::test]
async fn an_endless_line_is_cut() {
    let mut process = start(shell("head -c 9000000 /dev/zero; echo; echo end"), None);
    assert_eq!(next_line(&mut process).await.len(), MAX_LINE_BYTES);
    assert_eq!(next_line(&mut process).await, "end");
}
