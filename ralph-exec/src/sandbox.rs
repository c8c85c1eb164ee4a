//! Confining code that an agent wrote, with the platform's own sandbox: bubblewrap or Seatbelt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ralph_core::regex;

use crate::error::{Error, Result};
use crate::process;

/// Where tools keep credentials, under the home folder.
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .pypirc .password-store \
    .config/gh .config/gcloud .config/git/credentials .config/ralph .cargo/credentials .cargo/credentials.toml \
    .codex .claude .claude.json .config/anthropic .gemini .local/share/opencode .local/share/keyrings .openclaw Library/Keychains";

/// For each tool, the caches that it must be able to write. None holds programs or settings that run unconfined later.
const CACHES: [(&str, &str); 10] = [
    ("cargo", "$CARGO_HOME/registry $CARGO_HOME/git"),
    ("npm", ".npm"),
    ("pnpm", ".local/share/pnpm/store .cache/pnpm"),
    ("yarn", ".cache/yarn .yarn/berry"),
    ("bun", ".bun/install/cache"),
    ("python3", ".cache/pip"),
    ("uv", ".cache/uv"),
    ("poetry", ".cache/pypoetry"),
    ("go", ".cache/go-build go/pkg"),
    ("mvn", ".m2/repository"),
];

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
    /// The defaults for this machine, with `caches` writable too and the variables in `pass_env` visible.
    pub(crate) fn new(enabled: bool, offline: bool, caches: &[String], pass_env: &[String]) -> Self {
        let tools = CACHES.iter().filter(|(tool, _)| which::which(tool).is_ok());
        let caches = tools
            .flat_map(|(_, caches)| caches.split(' '))
            .map(under_home)
            .chain(caches.iter().map(|cache| under_home(cache)));
        let writable = caches.filter(|cache| std::fs::create_dir_all(cache).is_ok()).collect();
        let moved = ["CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_RUNTIME_DIR"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        let config = std::env::var_os("XDG_CONFIG_HOME").map(|config| Path::new(&config).join("ralph"));
        let user = nix::unistd::getuid();
        let tmux =
            std::env::var_os("TMUX_TMPDIR").map(|folder| Path::new(&folder).join(format!("tmux-{user}")));
        let hidden = CREDENTIALS
            .split_whitespace()
            .map(under_home)
            .chain(moved)
            .chain(config)
            .chain(tmux)
            .chain(["/run/docker.sock".into(), format!("/run/user/{user}").into()]);
        let path = std::env::var_os("PATH").unwrap_or_default();
        let homes =
            ["HOME", "CARGO_HOME", "RUSTUP_HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        Self {
            enabled,
            offline,
            writable,
            hidden: hidden
                .filter_map(|path| path.canonicalize().ok())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            secrets: secret_variables().into_iter().filter(|name| !pass_env.contains(name)).collect(),
            needed: std::env::split_paths(&path).chain(homes).collect(),
        }
    }

    /// Fails, with the cure, unless the sandbox works here.
    pub async fn probe() -> Result<()> {
        let command = Self { enabled: true, ..Self::default() }.command("true", Path::new("/"));
        let cause = match process::capture(command, None, Duration::from_secs(20)).await {
            Ok(probe) if probe.succeeded() => return Ok(()),
            Ok(probe) => format!("the sandbox does not work here: {}", probe.complaint()),
            Err(_) => "there is no sandbox for the checks, which run code that an agent wrote".into(),
        };
        Err(Error::unready(
            cause,
            "Install bubblewrap (`apt install bubblewrap socat`) and allow it user namespaces, or pass `--no-sandbox`",
        ))
    }

    /// A command that runs `program` in `folder`, confined. Add the program's arguments to it.
    pub fn command(&self, program: &str, folder: &Path) -> Command {
        let mut command = match (self.enabled, cfg!(target_os = "macos")) {
            (false, _) => Command::new(program),
            (true, false) => self.bubblewrap(program, folder),
            (true, true) => self.seatbelt(program),
        };
        self.secrets
            .iter()
            .map(String::as_str)
            .chain(crate::git::INHERITED)
            .for_each(|name| _ = command.env_remove(name));
        command.current_dir(folder);
        command
    }

    fn bubblewrap(&self, program: &str, folder: &Path) -> Command {
        let mut command = Command::new("bwrap");
        // Its own process namespace keeps it from reading keys out of other processes' environments.
        command.args(
            "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-pid --unshare-ipc --cap-drop ALL"
                .split(' '),
        );
        command.args(self.offline.then_some("--unshare-net"));
        let top_of_tmp =
            |path: &PathBuf| Some(Path::new("/tmp").join(path.strip_prefix("/tmp").ok()?.iter().next()?));
        for path in self.needed.iter().filter_map(top_of_tmp).collect::<BTreeSet<_>>() {
            command.arg("--ro-bind-try").args([&path, &path]);
        }
        for path in self.hidden.iter().filter(|path| path.exists()) {
            command
                .args(if path.is_dir() { &["--tmpfs"][..] } else { &["--ro-bind", "/dev/null"] })
                .arg(path);
        }
        for path in &self.writable {
            command.arg("--bind-try").args([path, path]);
        }
        command.arg("--chdir").arg(folder).args(["--", program]);
        command
    }

    fn seatbelt(&self, program: &str) -> Command {
        let subpaths = |paths: &[PathBuf]| -> String {
            let real = paths.iter().filter_map(|path| path.canonicalize().ok());
            real.map(|path| format!(" (subpath {})", serde_json::Value::from(path.to_string_lossy())))
                .collect()
        };
        let network = if self.offline {
            r#"(deny network*) (allow network* (local ip "localhost:*") (remote ip "localhost:*"))"#
        } else {
            ""
        };
        let profile = format!(
            r#"(version 1) (allow default) (deny file-write*) (deny file-read* (literal "/nonexistent"){}) (allow file-read* file-write* (subpath "/dev"){}) {network}"#,
            subpaths(&self.hidden),
            subpaths(&self.writable),
        );
        let mut command = Command::new("sandbox-exec");
        command.args(["-p", &profile, program]);
        command
    }
}

/// `path` itself if it is absolute, and otherwise under the home folder.
pub(crate) fn under_home(path: &str) -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    match path.strip_prefix("$CARGO_HOME/") {
        Some(rest) => std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from).join(rest),
        None => home.join(path.trim_start_matches("~/")),
    }
}

/// The variables of this process that hold a key, a token or a webhook.
pub(crate) fn secret_variables() -> Vec<String> {
    let secret = regex!(
        r"(?i-u)(API|ADMIN|ACCESS|AUTH|PRIVATE)_?KEY|SECRET|PASSWORD|_TOKEN(_|$)|WEBHOOK|CREDENTIALS|^ANTHROPIC_CUSTOM_HEADERS$|^SSH_AUTH_SOCK$|^RALPH_PLANNER_KEY$"
    );
    // A custom provider for codex can keep its key under any name.
    let config = crate::agent::codex_config();
    let named: Vec<_> = regex!(r#"env_key\s*=\s*["']([^"']+)"#)
        .captures_iter(&config)
        .map(|found| found[1].to_owned())
        .collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| secret.is_match(name) || named.contains(name)).collect()
}
