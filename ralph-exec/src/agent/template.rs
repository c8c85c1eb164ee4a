//! Any other agent program, described by its command line.

use std::path::Path;
use std::process::Command;

use async_trait::async_trait;
use ralph_core::{Usage, regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cli::{AgentCli, AgentOutput, OutputReader, OutputSummary};
use super::interface::Launch;
use super::report::MAX_MESSAGE_BYTES;
use crate::error::{BestEffort, Result};
use crate::os::Confinement;
use crate::os::files::under_home;
use crate::os::process::Tail;

const MODEL: &str = "{model}";

/// A program that reads a prompt on stdin, edits the files in its working folder, and exits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Template {
    /// The program and its arguments. `{model}` stands for the chosen model; with none, that
    /// argument is left out.
    pub command: Vec<String>,
    /// Folders that it must write besides the worktree, such as `~/.myagent`.
    #[serde(default)]
    pub writable: Vec<String>,
    /// Whether it runs in Ralph's sandbox. Turn this off only for a program that has one of its
    /// own.
    #[serde(default = "confined_by_default")]
    pub sandbox: bool,
}

fn confined_by_default() -> bool {
    true
}

impl Template {
    pub(super) fn opencode() -> Self {
        Self::confined(
            &["opencode", "run", "--model={model}"],
            &[
                ".local/share/opencode",
                ".local/state/opencode",
                ".cache/opencode",
                ".config/opencode",
            ],
        )
    }

    /// It would ask for approvals that nobody could give, so Ralph's sandbox takes their place.
    pub(super) fn gemini() -> Self {
        Self::confined(
            &[
                "gemini",
                "--approval-mode=yolo",
                "--skip-trust",
                "--model={model}",
            ],
            &[".gemini"],
        )
    }

    fn confined(command: &[&str], writable: &[&str]) -> Self {
        let owned = |words: &[&str]| words.iter().copied().map(String::from).collect();
        Self {
            command: owned(command),
            writable: owned(writable),
            sandbox: true,
        }
    }

    /// The program itself needs its key and its service, so neither can be kept from its commands.
    fn confinement(&self, for_commands: &Confinement, program: &Path) -> Confinement {
        let mut confinement = for_commands.clone();
        confinement.enabled = for_commands.enabled && self.sandbox;
        confinement.offline = false;
        confinement
            .secrets
            .retain(|name| name.starts_with("RALPH_") || name == "SSH_AUTH_SOCK");
        confinement.needed.push(program.into());
        for folder in &self.writable {
            let folder = under_home(folder);
            // It may be a file, or a folder that the program can do without.
            std::fs::create_dir_all(&folder).or_warn("create an agent's own folder");
            confinement.writable.push(folder);
        }
        confinement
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

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        // Resolved here, so that a relative path means the user's file and not the worktree's copy.
        let program = which::which(self.program()).unwrap_or_else(|_| self.program().into());
        let confinement = self.confinement(launch.confinement, &program);
        let mut command = confinement.command(&program.to_string_lossy(), launch.folder);
        command.args(self.arguments(model));
        command.env("PWD", launch.folder);
        command
    }

    fn reader(&self, _setting: &str) -> Box<dyn OutputReader> {
        Box::new(PlainText(Tail::new(MAX_MESSAGE_BYTES)))
    }

    async fn preflight(&self, _sandboxed: bool) -> Result<String> {
        if self.sandbox {
            Ok(String::new())
        } else {
            Ok("(outside Ralph's sandbox)".into())
        }
    }

    fn reports_tokens(&self) -> bool {
        false
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn may_need(&self, secret: &str) -> bool {
        regex!("_API_KEY$|^(ANTHROPIC|CLAUDE_CODE|CODEX|OPENAI|GEMINI|GOOGLE)_").is_match(secret)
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
