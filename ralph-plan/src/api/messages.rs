//! The Anthropic Messages API, streamed.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use ralph_core::text::one_line;
use serde_json::{Value, json};
use tracing::warn;

use super::failure::{classify_error, malformed_key, stream_cut};
use super::http::{http_client, open_stream};
use super::json::{arguments_object, text_of};
use super::prices::Tokens;
use super::wire::{Phase, Reply, ToolCall, ToolResult, WireFormat};
use crate::error::{Error, Result};
use crate::model::{Progress, Request};
use crate::workspace::Workspace;

const API_VERSION: &str = "2026-10-21";
const MAX_TOKENS: u32 = 64_000;

pub struct MessagesApi {
    client: reqwest::Client,
    url: String,
    key: String,
}

impl MessagesApi {
    pub fn new(base_url: &str, key: &str) -> Result<Self> {
        Ok(Self {
            client: http_client(base_url)?,
            url: format!("{}/v1/messages", base_url.trim_end_matches('/')),
            key: key.into(),
        })
    }
}

#[async_trait]
impl WireFormat for MessagesApi {
    fn user_message(&self, shared: &str, text: &str) -> Value {
        let mut content = vec![];
        if !shared.is_empty() {
            let mut block = text_block(shared);
            block["cache_control"] = json!({"type": "ephemeral"});
            content.push(block);
        }
        content.push(text_block(text));
        json!({"role": "user", "content": content})
    }

    fn result_messages(&self, results: &[ToolResult], follow_up: Option<&str>) -> Vec<Value> {
        let mut content: Vec<Value> = results.iter().map(result_block).collect();
        if let Some(text) = follow_up {
            content.push(text_block(text));
        }
        vec![json!({"role": "user", "content": content})]
    }

    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        phase: Phase,
    ) -> Result<Reply> {
        let post = self
            .client
            .post(&self.url)
            .bearer_auth(&self.key)
            .header("anthropic-version", API_VERSION)
            .json(&request_body(model, request, history, phase))
            .build()
            // The URL has been checked, which leaves only the key's header to be invalid.
            .map_err(|_| malformed_key())?;
        let response = open_stream(&self.client, post).await?;

        let mut message = StreamedMessage::default();
        let outcome = message.read(response).await;
        // A stream that fails half-way is paid for too.
        (request.report)(Progress::Spent(message.tokens.usage(model)));
        outcome?;
        message.into_reply()
    }
}

fn request_body(model: &str, request: &Request<'_>, history: &[Value], phase: Phase) -> Value {
    // Thinking blocks are tied to the tools, so those stay even when they may no longer be used.
    let tools = Workspace::tools().map(|(name, description, schema)| {
        json!({"name": name, "description": description, "strict": true, "input_schema": schema})
    });
    json!({
        "model": model,
        "max_tokens": MAX_TOKENS,
        "stream": true,
        "thinking": {"type": "adaptive"},
        "output_config": {
            "effort": "high",
            "format": {"type": "json_schema", "schema": request.schema},
        },
        "cache_control": {"type": "ephemeral"},
        "system": request.system,
        "tools": tools,
        "tool_choice": {"type": phase.tool_choice()},
        "messages": history,
    })
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn result_block(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "is_error": result.is_error,
        "content": result.content,
    })
}

/// A message, put together from the events of its stream.
#[derive(Default)]
struct StreamedMessage {
    /// By their index in the message.
    blocks: BTreeMap<u64, StreamedBlock>,
    tokens: Tokens,
    /// The last `delta` of the message itself, which says why it ended.
    stop: Value,
}

struct StreamedBlock {
    /// Kept as it came, since the API wants it back unchanged.
    content: Value,
    /// The arguments of a tool call, which are not JSON until they are all there.
    partial_input: String,
}

impl StreamedMessage {
    async fn read(&mut self, response: reqwest::Response) -> Result<()> {
        let mut events = response.bytes_stream().eventsource();
        while let Some(event) = events.next().await {
            let event = event.map_err(|_| stream_cut())?;
            // A proxy may add events of its own, such as keep-alives.
            let Ok(event) = serde_json::from_str::<Value>(&event.data) else {
                warn!(
                    bytes = event.data.len(),
                    "skipping an event that is not JSON"
                );
                continue;
            };
            match text_of(&event["type"]) {
                "message_start" => self.update_tokens(&event["message"]["usage"]),
                "content_block_start" => self.start_block(&event),
                "content_block_delta" => self.extend_block(&event),
                "message_delta" => {
                    self.update_tokens(&event["usage"]);
                    self.stop = event["delta"].clone();
                }
                "message_stop" => return Ok(()),
                "error" => return Err(classify_error(None, &event["error"])),
                _ => {}
            }
        }
        Err(stream_cut())
    }

    fn start_block(&mut self, event: &Value) {
        let content = &event["content_block"];
        if content.is_object() {
            let block = StreamedBlock {
                content: content.clone(),
                partial_input: String::new(),
            };
            self.blocks.insert(block_index(event), block);
        }
    }

    fn extend_block(&mut self, event: &Value) {
        let Some(block) = self.blocks.get_mut(&block_index(event)) else {
            return;
        };
        let delta = &event["delta"];
        block.partial_input += text_of(&delta["partial_json"]);
        for key in ["text", "thinking", "signature"] {
            if let Some(fragment) = delta[key].as_str() {
                match &mut block.content[key] {
                    Value::String(text) => text.push_str(fragment),
                    absent => *absent = fragment.into(),
                }
            }
        }
    }

    /// Counts are cumulative, so a later one replaces an earlier.
    fn update_tokens(&mut self, usage: &Value) {
        let latest = |key: &str, earlier: u64| usage[key].as_u64().unwrap_or(earlier);
        self.tokens = Tokens {
            input: latest("input_tokens", self.tokens.input),
            cache_write: latest("cache_creation_input_tokens", self.tokens.cache_write),
            cache_read: latest("cache_read_input_tokens", self.tokens.cache_read),
            output: latest("output_tokens", self.tokens.output),
        };
    }

    fn into_reply(self) -> Result<Reply> {
        check_stop_reason(&self.stop)?;
        let mut text = String::new();
        let mut tool_calls = vec![];
        let mut blocks = vec![];
        for block in self.blocks.into_values() {
            let mut content = block.content;
            if content["type"] == "tool_use" {
                content["input"] = arguments_object(&block.partial_input);
                tool_calls.push(ToolCall {
                    id: text_of(&content["id"]).into(),
                    tool: text_of(&content["name"]).into(),
                    arguments: content["input"].clone(),
                });
            }
            text += text_of(&content["text"]);
            blocks.push(content);
        }

        // The API would refuse an empty message in the history.
        let mut messages = vec![];
        if !blocks.is_empty() {
            messages.push(json!({"role": "assistant", "content": blocks}));
        }
        let is_answer = tool_calls.is_empty() && self.stop["stop_reason"] != "pause_turn";
        Ok(Reply {
            messages,
            tool_calls,
            answer: is_answer.then_some(text),
        })
    }
}

fn block_index(event: &Value) -> u64 {
    event["index"].as_u64().unwrap_or(0)
}

fn check_stop_reason(stop: &Value) -> Result<()> {
    match text_of(&stop["stop_reason"]) {
        reason @ ("max_tokens" | "model_context_window_exceeded") => {
            Err(Error::Truncated(reason.into()))
        }
        "schema_enforcement_failed" => Err(Error::unavailable("it could not keep to the schema")),
        "refusal" => Err(Error::Refused(refusal_reason(&stop["stop_details"]))),
        _ => Ok(()),
    }
}

fn refusal_reason(details: &Value) -> String {
    let category = text_of(&details["category"]);
    let explanation = text_of(&details["explanation"]);
    let reason = one_line(&format!("{category} {explanation}"));
    if reason.is_empty() {
        "it gave no reason".into()
    } else {
        reason
    }
}
