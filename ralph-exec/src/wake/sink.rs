//! The places that a message can go.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ralph_core::text::stable_hash;
use reqwest::Url;
use serde_json::json;

use super::Wake;
use crate::error::{Error, Result};
use crate::process;

const DELIVERY_TIME: Duration = Duration::from_secs(30);
const DESKTOP_TIME: Duration = Duration::from_secs(2);

/// Somewhere to send messages. Its `Debug` and `Display` never show a webhook's path or a command's
/// arguments, which may be secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Sink(Target);

#[derive(Clone, PartialEq, Eq)]
enum Target {
    Shell(String),
    Webhook(Format, Url),
    OpenClaw,
    Desktop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Json,
    Slack,
    Discord,
    Ntfy,
    OpenClaw,
}

impl Sink {
    /// A shell command, which gets the message on stdin as one line of JSON.
    pub fn command(command: impl Into<String>) -> Self {
        Self(Target::Shell(command.into()))
    }

    /// A notice on the desktop, where there is one.
    pub fn desktop() -> Self {
        Self(Target::Desktop)
    }

    /// The `openclaw` program.
    pub fn openclaw() -> Self {
        Self(Target::OpenClaw)
    }

    /// A URL. Its format follows from its host, or from `slack+`, `discord+`, `ntfy+` or `openclaw+` before it.
    pub fn webhook(url: &str) -> Result<Self> {
        let formats = [
            ("slack", Format::Slack),
            ("discord", Format::Discord),
            ("ntfy", Format::Ntfy),
            ("openclaw", Format::OpenClaw),
        ];
        let prefixed = formats
            .iter()
            .find_map(|(name, format)| Some((*format, url.strip_prefix(name)?.strip_prefix('+')?)));
        let url = Url::parse(prefixed.map_or(url, |(_, rest)| rest).trim())
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| {
            Error::unready("a webhook is not an http or https URL", "Mend `webhooks` or RALPH_WEBHOOKS")
        })?;
        let by_host = match url.host_str() {
            Some("hooks.slack.com") => Format::Slack,
            Some("discord.com" | "discordapp.com") => Format::Discord,
            Some("ntfy.sh") => Format::Ntfy,
            _ => Format::Json,
        };
        Ok(Self(Target::Webhook(prefixed.map_or(by_host, |(format, _)| format), url)))
    }

    /// Names this sink on disk without revealing it.
    pub(super) fn key(&self) -> String {
        let whole = match &self.0 {
            Target::Webhook(_, url) => url.to_string(),
            Target::Shell(command) => format!("command `{command}`"),
            _ => self.to_string(),
        };
        format!("{:016x}", stable_hash(whole))
    }

    /// Sends one message. A command runs in `folder`. The error says why not.
    pub async fn deliver(&self, wake: &Wake, folder: &Path) -> Result<(), String> {
        let run = async |program: &str, args: &[&str], input: Option<String>, limit: Duration| {
            let mut command = Command::new(program);
            command.args(args).current_dir(folder);
            let ran = process::capture(command, input, limit).await.map_err(|error| error.to_string())?;
            let url = ralph_core::regex!(r"\S+://\S+");
            if ran.succeeded() { Ok(()) } else { Err(url.replace_all(&ran.complaint(), "[a URL]").into()) }
        };
        // OpenClaw merges identical texts, so each carries its id.
        let (text, with_id) = (wake.text(), format!("{} [{}]", wake.text(), wake.id));
        match &self.0 {
            Target::Shell(command) => {
                run("sh", &["-c", command], Some(format!("{}\n", json!(wake))), DELIVERY_TIME).await
            }
            Target::OpenClaw => {
                run(
                    "openclaw",
                    &["system", "event", "--mode", "now", "--text", &with_id],
                    None,
                    DELIVERY_TIME,
                )
                .await
            }
            Target::Webhook(format, url) => post(*format, url, wake, with_id).await,
            Target::Desktop if cfg!(target_os = "macos") => {
                let script = [
                    "-e",
                    "on run argv",
                    "-e",
                    r#"display notification (item 1 of argv) with title "Ralph""#,
                    "-e",
                    "end run",
                    &text,
                ];
                run("osascript", &script, None, DESKTOP_TIME).await
            }
            Target::Desktop => run("notify-send", &["--", "Ralph", &text], None, DESKTOP_TIME).await,
        }
    }

    /// Whether a failure is not worth trying again or reporting: many machines have no desktop.
    pub fn is_best_effort(&self) -> bool {
        self.0 == Target::Desktop
    }
}

async fn post(format: Format, url: &Url, wake: &Wake, with_id: String) -> Result<(), String> {
    let describe = |error: reqwest::Error| {
        if error.is_timeout() { "no answer in time".into() } else { error.without_url().to_string() }
    };
    // A redirect that is followed loses the body, and would pass for a delivery.
    let client =
        reqwest::Client::builder().timeout(DELIVERY_TIME).redirect(reqwest::redirect::Policy::none());
    let request = client.build().map_err(describe)?.post(url.clone());
    let request = match format {
        Format::Json => request.json(wake),
        Format::Slack => request.json(&json!({"text": wake.text()})),
        Format::Discord => request.json(&json!({"content": wake.text(), "allowed_mentions": {"parse": []}})),
        Format::Ntfy => request.body(wake.text()),
        Format::OpenClaw => {
            let token =
                std::env::var("RALPH_OPENCLAW_TOKEN").map_err(|_| "RALPH_OPENCLAW_TOKEN is not set")?;
            request.bearer_auth(token).json(&json!({"text": with_id, "mode": "now"}))
        }
    };
    let status = request.header("Idempotency-Key", &wake.id).send().await.map_err(describe)?.status();
    if status.is_success() { Ok(()) } else { Err(format!("HTTP {status}")) }
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Target::Shell(command) => {
                let program =
                    command.split_whitespace().find(|word| !word.contains(['=', ':'])).unwrap_or_default();
                write!(f, "command `{program}{}`", if program == command { "" } else { " …" })
            }
            Target::Webhook(format, url) => write!(
                f,
                "{} webhook at {}",
                format!("{format:?}").to_lowercase(),
                url.host_str().unwrap_or_default()
            ),
            Target::OpenClaw => f.write_str("openclaw"),
            Target::Desktop => f.write_str("desktop notice"),
        }
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
