//! One running program, with all its descendants.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::command::detach;
use super::lines::Lines;
use super::mark::{ProcessMark, signal_all};
use crate::error::{AtPath, Result};

const TERM_GRACE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// How long output is still read after the processes are gone. Something unseen may hold the pipe.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub enum Output {
    Stdout(String),
    Stderr(String),
    /// The exit status, or 128 and the signal. All output has been read, and no descendant is left.
    Exit(i32),
}

/// A program's standard input. Dropping it ends that input.
pub struct Input(mpsc::UnboundedSender<String>);

impl Input {
    pub fn send(&self, text: String) {
        if self.0.send(text).is_err() {
            tracing::debug!("the program reads its input no more");
        }
    }
}

#[derive(Clone, Copy)]
pub enum Streams {
    Apart,
    /// Both arrive in order, as standard output.
    Merged,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// It has exited, and its descendants are being ended.
    Exited {
        code: i32,
    },
    /// They are gone too, and what is left in the pipes is being read.
    Draining {
        code: i32,
        until: Instant,
    },
}

/// Dropping it kills the program and its descendants.
pub struct Process {
    child: tokio::process::Child,
    pub(super) pid: Pid,
    mark: Option<ProcessMark>,
    stdout: Lines,
    stderr: Lines,
    phase: Phase,
    /// Held open, if it is tethered.
    stdin: Option<ChildStdin>,
}

impl Process {
    /// Without a mark, whatever the command leaves running in the background is left alone.
    pub fn start(
        command: Command,
        input: Option<String>,
        mark: Option<ProcessMark>,
        streams: Streams,
    ) -> Result<Self> {
        let mut process = Self::start_tethered(command, mark, streams)?;
        process.open_input().send(input.unwrap_or_default());
        Ok(process)
    }

    /// Its input ends only when this is dropped or Ralph dies, so it can tell when to end too.
    pub fn start_tethered(
        mut command: Command,
        mark: Option<ProcessMark>,
        streams: Streams,
    ) -> Result<Self> {
        let program = command.get_program().to_owned();
        let (stdout, stdout_writer) = io::pipe().at(&program)?;
        let (stderr, stderr_writer) = io::pipe().at(&program)?;
        match streams {
            Streams::Apart => command.stderr(stderr_writer),
            Streams::Merged => command.stderr(stdout_writer.try_clone().at(&program)?),
        };
        command.stdout(stdout_writer).stdin(Stdio::piped());
        detach(&mut command);
        if let Some(mark) = mark {
            mark.put_on(&mut command);
        }

        let mut child = tokio::process::Command::from(command)
            .spawn()
            .at(&program)?;
        let pid = child.id().expect("the child has not been waited for");
        // Its arguments are not traced, since those of a wake command may be secret.
        tracing::debug!(?program, pid, "started");
        let pid = Pid::from_raw(pid.cast_signed());
        if let Some(mark) = mark {
            mark.note_leader(pid);
        }
        Ok(Self {
            stdin: child.stdin.take(),
            child,
            pid,
            mark,
            stdout: Lines::new(stdout).at(&program)?,
            stderr: Lines::new(stderr).at(&program)?,
            phase: Phase::Running,
        })
    }

    /// Its standard input, which is written in the background.
    pub fn open_input(&mut self) -> Input {
        let (sender, mut texts) = mpsc::unbounded_channel::<String>();
        if let Some(mut stdin) = self.stdin.take() {
            tokio::spawn(async move {
                while let Some(text) = texts.recv().await {
                    // A program need not read its input, so a broken pipe is no fault.
                    if stdin.write_all(text.as_bytes()).await.is_err() {
                        return;
                    }
                }
            });
        }
        Input(sender)
    }

    /// For a program whose lines are messages, which may hold whole files and are of no use if cut.
    pub fn allow_long_lines(&mut self) {
        self.stdout.max_bytes = MAX_MESSAGE_BYTES;
    }

    /// The next line, or the exit. Safe to cancel.
    pub async fn next(&mut self) -> Output {
        loop {
            match self.phase {
                Phase::Running => tokio::select! {
                    Some(line) = next_line(&mut self.stdout, &mut self.stderr) => return line,
                    status = self.child.wait() => {
                        let code = exit_code(status);
                        tracing::debug!(pid = self.pid.as_raw(), code, "exited");
                        self.phase = Phase::Exited { code };
                    }
                },
                Phase::Exited { code } => {
                    self.end_descendants().await;
                    let until = Instant::now() + DRAIN_TIME;
                    self.phase = Phase::Draining { code, until };
                }
                Phase::Draining { code, until } => {
                    let line = tokio::select! {
                        line = next_line(&mut self.stdout, &mut self.stderr) => line,
                        () = sleep_until(until) => None,
                    };
                    return line.unwrap_or(Output::Exit(code));
                }
            }
        }
    }

    /// Asks the process and its descendants to end, then makes them. `hear` gets what they still
    /// print.
    pub async fn stop(mut self, mut hear: impl FnMut(Output)) {
        self.signal(Signal::SIGTERM);
        let read = async {
            while let line @ (Output::Stdout(_) | Output::Stderr(_)) = self.next().await {
                hear(line);
            }
        };
        if timeout(TERM_GRACE, read).await.is_err() {
            tracing::debug!(pid = self.pid.as_raw(), "killed, as it ignored SIGTERM");
        }
    }

    /// CPU time used by the commands that the process started, living or ended.
    pub fn descendants_cpu_time(&self) -> Duration {
        match self.mark {
            Some(mark) => mark.cpu_time(self.pid),
            None => Duration::ZERO,
        }
    }

    /// Says whether any marked process was there to get the signal.
    fn signal(&self, signal: Signal) -> bool {
        // Once the process has been waited for, its id may be another's.
        if matches!(self.phase, Phase::Running)
            && let Err(error) = killpg(self.pid, signal)
        {
            tracing::debug!(pid = self.pid.as_raw(), %error, "its group is gone");
        }
        self.mark
            .is_some_and(|mark| signal_all(mark.members(), signal))
    }

    async fn end_descendants(&self) {
        let Some(mark) = self.mark else {
            return;
        };
        if !self.signal(Signal::SIGTERM) {
            return;
        }
        let began = Instant::now();
        while !mark.members().is_empty() {
            if began.elapsed() >= TERM_GRACE {
                mark.kill_members();
                return;
            }
            // The pauses start short, as what is left is most often a sandbox that is just ending.
            sleep(began.elapsed().min(LONGEST_PAUSE)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Draining { .. }) {
            self.signal(Signal::SIGKILL);
            if let Some(mark) = self.mark {
                mark.kill_members();
            }
        }
        if let Some(mark) = self.mark {
            mark.forget_leader();
        }
    }
}

/// `None` once both pipes are closed.
async fn next_line(stdout: &mut Lines, stderr: &mut Lines) -> Option<Output> {
    tokio::select! {
        Some(line) = stdout.next() => Some(Output::Stdout(line)),
        Some(line) = stderr.next() => Some(Output::Stderr(line)),
        else => None,
    }
}

/// A status that cannot be had counts as a failure.
fn exit_code(status: io::Result<ExitStatus>) -> i32 {
    let Ok(status) = status else {
        return 1;
    };
    match (status.code(), status.signal()) {
        (Some(code), _) => code,
        (None, Some(signal)) => 128 + signal,
        (None, None) => 1,
    }
}
