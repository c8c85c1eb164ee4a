//! OpenAI's Responses API, streamed and with nothing stored.

use async_trait::async_trait;
use futures_util::StreamExt;
use ralph_core::Usage;
use ralph_core::text::stable_hash;
use serde_json::{Value, json};
use tracing::debug;

use super::failure::{classify_error, content_filtered, stream_cut};
use super::json::{items_of, text_of};
use super::openai::{
    OpenAiClient, client_config, from_client_error, openai_client, plain_user_message, tokens_in,
};
use super::wire::{Phase, Reply, ToolCall, ToolResult, WireFormat};
use crate::error::{Error, Result};
use crate::model::{Progress, Request};
use crate::workspace::Workspace;

pub struct ResponsesApi {
    client: OpenAiClient,
}

impl ResponsesApi {
    pub fn new(base_url: &str, key: &str) -> Result<Self> {
        let client = openai_client(base_url, client_config(base_url, key)?)?;
        Ok(Self { client })
    }
}

#[async_trait]
impl WireFormat for ResponsesApi {
    fn user_message(&self, shared: &str, text: &str) -> Value {
        plain_user_message(shared, text)
    }

    fn result_messages(&self, results: &[ToolResult], follow_up: Option<&str>) -> Vec<Value> {
        let mut messages: Vec<Value> = results.iter().map(result_item).collect();
        if let Some(text) = follow_up {
            messages.push(plain_user_message("", text));
        }
        messages
    }

    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        phase: Phase,
    ) -> Result<Reply> {
        let body = request_body(model, request, history, phase);
        let mut events = self
            .client
            .responses()
            .create_stream_byot::<_, Value>(body)
            .await
            .map_err(from_client_error)?;
        let mut items = vec![];
        while let Some(event) = events.next().await {
            let event = event.map_err(from_client_error)?;
            let response = &event["response"];
            match text_of(&event["type"]) {
                "response.output_item.done" => items.push(event["item"].clone()),
                "error" => return Err(classify_error(None, event.get("error").unwrap_or(&event))),
                "response.failed" => return Err(classify_error(None, &response["error"])),
                "response.completed" | "response.incomplete" => {
                    (request.report)(Progress::Spent(usage_of(response, model)));
                    check_complete(response)?;
                    return reply_from(items);
                }
                _ => {}
            }
        }
        Err(stream_cut())
    }
}

fn request_body(model: &str, request: &Request<'_>, history: &[Value], phase: Phase) -> Value {
    let tools = Workspace::tools().map(|(name, description, schema)| {
        json!({
            "type": "function",
            "name": name,
            "description": description,
            "parameters": schema,
            "strict": true,
        })
    });
    let format = json!({
        "type": "json_schema",
        "name": "answer",
        "schema": request.schema,
        "strict": true,
    });
    // Requests for the same kind of answer start alike, so they should share a cache.
    let cache_key = format!("ralph-{:x}", stable_hash(request.schema.to_string()));
    json!({
        "model": model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": "high"},
        "prompt_cache_key": cache_key,
        "instructions": request.system,
        "text": {"format": format},
        "tools": tools,
        "tool_choice": phase.tool_choice(),
        "input": history,
    })
}

fn result_item(result: &ToolResult) -> Value {
    json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content})
}

fn usage_of(response: &Value, model: &str) -> Usage {
    match tokens_in(&response["usage"], "input_tokens", "output_tokens") {
        Some(tokens) => tokens.usage(model),
        None => Usage::of_call(None, None),
    }
}

fn check_complete(response: &Value) -> Result<()> {
    match response["incomplete_details"]["reason"].as_str() {
        Some("content_filter") => Err(content_filtered()),
        Some(reason) => Err(Error::Truncated(reason.into())),
        None => Ok(()),
    }
}

fn reply_from(items: Vec<Value>) -> Result<Reply> {
    let mut text = String::new();
    // Earlier messages are commentary.
    if let Some(message) = items.iter().rfind(|item| item["type"] == "message") {
        for part in items_of(&message["content"]) {
            if part["type"] == "refusal" {
                return Err(Error::Refused(text_of(&part["refusal"]).into()));
            }
            text += text_of(&part["text"]);
        }
    }
    let tool_calls: Vec<ToolCall> = items
        .iter()
        .filter(|item| item["type"] == "function_call")
        .map(tool_call_from)
        .collect();
    Ok(Reply {
        messages: items,
        answer: tool_calls.is_empty().then_some(text),
        tool_calls,
    })
}

fn tool_call_from(item: &Value) -> ToolCall {
    let arguments = match serde_json::from_str(text_of(&item["arguments"])) {
        Ok(arguments) => arguments,
        // The tool refuses `null`, which tells the model to try again.
        Err(error) => {
            debug!(%error, "the arguments of a tool call are not JSON");
            Value::Null
        }
    };
    ToolCall {
        id: text_of(&item["call_id"]).into(),
        tool: text_of(&item["name"]).into(),
        arguments,
    }
}
