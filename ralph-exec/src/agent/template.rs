//! Any other agent program, described by its command line.

use std::path::Path;
use std::process::Command;

use async_trait::async_trait;
use ralph_core::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acp::{Client, Habits};
use super::billing::Billing;
use super::cli::{AgentCli, AgentOutput, Choice, OutputReader, OutputSummary};
use super::interface::Launch;
use super::report::MAX_MESSAGE_BYTES;
use crate::error::Result;
use crate::os::files::under_home;
use crate::os::process::Tail;
use crate::os::{Access, Confinement};

const MODEL: &str = "{model}";

/// A program that edits the files in its working folder when it is given a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Template {
    /// The program and its arguments. `{model}` stands for the chosen model; with none, that
    /// argument is left out.
    pub command: Vec<String>,
    /// The variables that hold its key, and any others that only it gets. A `*` at either end of a
    /// name stands for any text.
    #[serde(default)]
    pub env: Vec<String>,
    /// Files and folders that it must read, such as its settings.
    #[serde(default)]
    pub read: Vec<String>,
    /// Folders that it must write besides the worktree, such as `~/.myagent`.
    #[serde(default)]
    pub writable: Vec<String>,
    /// Whether it runs in Ralph's sandbox. Turn this off only for a program that has one of its
    /// own.
    #[serde(default = "confined_by_default")]
    pub sandbox: bool,
    /// How it is given its prompt.
    #[serde(default)]
    pub protocol: Protocol,
    /// Whether the tokens that it reports over ACP are those of the whole turn. Some agents count
    /// only their last request.
    #[serde(default)]
    pub counts_tokens: bool,
}

/// How a program is given its prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// It reads the prompt on stdin, and exits when it is done.
    #[default]
    Text,
    /// It speaks the Agent Client Protocol on stdin and stdout.
    Acp,
}

fn confined_by_default() -> bool {
    true
}

impl Template {
    /// The defaults for this program and its arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            env: vec![],
            read: vec![],
            writable: vec![],
            sandbox: confined_by_default(),
            protocol: Protocol::default(),
            counts_tokens: false,
        }
    }

    /// A launch's side of the protocol, for a program with these `habits`.
    pub(super) fn acp_client(&self, launch: &Launch, choice: &Choice, habits: Habits) -> Client {
        let takes_model_as_argument = self.command.iter().any(|word| word.contains(MODEL));
        let choice = Choice {
            model: choice.model.filter(|_| !takes_model_as_argument),
            ..*choice
        };
        Client::new(launch, &choice, habits, self.counts_tokens)
    }

    /// The program itself needs its key and its service, so neither can be kept from its commands.
    fn confinement(&self, launch: &Launch, program: &Path) -> Result<Confinement> {
        let for_commands = launch.confinement;
        if !for_commands.enabled || !self.sandbox {
            // The set-up command could write the private git directory, so no unconfined git uses it.
            if let Some(worktree) = launch.worktree {
                worktree.point_at(&worktree.git_dir)?;
            }
            return Ok(for_commands.lifted(&self.env));
        }
        let mut confinement = for_commands.clone();
        confinement.offline = false;
        confinement.passed.extend(self.env.iter().cloned());
        confinement.allow_program(program);
        // The program may be an interpreter, and the agent a script that it is given.
        for file in self.command.iter().skip(1).map(Path::new) {
            if file.is_absolute() && file.is_file() {
                confinement.allow_program(file);
            }
        }
        for path in &self.read {
            confinement.share(&under_home(path), Access::Read);
        }
        for path in &self.writable {
            confinement.share_to_write(&under_home(path));
        }
        confinement.furnish_home()?;
        Ok(confinement)
    }

    fn arguments(&self, model: Option<&str>) -> Vec<String> {
        let mut arguments: Vec<String> = vec![];
        for argument in self.command.iter().skip(1) {
            match model {
                Some(model) => arguments.push(argument.replace(MODEL, model)),
                // The flag before it would be left with no value.
                None if argument == MODEL => {
                    arguments.pop_if(|flag| flag.starts_with('-'));
                }
                None if argument.contains(MODEL) => {}
                None => arguments.push(argument.clone()),
            }
        }
        arguments
    }
}

#[async_trait]
impl AgentCli for Template {
    fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }

    fn install_command(&self) -> Option<&'static str> {
        None
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Result<Command> {
        // Resolved here, so that a relative path means the user's file and not the worktree's copy.
        let program = which::which(self.program()).unwrap_or_else(|_| self.program().into());
        let confinement = self.confinement(launch, &program)?;
        let mut command = confinement.command(&program.to_string_lossy(), launch.folder);
        command.args(self.arguments(model));
        command.env("PWD", launch.folder);
        command.envs(launch.env.iter().cloned());
        Ok(command)
    }

    fn reader(&self, launch: &Launch, choice: &Choice) -> Box<dyn OutputReader> {
        match self.protocol {
            Protocol::Text => Box::new(PlainText(Tail::new(MAX_MESSAGE_BYTES))),
            Protocol::Acp => Box::new(self.acp_client(launch, choice, Habits::UNKNOWN)),
        }
    }

    async fn billing(&self) -> Result<Billing> {
        Ok(Billing::Unknown)
    }

    async fn preflight(&self) -> Result<String> {
        if self.sandbox {
            Ok(String::new())
        } else {
            Ok("(outside Ralph's sandbox)".into())
        }
    }

    fn reports_tokens(&self) -> bool {
        self.protocol == Protocol::Acp && self.counts_tokens
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn own_variables(&self) -> Vec<String> {
        self.env.clone()
    }
}

/// Output with no structure. Its end stands for the last message.
struct PlainText(Tail);

impl OutputReader for PlainText {
    fn line(&mut self, line: &str) -> Vec<AgentOutput> {
        self.0.push(line);
        vec![AgentOutput::Activity(line.into())]
    }

    fn has_result(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>, _launch: &Launch) -> OutputSummary {
        OutputSummary {
            ending: None,
            message: self.0.text(),
            usage: Usage::of_call(None, None),
            session: None,
        }
    }
}
