//! Models behind an HTTP API: one tool loop and one retry policy over three wire formats.

mod chat;
mod http;
mod messages;
mod openai;
mod prices;
mod responses;

use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use ralph_core::text::{head, one_line};
use serde_json::Value;

use crate::{Error, Model, Progress, Request, Result};

/// The model that plans unless another is chosen: the newest Opus.
pub const DEFAULT_MODEL: &str = "claude-opus-5-6";
/// The model that plans over OpenAI's API unless another is chosen.
pub const DEFAULT_OPENAI_MODEL: &str = "gpt-6.3-astra";

/// The budget for exploring, in each request.
const MAX_ROUNDS: usize = 40;
const MAX_READ_BYTES: usize = 500_000;
const MAX_RETRIES: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_mins(2);

/// One API's way of holding a conversation. History is only ever appended to.
#[async_trait]
trait Wire: Send + Sync {
    fn user(&self, shared: &str, text: &str) -> Value;
    fn results(&self, results: Vec<(String, Result<String, String>)>, then: Option<&str>) -> Vec<Value>;
    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        may_explore: bool,
    ) -> Result<Turn>;
}

/// What the model said in one call.
#[derive(Default)]
struct Turn {
    /// For the history, exactly as they came.
    items: Vec<Value>,
    calls: Vec<Call>,
    text: String,
    /// Whether this is the answer, and not a pause or the end of the exploration.
    is_answer: bool,
}

struct Call {
    id: String,
    tool: String,
    arguments: Value,
}

/// A model behind one of the APIs that Ralph speaks. Its key goes to its base URL and nowhere else.
pub struct ApiModel {
    model: String,
    via: String,
    key: String,
    is_priced: bool,
    wire: Box<dyn Wire>,
}

impl ApiModel {
    /// Over the Anthropic Messages API. `base_url` is without `/v1`.
    pub fn anthropic(model: &str, base_url: &str, key: &str) -> Result<Self> {
        Ok(Self::new(model, "the Anthropic API", base_url, key, messages::Messages::new(base_url, key)?))
    }

    /// Over OpenAI's Responses API. `base_url` ends in `/v1`.
    pub fn openai(model: &str, base_url: &str, key: &str) -> Result<Self> {
        Ok(Self::new(
            model,
            "the OpenAI API",
            base_url,
            key,
            responses::Responses(openai::client(base_url, key, true)?),
        ))
    }

    /// Over Chat Completions, as Ollama, llama.cpp, vLLM and OpenRouter serve it. `key` may be empty.
    pub fn compatible(model: &str, base_url: &str, key: &str) -> Result<Self> {
        Ok(Self {
            is_priced: false,
            ..Self::new(
                model,
                "Chat Completions",
                base_url,
                key,
                chat::Chat(openai::client(base_url, key, false)?),
            )
        })
    }

    fn new(model: &str, api: &str, base_url: &str, key: &str, wire: impl Wire + 'static) -> Self {
        let host = reqwest::Url::parse(base_url)
            .ok()
            .and_then(|url| url.host_str().map(String::from))
            .unwrap_or_default();
        Self {
            model: model.into(),
            via: format!("{api} at {host}"),
            key: key.into(),
            is_priced: prices::of(model).is_some(),
            wire: Box::new(wire),
        }
    }

    /// Some services quote the key in their errors.
    fn without_key(&self, mut error: Error) -> Error {
        if let Error::Rejected(text) | Error::Truncated(text) | Error::Unavailable { message: text, .. } =
            &mut error
            && self.key.len() > 4
        {
            *text = text.replace(&self.key, "[hidden]");
        }
        error
    }

    async fn send(&self, request: &Request<'_>, history: &[Value], may_explore: bool) -> Result<Turn> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_max_delay(Duration::from_secs(8));
        let asked_wait = |error: &Error| {
            if let Error::Unavailable { retry_after, .. } = error { *retry_after } else { None }
        };
        (|| async {
            self.wire
                .send(&self.model, request, history, may_explore)
                .await
                .map_err(|error| self.without_key(error))
        })
        .retry(backoff.with_max_times(MAX_RETRIES).with_jitter())
        .when(|error| {
            matches!(error, Error::Unavailable { .. })
                && asked_wait(error).is_none_or(|wait| wait <= LONGEST_WAIT)
        })
        .adjust(|error, wait| wait.map(|wait| asked_wait(error).unwrap_or(wait)))
        .notify(|error, _| {
            if let Error::Unavailable { message, .. } = error {
                (request.report)(Progress::Retrying(message.clone()));
            }
        })
        .await
    }
}

#[async_trait]
impl Model for ApiModel {
    fn name(&self) -> String {
        format!("{} through {}", self.model, self.via)
    }

    fn reports_cost(&self) -> bool {
        self.is_priced
    }

    async fn ask(&self, request: &Request<'_>, history: &mut Vec<Value>) -> Result<String> {
        history.push(self.wire.user(request.shared, request.prompt));
        let (mut read, mut may_explore) = (0, true);
        for round in 1..=MAX_ROUNDS + 2 {
            let turn = self.send(request, history, may_explore).await?;
            history.extend(turn.items);
            if turn.is_answer {
                return Ok(turn.text);
            }
            let mut results = vec![];
            for Call { id, tool, arguments } in turn.calls {
                let subject =
                    ["pattern", "path"].map(|key| arguments[key].as_str().unwrap_or_default()).join(" ");
                (request.report)(Progress::Looked(head(&one_line(&format!("{tool} {subject}")), 200)));
                let result = if read < MAX_READ_BYTES {
                    request.workspace.call(&tool, &arguments)
                } else {
                    Err("the budget for reading is spent".into())
                };
                read += result.as_ref().map_or(0, String::len);
                results.push((id, result));
            }
            may_explore = !results.is_empty() && round < MAX_ROUNDS && read < MAX_READ_BYTES;
            history.extend(self.wire.results(results, (!may_explore).then_some(request.answer_now)));
        }
        Err(Error::Rejected(
            "the model kept calling tools after it was asked for its answer. Use another model".into(),
        ))
    }
}

/// The text under `key`, or nothing.
fn text(value: &Value, key: &str) -> String {
    value[key].as_str().unwrap_or_default().into()
}

/// Appends a fragment to the text under `key`.
fn append(value: &mut Value, key: &str, fragment: &Value) {
    match (&mut value[key], fragment.as_str()) {
        (Value::String(text), Some(fragment)) => text.push_str(fragment),
        (slot, Some(fragment)) => *slot = fragment.into(),
        (_, None) => {}
    }
}
