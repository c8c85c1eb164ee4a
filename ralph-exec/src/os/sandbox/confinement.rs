//! What one command may do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ralph_core::ecosystem;
use ralph_core::files::has_secret_name;

use super::home::{self, Contents, Entry};
use super::variables::{self, matches_any, own_variables};
use super::view::{Access, View};
use super::{bubblewrap, seatbelt, toolchains};
use crate::error::{BestEffort, Error, Result};
use crate::os::process;

const PROBE_TIME: Duration = Duration::from_secs(20);

/// What a command may do. It sees only the paths and the variables that it was allowed.
#[derive(Clone, Default)]
pub struct Confinement {
    /// Whether a sandbox is used at all. Without one it only lacks the variables that seem secret.
    pub enabled: bool,
    /// Whether the network is cut.
    pub offline: bool,
    pub(crate) view: View,
    /// Patterns for the further variables of this process that it gets.
    pub(crate) passed: Vec<String>,
    /// The folder that it has for a home.
    pub(crate) home: Option<PathBuf>,
    pub(crate) home_contents: Contents,
    /// The user's own places, of which no toolchain may show the whole.
    pub(super) private: Vec<PathBuf>,
}

/// What its home folder holds may be a login.
impl std::fmt::Debug for Confinement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Confinement")
            .field("enabled", &self.enabled)
            .field("offline", &self.offline)
            .field("view", &self.view)
            .finish_non_exhaustive()
    }
}

impl Confinement {
    /// Fails unless the sandbox works here.
    pub async fn probe() -> Result<()> {
        let confinement = Self {
            enabled: true,
            view: toolchains::system(),
            ..Self::default()
        };
        let command = confinement.command("/usr/bin/env", Path::new("/"));
        match process::capture(command, None, PROBE_TIME).await {
            Ok(probe) if probe.succeeded() => Ok(()),
            Ok(probe) => Err(Error::SandboxBroken(probe.complaint())),
            Err(_) => Err(Error::SandboxMissing),
        }
    }

    /// Lets the command reach `path`, if that exists.
    pub fn allow(&mut self, path: impl AsRef<Path>, access: Access) {
        self.view.set(path.as_ref(), access);
    }

    /// Lets the command read a folder that may be another project, less what that keeps to itself.
    pub(crate) fn allow_without_secrets(&mut self, folder: &Path) {
        self.allow(folder, Access::Read);
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name == ".git" || has_secret_name(&name.to_string_lossy()) {
                self.allow(entry.path(), Access::Hidden);
            }
        }
    }

    /// As [`allow`](Self::allow). What lies in the user's home folder is found in the command's too.
    pub(crate) fn share(&mut self, path: &Path, access: Access) {
        self.allow(path, access);
        if let Some(within) = home::within_users(path)
            && path.exists()
        {
            self.home_contents.put(within, Entry::Link(path.into()));
        }
    }

    /// Only what exists can be opened to a sandbox, so a missing path is made a folder.
    pub(crate) fn share_to_write(&mut self, path: &Path) {
        if !path.exists() {
            std::fs::create_dir_all(path).or_warn("create a folder that commands may write");
        }
        self.share(path, Access::Write);
    }

    /// Lets the command run `program`, with what was installed beside it.
    pub(crate) fn allow_program(&mut self, program: &Path) {
        for path in toolchains::of_program(program, &self.view, &self.private) {
            self.share(&path, Access::Read);
        }
    }

    /// Brings its home folder up to date with what was shared.
    pub(crate) fn furnish_home(&self) -> Result<()> {
        match &self.home {
            Some(home) if self.enabled => self.home_contents.write_to(home),
            _ => Ok(()),
        }
    }

    /// The variables that the command gets.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let mut given = if self.enabled {
            variables::for_confined(own_variables())
        } else {
            variables::for_unconfined(own_variables())
        };
        given.extend(own_variables().filter(|(name, _)| matches_any(&self.passed, name)));
        if self.enabled
            && let Some(home) = &self.home
        {
            given.insert("HOME".into(), home.to_string_lossy().into());
        }
        given
    }

    /// The same, for a program that stands outside the sandbox and also gets these variables.
    pub(crate) fn lifted(&self, variables: &[String]) -> Self {
        Self {
            passed: [&self.passed, variables].concat(),
            ..Self::default()
        }
    }

    /// A command that runs `program` in `folder`, confined. Add the program's arguments to it.
    pub fn command(&self, program: &str, folder: &Path) -> Command {
        let mut command = if !self.enabled {
            Command::new(program)
        } else if cfg!(target_os = "macos") {
            seatbelt::command(&self.view, self.offline)
        } else {
            bubblewrap::command(&self.view, self.home.as_deref(), self.offline)
        };
        if self.enabled {
            command.arg(program);
        }
        command.env_clear().envs(self.variables());
        if self.enabled && self.home.is_some() && !cfg!(target_os = "macos") {
            for (name, folder) in ecosystem::home(|home| home.at_one_path) {
                command.env(name, Path::new(bubblewrap::HOME_LINK).join(folder));
            }
        }
        process::leave_outer_git(&mut command);
        command.current_dir(folder);
        command
    }
}
