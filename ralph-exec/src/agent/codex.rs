//! Codex's command line and settings.

use std::process::Command;

use async_trait::async_trait;
use toml::{Table, toml};

use super::billing::{Billing, first_set};
use super::cli::{self, AgentCli, Choice, OutputReader};
use super::codex_settings;
use super::codex_stream::{CodexStream, LOG_IN};
use super::interface::Launch;
use crate::error::{Error, Result};
use crate::os::Access;
use crate::os::sandbox::matches_any;

/// The oldest in which Ralph's flags were seen to keep its commands within the sandbox.
const OLDEST_VERSION: &str = "0.177.4";
/// The first would hide an outage. The others run code outside the sandbox, or bring back variables.
const UNWANTED_FEATURES: [&str; 5] = [
    "unbounded_connection_retries",
    "apps",
    "hooks",
    "plugins",
    "shell_snapshot",
];

pub struct Codex;

#[async_trait]
impl AgentCli for Codex {
    fn program(&self) -> &str {
        "codex"
    }

    fn install_command(&self) -> Option<&'static str> {
        Some("npm install -g @openai/codex")
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Result<Command> {
        let mut command = cli::outside_sandbox(self, launch);
        command.args(["exec", "--json", "--skip-git-repo-check"]);
        // A command that a rule allows would run outside the sandbox.
        command.args(["--ignore-user-config", "--ignore-rules"]);
        for feature in UNWANTED_FEATURES {
            command.args(["--disable", feature]);
        }
        let mut settings = codex_settings::carried();
        command.envs(codex_settings::move_keys_to_variables(&mut settings));
        settings.extend(toml! {
            approval_policy = "never"
            // A login shell may reset PATH, and commands must find the tools that the checks find.
            allow_login_shell = false
        });
        settings.insert("shell_environment_policy".into(), variables(launch).into());

        if launch.confinement.enabled {
            settings.extend(permissions(launch));
            if launch.confinement.offline && launch.schema.is_none() {
                // With a proxy that knows no host, tests can still use their own loopback.
                command.args(["--enable", "network_proxy"]);
            }
        } else {
            command.args(["--sandbox", "danger-full-access"]);
        }
        for (name, value) in settings {
            command.args(["-c", &format!("{name}={value}")]);
        }
        if let Some(model) = model {
            command.args(["-m", model]);
        }
        if let Some(schema) = launch.schema {
            command
                .args(["--ephemeral", "--output-schema"])
                .arg(schema.file);
        }
        if let Some(session) = launch.resume {
            command.args(["resume", &session.id]);
        }
        command.arg("-");
        Ok(command)
    }

    fn reader(&self, _launch: &Launch, choice: &Choice) -> Box<dyn OutputReader> {
        Box::new(CodexStream::new(choice.setting))
    }

    async fn preflight(&self) -> Result<String> {
        let version = cli::version("codex").await?;
        cli::require_version(self, &version, OLDEST_VERSION)?;
        self.billing().await?;
        Ok(version)
    }

    async fn billing(&self) -> Result<Billing> {
        // `codex login status` knows nothing of custom providers, or of keys in the environment.
        if codex_settings::carried().contains_key("model_provider") {
            return Ok(Billing::Provider("its config.toml".into()));
        }
        if let Some(variable) = first_set(&["CODEX_API_KEY"]) {
            return Ok(Billing::Key(variable));
        }
        let status = cli::query("codex", &["login", "status"]).await?;
        if !status.succeeded() {
            return Err(Error::NotLoggedIn {
                program: "codex",
                cure: LOG_IN,
            });
        }
        let said = status.stdout + &status.stderr;
        Ok(if said.contains("using ChatGPT") {
            Billing::Subscription("ChatGPT")
        } else if said.contains("API key") {
            Billing::Key("its login".into())
        } else {
            Billing::Unknown
        })
    }

    fn reports_tokens(&self) -> bool {
        true
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn own_variables(&self) -> Vec<String> {
        let mut own = codex_settings::key_variables();
        own.extend(["OPENAI_*".into(), "CODEX_*".into()]);
        own
    }
}

/// The variables of its commands. A passed value may be a secret, so it is inherited by its name.
fn variables(launch: &Launch) -> Table {
    let mut all = launch.confinement.variables();
    all.extend(launch.env.iter().cloned());
    // With no sandbox, a custom provider's key need not have seemed a secret.
    let keys = codex_settings::key_variables();
    all.retain(|name, _| !keys.contains(name) || matches_any(&launch.confinement.passed, name));

    let names = Vec::from_iter(all.keys().cloned());
    all.retain(|name, value| std::env::var(name).as_ref() != Ok(value));
    toml! {
        inherit = "all"
        ignore_default_excludes = true
        include_only = (names)
        set = (all)
    }
}

/// Ralph's walls, as a profile for codex's own sandbox.
fn permissions(launch: &Launch) -> Table {
    let mut confinement = launch.confinement.clone();
    // Codex starts its sandbox by running itself within it.
    if let Ok(codex) = which::which("codex") {
        confinement.allow_program(&codex);
    }
    let mut filesystem = toml! { ":minimal" = "read" };
    for (path, access) in confinement.view.rules() {
        let access = match access {
            Access::Hidden => "deny",
            Access::Read => "read",
            Access::Write => "write",
        };
        filesystem.insert(path.to_string_lossy().into(), access.into());
    }
    let has_network = launch.schema.is_none();
    toml! {
        default_permissions = "ralph"
        [permissions.ralph]
        filesystem = (filesystem)
        network = { enabled = (has_network), allow_local_binding = true }
    }
}
