//! The Anthropic Messages API, streamed.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::{Call, Turn, Wire, append, http, prices, text};
use crate::{Error, Progress, Request, Result, Workspace};

const VERSION: &str = "2026-10-21";
const MAX_TOKENS: u32 = 64_000;

pub struct Messages {
    client: reqwest::Client,
    url: String,
    key: String,
}

impl Messages {
    pub fn new(base_url: &str, key: &str) -> Result<Self> {
        Ok(Self {
            client: http::client(base_url)?,
            url: format!("{}/v1/messages", base_url.trim_end_matches('/')),
            key: key.into(),
        })
    }
}

#[async_trait]
impl Wire for Messages {
    fn user(&self, shared: &str, text: &str) -> Value {
        let shared = (!shared.is_empty())
            .then(|| json!({"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}}));
        json!({"role": "user", "content": shared.into_iter().chain([json!({"type": "text", "text": text})]).collect::<Vec<_>>()})
    }

    fn results(&self, results: Vec<(String, Result<String, String>)>, then: Option<&str>) -> Vec<Value> {
        let block = |(id, result): (String, Result<String, String>)| json!({"type": "tool_result", "tool_use_id": id, "is_error": result.is_err(), "content": result.unwrap_or_else(|error| error)});
        let content: Vec<Value> = results
            .into_iter()
            .map(block)
            .chain(then.map(|text| json!({"type": "text", "text": text})))
            .collect();
        vec![json!({"role": "user", "content": content})]
    }

    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        may_explore: bool,
    ) -> Result<Turn> {
        // Thinking blocks are tied to the tools, so those stay even when they may no longer be used.
        let tools = Workspace::tools().map(|(name, description, schema)| json!({"name": name, "description": description, "strict": true, "input_schema": schema}));
        let body = json!({
            "model": model,
            "max_tokens": MAX_TOKENS,
            "stream": true,
            "thinking": {"type": "adaptive"},
            "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": request.schema}},
            "cache_control": {"type": "ephemeral"},
            "system": request.system,
            "tools": tools,
            "tool_choice": {"type": if may_explore { "auto" } else { "none" }},
            "messages": history,
        });
        let post = self
            .client
            .post(&self.url)
            .bearer_auth(&self.key)
            .header("anthropic-version", VERSION)
            .json(&body)
            .build();
        let post = post.map_err(|_| {
            Error::Rejected("the planner's key has characters that no key has. Set it again".into())
        })?;
        let mut message = Message::default();
        let read = message.read(http::send(&self.client, post).await?).await;
        let counts =
            ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        (request.report)(Progress::Spent(prices::usage(
            model,
            counts.map(|name| message.usage.get(name).copied().unwrap_or(0)),
        )));
        read.and_then(|()| message.into_turn())
    }
}

#[derive(Default)]
struct Message {
    /// Each block as it came, with the pieces of its `input`.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: BTreeMap<String, u64>,
    stop: Value,
}

impl Message {
    async fn read(&mut self, response: reqwest::Response) -> Result<()> {
        let mut events = response.bytes_stream().eventsource();
        while let Some(Ok(event)) = events.next().await {
            let mut event: Value = serde_json::from_str(&event.data).unwrap_or_default();
            let index = event["index"].as_u64().unwrap_or_default();
            match text(&event, "type").as_str() {
                "message_start" => self.count(&event["message"]["usage"]),
                "content_block_start" if event["content_block"].is_object() => {
                    drop(self.blocks.insert(index, (event["content_block"].take(), String::new())))
                }
                "content_block_delta" => {
                    let (Some((block, input)), delta) = (self.blocks.get_mut(&index), &event["delta"]) else {
                        continue;
                    };
                    input.push_str(delta["partial_json"].as_str().unwrap_or_default());
                    ["text", "thinking", "signature"]
                        .into_iter()
                        .filter(|key| delta[key].is_string())
                        .for_each(|key| append(block, key, &delta[key]));
                }
                "message_delta" => {
                    self.count(&event["usage"]);
                    self.stop = event["delta"].take();
                }
                "message_stop" => return Ok(()),
                "error" => return Err(http::failure(None, &event["error"])),
                _ => {}
            }
        }
        Err(Error::unavailable("the stream was cut"))
    }

    /// Counts are cumulative, so a later one replaces an earlier.
    fn count(&mut self, usage: &Value) {
        self.usage.extend(
            usage
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(name, count)| Some((name.clone(), count.as_u64()?))),
        );
    }

    fn into_turn(self) -> Result<Turn> {
        let reason = text(&self.stop, "stop_reason");
        match reason.as_str() {
            "max_tokens" | "model_context_window_exceeded" => return Err(Error::Truncated(reason)),
            "schema_enforcement_failed" => return Err(Error::unavailable("it could not keep to the schema")),
            "refusal" => {
                let details =
                    ["category", "explanation"].map(|key| text(&self.stop["stop_details"], key)).join(" ");
                return Err(Error::Refused(
                    Some(ralph_core::text::one_line(&details))
                        .filter(|text| !text.is_empty())
                        .unwrap_or("it gave no reason".into()),
                ));
            }
            _ => {}
        }
        let (mut turn, mut content) = (Turn::default(), vec![]);
        for (mut block, input) in self.blocks.into_values() {
            if block["type"] == "tool_use" {
                block["input"] =
                    serde_json::from_str(&input).ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
                turn.calls.push(Call {
                    id: text(&block, "id"),
                    tool: text(&block, "name"),
                    arguments: block["input"].clone(),
                });
            }
            turn.text += &text(&block, "text");
            content.push(block);
        }
        turn.is_answer = turn.calls.is_empty() && reason != "pause_turn";
        turn.items.extend((!content.is_empty()).then(|| json!({"role": "assistant", "content": content})));
        Ok(turn)
    }
}
