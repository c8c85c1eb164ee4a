//! Running with nobody there: a tmux session of the run's own, and a watchdog over its supervisor.

mod tmux;
mod watchdog;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

pub use tmux::Tmux;
pub use watchdog::{Health, watch_over};

use crate::error::{At, Result};
use crate::registry::{RunRef, read_json, write_json};
use crate::run::Run;

/// How to start a run's supervisor again. It is kept on disk, so it holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relaunch {
    /// The program, which must run the run in the foreground.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working folder.
    pub folder: PathBuf,
    /// The variables that choose its tools and settings, and that lead to the network and the desktop.
    pub env: BTreeMap<String, String>,
    /// The names of the secret variables that it was started with.
    pub keys: Vec<String>,
    /// Whether it runs under a watchdog, which may bring it back.
    pub is_detached: bool,
}

impl Relaunch {
    /// This program with `args`, in the present folder and with what `run` needs of the present environment.
    pub fn here(run: &Run, args: Vec<String>, is_detached: bool) -> Result<Self> {
        let secrets = crate::sandbox::secret_variables();
        let chooses = ralph_core::regex!(
            r"(?x) ^( RALPH_.* | PATH | LANG | (CARGO|RUSTUP|CODEX|JAVA|XDG_DATA|XDG_CONFIG)_HOME | CLAUDE_CONFIG_DIR
                | (ANTHROPIC|OPENAI)_BASE_URL | (?i-u:(https?|all|no)_proxy) | SSL_CERT_(FILE|DIR) | NODE_EXTRA_CA_CERTS
                | TMUX_TMPDIR | DBUS_SESSION_BUS_ADDRESS )$"
        );
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let (env, keys): (BTreeMap<_, _>, _) = variables
            .filter(|(name, _)| {
                chooses.is_match(name) || (secrets.contains(name) && run.options().may_need(name))
            })
            .partition(|(name, value)| {
                let has_password =
                    ralph_core::regex!("(?i-u)_(url|proxy)$").is_match(name) && value.contains('@');
                !secrets.contains(name) && !has_password
            });
        let (program, folder) =
            (std::env::current_exe().at("this program")?, std::env::current_dir().at(".")?);
        Ok(Self { program, args, folder, env, keys: keys.into_keys().collect(), is_detached })
    }

    /// The one that `run` was last started with.
    pub fn of(run: &RunRef) -> Option<Self> {
        read_json(&run.folder.join("relaunch.json"))
    }

    /// Keeps it for `run`.
    pub fn save(&self, run: &RunRef) -> Result<()> {
        write_json(&run.folder.join("relaunch.json"), self)
    }

    /// The secret variables that it was started with and this process lacks.
    pub fn missing_keys(&self) -> Vec<&str> {
        self.keys.iter().map(String::as_str).filter(|name| std::env::var_os(name).is_none()).collect()
    }

    /// Its program with other arguments, in its folder and environment.
    pub fn command(&self, args: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(self.nearest_folder()).envs(&self.env).stdin(Stdio::null());
        command
    }

    /// A change of branch can take a subfolder away.
    fn nearest_folder(&self) -> &Path {
        self.folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&self.folder)
    }

    /// Starts [`command`](Self::command) so that it outlives this process and its terminal.
    pub fn spawn_detached(&self, args: &[impl AsRef<std::ffi::OsStr>]) -> Result<()> {
        crate::process::detach(self.command(args).stdout(Stdio::null()).stderr(Stdio::null()))
            .spawn()
            .map(drop)
            .at(&self.program)
    }
}
