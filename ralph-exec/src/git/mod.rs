//! The one place that runs git.

mod objects;
mod reader;
mod repo;
mod server;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

pub(crate) use objects::{Blob, Difference, Objects};
pub(crate) use repo::Repo;

use crate::error::{At, Error, Result};

/// Variables with which an outer git command, such as one that runs a hook, would redirect ours.
pub(crate) const INHERITED: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// Hooks could be an agent's code, and would run unconfined. The rest would make a worktree differ from its commit.
const NEUTRAL: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.useReplaceRefs=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
];

#[derive(Clone, Debug)]
pub(crate) struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
    as_user: bool,
}

impl Git {
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().into(), env: vec![], as_user: false }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// With the user's hooks and settings, for work in the user's own checkout.
    pub fn into_users(self) -> Self {
        Self { as_user: true, ..self }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.folder);
        INHERITED.iter().for_each(|name| _ = command.env_remove(name));
        if !self.as_user {
            command.args(NEUTRAL.iter().flat_map(|setting| ["-c", setting]));
        }
        command
            .args(args)
            .env("GIT_TERMINAL_PROMPT", "0")
            .envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }

    /// What git printed, without the last newline.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.feed(args, &[])?).trim_end_matches('\n').into())
    }

    /// The first `most` bytes that git prints.
    pub fn run_head(&self, args: &[&str], most: usize) -> Result<String> {
        let mut child = self
            .command(args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .at("git")?;
        let mut start = vec![];
        let read =
            child.stdout.take().expect("stdout is piped").take(most as u64 + 1).read_to_end(&mut start);
        child.wait().and(read).at("git")?;
        Ok(ralph_core::text::head(&String::from_utf8_lossy(&start), most))
    }

    /// What git printed, or `None` if it answered no.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        self.run(args).ok()
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.start(args)?.feed(input)
    }

    /// Starts a command that gets its input later, so that its start-up overlaps other work.
    pub fn start(&self, args: &[&str]) -> Result<Started> {
        let mut command = self.command(args);
        if !self.as_user {
            // Ctrl-C must not kill the git that is saving work.
            command.process_group(0);
        }
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().at("git")?;
        Ok(Started {
            child,
            name: args
                .iter()
                .find(|arg| !arg.starts_with('-') && !arg.contains('='))
                .copied()
                .unwrap_or_default()
                .into(),
        })
    }

    /// As [`start`](Self::start), for a command that reads no input. It does nothing until it is fed an empty one,
    /// because it takes its standard input for a settings file, and git reads its settings before all else.
    pub fn hold(&self, args: &[&str]) -> Result<Started> {
        self.start(&[&["-c", "include.path=/dev/stdin"], args].concat())
    }
}

pub(crate) struct Started {
    child: Child,
    name: String,
}

impl Started {
    pub fn feed(self, input: &[u8]) -> Result<Vec<u8>> {
        let name = self.name.clone();
        let output = self.output(input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(&[&name], &output)) }
    }

    pub fn output(mut self, input: &[u8]) -> Result<Output> {
        let stdin = self.child.stdin.take().filter(|_| !input.is_empty());
        std::thread::scope(|scope| {
            // Git may answer before it has read everything, and must not block on a full pipe.
            stdin.into_iter().for_each(|mut stdin| drop(scope.spawn(move || stdin.write_all(input))));
            self.child.wait_with_output().at("git")
        })
    }
}

fn failure(args: &[&str], output: &Output) -> Error {
    let said =
        String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    Error::Git {
        command: args.first().copied().unwrap_or_default().into(),
        message: ralph_core::text::printable(said.trim()),
    }
}
