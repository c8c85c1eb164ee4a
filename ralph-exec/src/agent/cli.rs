//! How an agent's command-line program is started and understood.

use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use ralph_core::{Usage, regex};

use super::billing::Billing;
use super::interface::Launch;
use crate::error::{Error, Result};
use crate::model::{Ending, Session};
use crate::os::process::{self, Captured};

const QUERY_TIME: Duration = Duration::from_secs(30);
/// How much of a service's error is quoted.
pub const MAX_ERROR_BYTES: usize = 400;

/// One program. To add one, implement this and name it in `AgentProgram::named`.
#[async_trait]
pub trait AgentCli: Send + Sync {
    /// What is looked up on `PATH`.
    fn program(&self) -> &str;

    /// The shell command that installs it, where that is known.
    fn install_command(&self) -> Option<&'static str>;

    /// The command for one launch.
    fn command(&self, launch: &Launch, model: Option<&str>) -> Result<Command>;

    fn reader(&self, launch: &Launch, choice: &Choice) -> Box<dyn OutputReader>;

    /// Checks whatever would make every launch fail, and gives its version.
    async fn preflight(&self) -> Result<String>;

    /// Fails if no login of its is found.
    async fn billing(&self) -> Result<Billing>;

    fn reports_tokens(&self) -> bool;

    fn reports_cost(&self) -> bool;

    /// Patterns for the variables that hold its key, and whatever else only it gets.
    fn own_variables(&self) -> Vec<String>;
}

/// What the user chose for one launch.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    /// The agent's name.
    pub agent: &'a str,
    /// The setting that names it, for errors that advise a change.
    pub setting: &'a str,
    pub model: Option<&'a str>,
}

/// Follows the standard output of one launch.
pub trait OutputReader: Send {
    /// The first message, if the program is talked to. Any other gets the prompt as its whole input.
    fn greeting(&mut self) -> Option<String> {
        None
    }

    /// The message that asks it to stop its work, if there is one.
    fn cancellation(&mut self) -> Option<String> {
        None
    }

    /// How it has ended if it stays silent from now on, where that would be no fault of the task's.
    fn ending_if_silent(&self) -> Option<Ending> {
        None
    }

    fn line(&mut self, line: &str) -> Vec<AgentOutput>;

    /// Whether the program has given its result, so that only its exit is left to wait for.
    fn has_result(&self) -> bool;

    fn finish(self: Box<Self>, launch: &Launch) -> OutputSummary;
}

/// What a line of output amounts to.
#[derive(Debug, PartialEq)]
pub enum AgentOutput {
    /// Work, which is progress unless it is a repetition.
    Activity(String),
    /// Progress that is not worth a line in the log.
    Thinking,
    /// The service failed and is being tried again, which is never progress.
    Retry(String),
    /// Something for the log that is no progress.
    Remark(String),
    /// A message for the program's input.
    Send(String),
}

/// What the whole output of a launch says.
pub struct OutputSummary {
    /// `None` unless the output settles it.
    pub ending: Option<Ending>,
    pub message: String,
    pub usage: Usage,
    pub session: Option<Session>,
}

/// A program that stands outside the sandbox and puts its commands into it. Nothing that they can
/// write may steer it, so it gets neither the worktree's `PATH` nor its `.git`.
pub fn outside_sandbox(cli: &dyn AgentCli, launch: &Launch) -> Command {
    let lifted = launch.confinement.lifted(&cli.own_variables());
    let mut command = lifted.command(cli.program(), launch.folder);
    let of_task = launch.env.iter().cloned();
    command.envs(of_task.filter(|(name, _)| name.starts_with("RALPH_") || name == "TMPDIR"));
    if launch.confinement.enabled
        && let Some(worktree) = launch.worktree
    {
        command.env("GIT_DIR", &worktree.git_dir);
        command.env("GIT_WORK_TREE", &worktree.root);
        command.env("GIT_CONFIG_PARAMETERS", "'diff.ignoreSubmodules=all'");
    }
    command
}

/// Runs one of a program's own quick commands.
pub async fn query(program: &str, args: &[&str]) -> Result<Captured> {
    let mut command = Command::new(program);
    command.args(args);
    process::capture(command, None, QUERY_TIME).await
}

/// The number that `--version` prints, or nothing if it prints none.
pub async fn version(program: &str) -> Result<String> {
    let answer = query(program, &["--version"]).await?;
    if !answer.succeeded() {
        return Err(Error::AgentBroken {
            program: program.into(),
            complaint: answer.complaint(),
        });
    }
    let number = regex!(r"[0-9]+(\.[0-9]+)+").find(&answer.stdout);
    Ok(number.map_or("", |number| number.as_str()).into())
}

/// Fails if the program's version is known to be older than `oldest`.
pub fn require_version(cli: &dyn AgentCli, version: &str, oldest: &'static str) -> Result<()> {
    let numbers = |version: &str| -> Vec<u32> { version.split('.').flat_map(str::parse).collect() };
    if version.is_empty() || numbers(version) >= numbers(oldest) {
        return Ok(());
    }
    Err(Error::AgentTooOld {
        program: cli.program().into(),
        version: version.into(),
        oldest,
        install: cli.install_command().unwrap_or("its installer"),
    })
}
