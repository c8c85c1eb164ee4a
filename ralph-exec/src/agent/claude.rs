//! Claude Code: its command line and its `stream-json` events.

use std::collections::HashMap;
use std::process::Command;

use async_trait::async_trait;
use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::text::{head, one_line};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::program::{self, Dialect, Heard, Reader};
use super::{Ending, Launch, Reply};
use crate::error::{Error, Result};
use crate::machine::Session;

const LOG_IN: &str = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY";

pub(super) struct Claude;

#[async_trait]
impl Dialect for Claude {
    fn program(&self) -> &str {
        "claude"
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        let mut command = Command::new("claude");
        command.args(["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]);
        // Auto-memory is shared by all worktrees, and a backgrounded command keeps claude from exiting.
        command
            .envs([("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"), ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")]);
        command.envs([("BASH_DEFAULT_TIMEOUT_MS", "1200000"), ("BASH_MAX_TIMEOUT_MS", "1200000")]);
        command.args(model.into_iter().flat_map(|model| ["--model", model]));
        if let Some(schema) = launch.schema {
            command.args([
                "--no-session-persistence",
                "--permission-mode",
                "dontAsk",
                "--tools",
                "Read,Grep,Glob",
            ]);
            command.args([
                "--settings",
                r#"{"disableAllHooks":true}"#,
                "--json-schema",
                &std::fs::read_to_string(schema).unwrap_or_default(),
            ]);
            return command;
        }
        command.args(["--permission-mode", "acceptEdits", "--permission-prompts", "none"]);
        command.args([
            "--tools",
            "Bash,Read,Edit,Write,Grep,Glob",
            "--allowedTools",
            "Bash",
            "--settings",
            &settings(launch).to_string(),
        ]);
        if let Some(budget) = launch.budget {
            let earlier = launch.resume.and_then(|session| session.spent.cost).unwrap_or_default();
            command.args(["--max-budget-usd", &format!("{:.4}", budget.max(0.0001) + earlier)]);
        }
        command.args(launch.resume.into_iter().flat_map(|session| ["--resume", &session.id]));
        command
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }

    async fn preflight(&self, sandboxed: bool) -> Result<String> {
        let (version, status) =
            tokio::try_join!(program::version("claude"), program::query("claude", &["auth", "status"]))?;
        let status: Value = serde_json::from_str(&status.stdout).unwrap_or_default();
        let is_custom = std::env::var_os("ANTHROPIC_BASE_URL").is_some()
            || status["apiProvider"].as_str().is_some_and(|provider| provider != "firstParty");
        if status["loggedIn"] == false && !is_custom {
            return Err(Error::unready("claude is not logged in", LOG_IN));
        }
        if sandboxed && cfg!(target_os = "linux") && which::which("socat").is_err() {
            return Err(Error::unready(
                "claude's sandbox needs socat",
                "Install it (`apt install socat`), or pass `--no-sandbox`",
            ));
        }
        Ok(version)
    }

    fn measures(&self) -> (bool, bool) {
        (true, true)
    }

    fn may_need(&self, secret: &str) -> bool {
        ralph_core::regex!("^(ANTHROPIC|CLAUDE_CODE)_").is_match(secret)
    }
}

fn settings(launch: &Launch) -> Value {
    let confinement = launch.confinement;
    // Claude keeps the shell snapshot that each command starts from in its own folder, and guards its login there itself.
    let hidden = confinement
        .hidden
        .iter()
        .filter(|path| !path.join("shell-snapshots").exists() && !path.ends_with(".claude"));
    let login =
        confinement.hidden.iter().map(|path| path.join(".credentials.json")).filter(|path| path.exists());
    json!({
        // Hooks in the worktree could be an earlier agent's, and would run outside the sandbox.
        "disableAllHooks": true,
        "sandbox": {
            "enabled": confinement.enabled,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {"allowWrite": confinement.writable},
            "network": {"allowedDomains": if confinement.offline { vec![] } else { vec!["*"] }, "allowLocalBinding": true},
            "credentials": {
                "envVars": confinement.secrets.iter().map(|name| json!({"name": name, "mode": "deny"})).collect::<Vec<_>>(),
                "files": hidden.cloned().chain(login).map(|path| json!({"path": path, "mode": "deny"})).collect::<Vec<_>>(),
            },
        },
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    r#type: String,
    subtype: String,
    session_id: Option<String>,
    message: Option<Message<'a>>,
    error: Option<String>,
    errors: Vec<String>,
    rate_limit_info: Option<RateLimit>,
    is_error: bool,
    result: Option<String>,
    #[serde(borrow)]
    structured_output: Option<&'a RawValue>,
    terminal_reason: Option<String>,
    api_error: Option<String>,
    api_error_status: Option<u16>,
    total_cost_usd: Option<f64>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    id: String,
    #[serde(borrow)]
    content: Vec<Block<'a>>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    text: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Tokens {
    fn total(self) -> u64 {
        let counts = [
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
        ];
        counts.into_iter().flatten().fold(0, u64::saturating_add)
    }
}

#[derive(Deserialize)]
struct RateLimit {
    status: String,
    #[serde(rename = "resetsAt")]
    resets_at: Option<i64>,
}

#[derive(Default)]
struct Stream {
    session: Option<String>,
    /// The kind of error on the latest message.
    error: Option<String>,
    rejected_until: Option<Option<Timestamp>>,
    refused_logins: u32,
    /// Tokens by message, which is all there is to count after a kill.
    running: HashMap<String, u64>,
    ending: Option<Ending>,
    reply: Reply,
}

impl Reader for Stream {
    fn line(&mut self, line: &str) -> Vec<Heard> {
        let Ok(mut line) = serde_json::from_str::<Line>(line) else { return vec![] };
        self.session = line.session_id.take().or(self.session.take());
        match (line.r#type.as_str(), line.subtype.as_str()) {
            ("system", "thinking_tokens") => return vec![Heard::Thinking],
            ("system", "api_retry") => return vec![self.retry(line.error.unwrap_or_default())],
            ("rate_limit_event", _) => {
                let rejected = line.rate_limit_info.filter(|info| info.status == "rejected");
                self.rejected_until = rejected.map(|info| Timestamp::from_second(info.resets_at?).ok());
            }
            ("assistant" | "user", _) => return self.message(line),
            ("result", _) => self.result(&line),
            _ => {}
        }
        vec![]
    }

    fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>, launch: &Launch) -> (Option<Ending>, Reply) {
        let total = self.reply.usage;
        // On a resumed conversation the cost covers both launches, but the tokens only this one.
        let earlier = launch
            .resume
            .filter(|earlier| Some(&earlier.id) == self.session.as_ref())
            .and_then(|earlier| earlier.spent.cost);
        let cost = total.cost.map(|cost| (cost - earlier.unwrap_or_default()).max(0.0));
        let usage =
            Usage::of_call(total.tokens.or(self.running.into_values().reduce(u64::saturating_add)), cost);
        let session = self.session.map(|id| Session { id, spent: total });
        (self.ending, Reply { usage, session, ..self.reply })
    }
}

impl Stream {
    fn retry(&mut self, error: String) -> Heard {
        // Claude would retry a refused key for three minutes. One retry is left for a token that is being renewed.
        self.refused_logins = if error == "authentication_failed" { self.refused_logins + 1 } else { 0 };
        if self.refused_logins > 1 {
            self.ending = Some(Ending::Fatal(format!("claude's login was refused. {LOG_IN}")));
        }
        Heard::Chatter(format!("retrying after: {error}"))
    }

    fn message(&mut self, line: Line) -> Vec<Heard> {
        let message = line.message.unwrap_or_default();
        self.error = line.error;
        if let Some(tokens) = message.usage.filter(|_| self.running.len() < 10_000) {
            self.running.insert(head(&message.id, 100), tokens.total());
        }
        let describe = |block: Block| match (block.text, block.name, block.content) {
            (Some(text), ..) => Some(text),
            (_, Some(tool), _) => Some(format!("{tool} {}", block.input.map_or("", RawValue::get))),
            (_, _, Some(output)) => {
                Some(serde_json::from_str(output.get()).unwrap_or_else(|_| output.get().to_owned()))
            }
            _ => None,
        };
        message
            .content
            .into_iter()
            .filter_map(describe)
            .map(if self.error.is_some() { Heard::Chatter } else { Heard::Activity })
            .collect()
    }

    fn result(&mut self, line: &Line) {
        let text = line.result.clone().unwrap_or_else(|| line.errors.join("; "));
        let said = head(&one_line(&text), 400);
        self.reply.message = line.structured_output.map_or(text, |answer| answer.get().into());
        self.reply.usage.cost = line.total_cost_usd;
        self.reply.usage += Usage { tokens: line.usage.map(Tokens::total), ..Usage::default() };
        let is_limit =
            line.api_error.as_deref() == Some("usage_limit_reached") || self.rejected_until.is_some();
        self.ending =
            Some(match (self.error.as_deref().unwrap_or_default(), line.terminal_reason.as_deref()) {
                _ if !line.is_error => Ending::Done,
                _ if is_limit => Ending::UsageLimit { until: self.rejected_until.flatten(), message: said },
                ("authentication_failed", _) => {
                    Ending::Fatal(format!("claude's login was refused: {said}. {LOG_IN}"))
                }
                ("billing_error", _) => Ending::Fatal(format!(
                    "claude has no credit: {said}. Add credit, or choose another `--agent`"
                )),
                ("model_not_found", _) => Ending::Fatal(format!(
                    "claude does not know the model: {said} Name another with `--agent-model`"
                )),
                _ if line.subtype == "error_max_budget_usd" => Ending::Cancelled,
                ("rate_limit" | "server_error" | "overloaded", _) => Ending::Outage(said),
                (_, Some("api_error")) if line.api_error_status.is_none_or(|status| status >= 500) => {
                    Ending::Outage(said)
                }
                (_, Some("api_error") | None) => Ending::Fault(said),
                (_, Some(reason)) => Ending::Failed(format!("claude stopped early ({reason}): {said}")),
            });
    }
}
