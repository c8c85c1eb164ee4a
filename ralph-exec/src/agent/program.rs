//! An agent that is a command-line program.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use ralph_core::nearest;
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::{Agent, Ending, Launch, Reply, Template, claude, codex, watch};
use crate::error::{At, Error, Result};
use crate::log::Log;
use crate::machine::Step;
use crate::process::{self, Captured, Mark};
use crate::sandbox::Confinement;

/// How a program is started and understood.
#[async_trait]
pub(super) trait Dialect: Send + Sync {
    fn program(&self) -> &str;
    fn command(&self, launch: &Launch, model: Option<&str>) -> Command;
    fn reader(&self) -> Box<dyn Reader>;
    /// Checks the login and whatever else it needs, and gives its version.
    async fn preflight(&self, sandboxed: bool) -> Result<String>;
    /// Whether it reports tokens, and whether cost.
    fn measures(&self) -> (bool, bool);
    fn may_need(&self, secret: &str) -> bool;
}

/// Follows the standard output of one launch.
pub(super) trait Reader: Send {
    fn line(&mut self, line: &str) -> Vec<Heard>;
    /// Whether it has given its result, so that only its exit is left to wait for.
    fn is_over(&self) -> bool;
    /// The reply, with an ending only if the output settles it.
    fn finish(self: Box<Self>, launch: &Launch) -> (Option<Ending>, Reply);
}

/// What a line of output amounts to.
#[derive(Debug, PartialEq)]
pub(super) enum Heard {
    /// Work, which is progress unless it is a repetition.
    Activity(String),
    /// Progress that is not worth a line in the log.
    Thinking,
    /// A retry, which is never progress.
    Chatter(String),
}

/// `codex`, `claude`, or any program with a [`Template`].
pub struct AgentProgram {
    name: String,
    dialect: Box<dyn Dialect>,
    /// The model to ask for. By default the program chooses.
    pub model: Option<String>,
    /// The model for a task's last attempt.
    pub last_model: Option<String>,
    /// Recognises a usage limit in a final error that Ralph does not know.
    pub limit_pattern: Option<Regex>,
}

impl AgentProgram {
    /// The programs that need no template.
    pub const BUILT_IN: [&str; 4] = ["codex", "claude", "opencode", "gemini"];

    /// One of [`BUILT_IN`](Self::BUILT_IN).
    pub fn named(name: &str) -> Result<Self> {
        match (name, Template::preset(name)) {
            ("codex", _) => Ok(Self::new(name, codex::Codex)),
            ("claude", _) => Ok(Self::new(name, claude::Claude)),
            (_, Some(preset)) => Ok(Self::new(name, preset)),
            _ => {
                let guess = nearest(name, Self::BUILT_IN)
                    .map(|name| format!("Did you mean `{name}`? "))
                    .unwrap_or_default();
                let cure = format!(
                    "{guess}Use {}, or describe it under `[agents.{name}]` in ralph.toml",
                    Self::BUILT_IN.join(", ")
                );
                Err(Error::unready(format!("there is no agent named `{name}`"), cure))
            }
        }
    }

    /// Any other program.
    pub fn from_template(name: &str, template: Template) -> Self {
        Self::new(name, template)
    }

    fn new(name: &str, dialect: impl Dialect + 'static) -> Self {
        Self {
            name: name.into(),
            dialect: Box::new(dialect),
            model: None,
            last_model: None,
            limit_pattern: None,
        }
    }

    /// The command line of a first launch in `folder`, for people to read.
    pub fn command_line(&self, folder: &Path, confinement: &Confinement) -> String {
        let (log, cancel) = (Log::default(), CancellationToken::new());
        let command = self
            .dialect
            .command(&Launch::bare("", folder, confinement, &log, &cancel), self.model.as_deref());
        let words: Vec<_> = [command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .map(|word| word.to_string_lossy())
            .collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    }

    /// Asks `codex` or `claude` a question about `folder`, which it may read but not change.
    /// The reply's message should follow `schema`; the caller validates it.
    pub async fn ask(
        &self,
        folder: &Path,
        prompt: &str,
        schema: &serde_json::Value,
        activity: &(dyn Fn(&str) + Sync),
    ) -> Result<Reply> {
        let file = tempfile::NamedTempFile::new().at("a temporary file")?;
        std::fs::write(&file, schema.to_string()).at(&file)?;
        let (confinement, log, cancel) =
            (Confinement::new(true, true, &[], &[]), Log::default(), CancellationToken::new());
        let launch =
            Launch { schema: Some(file.path()), ..Launch::bare(prompt, folder, &confinement, &log, &cancel) };
        Ok(self.launch(&launch, activity).await)
    }

    async fn launch(&self, launch: &Launch<'_>, activity: &(dyn Fn(&str) + Sync)) -> Reply {
        let model = self.last_model.as_ref().filter(|_| launch.is_last_attempt).or(self.model.as_ref());
        let mut command = self.dialect.command(launch, model.map(String::as_str));
        crate::git::INHERITED.iter().for_each(|name| _ = command.env_remove(name));
        command.current_dir(launch.folder).envs(launch.env.iter().cloned());
        let mut reply = watch::supervise(command, self.dialect.reader(), launch, activity).await;
        if let Ending::Failed(message) | Ending::Fault(message) | Ending::Outage(message) = &reply.ending
            && self.limit_pattern.as_ref().is_some_and(|pattern| pattern.is_match(message))
        {
            reply.ending = Ending::UsageLimit { until: None, message: message.clone() };
        }
        reply
    }
}

impl<'a> Launch<'a> {
    /// A launch that belongs to no task.
    pub(super) fn bare(
        prompt: &'a str,
        folder: &'a Path,
        confinement: &'a Confinement,
        log: &'a Log,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            task: "",
            role: Step::Tests,
            attempt: 1,
            is_last_attempt: false,
            prompt,
            folder,
            env: &[],
            resume: None,
            budget: None,
            heartbeat: Duration::from_mins(10),
            confinement,
            log,
            cancel,
            mark: Mark::unique(),
            schema: None,
        }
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

    async fn preflight(&self, sandboxed: bool) -> Result<String> {
        let program = self.dialect.program();
        if which::which(program).is_err() {
            let package = match program {
                "codex" => " with `npm install -g @openai/codex`",
                "claude" => " with `npm install -g @anthropic-ai/claude-code`",
                _ => "",
            };
            return Err(Error::unready(
                format!("`{program}` is not on PATH"),
                format!("Install it{package}, or choose another with `--agent`"),
            ));
        }
        let version = self.dialect.preflight(sandboxed).await?;
        let model = self.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
        Ok(format!("{} {version}", self.name).trim_end().to_owned() + &model)
    }

    fn reports_tokens(&self) -> bool {
        self.dialect.measures().0
    }

    fn reports_cost(&self) -> bool {
        self.dialect.measures().1
    }

    fn may_need(&self, secret: &str) -> bool {
        self.dialect.may_need(secret)
    }
}

/// Runs one of a program's own quick commands.
pub(super) async fn query(program: &str, args: &[&str]) -> Result<Captured> {
    let mut command = Command::new(program);
    command.args(args);
    process::capture(command, None, Duration::from_secs(30)).await
}

pub(super) async fn version(program: &str) -> Result<String> {
    let answer = query(program, &["--version"]).await?;
    if !answer.succeeded() {
        return Err(Error::unready(
            format!("`{program} --version` failed: {}", answer.complaint()),
            "Install it again",
        ));
    }
    Ok(ralph_core::regex!(r"[0-9]+(\.[0-9]+)+")
        .find(&answer.stdout)
        .map_or("", |version| version.as_str())
        .into())
}
