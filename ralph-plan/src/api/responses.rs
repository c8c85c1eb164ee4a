//! OpenAI's Responses API, streamed and with nothing stored.

use async_trait::async_trait;
use futures_util::StreamExt;
use ralph_core::Usage;
use serde_json::{Value, json};

use super::openai::{self, OpenAi};
use super::{Call, Turn, Wire, http, prices, text};
use crate::{Error, Progress, Request, Result, Workspace};

pub struct Responses(pub OpenAi);

#[async_trait]
impl Wire for Responses {
    fn user(&self, shared: &str, text: &str) -> Value {
        json!({"role": "user", "content": openai::joined(shared, text)})
    }

    fn results(&self, results: Vec<(String, Result<String, String>)>, then: Option<&str>) -> Vec<Value> {
        let output = |(id, result): (String, Result<String, String>)| json!({"type": "function_call_output", "call_id": id, "output": result.unwrap_or_else(|error| error)});
        results.into_iter().map(output).chain(then.map(|text| self.user("", text))).collect()
    }

    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        may_explore: bool,
    ) -> Result<Turn> {
        let tools = Workspace::tools().map(|(name, description, schema)| json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": true}));
        let body = json!({
            "model": model,
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "reasoning": {"effort": "high"},
            "prompt_cache_key": format!("ralph-{:x}", ralph_core::text::stable_hash(request.schema.to_string())),
            "instructions": request.system,
            "text": {"format": {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": true}},
            "tools": tools,
            "tool_choice": if may_explore { "auto" } else { "none" },
            "input": history,
        });
        let mut events =
            self.0.responses().create_stream_byot::<_, Value>(body).await.map_err(openai::error)?;
        let mut items = vec![];
        while let Some(event) = events.next().await {
            let mut event = event.map_err(openai::error)?;
            match text(&event, "type").as_str() {
                "response.output_item.done" => items.push(event["item"].take()),
                "error" => return Err(http::failure(None, event.get("error").unwrap_or(&event))),
                "response.failed" => return Err(http::failure(None, &event["response"]["error"])),
                "response.completed" | "response.incomplete" => {
                    let tokens = openai::tokens(&event["response"]["usage"], "input_tokens", "output_tokens");
                    (request.report)(Progress::Spent(
                        tokens.map_or(Usage::of_call(None, None), |tokens| prices::usage(model, tokens)),
                    ));
                    return match event["response"]["incomplete_details"]["reason"].as_str() {
                        Some("content_filter") => Err(Error::Refused("a content filter stopped it".into())),
                        Some(reason) => Err(Error::Truncated(reason.into())),
                        None => turn(items),
                    };
                }
                _ => {}
            }
        }
        Err(Error::unavailable("the stream was cut"))
    }
}

fn turn(items: Vec<Value>) -> Result<Turn> {
    let call = |item: &Value| Call {
        id: text(item, "call_id"),
        tool: text(item, "name"),
        arguments: serde_json::from_str(&text(item, "arguments")).unwrap_or_default(),
    };
    let calls: Vec<Call> = items.iter().filter(|item| item["type"] == "function_call").map(call).collect();
    // Earlier messages are commentary.
    let parts = items
        .iter()
        .rfind(|item| item["type"] == "message")
        .and_then(|message| message["content"].as_array())
        .cloned()
        .unwrap_or_default();
    if let Some(refusal) = parts.iter().find(|part| part["type"] == "refusal") {
        return Err(Error::Refused(text(refusal, "refusal")));
    }
    Ok(Turn {
        is_answer: calls.is_empty(),
        text: parts.iter().map(|part| text(part, "text")).collect(),
        calls,
        items,
    })
}
