//! A tmux server for one run, on a socket of its own.
//!
//! A new session gets its server's environment and not the caller's. So the caller starts the
//! server, which then has the caller's environment without a secret passing through any file or
//! argument.

use std::process::{Command, Stdio};

use super::relaunch::Relaunch;
use crate::error::{AtPath, Error, Result};
use crate::run::RunRef;

const SESSION: &str = "ralph";
/// A server that is shutting down still answers for an instant.
const RETRIES_TO_START: u32 = 2;

/// The tmux server of one run.
pub struct Tmux {
    socket: String,
}

impl Tmux {
    /// The server of `run`, whether or not it is running.
    pub fn of(run: &RunRef) -> Self {
        Self {
            socket: format!("ralph-{}", run.files().short_id()),
        }
    }

    /// The name of its socket, for `tmux -L`.
    pub fn socket(&self) -> &str {
        &self.socket
    }

    /// A tmux command for this server, whatever the user's own configuration and session.
    pub fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-L", &self.socket, "-f", "/dev/null", "-u"]);
        command.env_remove("TMUX");
        command
    }

    /// The names of its windows. There are none if it is not running.
    pub fn windows(&self) -> Vec<String> {
        match self.if_running(&["list-windows", "-t", SESSION, "-F", "#{window_name}"]) {
            Some(names) => names.lines().map(String::from).collect(),
            None => vec![],
        }
    }

    /// Starts the server with a first window, in place of any earlier one. `args` are for the
    /// relaunch's program.
    pub fn start(&self, relaunch: &Relaunch, window: &str, args: &[&str]) -> Result<()> {
        which::which("tmux").map_err(|_| Error::TmuxMissing)?;
        self.if_running(&["kill-server"]);
        let program = relaunch.program.to_string_lossy();
        let mut new_session = vec!["new-session", "-d", "-s", SESSION, "-x", "120", "-y", "40"];
        new_session.extend(["-n", window, &program]);
        new_session.extend(args);
        let mut retries = 0;
        loop {
            let mut command = self.command();
            command.current_dir(relaunch.nearest_folder());
            command.envs(&relaunch.env);
            match run(command, &new_session) {
                Ok(_) => return Ok(()),
                Err(_) if retries < RETRIES_TO_START => retries += 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// Opens a window that runs the relaunch's program with `args`; with `select`, as the one that
    /// is shown.
    pub fn open(
        &self,
        relaunch: &Relaunch,
        window: &str,
        args: &[&str],
        select: bool,
    ) -> Result<()> {
        let program = relaunch.program.to_string_lossy();
        let session = format!("{SESSION}:");
        let mut new_window = vec!["new-window", "-t", &session, "-n", window];
        if !select {
            new_window.push("-d");
        }
        new_window.push(&program);
        new_window.extend(args);
        run(self.command(), &new_window)?;
        Ok(())
    }

    /// Closes a window, if it is open.
    pub fn close(&self, window: &str) {
        self.if_running(&["kill-window", "-t", &format!("{SESSION}:={window}")]);
    }

    /// Lets the server end as soon as nobody is looking at it.
    pub fn release(&self) {
        self.if_running(&["set-option", "-g", "exit-unattached", "on"]);
    }

    /// A run outlives its server, so a command that finds none has not failed.
    fn if_running(&self, args: &[&str]) -> Option<String> {
        match run(self.command(), args) {
            Ok(printed) => Some(printed),
            Err(error) => {
                tracing::debug!(%error, ?args, "tmux did nothing");
                None
            }
        }
    }
}

fn run(mut command: Command, args: &[&str]) -> Result<String> {
    for arg in args {
        // tmux ends a command at an argument that ends in a semicolon.
        match arg.strip_suffix(';') {
            Some(start) if !start.is_empty() => command.arg(format!("{start}\\;")),
            _ => command.arg(arg),
        };
    }
    let output = command.stdin(Stdio::null()).output().at("tmux")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::TmuxFailed(said.trim().into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
