//! Starting programs, reading them in bounded memory, and leaving none of their descendants alive.

mod lines;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

#[cfg(target_os = "linux")]
use linux as platform;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
#[cfg(not(target_os = "linux"))]
use portable as platform;
use ralph_core::text::{one_line, stable_hash, tail};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::error::{At, Result};
use lines::Lines;

const TERM_GRACE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// How long output is still read after the processes are gone, in case something unseen holds the pipe.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// A number that every descendant of a process inherits, even in a session of its own.
/// The high bits name the run, so that its orphans can be found after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark(u64);

impl Mark {
    const SERIAL_BITS: u32 = 24;

    /// A new mark within `run`.
    pub fn next(run: &str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(
            (Self::of_run(run) << Self::SERIAL_BITS)
                | (NEXT.fetch_add(1, Ordering::Relaxed) % (1 << Self::SERIAL_BITS)),
        )
    }

    /// A mark for a process that belongs to no run.
    pub fn unique() -> Self {
        Self::next(&format!("process {}", std::process::id()))
    }

    /// One bit is left clear, so that no mark means "unlimited".
    fn of_run(run: &str) -> u64 {
        stable_hash(run) >> (Self::SERIAL_BITS + 1)
    }

    fn members(self) -> Vec<Pid> {
        platform::marked(&|mark| mark == self.0)
    }
}

/// Kills every process that a job of this run started, and waits until they are gone.
pub(crate) fn kill_run(run: &str) {
    let own = Mark::of_run(run);
    kill_all(|| platform::marked(&|mark| mark >> Mark::SERIAL_BITS == own));
}

fn kill_all(find: impl Fn() -> Vec<Pid>) {
    // Bounded, because a process that is stuck in the kernel outlasts any signal.
    for _ in 0..400 {
        let found = find();
        if found.is_empty() {
            return;
        }
        found.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Gives a command a session of its own, so that no terminal signals it or waits on it.
#[allow(unsafe_code, reason = "the standard library has no stable `setsid`")]
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe, and the closure touches no memory.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) }
}

pub(crate) enum Next {
    Stdout(String),
    Stderr(String),
    /// The exit status, or 128 and the signal. All output has been read, and no descendant is left.
    Exit(i32),
}

pub(crate) struct Process {
    child: tokio::process::Child,
    pid: Pid,
    mark: Option<Mark>,
    stdout: Lines,
    stderr: Lines,
    exit: Option<i32>,
    /// Set once the descendants are gone too.
    drain_until: Option<Instant>,
}

impl Process {
    /// Starts `command`, whose stdin stays open until it is fed. With `merged`, both streams arrive in order as stdout.
    /// Without a mark, whatever it leaves running in the background is left alone.
    pub fn start(mut command: Command, mark: Option<Mark>, merged: bool) -> Result<Self> {
        let program = command.get_program().to_owned();
        let ((stdout, out), (stderr, err)) = (std::io::pipe().at(&program)?, std::io::pipe().at(&program)?);
        command.stderr(if merged { out.try_clone().at(&program)? } else { err }).stdout(out);
        detach(command.stdin(Stdio::piped()));
        mark.inspect(|mark| platform::mark(&mut command, mark.0));
        let child = tokio::process::Command::from(command).spawn().at(&program)?;

        let pid = Pid::from_raw(child.id().expect("the child has not been waited for").cast_signed());
        Ok(Self {
            child,
            pid,
            mark,
            stdout: Lines::new(stdout).at(&program)?,
            stderr: Lines::new(stderr).at(&program)?,
            exit: None,
            drain_until: None,
        })
    }

    /// Writes `input` to its stdin, and closes that.
    pub fn feed(mut self, input: String) -> Self {
        if let Some(mut stdin) = self.child.stdin.take() {
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        }
        self
    }

    /// The next line or the exit. Safe to cancel.
    pub async fn next(&mut self) -> Next {
        loop {
            if let Some(code) = self.exit {
                if self.drain_until.is_none() {
                    self.sweep().await;
                    self.drain_until = Some(Instant::now() + DRAIN_TIME);
                }
                if !self.stdout.is_open() && !self.stderr.is_open() {
                    return Next::Exit(code);
                }
            }
            tokio::select! {
                line = self.stdout.next(), if self.stdout.is_open() => if let Some(line) = line { return Next::Stdout(line) },
                line = self.stderr.next(), if self.stderr.is_open() => if let Some(line) = line { return Next::Stderr(line) },
                status = self.child.wait(), if self.exit.is_none() => {
                    self.exit = Some(status.ok().and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))).unwrap_or(1));
                }
                () = sleep_until(self.drain_until.unwrap_or_else(Instant::now)), if self.drain_until.is_some() => {
                    return Next::Exit(self.exit.unwrap_or(1));
                }
            }
        }
    }

    /// Asks the process and its descendants to end, then makes them. `last` gets what they still print.
    pub async fn stop(mut self, mut last: impl FnMut(Next)) {
        self.signal(Signal::SIGTERM);
        let read = async {
            while let line @ (Next::Stdout(_) | Next::Stderr(_)) = self.next().await {
                last(line);
            }
        };
        _ = timeout(TERM_GRACE, read).await;
    }

    /// CPU time used by the commands that the process started, living or ended.
    pub fn descendants_cpu(&self) -> Duration {
        platform::cpu(&self.members(), self.pid)
    }

    fn members(&self) -> Vec<Pid> {
        self.mark.map(Mark::members).unwrap_or_default()
    }

    fn signal(&self, signal: Signal) -> bool {
        if self.exit.is_none() {
            _ = killpg(self.pid, signal);
        }
        self.members().into_iter().filter(|pid| kill(*pid, signal).is_ok()).count() > 0
    }

    async fn sweep(&mut self) {
        if !self.signal(Signal::SIGTERM) {
            return;
        }
        let began = Instant::now();
        while !self.members().is_empty() {
            if began.elapsed() >= TERM_GRACE {
                return kill_all(|| self.members());
            }
            // The pauses start short, because what is left is most often a sandbox in its last millisecond.
            sleep(began.elapsed().min(LONGEST_PAUSE)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.drain_until.is_none() {
            self.signal(Signal::SIGKILL);
            kill_all(|| self.members());
        }
    }
}

/// What a short command printed.
pub(crate) struct Captured {
    /// `None` if it ran out of time.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Why it failed, on one line.
    pub fn complaint(&self) -> String {
        let said =
            one_line(&tail(if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr }, 400));
        match self.code {
            None => "it ran out of time".into(),
            Some(code) if said.is_empty() => format!("exit status {code}"),
            Some(_) => said,
        }
    }
}

/// Runs a command to its end or to `limit`, and keeps the end of what it prints.
pub(crate) async fn capture(command: Command, input: Option<String>, limit: Duration) -> Result<Captured> {
    let mut process = Process::start(command, None, false)?.feed(input.unwrap_or_default());
    let (mut stdout, mut stderr) = (Tail::new(16_000), Tail::new(16_000));
    let read = async {
        loop {
            match process.next().await {
                Next::Stdout(line) => stdout.push(&line),
                Next::Stderr(line) => stderr.push(&line),
                Next::Exit(code) => return code,
            }
        }
    };
    let code = timeout(limit, read).await.ok();
    Ok(Captured { code, stdout: stdout.text(), stderr: stderr.text() })
}

/// The last lines of a stream, within a size.
pub(crate) struct Tail {
    text: String,
    bytes: usize,
}

impl Tail {
    pub fn new(bytes: usize) -> Self {
        Self { text: String::new(), bytes }
    }

    pub fn push(&mut self, line: &str) {
        self.text += &tail(line, self.bytes);
        self.text.push('\n');
        if self.text.len() > 4 * self.bytes {
            self.text = tail(&self.text, self.bytes);
        }
    }

    pub fn text(&self) -> String {
        ralph_core::text::printable(&tail(&self.text, self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn a_descendant_that_hides_and_ignores_sigterm_is_ended() {
        let script = "env -i perl -MPOSIX -e 'exit if fork; setsid; $SIG{TERM} = q(IGNORE); $| = 1; print qq(up\\n); sleep 99'; sleep 99";
        let mark = Mark::unique();
        let mut process = Process::start(shell(script), Some(mark), true).unwrap();
        assert!(matches!(process.next().await, Next::Stdout(line) if line == "up"));
        assert!(mark.members().len() >= 2);
        process.stop(drop).await;
        assert_eq!(mark.members(), []);
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_process_that_outlives_its_first_thread_is_found() {
        let program = "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[99]).start(); ctypes.CDLL(None).pthread_exit(0)";
        let mark = Mark::unique();
        let process =
            Process::start(shell(&format!("exec python3 -c '{program}'")), Some(mark), true).unwrap();
        while !std::fs::read_to_string(format!("/proc/{}/stat", process.pid)).unwrap().contains(") Z") {
            tokio::task::yield_now().await;
        }
        assert_eq!(mark.members(), [process.pid]);
    }

    #[tokio::test]
    async fn the_portable_search_finds_a_marked_process() {
        let (mut command, mark) = (shell("echo up; exec sleep 99"), Mark::unique());
        portable::mark(&mut command, mark.0);
        let mut process = Process::start(command, None, true).unwrap();
        process.next().await;
        while portable::marked(&|found| found == mark.0) != [process.pid] {
            tokio::task::yield_now().await;
        }
        assert_eq!(portable::cpu(&[process.pid], process.pid), Duration::ZERO);
    }

    #[tokio::test]
    async fn an_endless_line_is_cut() {
        let mut process =
            Process::start(shell("head -c 9000000 /dev/zero; echo; echo end"), None, true).unwrap();
        assert!(matches!(process.next().await, Next::Stdout(line) if line.len() == lines::MAX_LINE));
        assert!(matches!(process.next().await, Next::Stdout(line) if line == "end"));
    }
}
