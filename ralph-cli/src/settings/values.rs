//! The types of settings that are more than text, a number or a switch.

use std::str::FromStr;
use std::time::Duration;

use jiff::SpanRelativeTo;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::format::exact_duration;

/// A way to reach the planning model.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    Claude,
    Openai,
    Codex,
    Compatible,
}

impl Provider {
    /// As it is written in a setting.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Claude => "claude",
            Self::Openai => "openai",
            Self::Codex => "codex",
            Self::Compatible => "compatible",
        }
    }
}

/// Where a run's agents and checks run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum RunnerKind {
    Local,
    Temporal,
}

/// A length of time, such as "90s", "6m" or "2h 30m".
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(#[schemars(with = "String")] Duration);

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl Span {
    pub fn duration(self) -> Duration {
        self.0
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_duration(text.trim()) {
            Ok(Duration::ZERO) => Err(format!("`{text}` is too short; it must be above zero")),
            Ok(duration) => Ok(Self(duration)),
            Err(_) => Err(format!(
                "`{text}` is not a length of time, such as 90s, 6m or 2h"
            )),
        }
    }
}

/// For the watchdog, which would otherwise take a supervisor that is only busy for a frozen one.
pub fn at_least_a_second<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Span>, D::Error> {
    let span = Option::<Span>::deserialize(input)?;
    if span.is_some_and(|span| span.0 < Duration::from_secs(1)) {
        return Err(de::Error::custom(
            "this is too short; it must be at least 1s",
        ));
    }
    Ok(span)
}

fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
    let span: jiff::Span = text.parse()?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours())?;
    Duration::try_from(signed)
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        exact_duration(span.0)
    }
}
