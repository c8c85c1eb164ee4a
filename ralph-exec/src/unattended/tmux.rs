//! A tmux server for one run, on a socket of its own.
//!
//! A new session gets its server's environment and not the caller's. So the caller starts the server,
//! which then has the caller's environment without a secret passing through any file or argument.

use std::process::{Command, Stdio};

use super::Relaunch;
use crate::error::{At, Error, Result};
use crate::registry::RunRef;

const SESSION: &str = "ralph";

/// The tmux server of one run.
pub struct Tmux {
    socket: String,
}

impl Tmux {
    /// The server of `run`, whether or not it is running.
    pub fn of(run: &RunRef) -> Self {
        Self { socket: format!("ralph-{}", run.id.rsplit('-').next().unwrap_or_default()) }
    }

    /// The name of its socket, for `tmux -L`.
    pub fn socket(&self) -> &str {
        &self.socket
    }

    /// A tmux command for this server, whatever the user's own configuration and session.
    pub fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-L", &self.socket, "-f", "/dev/null", "-u"]).env_remove("TMUX");
        command
    }

    fn run(&self, mut command: Command, args: &[&str]) -> Result<String> {
        // tmux ends a command at an argument that ends in a semicolon.
        let escaped = args.iter().map(|arg| {
            arg.strip_suffix(';')
                .filter(|_| *arg != ";")
                .map_or(arg.to_string(), |start| format!("{start}\\;"))
        });
        let output = command.args(escaped).stdin(Stdio::null()).output().at("tmux")?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        Err(Error::unready(
            format!("tmux failed: {}", String::from_utf8_lossy(&output.stderr).trim()),
            "Run without `--detach`",
        ))
    }

    /// The names of its windows. There are none if it is not running.
    pub fn windows(&self) -> Vec<String> {
        let names = self
            .run(self.command(), &["list-windows", "-t", SESSION, "-F", "#{window_name}"])
            .unwrap_or_default();
        names.lines().map(String::from).collect()
    }

    /// Starts the server with a first window, in place of any earlier one. `args` are for the relaunch's program.
    pub fn start(&self, relaunch: &Relaunch, window: &str, args: &[&str]) -> Result<()> {
        which::which("tmux")
            .map_err(|_| Error::unready("tmux is not on PATH", "Install it, or run without `--detach`"))?;
        self.stop();
        let program = relaunch.program.to_string_lossy();
        let args =
            [&["new-session", "-d", "-s", SESSION, "-x", "120", "-y", "40", "-n", window, &program], args]
                .concat();
        let start = || {
            let mut command = self.command();
            command.current_dir(relaunch.nearest_folder()).envs(&relaunch.env);
            self.run(command, &args)
        };
        // A server that is shutting down still answers for an instant.
        start().or_else(|_| start()).or_else(|_| start()).map(drop)
    }

    /// Opens a window that runs the relaunch's program with `args`; with `select`, as the one that is shown.
    pub fn open(&self, relaunch: &Relaunch, window: &str, args: &[&str], select: bool) -> Result<()> {
        let (program, target) = (relaunch.program.to_string_lossy(), format!("{SESSION}:"));
        let placing: &[&str] = if select { &[] } else { &["-d"] };
        self.run(
            self.command(),
            &[&["new-window", "-t", &target, "-n", window], placing, &[&program], args].concat(),
        )
        .map(drop)
    }

    /// Closes a window.
    pub fn close(&self, window: &str) {
        _ = self.run(self.command(), &["kill-window", "-t", &format!("{SESSION}:={window}")]);
    }

    /// Lets the server end as soon as nobody is looking at it.
    pub fn release(&self) {
        _ = self.run(self.command(), &["set-option", "-g", "exit-unattached", "on"]);
    }

    fn stop(&self) {
        _ = self.run(self.command(), &["kill-server"]);
    }
}
