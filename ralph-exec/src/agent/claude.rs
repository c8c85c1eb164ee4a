//! Claude Code's command line.

use std::path::{Path, PathBuf};
use std::process::Command;

use async_trait::async_trait;
use ralph_core::regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::billing::{Billing, first_set};
use super::claude_stream::{ClaudeStream, LOG_IN};
use super::cli::{self, AgentCli, Choice, OutputReader};
use super::interface::Launch;
use crate::error::{AtPath, Error, Result};
use crate::os::files::{self, under_home};
use crate::os::sandbox::matches_any;

/// The oldest in which Ralph's flags were seen to keep its commands within the sandbox.
const OLDEST_VERSION: &str = "2.1.358";
/// Twenty minutes, so that an agent can run a slow suite.
const COMMAND_TIME_MS: &str = "1200000";
/// Claude refuses a budget of nothing.
const SMALLEST_BUDGET: f64 = 0.0001;
/// Names a program through which claude runs every command.
const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
const CARRIED_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "effortLevel",
    "env",
    "model",
];

pub struct Claude;

/// What `claude auth status` prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthStatus {
    logged_in: bool,
    api_provider: Option<String>,
    api_key_source: Option<String>,
    auth_method: Option<String>,
}

impl AuthStatus {
    fn billing(self) -> Result<Billing> {
        if self.api_provider.is_some_and(|name| name != "firstParty") {
            return Ok(Billing::Provider("its settings".into()));
        }
        if !self.logged_in {
            return Err(Error::NotLoggedIn {
                program: "claude",
                cure: LOG_IN,
            });
        }
        Ok(match (self.api_key_source, self.auth_method.as_deref()) {
            (Some(source), _) => Billing::Key(source),
            (None, Some("claude.ai" | "oauth_token")) => Billing::Subscription("Claude"),
            (None, _) => Billing::Unknown,
        })
    }
}

#[async_trait]
impl AgentCli for Claude {
    fn program(&self) -> &str {
        "claude"
    }

    fn install_command(&self) -> Option<&'static str> {
        Some("npm install -g @anthropic-ai/claude-code")
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Result<Command> {
        let mut command = cli::outside_sandbox(self, launch);
        command.args(["-p", "--output-format", "stream-json", "--verbose"]);
        // Any settings of the user's or the repository's could run a command outside the sandbox,
        // or send the key elsewhere. This also keeps its file tools within its folder.
        command.args(["--restricted", "--strict-mcp-config"]);
        let settings = write_scratch(launch, "claude.json", &carried_settings().to_string())?;
        command.arg("--settings").arg(settings);
        let guidance = guidance(launch.folder)?;
        if !guidance.is_empty() {
            let file = write_scratch(launch, "claude.md", &guidance)?;
            command.arg("--append-system-prompt-file").arg(file);
        }
        // Auto-memory is shared by all worktrees.
        command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
        // A command in the background keeps claude from exiting.
        command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        command.env("BASH_DEFAULT_TIMEOUT_MS", COMMAND_TIME_MS);
        command.env("BASH_MAX_TIMEOUT_MS", COMMAND_TIME_MS);
        if let Some(model) = model {
            command.args(["--model", model]);
        }
        match launch.schema {
            Some(schema) => add_question_arguments(&mut command, schema.text),
            None => add_work_arguments(&mut command, launch)?,
        }
        Ok(command)
    }

    fn reader(&self, _launch: &Launch, choice: &Choice) -> Box<dyn OutputReader> {
        Box::new(ClaudeStream::new(choice.setting))
    }

    async fn preflight(&self) -> Result<String> {
        let (version, billing) = tokio::join!(cli::version("claude"), self.billing());
        let version = version?;
        cli::require_version(self, &version, OLDEST_VERSION)?;
        billing?;
        Ok(version)
    }

    async fn billing(&self) -> Result<Billing> {
        // Claude knows nothing of a login to a custom provider.
        if let Some(variable) = first_set(&["ANTHROPIC_BASE_URL"]) {
            return Ok(Billing::Provider(variable));
        }
        let answer = cli::query("claude", &["auth", "status"]).await?;
        match serde_json::from_str::<AuthStatus>(&answer.stdout) {
            Ok(status) => status.billing(),
            // That is no refusal: the first launch will tell.
            Err(_) => Ok(Billing::Unknown),
        }
    }

    fn reports_tokens(&self) -> bool {
        true
    }

    fn reports_cost(&self) -> bool {
        true
    }

    fn own_variables(&self) -> Vec<String> {
        let mut own = vec!["ANTHROPIC_*", "CLAUDE_*"];
        let settings = carried_settings();
        for (switch, keys) in [
            ("CLAUDE_CODE_USE_BEDROCK", "AWS_*"),
            ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_*"),
            ("CLAUDE_CODE_USE_FOUNDRY", "AZURE_*"),
        ] {
            if std::env::var_os(switch).is_some() || !settings["env"][switch].is_null() {
                own.push(keys);
            }
        }
        own.into_iter().map(String::from).collect()
    }
}

fn add_question_arguments(command: &mut Command, schema: &str) {
    command.arg("--no-session-persistence");
    command.args(["--permission-mode", "dontAsk"]);
    command.args(["--tools", "Read,Grep,Glob"]);
    command.args(["--json-schema", schema]);
}

fn add_work_arguments(command: &mut Command, launch: &Launch) -> Result<()> {
    command.args(["--permission-mode", "acceptEdits"]);
    command.args(["--permission-prompts", "none"]);
    command.args(["--tools", "Bash,Read,Edit,Write,Grep,Glob"]);
    command.args(["--allowedTools", "Bash"]);
    let prefix = write_scratch(launch, "confined", &shell_prefix(launch))?;
    command.env(SHELL_PREFIX, prefix);
    if let Some(budget) = launch.budget {
        // The limit covers the whole conversation, earlier launches included.
        let spent = launch.resume.and_then(|session| session.spent.cost);
        let limit = budget.max(SMALLEST_BUDGET) + spent.unwrap_or(0.0);
        command.args(["--max-budget-usd", &format!("{limit:.4}")]);
    }
    if let Some(session) = launch.resume {
        command.args(["--resume", &session.id]);
    }
    Ok(())
}

/// A script that runs the command in its first argument as a check would run. Claude's own sandbox
/// has other walls: it cannot reach a local database, and lists only what is hidden.
fn shell_prefix(launch: &Launch) -> String {
    let shell = std::env::var("SHELL")
        .ok()
        .filter(|shell| shell.ends_with("/zsh"));
    let mut confined = launch
        .confinement
        .command(shell.as_deref().unwrap_or("bash"), launch.folder);
    confined.envs(launch.env.iter().cloned());

    let mut words = vec![];
    for (name, value) in confined.get_envs() {
        let (name, Some(value)) = (name.to_string_lossy(), value) else {
            continue;
        };
        // A passed value may be a secret, which is inherited and not written down.
        if matches_any(&launch.confinement.passed, &name) && regex!(r"^\w+$").is_match(&name) {
            words.push(format!("\"{name}=${name}\""));
        } else {
            words.push(quoted(&format!("{name}={}", value.to_string_lossy())));
        }
    }
    let line = [confined.get_program()]
        .into_iter()
        .chain(confined.get_args());
    words.extend(line.map(|word| quoted(&word.to_string_lossy())));
    format!(
        "#!/bin/sh\nexec /usr/bin/env -i {} -c \"$1\"\n",
        words.join(" ")
    )
}

fn quoted(word: &str) -> String {
    let quoted = shlex::try_quote(word).expect("a command holds no NUL");
    quoted.into_owned()
}

fn write_scratch(launch: &Launch, name: &str, text: &str) -> Result<PathBuf> {
    let path = launch.scratch.join(name);
    files::write_program(&path, text)?;
    Ok(path)
}

fn users_folder() -> PathBuf {
    match std::env::var_os("CLAUDE_CONFIG_DIR") {
        Some(folder) => folder.into(),
        None => under_home(".claude"),
    }
}

/// Of the user's own settings, those that choose a model and lead to it.
fn carried_settings() -> Value {
    let users = files::read_json_hint::<Map<String, Value>>(&users_folder().join("settings.json"));
    let mut settings = users.unwrap_or_default();
    settings.retain(|name, _| CARRIED_SETTINGS.contains(&name.as_str()));
    if let Some(Value::Object(variables)) = settings.get_mut("env") {
        variables.remove(SHELL_PREFIX);
    }
    settings.insert("disableAllHooks".into(), true.into());
    settings.into()
}

/// The instructions that claude reads by itself unless it is restricted.
fn guidance(project: &Path) -> Result<String> {
    let mut texts = Vec::from_iter(files::read_text(&users_folder().join("CLAUDE.md"))?);
    let project = project.canonicalize().at(project)?;
    let mut read = vec![];
    for name in ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"] {
        // One is often a link to another, and a link could also lead out of the sandbox.
        if let Ok(file) = project.join(name).canonicalize()
            && file.starts_with(&project)
            && file.is_file()
            && !read.contains(&file)
        {
            texts.extend(files::read_text(&file)?);
            read.push(file);
        }
    }
    Ok(texts.join("\n\n"))
}
