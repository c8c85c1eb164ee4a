//! Chat Completions, as compatible servers speak it. Given a schema they call no tool, so the model
//! explores first. It is held to the schema in a last call, unless it has given a usable answer by itself.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures_util::StreamExt;
use ralph_core::Usage;
use ralph_core::text::head;
use serde_json::{Value, json};

use super::failure::{classify_error, content_filtered, stream_cut};
use super::json::{arguments_object, items_of, text_of};
use super::openai::{
    OpenAiClient, client_config, from_client_error, openai_client, plain_user_message, tokens_in,
};
use super::prices::Tokens;
use super::wire::{Phase, Reply, ToolCall, ToolResult, WireFormat};
use crate::error::{Error, Result};
use crate::model::{Progress, Request};
use crate::workspace::Workspace;

/// These servers may never stop a model that repeats itself.
const MAX_CHUNKS: usize = 100_000;
/// How much of a reply that was cut off stays in the history.
const MAX_CUT_OFF_BYTES: usize = 1000;

pub struct ChatApi {
    client: OpenAiClient,
}

impl ChatApi {
    pub fn new(base_url: &str, key: &str) -> Result<Self> {
        // The client takes these ids from the environment, and they are for OpenAI alone.
        let config = client_config(base_url, key)?
            .with_org_id("")
            .with_project_id("");
        let client = openai_client(base_url, config)?;
        Ok(Self { client })
    }
}

#[async_trait]
impl WireFormat for ChatApi {
    fn user_message(&self, shared: &str, text: &str) -> Value {
        plain_user_message(shared, text)
    }

    fn result_messages(&self, results: &[ToolResult], follow_up: Option<&str>) -> Vec<Value> {
        let mut messages: Vec<Value> = results.iter().map(result_message).collect();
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
        let mut chunks = self
            .client
            .chat()
            .create_stream_byot::<_, Value>(body)
            .await
            .map_err(from_client_error)?
            .take(MAX_CHUNKS);
        let mut completion = StreamedCompletion::default();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(from_client_error)?;
            completion.add_chunk(&chunk)?;
        }
        (request.report)(Progress::Spent(completion.usage()));
        let text = completion.content.clone();
        let mut reply = completion.into_reply(phase)?;
        if reply.tool_calls.is_empty() && reply.answer.is_none() && (request.is_usable)(&text) {
            reply.answer = Some(text);
        }
        Ok(reply)
    }
}

fn request_body(model: &str, request: &Request<'_>, history: &[Value], phase: Phase) -> Value {
    let system = format!(
        "{}\nWhen you have read enough, answer with one JSON object that follows this schema:\n\n{}",
        request.system, request.schema
    );
    let mut messages = vec![json!({"role": "system", "content": system})];
    messages.extend_from_slice(history);
    let mut body = json!({
        "model": model,
        "stream": true,
        "stream_options": {"include_usage": true},
        "messages": messages,
    });
    match phase {
        Phase::Exploring => {
            let tools = Workspace::tools().map(|(name, description, schema)| {
                json!({
                    "type": "function",
                    "function": {"name": name, "description": description, "parameters": schema},
                })
            });
            body["tools"] = json!(tools);
        }
        Phase::Answering => {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": request.schema, "strict": true},
            });
        }
    }
    body
}

fn result_message(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
}

/// A completion, put together from the chunks of its stream.
#[derive(Default)]
struct StreamedCompletion {
    content: String,
    refusal: String,
    /// By their index in the message.
    tool_calls: BTreeMap<u64, StreamedCall>,
    /// OpenRouter wants these back, each block whole.
    reasoning_details: Vec<Value>,
    /// Empty until the last chunk of the message.
    finish_reason: String,
    usage: Value,
    chunk_count: usize,
}

#[derive(Default)]
struct StreamedCall {
    id: String,
    name: String,
    arguments: String,
}

impl StreamedCompletion {
    fn add_chunk(&mut self, chunk: &Value) -> Result<()> {
        if !chunk["error"].is_null() {
            return Err(classify_error(None, &chunk["error"]));
        }
        let choice = &chunk["choices"][0];
        let delta = &choice["delta"];
        self.content += text_of(&delta["content"]);
        self.refusal += text_of(&delta["refusal"]);
        for fragment in items_of(&delta["reasoning_details"]) {
            self.add_reasoning_fragment(fragment);
        }
        for fragment in items_of(&delta["tool_calls"]) {
            self.add_call_fragment(fragment);
        }
        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = reason.into();
        }
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        self.chunk_count += 1;
        Ok(())
    }

    /// A block's signature covers its whole text, and comes last.
    fn add_reasoning_fragment(&mut self, fragment: &Value) {
        let is_unfinished = |block: &&mut Value| {
            block["type"] == fragment["type"]
                && block["index"] == fragment["index"]
                && text_of(&block["signature"]).is_empty()
                && block["data"].is_null()
        };
        let block = self.reasoning_details.last_mut().filter(is_unfinished);
        let (Some(Value::Object(block)), Some(fields)) = (block, fragment.as_object()) else {
            self.reasoning_details.push(fragment.clone());
            return;
        };
        for (name, value) in fields {
            match block.get_mut(name) {
                Some(Value::String(text)) if name == "text" || name == "summary" => {
                    text.push_str(text_of(value));
                }
                _ if value.is_null() => {}
                _ => drop(block.insert(name.clone(), value.clone())),
            }
        }
    }

    fn add_call_fragment(&mut self, fragment: &Value) {
        // A server that sends each call whole may leave out its index.
        let next_index = self.tool_calls.len() as u64;
        let index = fragment["index"].as_u64().unwrap_or(next_index);
        let call = self.tool_calls.entry(index).or_default();
        call.name += text_of(&fragment["function"]["name"]);
        call.arguments += text_of(&fragment["function"]["arguments"]);
        let id = text_of(&fragment["id"]);
        if !id.is_empty() {
            call.id = id.into();
        }
    }

    /// The cost is known only if the server states it.
    fn usage(&self) -> Usage {
        let tokens = tokens_in(&self.usage, "prompt_tokens", "completion_tokens");
        Usage::of_call(tokens.map(Tokens::total), self.usage["cost"].as_f64())
    }

    fn into_reply(self, phase: Phase) -> Result<Reply> {
        if !self.refusal.is_empty() {
            return Err(Error::Refused(self.refusal));
        }
        match self.finish_reason.as_str() {
            "content_filter" => Err(content_filtered()),
            "length" => self.into_cut_off_reply(phase),
            _ if self.chunk_count == MAX_CHUNKS => self.into_cut_off_reply(phase),
            "" | "error" => Err(stream_cut()),
            _ => Ok(self.into_whole_reply(phase)),
        }
    }

    /// Small models ramble until the context is full, but the schema of the last call holds them
    /// in.
    fn into_cut_off_reply(self, phase: Phase) -> Result<Reply> {
        if phase == Phase::Answering {
            return Err(Error::Truncated(
                "it ran out of tokens or of context".into(),
            ));
        }
        let content = head(&self.content, MAX_CUT_OFF_BYTES);
        Ok(Reply {
            messages: vec![json!({"role": "assistant", "content": content})],
            tool_calls: vec![],
            answer: None,
        })
    }

    fn into_whole_reply(self, phase: Phase) -> Reply {
        let tool_calls: Vec<ToolCall> = self
            .tool_calls
            .into_values()
            .map(|call| ToolCall {
                id: call.id,
                tool: call.name,
                arguments: arguments_object(&call.arguments),
            })
            .collect();
        let mut message = json!({"role": "assistant", "content": self.content});
        if !tool_calls.is_empty() {
            message["tool_calls"] = tool_calls.iter().map(call_for_history).collect();
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.into();
        }
        let is_answer = phase == Phase::Answering && tool_calls.is_empty();
        Reply {
            messages: vec![message],
            tool_calls,
            answer: is_answer.then_some(self.content),
        }
    }
}

fn call_for_history(call: &ToolCall) -> Value {
    json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.tool, "arguments": call.arguments.to_string()},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_of_reasoning_are_joined_block_by_block() {
        let mut completion = StreamedCompletion::default();
        for fragment in [
            json!({"type": "reasoning.text", "index": 0, "text": "Let"}),
            json!({"type": "reasoning.text", "index": 0, "text": " me."}),
            json!({"type": "reasoning.text", "index": 0, "text": null, "signature": "A"}),
            json!({"type": "reasoning.text", "index": 0, "text": "Next"}),
            json!({"type": "reasoning.encrypted", "index": 1, "data": "B"}),
            json!({"type": "reasoning.encrypted", "index": 1, "data": "C"}),
        ] {
            completion.add_reasoning_fragment(&fragment);
        }
        let blocks = json!([
            {"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "A"},
            {"type": "reasoning.text", "index": 0, "text": "Next"},
            {"type": "reasoning.encrypted", "index": 1, "data": "B"},
            {"type": "reasoning.encrypted", "index": 1, "data": "C"},
        ]);
        assert_eq!(json!(completion.reasoning_details), blocks);
    }
}
