//! Sending a message to a URL, in the form that its service takes.

use std::fmt;
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use serde_json::json;

use super::wake::Wake;
use crate::error::{Error, Result};

#[derive(Clone, PartialEq, Eq)]
pub struct Webhook {
    format: Format,
    /// Its path is a secret.
    pub url: Url,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Json,
    Slack,
    Discord,
    Ntfy,
    OpenClaw,
}

impl Format {
    fn of_prefix(prefix: &str) -> Option<Self> {
        match prefix {
            "slack" => Some(Self::Slack),
            "discord" => Some(Self::Discord),
            "ntfy" => Some(Self::Ntfy),
            "openclaw" => Some(Self::OpenClaw),
            _ => None,
        }
    }

    fn of_host(url: &Url) -> Self {
        match url.host_str() {
            Some("hooks.slack.com") => Self::Slack,
            Some("discord.com" | "discordapp.com") => Self::Discord,
            Some("ntfy.sh") => Self::Ntfy,
            _ => Self::Json,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Slack => "slack",
            Self::Discord => "discord",
            Self::Ntfy => "ntfy",
            Self::OpenClaw => "openclaw",
        }
    }
}

impl Webhook {
    pub fn parse(text: &str) -> Result<Self> {
        let mut address = text;
        let mut stated_format = None;
        if let Some((prefix, rest)) = text.split_once('+')
            && let Some(format) = Format::of_prefix(prefix)
        {
            address = rest;
            stated_format = Some(format);
        }
        match Url::parse(address.trim()) {
            Ok(url) if url.scheme().starts_with("http") => Ok(Self {
                format: stated_format.unwrap_or(Format::of_host(&url)),
                url,
            }),
            _ => Err(Error::InvalidWebhook),
        }
    }

    pub async fn deliver(&self, wake: &Wake, time_limit: Duration) -> Result<(), String> {
        let client = Client::builder()
            .timeout(time_limit)
            // A redirect that is followed loses the body, and would pass for a delivery.
            .redirect(redirect::Policy::none())
            .build()
            .map_err(describe)?;
        let request = client
            .post(self.url.clone())
            .header("Idempotency-Key", &wake.id);
        let request = match self.format {
            Format::Json => request.json(wake),
            Format::Slack => request.json(&json!({"text": wake.text()})),
            Format::Discord => {
                request.json(&json!({"content": wake.text(), "allowed_mentions": {"parse": []}}))
            }
            Format::Ntfy => request.body(wake.text()),
            Format::OpenClaw => {
                let token = std::env::var("RALPH_OPENCLAW_TOKEN")
                    .map_err(|_| "RALPH_OPENCLAW_TOKEN is not set")?;
                let body = json!({"text": text_for_openclaw(wake), "mode": "now"});
                request.bearer_auth(token).json(&body)
            }
        };
        let status = request.send().await.map_err(describe)?.status();
        if !status.is_success() {
            return Err(format!("HTTP {status}"));
        }
        Ok(())
    }
}

/// OpenClaw merges identical texts, so each carries its id.
pub fn text_for_openclaw(wake: &Wake) -> String {
    format!("{} [{}]", wake.text(), wake.id)
}

fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".into();
    }
    error.without_url().to_string()
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.url.host_str().unwrap_or("no host");
        write!(f, "{} webhook at {host}", self.format.name())
    }
}
