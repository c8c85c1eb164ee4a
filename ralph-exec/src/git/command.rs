//! Starting git, and reading what it prints.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use ralph_core::text::{head, printable};
use tokio::runtime::Handle;

use crate::error::{AtPath, BestEffort, Error, Result};
use crate::os::process::{self, Captured};

/// Hooks could be an agent's code, and would run unconfined. The other settings would make a
/// worktree differ from its commit.
const NEUTRAL_SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.useReplaceRefs=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
];

/// Long enough for the first checkout of a very large repository.
const TIME_LIMIT: Duration = Duration::from_mins(15);

/// Git is started often, so `PATH` is searched once. If git is not there, starting it says so.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or("git".into()));

/// Git in one folder.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
    acts_as_user: bool,
    time_limit: Duration,
}

impl Git {
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().into(),
            env: vec![],
            settings: vec![],
            acts_as_user: false,
            time_limit: TIME_LIMIT,
        }
    }

    /// With the user's hooks and settings, for work in the user's own checkout.
    pub fn as_user(folder: impl AsRef<Path>) -> Self {
        Self {
            acts_as_user: true,
            ..Self::new(folder)
        }
    }

    pub fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// `setting` is `name=value`, and holds over any other.
    pub fn with_setting(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// What git printed, without the last newline.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.run_with_input(args, &[])
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Result<String> {
        Ok(text(&self.bytes(args, input)?))
    }

    /// What git printed, byte for byte.
    pub fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(args, input)?;
        if !output.status.success() {
            return Err(failure(args, &output));
        }
        Ok(output.stdout)
    }

    /// What each of two commands printed, which run at the same time.
    pub fn side_by_side(&self, [one, other]: [&[&str]; 2]) -> Result<[Vec<u8>; 2]> {
        std::thread::scope(|scope| {
            let other = scope.spawn(|| self.bytes(other, &[]));
            let one = self.bytes(one, &[]);
            Ok([one?, other.join().expect("running git does not panic")?])
        })
    }

    /// For a question that git answers with its exit status: what it printed, or `None` for no.
    /// A git that could not start, or was killed, has not said no.
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(args, &[])?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout))),
            Some(_) => Ok(None),
            None => Err(failure(args, &output)),
        }
    }

    /// For a command whose status 1 is an answer too, such as "no match" or "there are conflicts".
    pub fn run_allowing_status_1(&self, args: &[&str], input: &[u8]) -> Result<String> {
        let output = self.output(args, input)?;
        match output.status.code() {
            Some(0 | 1) => Ok(text(&output.stdout)),
            _ => Err(failure(args, &output)),
        }
    }

    /// The first `max_bytes` that git prints.
    pub fn run_head(&self, args: &[&str], max_bytes: usize) -> Result<String> {
        let mut child = self.spawn(args)?;
        drop(child.stdin.take());
        let stdout = child.stdout.take().expect("stdout is piped");
        let mut start = vec![];
        let (was_read, output) = std::thread::scope(|scope| {
            let _limit = self.limit_time(scope, &child);
            let was_read = stdout.take(max_bytes as u64 + 1).read_to_end(&mut start);
            (was_read, child.wait_with_output())
        });
        let output = output.at("git")?;
        // A git that had more to print dies of its closed pipe.
        if !output.status.success() && start.len() <= max_bytes {
            return Err(failure(args, &output));
        }
        was_read.at("git")?;
        Ok(head(&String::from_utf8_lossy(&start), max_bytes))
    }

    /// For a command that could wait on a person or a network. It has no terminal, so a prompt
    /// fails at once.
    pub fn run_within(&self, args: &[&str], limit: Duration) -> Result<Captured> {
        Handle::current().block_on(process::capture(self.command(args), None, limit))
    }

    fn output(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.spawn(args)?;
        std::thread::scope(|scope| {
            send_input(scope, &mut child, input);
            let _limit = self.limit_time(scope, &child);
            child.wait_with_output().at("git")
        })
    }

    /// Kills git and its filters if the answer is still held when their time is up. A git that acts
    /// as the user has the user there to stop it.
    fn limit_time<'scope>(&self, scope: &'scope Scope<'scope, '_>, child: &Child) -> Sender<()> {
        let (running, ended) = mpsc::channel();
        let (group, limit) = (Pid::from_raw(child.id().cast_signed()), self.time_limit);
        if !self.acts_as_user {
            scope.spawn(move || {
                if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                    killpg(group, Signal::SIGKILL).or_warn("end a git that ran out of time");
                }
            });
        }
        running
    }

    fn spawn(&self, args: &[&str]) -> Result<Child> {
        let mut command = self.command(args);
        if !self.acts_as_user {
            // Ctrl-C must not kill the git that is saving work.
            command.process_group(0);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().at("git")
    }

    fn command(&self, args: &[&str]) -> Command {
        tracing::trace!(folder = ?self.folder, ?args, "git");
        let mut command = Command::new(&*PROGRAM);
        process::leave_outer_git(&mut command);
        if !self.acts_as_user {
            for setting in NEUTRAL_SETTINGS {
                command.args(["-c", setting]);
            }
        }
        for setting in &self.settings {
            command.args(["-c", setting]);
        }
        command
            .args(args)
            .current_dir(&self.folder)
            .env("GIT_TERMINAL_PROMPT", "0")
            .envs(self.env.iter().cloned());
        command
    }
}

/// On a thread of its own, since git may fill its output pipe before it has read everything.
fn send_input<'scope>(scope: &'scope Scope<'scope, '_>, child: &mut Child, input: &'scope [u8]) {
    let mut stdin = child.stdin.take().expect("stdin is piped");
    if !input.is_empty() {
        // A git that stops reading has failed, and its status says so.
        scope.spawn(move || stdin.write_all(input));
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

fn failure(args: &[&str], output: &Output) -> Error {
    let said = if output.stderr.is_empty() {
        &output.stdout
    } else {
        &output.stderr
    };
    let message = match output.status.code() {
        Some(_) => printable(String::from_utf8_lossy(said).trim()),
        None => "it was killed, or ran out of time. Run the same command again".into(),
    };
    let subcommand = args.iter().find(|arg| !arg.starts_with('-'));
    Error::Git {
        command: subcommand.unwrap_or(&args[0]).to_string(),
        message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_hangs_is_ended_with_all_that_it_started() {
        let git = Git {
            time_limit: Duration::from_millis(50),
            ..Git::new("/")
        };
        let hang = ["-c", "alias.hang=!sleep 600", "hang"];
        for answer in [git.run(&hang), git.run_head(&hang, 10)] {
            let error = answer.unwrap_err().to_string();
            assert!(error.contains("ran out of time"), "{error}");
        }
    }
}
