//! Confining code that an agent wrote, with the platform's own sandbox: bubblewrap or Seatbelt.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ralph_core::ecosystem;

use super::files::under_home;
use super::process;
use crate::error::{Error, Result};

const PROBE_TIME: Duration = Duration::from_secs(20);

/// Where agents and general tools keep credentials, under the home folder. Each ecosystem adds its
/// own.
const CREDENTIALS: &[&str] = &[
    ".aws",
    ".azure",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/anthropic",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/ralph",
    ".docker/config.json",
    ".gemini",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode",
    ".netrc",
    ".openclaw",
    ".password-store",
    ".ssh",
    "Library/Keychains",
];

/// What the user chose about the sandbox.
pub struct SandboxSettings<'a> {
    pub enabled: bool,
    pub offline: bool,
    /// Further folders that commands may write.
    pub caches: &'a [String],
    /// The variables that they may not see.
    pub secrets: Vec<String>,
}

/// What a command may do.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// Whether a sandbox is used at all.
    pub enabled: bool,
    /// Whether the network is cut.
    pub offline: bool,
    /// The only folders that it may write.
    pub writable: Vec<PathBuf>,
    /// Files and folders that it may not read.
    pub hidden: Vec<PathBuf>,
    /// Environment variables that it may not see.
    pub secrets: Vec<String>,
    /// What it must still read if that lies in `/tmp`, which it gets a new one of.
    pub(crate) needed: Vec<PathBuf>,
}

impl Confinement {
    /// The user's settings, on top of the defaults for this machine.
    pub(crate) fn new(settings: SandboxSettings<'_>) -> Self {
        Self {
            enabled: settings.enabled,
            offline: settings.offline,
            writable: cache_folders(settings.caches),
            hidden: credential_paths(),
            secrets: settings.secrets,
            needed: toolchain_folders(),
        }
    }

    /// Fails unless the sandbox works here.
    pub async fn probe() -> Result<()> {
        let confinement = Self {
            enabled: true,
            ..Self::default()
        };
        let command = confinement.command("true", Path::new("/"));
        match process::capture(command, None, PROBE_TIME).await {
            Ok(probe) if probe.succeeded() => Ok(()),
            Ok(probe) => Err(Error::SandboxBroken(probe.complaint())),
            Err(_) => Err(Error::SandboxMissing),
        }
    }

    /// A command that runs `program` in `folder`, confined. Add the program's arguments to it.
    pub fn command(&self, program: &str, folder: &Path) -> Command {
        let mut command = if !self.enabled {
            Command::new(program)
        } else if cfg!(target_os = "macos") {
            self.seatbelt(program)
        } else {
            self.bubblewrap(program, folder)
        };
        for name in &self.secrets {
            command.env_remove(name);
        }
        process::leave_outer_git(&mut command);
        command.current_dir(folder);
        command
    }

    fn bubblewrap(&self, program: &str, folder: &Path) -> Command {
        let mut command = Command::new("bwrap");
        command.args(["--ro-bind", "/", "/"]);
        command.args(["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]);
        // Its own process namespace keeps it from reading keys out of other processes.
        command.args(["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
        if self.offline {
            command.arg("--unshare-net");
        }
        let in_tmp: BTreeSet<PathBuf> = self.needed.iter().filter_map(top_of_tmp).collect();
        for path in &in_tmp {
            command.arg("--ro-bind-try").args([path, path]);
        }
        for path in &self.hidden {
            if path.is_dir() {
                command.arg("--tmpfs").arg(path);
            } else if path.exists() {
                command.args(["--ro-bind", "/dev/null"]).arg(path);
            }
        }
        for path in &self.writable {
            command.arg("--bind-try").args([path, path]);
        }
        command.arg("--chdir").arg(folder).args(["--", program]);
        command
    }

    fn seatbelt(&self, program: &str) -> Command {
        let hidden = seatbelt_paths(&self.hidden);
        let writable = seatbelt_paths(&self.writable);
        let mut profile = format!(
            r#"(version 1) (allow default) (deny file-write*)
            (deny file-read* (literal "/nonexistent"){hidden})
            (allow file-read* file-write* (subpath "/dev"){writable})"#
        );
        if self.offline {
            profile += r#" (deny network*)
                (allow network* (local ip "localhost:*") (remote ip "localhost:*"))"#;
        }
        let mut command = Command::new("sandbox-exec");
        command.args(["-p", &profile, program]);
        command
    }
}

/// The download caches of the package managers on `PATH`, and the user's own list.
fn cache_folders(chosen: &[String]) -> Vec<PathBuf> {
    let mut names: Vec<&str> = vec![];
    for cache in ecosystem::places(|places| places.download_caches) {
        if which::which(cache.tool).is_ok() {
            names.extend(cache.folders);
        }
    }
    names.extend(chosen.iter().map(String::as_str));

    // Only a folder that exists can be opened to a sandbox.
    let mut folders = vec![];
    for folder in names.into_iter().map(under_home) {
        match std::fs::create_dir_all(&folder) {
            Ok(()) => folders.push(folder),
            Err(error) => tracing::warn!(?folder, %error, "this cache stays read-only"),
        }
    }
    folders
}

fn credential_paths() -> Vec<PathBuf> {
    let user = nix::unistd::getuid();
    let mut paths: Vec<PathBuf> = CREDENTIALS.iter().copied().map(under_home).collect();
    let of_ecosystems = ecosystem::places(|places| places.credentials);
    paths.extend(of_ecosystems.into_iter().map(under_home));
    for name in ["CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_RUNTIME_DIR"] {
        paths.extend(path_in(name));
    }
    if let Some(config) = path_in("XDG_CONFIG_HOME") {
        paths.push(config.join("ralph"));
    }
    if let Some(sockets) = path_in("TMUX_TMPDIR") {
        paths.push(sockets.join(format!("tmux-{user}")));
    }
    paths.push("/run/docker.sock".into());
    paths.push(format!("/run/user/{user}").into());

    // What this process cannot reach, a confined one cannot reach either.
    let existing = paths.iter().filter_map(|path| path.canonicalize().ok());
    existing.collect::<BTreeSet<_>>().into_iter().collect()
}

fn toolchain_folders() -> Vec<PathBuf> {
    let mut folders = vec![];
    if let Some(path) = env::var_os("PATH") {
        folders.extend(env::split_paths(&path));
    }
    folders.extend(path_in("HOME"));
    for name in ecosystem::places(|places| places.home_variables) {
        folders.extend(path_in(name));
    }
    folders
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from)
}

/// The entry of `/tmp` that holds `path`, if one does.
fn top_of_tmp(path: impl AsRef<Path>) -> Option<PathBuf> {
    let top = path.as_ref().strip_prefix("/tmp").ok()?.iter().next()?;
    Some(Path::new("/tmp").join(top))
}

/// Seatbelt matches real paths, so links are resolved. A path that does not exist needs no rule.
fn seatbelt_paths(paths: &[PathBuf]) -> String {
    let mut rules = String::new();
    for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
        let quoted = serde_json::Value::from(path.to_string_lossy());
        rules += &format!(" (subpath {quoted})");
    }
    rules
}
