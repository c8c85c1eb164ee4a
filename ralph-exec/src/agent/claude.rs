//! Claude Code's command line.

use std::path::PathBuf;
use std::process::Command;

use async_trait::async_trait;
use ralph_core::regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::claude_stream::{ClaudeStream, LOG_IN};
use super::cli::{self, AgentCli, OutputReader};
use super::interface::Launch;
use crate::error::{Error, Result};
use crate::os::Confinement;

/// The oldest in which Ralph's flags were seen to keep its commands within the sandbox.
const OLDEST_VERSION: &str = "2.1.358";
/// Twenty minutes, so that an agent can run a slow suite.
const COMMAND_TIME_MS: &str = "1200000";
/// Claude refuses a budget of nothing.
const SMALLEST_BUDGET: f64 = 0.0001;

pub struct Claude;

/// What `claude auth status` prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthStatus {
    logged_in: bool,
    api_provider: Option<String>,
}

#[async_trait]
impl AgentCli for Claude {
    fn program(&self) -> &str {
        "claude"
    }

    fn install_command(&self) -> Option<&'static str> {
        Some("npm install -g @anthropic-ai/claude-code")
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        let mut command = Command::new("claude");
        command.args(["-p", "--output-format", "stream-json", "--verbose"]);
        command.arg("--strict-mcp-config");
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
            None => add_work_arguments(&mut command, launch),
        }
        command
    }

    fn reader(&self, setting: &str) -> Box<dyn OutputReader> {
        Box::new(ClaudeStream::new(setting))
    }

    async fn preflight(&self, sandboxed: bool) -> Result<String> {
        let (version, status) = tokio::try_join!(
            cli::version("claude"),
            cli::query("claude", &["auth", "status"])
        )?;
        cli::require_version(self, &version, OLDEST_VERSION)?;
        if is_logged_out(&status.stdout) {
            return Err(Error::NotLoggedIn {
                program: "claude",
                cure: LOG_IN,
            });
        }
        if sandboxed && cfg!(target_os = "linux") && which::which("socat").is_err() {
            return Err(Error::SocatMissing);
        }
        Ok(version)
    }

    fn reports_tokens(&self) -> bool {
        true
    }

    fn reports_cost(&self) -> bool {
        true
    }

    fn may_need(&self, secret: &str) -> bool {
        regex!("^(ANTHROPIC|CLAUDE_CODE)_").is_match(secret)
    }
}

/// An answer that cannot be read is no refusal: the first launch will tell. Nor does claude know
/// of a login to a custom provider.
fn is_logged_out(auth_status: &str) -> bool {
    let Ok(status) = serde_json::from_str::<AuthStatus>(auth_status) else {
        return false;
    };
    let has_custom_provider = std::env::var_os("ANTHROPIC_BASE_URL").is_some()
        || status.api_provider.is_some_and(|name| name != "firstParty");
    !status.logged_in && !has_custom_provider
}

fn add_question_arguments(command: &mut Command, schema: &str) {
    command.arg("--no-session-persistence");
    command.args(["--permission-mode", "dontAsk"]);
    command.args(["--tools", "Read,Grep,Glob"]);
    command.args(["--settings", r#"{"disableAllHooks":true}"#]);
    command.args(["--json-schema", schema]);
}

fn add_work_arguments(command: &mut Command, launch: &Launch) {
    command.args(["--permission-mode", "acceptEdits"]);
    command.args(["--permission-prompts", "none"]);
    command.args(["--tools", "Bash,Read,Edit,Write,Grep,Glob"]);
    command.args(["--allowedTools", "Bash"]);
    command.args(["--settings", &settings(launch.confinement).to_string()]);
    if let Some(budget) = launch.budget {
        // The limit covers the whole conversation, earlier launches included.
        let spent = launch.resume.and_then(|session| session.spent.cost);
        let limit = budget.max(SMALLEST_BUDGET) + spent.unwrap_or(0.0);
        command.args(["--max-budget-usd", &format!("{limit:.4}")]);
    }
    if let Some(session) = launch.resume {
        command.args(["--resume", &session.id]);
    }
}

fn settings(confinement: &Confinement) -> Value {
    let domains = if confinement.offline {
        vec![]
    } else {
        vec!["*"]
    };
    let variables: Vec<Value> = confinement
        .secrets
        .iter()
        .map(|name| json!({"name": name, "mode": "deny"}))
        .collect();
    let files: Vec<Value> = hidden_paths(confinement)
        .iter()
        .map(|path| json!({"path": path, "mode": "deny"}))
        .collect();
    json!({
        // Hooks in the worktree could be an earlier agent's, and would run outside the sandbox.
        "disableAllHooks": true,
        "sandbox": {
            "enabled": confinement.enabled,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {"allowWrite": confinement.writable},
            "network": {"allowedDomains": domains, "allowLocalBinding": true},
            "credentials": {"envVars": variables, "files": files},
        },
    })
}

/// Each command starts from a shell snapshot in claude's own folder. So of that folder, only the
/// login is hidden.
fn hidden_paths(confinement: &Confinement) -> Vec<PathBuf> {
    let is_claudes =
        |path: &PathBuf| path.ends_with(".claude") || path.join("shell-snapshots").exists();
    let mut hidden = confinement.hidden.clone();
    hidden.retain(|path| !is_claudes(path));
    for folder in &confinement.hidden {
        let login = folder.join(".credentials.json");
        if login.exists() {
            hidden.push(login);
        }
    }
    hidden
}
