//! Chat Completions, as compatible servers speak it. Given a schema they call no tool, so the model
//! explores first and is asked for the schema in a last call.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures_util::StreamExt;
use ralph_core::Usage;
use ralph_core::text::head;
use serde_json::{Value, json};

use super::openai::{self, OpenAi};
use super::{Call, Turn, Wire, append, http, text};
use crate::{Error, Progress, Request, Result, Workspace};

/// These servers may never stop a model that repeats itself.
const MAX_CHUNKS: usize = 100_000;
const MAX_RAMBLE_BYTES: usize = 1000;

pub struct Chat(pub OpenAi);

#[async_trait]
impl Wire for Chat {
    fn user(&self, shared: &str, text: &str) -> Value {
        json!({"role": "user", "content": openai::joined(shared, text)})
    }

    fn results(&self, results: Vec<(String, Result<String, String>)>, then: Option<&str>) -> Vec<Value> {
        let message = |(id, result): (String, Result<String, String>)| json!({"role": "tool", "tool_call_id": id, "content": result.unwrap_or_else(|error| error)});
        results.into_iter().map(message).chain(then.map(|text| self.user("", text))).collect()
    }

    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        may_explore: bool,
    ) -> Result<Turn> {
        let messages = [&[json!({"role": "system", "content": request.system})], history].concat();
        let mut body = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}, "messages": messages});
        if may_explore {
            let tool = |(name, description, schema)| json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}});
            body["tools"] = json!(Workspace::tools().map(tool));
        } else {
            body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema, "strict": true}});
        }
        let mut chunks =
            self.0.chat().create_stream_byot::<_, Value>(body).await.map_err(openai::error)?.take(MAX_CHUNKS);
        let mut reply = Reply::default();
        while let Some(chunk) = chunks.next().await {
            reply.add(&chunk.map_err(openai::error)?)?;
        }
        let tokens = openai::tokens(&reply.usage, "prompt_tokens", "completion_tokens")
            .map(|tokens| tokens.into_iter().fold(0, u64::saturating_add));
        (request.report)(Progress::Spent(Usage::of_call(tokens, reply.usage["cost"].as_f64())));
        reply.into_turn(may_explore)
    }
}

#[derive(Default)]
struct Reply {
    message: Value,
    calls: BTreeMap<u64, Value>,
    reasoning: Vec<Value>,
    finish: String,
    usage: Value,
    chunks: usize,
}

impl Reply {
    fn add(&mut self, chunk: &Value) -> Result<()> {
        if !chunk["error"].is_null() {
            return Err(http::failure(None, &chunk["error"]));
        }
        let (choice, delta) = (&chunk["choices"][0], &chunk["choices"][0]["delta"]);
        ["content", "refusal"].into_iter().for_each(|key| append(&mut self.message, key, &delta[key]));
        self.reasoning.extend(delta["reasoning_details"].as_array().into_iter().flatten().cloned());
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            let call =
                self.calls.entry(piece["index"].as_u64().unwrap_or(self.calls.len() as u64)).or_default();
            ["name", "arguments"].into_iter().for_each(|key| append(call, key, &piece["function"][key]));
            if piece["id"].as_str().is_some_and(|id| !id.is_empty()) {
                call["id"] = piece["id"].clone();
            }
        }
        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish = reason.into();
        }
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        self.chunks += 1;
        Ok(())
    }

    fn into_turn(self, may_explore: bool) -> Result<Turn> {
        let is_cut_off = self.finish == "length" || self.chunks == MAX_CHUNKS;
        match (self.finish.as_str(), text(&self.message, "refusal")) {
            (_, refusal) if !refusal.is_empty() => return Err(Error::Refused(refusal)),
            ("content_filter", _) => return Err(Error::Refused("a content filter stopped it".into())),
            _ if is_cut_off && may_explore => {
                // Small models ramble until the context is full, but the schema of the last call holds them in.
                let content = head(&text(&self.message, "content"), MAX_RAMBLE_BYTES);
                return Ok(Turn {
                    items: vec![json!({"role": "assistant", "content": content})],
                    ..Turn::default()
                });
            }
            _ if is_cut_off => {
                return Err(Error::Truncated("it ran out of tokens or of context".into()));
            }
            ("" | "error", _) => return Err(Error::unavailable("the stream was cut")),
            _ => {}
        }
        let content = text(&self.message, "content");
        let call = |call: &Value| Call {
            id: text(call, "id"),
            tool: text(call, "name"),
            arguments: serde_json::from_str(&text(call, "arguments"))
                .ok()
                .filter(Value::is_object)
                .unwrap_or_else(|| json!({})),
        };
        let calls: Vec<Call> = self.calls.values().map(call).collect();
        let mut message = json!({"role": "assistant", "content": content});
        if !calls.is_empty() {
            let sent = |call: &Call| json!({"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments.to_string()}});
            message["tool_calls"] = calls.iter().map(sent).collect();
        }
        if !self.reasoning.is_empty() {
            message["reasoning_details"] = self.reasoning.into();
        }
        Ok(Turn { items: vec![message], is_answer: !may_explore && calls.is_empty(), calls, text: content })
    }
}
