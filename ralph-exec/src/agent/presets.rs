//! The programs that Ralph starts through the Agent Client Protocol, and what is peculiar to each.
//!
//! Nobody is there to approve a command, so each is told to ask for no approval, and Ralph's sandbox
//! takes its place. Their settings name programs that they run for the user, so of their own files
//! they may write only a login, which they renew.

use std::process::Command;

use async_trait::async_trait;
use serde_json::Value;

use super::acp::{Failures, Habits};
use super::billing::{Billing, first_set};
use super::cli::{AgentCli, Choice, OutputReader};
use super::interface::Launch;
use super::template::{Protocol, Template};
use crate::error::{Error, Result};
use crate::os::files::{read_json_hint, read_text, under_home};

pub struct Preset {
    command: &'static [&'static str],
    install: &'static str,
    env: &'static [&'static str],
    read: &'static [&'static str],
    login: Option<&'static str>,
    counts_tokens: bool,
    habits: Habits,
    find_login: fn() -> Option<Billing>,
}

const OPENCODE_KEYS: &[&str] = &[
    "OPENCODE_API_KEY",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
];
const OPENCODE_LOGIN: &str = ".local/share/opencode/auth.json";
const OPENCODE_SETTINGS: [&str; 2] = [
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
];

pub const OPENCODE: Preset = Preset {
    command: &["opencode", "acp"],
    install: "npm install -g opencode-ai",
    env: &[
        "OPENCODE_*",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "OPENROUTER_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
    ],
    read: &[
        OPENCODE_SETTINGS[0],
        OPENCODE_SETTINGS[1],
        ".config/opencode/AGENTS.md",
    ],
    login: Some(OPENCODE_LOGIN),
    // It reports those of its last request only.
    counts_tokens: false,
    habits: Habits {
        failures: Failures::AsErrors,
        log_in: "Run `opencode auth login`, or mend the key in its settings",
        may_default_to: is_opencodes_model_chosen,
        ..Habits::UNKNOWN
    },
    find_login: opencode_login,
};

/// Whatever keys it has, it defaults to a free model on its makers' service. Only the user may choose
/// to send their code there.
fn is_opencodes_model_chosen(model: &str) -> bool {
    let in_variable =
        std::env::var("OPENCODE_CONFIG_CONTENT").is_ok_and(|text| text.contains(model));
    !model.starts_with("opencode/")
        || in_variable
        || OPENCODE_SETTINGS.iter().any(|file| has_key(file, model))
}

fn opencode_login() -> Option<Billing> {
    if let Some(variable) = first_set(&["OPENCODE_CONFIG_CONTENT", "OPENCODE_CONFIG"]) {
        return Some(Billing::Provider(variable));
    }
    let logins = json_in(OPENCODE_LOGIN);
    if logins.as_object().is_some_and(|logins| !logins.is_empty()) {
        return Some(Billing::Provider(format!("~/{OPENCODE_LOGIN}")));
    }
    let settings = OPENCODE_SETTINGS
        .into_iter()
        .find(|file| has_key(file, "provider"));
    let provider = settings.map(|file| Billing::Provider(format!("~/{file}")));
    // A key with a base URL beside it was set up for another program.
    let is_for_vendor = |key: &&str| first_set(&[&key.replace("API_KEY", "BASE_URL")]).is_none();
    let keys = Vec::from_iter(OPENCODE_KEYS.iter().copied().filter(is_for_vendor));
    provider.or(first_set(&keys).map(Billing::Key))
}

const GEMINI_LOGIN: &str = ".gemini/oauth_creds.json";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";

pub const GEMINI: Preset = Preset {
    command: &[
        "gemini",
        "--acp",
        "--approval-mode=yolo",
        "--skip-trust",
        "--model={model}",
    ],
    install: "npm install -g @google/gemini-cli",
    env: &[
        "GEMINI_*",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_*",
        "GOOGLE_GEMINI_*",
        "GOOGLE_GENAI_*",
    ],
    read: &[
        GEMINI_SETTINGS,
        ".gemini/.env",
        ".gemini/GEMINI.md",
        ".gemini/google_accounts.json",
    ],
    login: Some(GEMINI_LOGIN),
    counts_tokens: true,
    habits: Habits {
        failures: Failures::AsErrors,
        log_in: "Run `gemini` and sign in, or set a valid GEMINI_API_KEY",
        retry_thought: Some("[Retry "),
        ..Habits::UNKNOWN
    },
    find_login: gemini_login,
};

fn gemini_login() -> Option<Billing> {
    match json_in(GEMINI_SETTINGS)["security"]["auth"]["selectedType"].as_str() {
        Some("oauth-personal") => under_home(GEMINI_LOGIN)
            .exists()
            .then_some(Billing::Subscription("Google")),
        Some("gemini-api-key") | None => first_set(&["GEMINI_API_KEY", "GOOGLE_API_KEY"])
            .or_else(|| has_key(".gemini/.env", "_API_KEY").then(|| "~/.gemini/.env".into()))
            .map(Billing::Key),
        Some(_) => Some(Billing::Provider(format!("~/{GEMINI_SETTINGS}"))),
    }
}

const QWEN_SETTINGS: &str = ".qwen/settings.json";

pub const QWEN: Preset = Preset {
    command: &["qwen", "--acp", "--approval-mode=yolo", "--model={model}"],
    install: "npm install -g @qwen-code/qwen-code",
    env: &["QWEN_*", "OPENAI_*", "DASHSCOPE_*", "BAILIAN_*"],
    read: &[QWEN_SETTINGS, ".qwen/.env", ".qwen/QWEN.md"],
    login: Some(".qwen/oauth_creds.json"),
    // It reports none for a turn.
    counts_tokens: false,
    habits: Habits {
        failures: Failures::AsErrors,
        log_in: "Run `qwen` and sign in, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL",
        ..Habits::UNKNOWN
    },
    find_login: qwen_login,
};

fn qwen_login() -> Option<Billing> {
    if json_in(QWEN_SETTINGS)["security"]["auth"]["selectedType"].is_string() {
        return Some(Billing::Provider(format!("~/{QWEN_SETTINGS}")));
    }
    // It takes no key without the other two.
    first_set(&["OPENAI_API_KEY"])?;
    first_set(&["OPENAI_MODEL", "QWEN_MODEL"])?;
    first_set(&["OPENAI_BASE_URL"]).map(Billing::Provider)
}

const COPILOT_STATE: &str = ".copilot/config.json";

pub const COPILOT: Preset = Preset {
    command: &[
        "copilot",
        "--acp",
        "--allow-all",
        "--no-ask-user",
        "--no-auto-update",
        // Through these it could write to GitHub, and the other would upload the conversation.
        "--disable-builtin-mcps",
        "--no-remote-export",
        "--model={model}",
    ],
    install: "npm install -g @github/copilot",
    // It would take GITHUB_TOKEN too, but that is the forge's.
    env: &["COPILOT_*"],
    read: &[COPILOT_STATE, ".copilot/copilot-instructions.md"],
    login: None,
    // It counts from the start of its process, and each turn has a process of its own.
    counts_tokens: true,
    habits: Habits {
        failures: Failures::AsText {
            retry: "Info: ",
            error: "Error: ",
        },
        log_in: "Set COPILOT_GITHUB_TOKEN to a token that may only make Copilot requests, or set up a provider",
        ..Habits::UNKNOWN
    },
    find_login: copilot_login,
};

/// A login in the system's keychain does not count, since the sandbox cannot reach that.
fn copilot_login() -> Option<Billing> {
    if let Some(variable) = first_set(&["COPILOT_PROVIDER_BASE_URL"]) {
        return Some(Billing::Provider(variable));
    }
    let has_token =
        first_set(&["COPILOT_GITHUB_TOKEN"]).is_some() || has_key(COPILOT_STATE, "copilotTokens");
    has_token.then_some(Billing::Subscription("GitHub Copilot"))
}

/// Null if the file is missing or is no JSON.
fn json_in(file: &str) -> Value {
    read_json_hint(&under_home(file)).unwrap_or(Value::Null)
}

/// For the files that may have comments, which no reader of JSON takes.
fn has_key(file: &str, key: &str) -> bool {
    matches!(read_text(&under_home(file)), Ok(Some(text)) if text.contains(key))
}

impl Preset {
    fn template(&self) -> Template {
        let owned = |words: &[&str]| words.iter().copied().map(String::from).collect();
        // A missing path would be made a folder.
        let login = self.login.filter(|login| under_home(login).exists());
        Template {
            env: owned(self.env),
            read: owned(self.read),
            writable: owned(login.as_slice()),
            protocol: Protocol::Acp,
            counts_tokens: self.counts_tokens,
            ..Template::new(self.command.iter().copied())
        }
    }
}

#[async_trait]
impl AgentCli for Preset {
    fn program(&self) -> &str {
        self.command[0]
    }

    fn install_command(&self) -> Option<&'static str> {
        Some(self.install)
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Result<Command> {
        self.template().command(launch, model)
    }

    fn reader(&self, launch: &Launch, choice: &Choice) -> Box<dyn OutputReader> {
        Box::new(self.template().acp_client(launch, choice, self.habits))
    }

    /// It may have a login that Ralph does not find. If it has none, its first launch says so for free.
    async fn preflight(&self) -> Result<String> {
        Ok(String::new())
    }

    async fn billing(&self) -> Result<Billing> {
        (self.find_login)().ok_or(Error::NotLoggedIn {
            program: self.command[0],
            cure: self.habits.log_in,
        })
    }

    fn reports_tokens(&self) -> bool {
        self.counts_tokens
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn own_variables(&self) -> Vec<String> {
        self.template().env
    }
}
