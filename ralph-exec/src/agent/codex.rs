//! Codex's command line and settings.

use std::path::PathBuf;
use std::process::Command;

use async_trait::async_trait;
use ralph_core::regex;
use serde_json::json;

use super::cli::{self, AgentCli, OutputReader};
use super::codex_stream::{CodexStream, LOG_IN};
use super::interface::Launch;
use crate::error::{Error, Result};
use crate::os::files::{read_text, under_home};

/// The oldest in which Ralph's flags were seen to keep its commands within the sandbox.
const OLDEST_VERSION: &str = "0.177.4";

pub struct Codex;

/// The text of the user's codex settings. What Ralph cannot read, codex cannot use either.
fn user_settings() -> Option<String> {
    let home = match std::env::var_os("CODEX_HOME") {
        Some(home) => PathBuf::from(home),
        None => under_home(".codex"),
    };
    read_text(&home.join("config.toml")).unwrap_or_else(|error| {
        tracing::warn!(%error, "codex's settings cannot be read");
        None
    })
}

/// The variables in which custom providers keep their keys. They can have any name.
pub fn key_variables() -> Vec<String> {
    let Some(settings) = user_settings() else {
        return vec![];
    };
    regex!(r#"env_key\s*=\s*["']([^"']+)"#)
        .captures_iter(&settings)
        .map(|found| found[1].to_owned())
        .collect()
}

#[async_trait]
impl AgentCli for Codex {
    fn program(&self) -> &str {
        "codex"
    }

    fn install_command(&self) -> Option<&'static str> {
        Some("npm install -g @openai/codex")
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        let confinement = launch.confinement;
        let mut command = Command::new("codex");
        command.args(["exec", "--json"]);
        command.args(["--disable", "unbounded_connection_retries"]);
        let secrets = json!(confinement.secrets);
        let has_network = !confinement.offline;
        for setting in [
            r#"approval_policy="never""#,
            // A login shell may reset PATH, and commands must find the tools that the checks find.
            "allow_login_shell=false",
            &format!("shell_environment_policy.exclude={secrets}"),
            &format!("sandbox_workspace_write.network_access={has_network}"),
            "sandbox_workspace_write.exclude_slash_tmp=true",
        ] {
            command.args(["-c", setting]);
        }
        if let Some(model) = model {
            command.args(["-m", model]);
        }

        if let Some(schema) = launch.schema {
            command.args(["--sandbox", "read-only"]);
            command.args(["--ephemeral", "--skip-git-repo-check"]);
            command.arg("--output-schema").arg(schema.file);
        } else if confinement.enabled {
            command.args(["--sandbox", "workspace-write"]);
            for folder in &confinement.writable {
                command.arg("--add-dir").arg(folder);
            }
        } else {
            command.args(["--sandbox", "danger-full-access"]);
        }

        if let Some(session) = launch.resume {
            command.args(["resume", &session.id]);
        }
        command.arg("-");
        command
    }

    fn reader(&self, setting: &str) -> Box<dyn OutputReader> {
        Box::new(CodexStream::new(setting))
    }

    async fn preflight(&self, _sandboxed: bool) -> Result<String> {
        let version = cli::version("codex").await?;
        cli::require_version(self, &version, OLDEST_VERSION)?;
        // `codex login status` knows nothing of keys in the environment, or of custom providers.
        let has_key = std::env::var_os("CODEX_API_KEY").is_some_and(|key| !key.is_empty());
        let has_custom_provider = user_settings()
            .is_some_and(|settings| regex!(r"(?m)^\s*model_provider\s*=").is_match(&settings));
        if has_key || has_custom_provider {
            return Ok(version);
        }
        if !cli::query("codex", &["login", "status"]).await?.succeeded() {
            return Err(Error::NotLoggedIn {
                program: "codex",
                cure: LOG_IN,
            });
        }
        Ok(version)
    }

    fn reports_tokens(&self) -> bool {
        true
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn may_need(&self, secret: &str) -> bool {
        regex!("^(OPENAI|CODEX)_").is_match(secret)
            || user_settings().is_some_and(|settings| settings.contains(secret))
    }
}
