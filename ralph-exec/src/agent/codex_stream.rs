//! Codex's `--json` events.

use jiff::ZonedDateTime;
use ralph_core::Usage;
use ralph_core::text::{head, one_line, tail};
use serde::Deserialize;

use super::cli::{AgentOutput, MAX_ERROR_BYTES, OutputReader, OutputSummary};
use super::interface::Launch;
use super::reset_time::reset_time;
use crate::model::{Ending, Session};

pub const LOG_IN: &str = "Run `codex login`, or set a valid CODEX_API_KEY";
const MAX_OUTPUT_BYTES: usize = 2000;

// The final error carries no code, so its own words are all there is to go on.
/// A seat in a workspace that has used up its window is told only of the credits beyond it.
const USAGE_LIMIT: &[&str] = &["usage limit", "workspace is out of credits", "spend cap"];
const REFUSED_LOGIN: &[&str] = &[
    "status 401",
    "status 403",
    "refresh token",
    "sign in again",
    "missing environment variable",
];
const NO_CREDIT: &[&str] = &["quota exceeded", "out of credits", "status 402"];
const UNKNOWN_MODEL: &[&str] = &["does not exist", "not supported", "model_not_found"];
const OUTAGE: &[&str] = &[
    "429",
    "status 5",
    "high demand",
    "at capacity",
    "stream disconnected",
    "connection failed",
    "error sending request",
    "timed out",
    "timeout",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    thread_id: Option<String>,
    message: String,
    item: Item,
    error: Item,
    usage: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    r#type: String,
    text: String,
    message: String,
    command: String,
    aggregated_output: String,
    changes: Vec<FileChange>,
}

#[derive(Deserialize)]
struct FileChange {
    path: String,
}

/// Cached tokens are part of the input, and reasoning part of the output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
pub struct CodexStream {
    setting: String,
    thread_id: Option<String>,
    tokens: Option<u64>,
    last_message: String,
    ending: Option<Ending>,
}

impl OutputReader for CodexStream {
    fn line(&mut self, line: &str) -> Vec<AgentOutput> {
        let Ok(line) = serde_json::from_str::<Line>(line) else {
            tracing::debug!("codex printed a line that is no event");
            return vec![];
        };
        match line.r#type.as_str() {
            "thread.started" => self.thread_id = line.thread_id,
            "error" => return vec![AgentOutput::Retry(line.message)],
            "item.started" if line.item.r#type == "command_execution" => {
                return vec![AgentOutput::Activity(format!("$ {}", line.item.command))];
            }
            "item.completed" => {
                let texts = self.completed(line.item);
                return texts.into_iter().map(AgentOutput::Activity).collect();
            }
            "turn.completed" => {
                let usage = line.usage;
                self.tokens = Some(usage.input_tokens.saturating_add(usage.output_tokens));
                self.ending = Some(Ending::Done);
            }
            "turn.failed" => {
                let now = ZonedDateTime::now();
                self.ending = Some(classify(&line.error.message, &now, &self.setting));
            }
            _ => {}
        }
        vec![]
    }

    fn has_result(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>, launch: &Launch) -> OutputSummary {
        // On a resumed conversation the count covers both launches.
        let earlier = launch.spent_before(self.thread_id.as_deref());
        let earlier_tokens = earlier.tokens.unwrap_or(0);
        let tokens = self
            .tokens
            .map(|total| total.saturating_sub(earlier_tokens));
        let spent = Usage::of_call(self.tokens, None);
        OutputSummary {
            ending: self.ending,
            message: self.last_message,
            usage: Usage::of_call(tokens, None),
            session: self.thread_id.map(|id| Session { id, spent }),
        }
    }
}

impl CodexStream {
    pub fn new(setting: &str) -> Self {
        Self {
            setting: setting.into(),
            ..Self::default()
        }
    }

    /// What a completed item did, for the log.
    fn completed(&mut self, item: Item) -> Vec<String> {
        match item.r#type.as_str() {
            "command_execution" => vec![tail(item.aggregated_output.trim_end(), MAX_OUTPUT_BYTES)],
            "file_change" => {
                let changes = item.changes.iter();
                changes
                    .map(|change| format!("edit {}", change.path))
                    .collect()
            }
            "reasoning" => vec![item.text],
            "agent_message" => {
                self.last_message.clone_from(&item.text);
                vec![item.text]
            }
            "error" => vec![],
            other => vec![other.into()],
        }
    }
}

pub fn classify(error: &str, now: &ZonedDateTime, setting: &str) -> Ending {
    let said = head(&one_line(error), MAX_ERROR_BYTES);
    let lower = said.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if mentions(USAGE_LIMIT) {
        Ending::UsageLimit {
            until: reset_time(error, now),
            message: said,
        }
    } else if mentions(REFUSED_LOGIN) {
        Ending::Fatal(format!("codex's login was refused: {said}. {LOG_IN}"))
    } else if mentions(NO_CREDIT) {
        Ending::Fatal(format!(
            "codex has no credit: {said} Add credit, or choose another `{setting}`"
        ))
    } else if lower.contains("model") && mentions(UNKNOWN_MODEL) {
        Ending::Fatal(format!(
            "codex does not know the model: {said} Name another with `{setting}-model`"
        ))
    } else if lower.contains("context window") {
        Ending::Failed(said)
    } else if mentions(OUTAGE) {
        Ending::Outage(said)
    } else {
        Ending::Fault(said)
    }
}
