//! Claude Code's `stream-json` events.

use std::collections::HashMap;

use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::text::{head, one_line};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cli::{AgentOutput, MAX_ERROR_BYTES, OutputReader, OutputSummary};
use super::interface::Launch;
use crate::model::{Ending, Session};

pub const LOG_IN: &str = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY";
const MAX_COUNTED_MESSAGES: usize = 10_000;
const MAX_ID_BYTES: usize = 100;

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
    /// The plan's own allowance is used up, and requests are served all the same.
    #[serde(default, rename = "isUsingOverage")]
    is_using_overage: bool,
}

#[derive(Default)]
pub struct ClaudeStream {
    setting: String,
    session_id: Option<String>,
    /// The kind of error on the latest message.
    error: Option<String>,
    /// The usage limit, if the latest word on it is that requests are rejected.
    limit_met: Option<RateLimit>,
    refused_logins_in_a_row: u32,
    /// Tokens by message, which is all there is to count after a kill.
    message_tokens: HashMap<String, u64>,
    ending: Option<Ending>,
    last_message: String,
    /// As claude reports it with its result.
    reported: Usage,
}

impl OutputReader for ClaudeStream {
    fn line(&mut self, line: &str) -> Vec<AgentOutput> {
        let Ok(line) = serde_json::from_str::<Line>(line) else {
            tracing::debug!("claude printed a line that is no event");
            return vec![];
        };
        if line.session_id.is_some() {
            self.session_id.clone_from(&line.session_id);
        }
        match (line.r#type.as_str(), line.subtype.as_str()) {
            ("system", "thinking_tokens") => return vec![AgentOutput::Thinking],
            ("system", "api_retry") => return vec![self.retry(&line)],
            ("assistant" | "user", _) => return self.message(line),
            ("rate_limit_event", _) => {
                self.limit_met = line
                    .rate_limit_info
                    .filter(|info| info.status == "rejected" && !info.is_using_overage);
            }
            ("result", _) => self.result(&line),
            _ => {}
        }
        vec![]
    }

    fn has_result(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>, launch: &Launch) -> OutputSummary {
        // On a resumed conversation the cost covers both launches, but the tokens only this one.
        let earlier = launch.spent_before(self.session_id.as_deref());
        let earlier_cost = earlier.cost.unwrap_or(0.0);
        let cost = self
            .reported
            .cost
            .map(|cost| (cost - earlier_cost).max(0.0));
        let counted = self
            .message_tokens
            .into_values()
            .reduce(u64::saturating_add);
        let spent = self.reported;
        OutputSummary {
            ending: self.ending,
            message: self.last_message,
            usage: Usage::of_call(self.reported.tokens.or(counted), cost),
            session: self.session_id.map(|id| Session { id, spent }),
        }
    }
}

impl ClaudeStream {
    pub fn new(setting: &str) -> Self {
        Self {
            setting: setting.into(),
            ..Self::default()
        }
    }

    fn retry(&mut self, line: &Line) -> AgentOutput {
        let error = line.error.as_deref().unwrap_or("");
        if error == "authentication_failed" {
            self.refused_logins_in_a_row += 1;
        } else {
            self.refused_logins_in_a_row = 0;
        }
        // Claude would retry a refused key for three minutes. One retry is left for a token that
        // is being renewed.
        if self.refused_logins_in_a_row > 1 {
            let reason = format!("claude's login was refused. {LOG_IN}");
            self.ending = Some(Ending::Fatal(reason));
        }
        AgentOutput::Retry(format!("retrying after: {error}"))
    }

    fn message(&mut self, line: Line) -> Vec<AgentOutput> {
        self.error = line.error;
        let Some(message) = line.message else {
            return vec![];
        };
        if let Some(tokens) = message.usage
            && self.message_tokens.len() < MAX_COUNTED_MESSAGES
        {
            let id = head(&message.id, MAX_ID_BYTES);
            self.message_tokens.insert(id, tokens.total());
        }
        let texts = message.content.into_iter().filter_map(describe);
        if self.error.is_some() {
            texts.map(AgentOutput::Retry).collect()
        } else {
            texts.map(AgentOutput::Activity).collect()
        }
    }

    fn result(&mut self, line: &Line) {
        let text = match &line.result {
            Some(text) => text.clone(),
            None => line.errors.join("; "),
        };
        self.ending = Some(if line.is_error {
            self.failure(line, head(&one_line(&text), MAX_ERROR_BYTES))
        } else {
            Ending::Done
        });
        self.last_message = match line.structured_output {
            Some(answer) => answer.get().into(),
            None => text,
        };
        self.reported.cost = line.total_cost_usd;
        self.reported += Usage {
            tokens: line.usage.map(Tokens::total),
            ..Usage::default()
        };
    }

    /// Failures are told apart by claude's own codes, never by what it `said`.
    fn failure(&self, line: &Line, said: String) -> Ending {
        // The word on the limit may be older than this failure, and says nothing of any other.
        let has_other_cause = self.error.as_ref().is_some_and(|code| code != "rate_limit")
            || line.api_error_status.is_some_and(|status| status != 429);
        let is_limited = self.limit_met.is_some() && !has_other_cause;
        if is_limited || line.api_error.as_deref() == Some("usage_limit_reached") {
            let reset = self.limit_met.as_ref().and_then(|limit| limit.resets_at);
            return Ending::UsageLimit {
                until: reset.and_then(|second| Timestamp::from_second(second).ok()),
                message: said,
            };
        }
        let setting = &self.setting;
        let is_server_error = line.api_error_status.is_none_or(|status| status >= 500);
        match (self.error.as_deref(), line.terminal_reason.as_deref()) {
            (Some("authentication_failed"), _) => {
                Ending::Fatal(format!("claude's login was refused: {said}. {LOG_IN}"))
            }
            (Some("billing_error"), _) => Ending::Fatal(format!(
                "claude has no credit: {said}. Add credit, or choose another `{setting}`"
            )),
            (Some("model_not_found"), _) => Ending::Fatal(format!(
                "claude does not know the model: {said} Name another with `{setting}-model`"
            )),
            _ if line.subtype == "error_max_budget_usd" => Ending::Cancelled,
            (Some("rate_limit" | "server_error" | "overloaded"), _) => Ending::Outage(said),
            (_, Some("api_error")) if is_server_error => Ending::Outage(said),
            (_, Some("api_error") | None) => Ending::Fault(said),
            (_, Some(reason)) => Ending::Failed(format!("claude stopped early ({reason}): {said}")),
        }
    }
}

/// A block of a message, for the log: words, a call of a tool, or what the tool gave back.
fn describe(block: Block) -> Option<String> {
    if block.text.is_some() {
        return block.text;
    }
    if let Some(tool) = block.name {
        return Some(format!("{tool} {}", block.input.map_or("", RawValue::get)));
    }
    let output = block.content?.get();
    Some(serde_json::from_str(output).unwrap_or_else(|_not_a_string| output.to_owned()))
}
