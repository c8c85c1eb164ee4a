//! The tool loop: a model explores the repository, within a budget, and then answers.

use async_trait::async_trait;
use ralph_core::text::{head, one_line};
use serde_json::Value;
use tracing::debug;

use super::chat::ChatApi;
use super::http::host_of;
use super::json::text_of;
use super::messages::MessagesApi;
use super::prices::Prices;
use super::responses::ResponsesApi;
use super::retry::with_retries;
use super::wire::{Phase, Reply, ToolCall, ToolResult, WireFormat};
use crate::error::{Error, Result};
use crate::model::{Model, Progress, Request};

/// The model that plans unless another is chosen: the newest Opus.
pub const DEFAULT_MODEL: &str = "claude-opus-5-6";
/// The model that plans over OpenAI's API unless another is chosen.
pub const DEFAULT_OPENAI_MODEL: &str = "gpt-6.3-astra";

/// The budget for exploring, in each request.
const MAX_EXPLORING_ROUNDS: usize = 40;
const MAX_READ_BYTES: usize = 500_000;
/// After its exploration, a model has two more rounds in which to answer.
const MAX_ROUNDS: usize = MAX_EXPLORING_ROUNDS + 2;
/// How much of a tool call is shown as progress.
const MAX_SHOWN_CALL_BYTES: usize = 200;
/// A shorter key is a placeholder for a local server, and hiding it would garble ordinary words.
const MIN_SECRET_KEY_BYTES: usize = 5;

/// A model behind one of the APIs that Ralph speaks. Its key goes to its base URL and nowhere else.
pub struct ApiModel {
    model: String,
    /// The API and its host, for people.
    service: String,
    key: String,
    is_priced: bool,
    wire: Box<dyn WireFormat>,
}

impl ApiModel {
    /// Over the Anthropic Messages API. `base_url` is without `/v1`.
    pub fn anthropic(model: &str, base_url: &str, key: &str) -> Result<Self> {
        let wire = MessagesApi::new(base_url, key)?;
        Ok(Self::new(model, "the Anthropic API", base_url, key, wire))
    }

    /// Over OpenAI's Responses API. `base_url` ends in `/v1`.
    pub fn openai(model: &str, base_url: &str, key: &str) -> Result<Self> {
        let wire = ResponsesApi::new(base_url, key)?;
        Ok(Self::new(model, "the OpenAI API", base_url, key, wire))
    }

    /// Over Chat Completions, as Ollama, llama.cpp, vLLM and OpenRouter serve it. `key` may be
    /// empty.
    pub fn compatible(model: &str, base_url: &str, key: &str) -> Result<Self> {
        let wire = ChatApi::new(base_url, key)?;
        Ok(Self {
            // A vendor's list price says nothing about another server.
            is_priced: false,
            ..Self::new(model, "Chat Completions", base_url, key, wire)
        })
    }

    fn new(
        model: &str,
        api: &str,
        base_url: &str,
        key: &str,
        wire: impl WireFormat + 'static,
    ) -> Self {
        let service = match host_of(base_url) {
            Some(host) => format!("{api} at {host}"),
            None => api.into(),
        };
        Self {
            model: model.into(),
            service,
            key: key.into(),
            is_priced: Prices::of(model).is_some(),
            wire: Box::new(wire),
        }
    }

    async fn send_once(
        &self,
        request: &Request<'_>,
        history: &[Value],
        phase: Phase,
    ) -> Result<Reply> {
        let reply = self.wire.send(&self.model, request, history, phase).await;
        reply.map_err(|error| self.hide_key(error))
    }

    /// Some services quote the key in their errors.
    fn hide_key(&self, mut error: Error) -> Error {
        if self.key.len() < MIN_SECRET_KEY_BYTES {
            return error;
        }
        if let Error::Rejected(text)
        | Error::Denied { cause: text, .. }
        | Error::Truncated(text)
        | Error::Unavailable { message: text, .. } = &mut error
        {
            *text = text.replace(&self.key, "[hidden]");
        }
        error
    }
}

#[async_trait]
impl Model for ApiModel {
    fn name(&self) -> String {
        format!("{} through {}", self.model, self.service)
    }

    fn reports_cost(&self) -> bool {
        self.is_priced
    }

    async fn ask(&self, request: &Request<'_>, history: &mut Vec<Value>) -> Result<String> {
        history.push(self.wire.user_message(request.shared, request.prompt));
        let mut tools = ToolRunner {
            request,
            bytes_read: 0,
        };
        let mut phase = Phase::Exploring;
        for round in 1..=MAX_ROUNDS {
            debug!(
                model = self.model,
                round,
                ?phase,
                tools.bytes_read,
                "calling the model"
            );
            let send = || self.send_once(request, history, phase);
            let reply = with_retries(send, request.report).await?;
            history.extend(reply.messages);
            if let Some(answer) = reply.answer {
                return Ok(answer);
            }

            let mut results = vec![];
            for call in reply.tool_calls {
                results.push(tools.run(call));
            }
            let may_go_on = round < MAX_EXPLORING_ROUNDS && tools.has_budget();
            phase = if may_go_on && !results.is_empty() {
                Phase::Exploring
            } else {
                Phase::Answering
            };
            let follow_up = match phase {
                Phase::Exploring => None,
                Phase::Answering => Some(request.answer_now),
            };
            history.extend(self.wire.result_messages(&results, follow_up));
        }
        let reason =
            "the model kept calling tools after it was asked for its answer. Use another model";
        Err(Error::Rejected(reason.into()))
    }
}

/// Runs the tool calls of one request, until they have read enough.
struct ToolRunner<'a> {
    request: &'a Request<'a>,
    bytes_read: usize,
}

impl ToolRunner<'_> {
    fn has_budget(&self) -> bool {
        self.bytes_read < MAX_READ_BYTES
    }

    fn run(&mut self, call: ToolCall) -> ToolResult {
        (self.request.report)(Progress::Looked(describe_call(&call)));
        let output = if self.has_budget() {
            self.request.workspace.call(&call.tool, &call.arguments)
        } else {
            Err("the budget for reading is spent".into())
        };
        if let Ok(content) = &output {
            self.bytes_read += content.len();
        }
        let is_error = output.is_err();
        let (Ok(content) | Err(content)) = output;
        ToolResult {
            call_id: call.id,
            content,
            is_error,
        }
    }
}

fn describe_call(call: &ToolCall) -> String {
    let pattern = text_of(&call.arguments["pattern"]);
    let path = text_of(&call.arguments["path"]);
    let line = one_line(&format!("{} {pattern} {path}", call.tool));
    head(&line, MAX_SHOWN_CALL_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::failure::classify_error;

    #[test]
    fn a_key_that_the_service_quotes_is_hidden() {
        let model = ApiModel::compatible("local", "http://localhost/v1", "dummy-key").unwrap();
        for status in [400, 402, 403, 404, 500] {
            let error = classify_error(Some(status), &json!({"message": "bad dummy-key"}));
            let shown = model.hide_key(error).to_string();
            assert!(shown.contains("bad [hidden]"), "{shown}");
        }
    }
}
