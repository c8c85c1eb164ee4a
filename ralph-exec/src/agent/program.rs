//! An agent that is a command-line program.

use std::path::Path;

use async_trait::async_trait;
use ralph_core::nearest;
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::billing::Billing;
use super::claude::Claude;
use super::cli::{AgentCli, Choice};
use super::codex::Codex;
use super::codex_settings;
use super::interface::{Agent, AnswerSchema, Launch, Reply};
use super::template::Template;
use super::{presets, stall_watch};
use crate::error::{AtPath, Error, Result};
use crate::model::{Ending, Step};
use crate::os::sandbox::{self, SandboxSettings, matches_any, own_variables, walls_in};
use crate::os::secrets::seems_secret;
use crate::os::{Access, Confinement};
use crate::store::Log;

/// A program that Ralph knows, or any other with a [`Template`].
pub struct AgentProgram {
    name: String,
    cli: Box<dyn AgentCli>,
    /// The model to ask for. By default the program chooses.
    pub model: Option<String>,
    /// The model for a task's last attempt.
    pub last_model: Option<String>,
    /// Recognises a usage limit in a final error that Ralph does not know.
    pub limit_pattern: Option<Regex>,
    /// What errors call the setting that chose this program, such as a flag. They call the one
    /// for its model the same, with `-model` added. By default `agent`.
    pub setting: String,
}

/// The variables of this process that hold a key, a token or a webhook.
pub fn secret_variables() -> Vec<String> {
    let of_codex = codex_settings::key_variables();
    own_variables()
        .filter(|(name, value)| seems_secret(name, value) || of_codex.contains(name))
        .map(|(name, _)| name)
        .collect()
}

impl AgentProgram {
    /// The programs that need no template, with those that Ralph knows best first.
    pub const BUILT_IN: [&str; 6] = ["codex", "claude", "opencode", "gemini", "qwen", "copilot"];

    /// One of [`BUILT_IN`](Self::BUILT_IN).
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "codex" => Ok(Self::new(name, Codex)),
            "claude" => Ok(Self::new(name, Claude)),
            "opencode" => Ok(Self::new(name, presets::OPENCODE)),
            "gemini" => Ok(Self::new(name, presets::GEMINI)),
            "qwen" => Ok(Self::new(name, presets::QWEN)),
            "copilot" => Ok(Self::new(name, presets::COPILOT)),
            _ => Err(Error::UnknownAgent {
                name: name.into(),
                guess: nearest(name, Self::BUILT_IN).map(String::from),
            }),
        }
    }

    /// Any other program.
    pub fn from_template(name: &str, template: Template) -> Self {
        Self::new(name, template)
    }

    fn new(name: &str, cli: impl AgentCli + 'static) -> Self {
        Self {
            name: name.into(),
            cli: Box::new(cli),
            model: None,
            last_model: None,
            limit_pattern: None,
            setting: "agent".into(),
        }
    }

    /// Who charges for its work. Fails unless it is installed and a login of its is found.
    pub async fn billing(&self) -> Result<Billing> {
        self.require_installed()?;
        self.cli.billing().await
    }

    fn require_installed(&self) -> Result<()> {
        match which::which(self.cli.program()) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::AgentMissing {
                program: self.cli.program().into(),
                install: self.cli.install_command(),
            }),
        }
    }

    /// The command line of a first launch in `folder`, for people to read.
    pub fn command_line(&self, folder: &Path, confinement: &Confinement) -> Result<String> {
        let scratch = tempfile::tempdir().at("a temporary folder")?;
        let log = Log::default();
        let cancel = CancellationToken::new();
        let launch =
            Launch::outside_any_task("", folder, scratch.path(), confinement, &log, &cancel);
        let command = self.cli.command(&launch, self.model.as_deref())?;
        let mut words = vec![command.get_program().to_string_lossy()];
        words.extend(command.get_args().map(|word| word.to_string_lossy()));
        // Only a NUL cannot be quoted, and a `Command` keeps none.
        let line = shlex::try_join(words.iter().map(AsRef::as_ref));
        Ok(line.unwrap_or_else(|_| words.join(" ")))
    }

    /// Asks `codex` or `claude` a question about `folder`, which it may read but not change.
    /// The reply's message should follow `schema`; the caller validates it.
    pub async fn ask(
        &self,
        folder: &Path,
        prompt: &str,
        schema: &serde_json::Value,
        show_activity: &(dyn Fn(&str) + Sync),
    ) -> Result<Reply> {
        let text = schema.to_string();
        let scratch = tempfile::tempdir().at("a temporary folder")?;
        let file = scratch.path().join("schema.json");
        std::fs::write(&file, &text).at(&file)?;
        let schema = AnswerSchema {
            file: &file,
            text: &text,
        };
        let mut confinement = sandbox::for_this_machine(&SandboxSettings {
            enabled: true,
            offline: true,
            private: &[&std::env::current_dir().at(".")?],
            ..SandboxSettings::default()
        });
        confinement.allow(folder, Access::Read);
        let log = Log::default();
        let cancel = CancellationToken::new();
        let mut launch =
            Launch::outside_any_task(prompt, folder, scratch.path(), &confinement, &log, &cancel);
        launch.schema = Some(&schema);
        Ok(self.launch(&launch, show_activity).await)
    }

    fn is_usage_limit(&self, final_error: &str) -> bool {
        let pattern = self.limit_pattern.as_ref();
        pattern.is_some_and(|pattern| pattern.is_match(final_error))
    }

    async fn launch(&self, launch: &Launch<'_>, show_activity: &(dyn Fn(&str) + Sync)) -> Reply {
        let is_last_attempt = launch.is_last_attempt && launch.role != Step::Audit;
        let model = self.model(launch.model, is_last_attempt);
        let command = match self.cli.command(launch, model) {
            Ok(command) => command,
            Err(error) => return Reply::ended(Ending::Fault(error.to_string())),
        };
        let choice = Choice {
            agent: &self.name,
            setting: &self.setting,
            model,
        };
        let reader = self.cli.reader(launch, &choice);
        let mut reply = stall_watch::run(command, reader, launch, show_activity).await;
        if let Ending::Failed(message) | Ending::Fault(message) | Ending::Outage(message) =
            &reply.ending
            && self.is_usage_limit(message)
        {
            reply.ending = Ending::UsageLimit {
                until: None,
                message: message.clone(),
            };
        }
        if let Ending::Failed(message) | Ending::Fault(message) = &mut reply.ending {
            let mut confinement = launch.confinement.clone();
            confinement.passed.extend(self.cli.own_variables());
            for wall in walls_in(message, &confinement) {
                *message += &format!(". {wall}");
            }
        }
        reply
    }
}

#[async_trait]
impl Agent for AgentProgram {
    fn name(&self) -> &str {
        &self.name
    }

    async fn run(&self, launch: &Launch<'_>) -> Reply {
        self.launch(launch, &|text| launch.log.line(text)).await
    }

    async fn preflight(&self, _sandboxed: bool) -> Result<String> {
        self.require_installed()?;
        let version = self.cli.preflight().await?;
        let mut description = format!("{} {version}", self.name).trim_end().to_owned();
        if let Some(model) = &self.model {
            description += &format!(", model {model}");
        }
        Ok(description)
    }

    fn model<'a>(&'a self, asked: Option<&'a str>, is_last_attempt: bool) -> Option<&'a str> {
        let stronger = self.last_model.as_deref().filter(|_| is_last_attempt);
        stronger.or(asked).or(self.model.as_deref())
    }

    fn reports_tokens(&self) -> bool {
        self.cli.reports_tokens()
    }

    fn reports_cost(&self) -> bool {
        self.cli.reports_cost()
    }

    fn may_need(&self, secret: &str) -> bool {
        matches_any(&self.cli.own_variables(), secret)
    }
}
