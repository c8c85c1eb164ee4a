//! How to start a run's supervisor again.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ralph_core::{ecosystem, regex};
use serde::{Deserialize, Serialize};

use crate::agent::secret_variables;
use crate::error::{AtPath, Result};
use crate::os::files::{read_json, write_json};
use crate::os::process;
use crate::os::sandbox::{matches_any, own_variables};
use crate::run::{Run, RunRef};

/// How to start a run's supervisor again. It is kept on disk, so it holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relaunch {
    /// The program, which must run the run in the foreground.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working folder.
    pub folder: PathBuf,
    /// The variables that choose its tools and settings, and that lead to the network and the
    /// desktop.
    pub env: BTreeMap<String, String>,
    /// The names of the secret variables that it was started with.
    pub keys: Vec<String>,
    /// Whether it runs under a watchdog, which may bring it back.
    pub is_detached: bool,
}

impl Relaunch {
    /// This program with `args`, in the present folder and with what `run` needs of the present
    /// environment.
    pub fn here(run: &Run, args: Vec<String>, is_detached: bool) -> Result<Self> {
        let mut relaunch = Self {
            program: env::current_exe().at("this program")?,
            args,
            folder: env::current_dir().at(".")?,
            env: BTreeMap::new(),
            keys: vec![],
            is_detached,
        };
        let secrets = secret_variables();
        let of_tools = ecosystem::home(|home| home.variables);
        for (name, value) in own_variables() {
            let is_secret = secrets.contains(&name) || matches_any(&run.options().pass_env, &name);
            let is_needed = is_setting(&name)
                || (name.starts_with("TEMPORAL_") && run.options().uses_workers())
                || (is_secret && run.options().may_need(&name))
                || (!is_secret && matches_any(&of_tools, &name));
            if !is_needed {
                continue;
            }
            if is_secret || value.contains('@') && value.contains("://") {
                relaunch.keys.push(name);
            } else {
                relaunch.env.insert(name, value);
            }
        }
        relaunch.keys.sort();
        Ok(relaunch)
    }

    /// The one that `run` was last started with, unless a program that keeps none started it.
    pub fn of(run: &RunRef) -> Result<Option<Self>> {
        read_json(&file_in(run))
    }

    /// Keeps it for `run`.
    pub fn save(&self, run: &RunRef) -> Result<()> {
        write_json(&file_in(run), self)
    }

    /// The secret variables that it was started with and this process lacks.
    pub fn missing_keys(&self) -> Vec<&str> {
        let names = self.keys.iter().map(String::as_str);
        names.filter(|name| env::var_os(name).is_none()).collect()
    }

    /// Its program with other arguments, in its folder and environment.
    pub fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .current_dir(self.nearest_folder())
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    /// Starts [`command`](Self::command) so that it outlives this process and its terminal.
    pub fn spawn_detached(&self, args: &[impl AsRef<OsStr>]) -> Result<()> {
        let mut command = self.command(args);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        process::detach(&mut command);
        command.spawn().at(&self.program)?;
        Ok(())
    }

    /// A change of branch can take a subfolder away.
    pub(super) fn nearest_folder(&self) -> &Path {
        let existing = self.folder.ancestors().find(|folder| folder.is_dir());
        existing.unwrap_or(&self.folder)
    }
}

fn file_in(run: &RunRef) -> PathBuf {
    run.folder.join("relaunch.json")
}

/// Whether the variable chooses a run's tools or settings, or leads to the network or the desktop.
fn is_setting(name: &str) -> bool {
    let setting = regex!(
        r"(?x) ^( RALPH_.* | CODEX_HOME
            | CLAUDE_CONFIG_DIR | (ANTHROPIC|OPENAI|GOOGLE_GEMINI|COPILOT_PROVIDER)_BASE_URL
            | (OPENAI|GEMINI|QWEN|COPILOT)_MODEL | COPILOT_(OFFLINE|PROVIDER_TYPE) | OPENCODE_CONFIG | (?i-u:(https?|all|no)_proxy)
            | TMUX_TMPDIR | DBUS_SESSION_BUS_ADDRESS )$"
    );
    let moving = ecosystem::home(|home| home.moved_by);
    setting.is_match(name) || moving.iter().any(|(variable, _)| *variable == name)
}
