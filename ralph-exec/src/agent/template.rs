//! Any other agent program, described by its command line.

use std::path::Path;
use std::process::Command;

use async_trait::async_trait;
use ralph_core::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cli::{AgentCli, AgentOutput, OutputReader, OutputSummary};
use super::interface::Launch;
use super::report::MAX_MESSAGE_BYTES;
use crate::error::Result;
use crate::os::files::under_home;
use crate::os::process::Tail;
use crate::os::{Access, Confinement};

const MODEL: &str = "{model}";

/// A program that reads a prompt on stdin, edits the files in its working folder, and exits.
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
}

fn confined_by_default() -> bool {
    true
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().copied().map(String::from).collect()
}

impl Template {
    /// A request that nobody approves would end its session, so Ralph's sandbox takes their place.
    pub(super) fn opencode() -> Self {
        Self {
            env: owned(&[
                "OPENCODE_*",
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_BASE_URL",
                "OPENAI_API_KEY",
                "OPENAI_BASE_URL",
                "OPENROUTER_API_KEY",
                "GOOGLE_GENERATIVE_AI_API_KEY",
            ]),
            read: owned(&[
                ".config/opencode/opencode.json",
                ".config/opencode/opencode.jsonc",
                ".config/opencode/AGENTS.md",
            ]),
            ..Self::built_in(
                &["opencode", "run", "--auto", "--model={model}"],
                ".local/share/opencode/auth.json",
            )
        }
    }

    /// It would ask for approvals that nobody could give, so Ralph's sandbox takes their place.
    pub(super) fn gemini() -> Self {
        let command = [
            "gemini",
            "--approval-mode=yolo",
            "--skip-trust",
            "--model={model}",
        ];
        Self {
            env: owned(&[
                "GEMINI_*",
                "GOOGLE_API_KEY",
                "GOOGLE_CLOUD_*",
                "GOOGLE_GEMINI_*",
                "GOOGLE_GENAI_*",
            ]),
            read: owned(&[
                ".gemini/settings.json",
                ".gemini/.env",
                ".gemini/GEMINI.md",
                ".gemini/google_accounts.json",
            ]),
            ..Self::built_in(&command, ".gemini/oauth_creds.json")
        }
    }

    /// Its settings name programs that it runs for the user, so of its own files it may write only
    /// the `login`, which it renews.
    fn built_in(command: &[&str], login: &str) -> Self {
        let mut writable = owned(&[login]);
        writable.retain(|login| under_home(login).exists());
        Self {
            command: owned(command),
            env: vec![],
            read: vec![],
            writable,
            sandbox: true,
        }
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

    fn reader(&self, _setting: &str) -> Box<dyn OutputReader> {
        Box::new(PlainText(Tail::new(MAX_MESSAGE_BYTES)))
    }

    async fn preflight(&self) -> Result<String> {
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
