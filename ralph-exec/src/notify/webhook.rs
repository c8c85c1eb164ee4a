//! Sending a message to a URL, in the form that its service takes.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use reqwest::{Client, StatusCode, Url, header, redirect};
use serde_json::json;

use super::failure::{DeliveryFailure, Retry};
use super::wake::Wake;
use crate::error::{Error, Result};

/// A message must arrive in the end, whatever wait a service asks for.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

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

    pub async fn deliver(&self, wake: &Wake, time_limit: Duration) -> Result<(), DeliveryFailure> {
        let client = Client::builder()
            .timeout(time_limit)
            // Discord refuses a request that has none.
            .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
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
                    .map_err(|_| "RALPH_OPENCLAW_TOKEN is not set".to_owned())?;
                let body = json!({"text": text_for_openclaw(wake), "mode": "now"});
                request.bearer_auth(token).json(&body)
            }
        };
        let response = request.send().await.map_err(describe)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let retry_after = response.headers().get(header::RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok());
        Err(DeliveryFailure {
            cause: format!("HTTP {status}"),
            retry: retry_for(status, retry_after, Timestamp::now()),
        })
    }
}

fn retry_for(status: StatusCode, header: Option<&str>, now: Timestamp) -> Retry {
    if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) {
        return Retry::Never;
    }
    let wait = header.and_then(|text| retry_after(text, now));
    wait.map_or(Retry::Soon, Retry::After)
}

/// The wait that a `Retry-After` header asks for, which is a number of seconds or a date.
pub fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            let date = rfc2822::DateTimeParser::new()
                .parse_timestamp(header)
                .ok()?;
            date.duration_since(now).try_into().ok()?
        }
    };
    Some(wait.min(LONGEST_WAIT))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_says_when_to_try_again() {
        let now = "2027-01-01T10:00:00Z".parse().unwrap();
        let after = |seconds| Retry::After(Duration::from_secs(seconds));
        for (status, header, expected) in [
            (404, Some("5"), Retry::Never),
            (410, None, Retry::Never),
            (500, None, Retry::Soon),
            (429, Some("7"), after(7)),
            (429, Some("99999999"), after(86_400)),
            (503, Some("Fri, 01 Jan 2027 10:02:00 GMT"), after(120)),
            (503, Some("Fri, 01 Jan 2027 09:00:00 GMT"), Retry::Soon),
            (429, Some("-1"), Retry::Soon),
            (429, Some("soon"), Retry::Soon),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(retry_for(status, header, now), expected, "{header:?}");
        }
    }
}
