//! Why the real services would answer a request with 400.

use serde_json::{Map, Value, json};

use super::exchange::Request;

/// The error is the service's objection.
type Checked = Result<(), String>;

const SCHEMA_PLACES: [&str; 3] = [
    "/output_config/format/schema",
    "/text/format/schema",
    "/response_format/json_schema/schema",
];
const SCHEMA_KEYWORDS: [&str; 7] = [
    "type",
    "description",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
];
const REMOVED_PARAMETERS: [&str; 4] = ["temperature", "top_p", "top_k", "output_format"];

/// The agent programs are held only to the rules for an answer's schema.
pub fn check(request: &Request) -> Checked {
    let body = &request.body;
    for place in SCHEMA_PLACES {
        if let Some(schema) = body.pointer(place) {
            check_schema(schema)?;
        }
    }
    if !request.is_from_planner() {
        return Ok(());
    }
    if let Some(tools) = body["tools"].as_array() {
        for tool in tools {
            check_schema(&tool["input_schema"])?;
            check_schema(&tool["parameters"])?;
        }
    }
    for name in REMOVED_PARAMETERS {
        require(body.get(name).is_none(), name)?;
    }
    match request.path.as_str() {
        "/v1/messages" => check_messages(request),
        "/v1/responses" => check_responses(request),
        _ => require(
            body.get("tools").is_none() || body.get("response_format").is_none(),
            "a schema silences the tools",
        ),
    }
}

fn require(holds: bool, objection: &str) -> Checked {
    if holds { Ok(()) } else { Err(objection.into()) }
}

/// Anthropic's Messages API.
fn check_messages(request: &Request) -> Checked {
    let Request {
        headers,
        body,
        text,
        ..
    } = request;
    require(headers.contains("anthropic-version: 2026-10-21"), "version")?;
    require(headers.contains("authorization: bearer"), "authorization")?;
    require(body["thinking"] == json!({"type": "adaptive"}), "thinking")?;
    require(body["max_tokens"].is_u64(), "max_tokens")?;
    require(body["stream"] == true, "stream")?;
    let choice = &body["tool_choice"]["type"];
    require(choice == "auto" || choice == "none", "tool_choice")?;
    require(body["tools"][2].is_object(), "tools")?;

    let last = request.history().last();
    require(last.is_some_and(|turn| turn["role"] == "user"), "prefill")?;
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "signed"});
    for turn in request.history() {
        if turn["role"] == "assistant" {
            require(
                turn["content"][0] == thinking,
                "a thinking block was dropped or changed",
            )?;
        }
    }
    let calls = text.matches(r#""tool_use""#).count();
    let results = text.matches(r#""tool_result""#).count();
    require(calls == results, "a tool call has no result")
}

/// OpenAI's Responses API.
fn check_responses(request: &Request) -> Checked {
    let Request { body, text, .. } = request;
    require(body["store"] == false, "store")?;
    require(body["text"]["format"]["strict"] == true, "strict")?;

    let count = |kind: &str| {
        let history = request.history();
        history.iter().filter(|item| item["type"] == kind).count()
    };
    let calls = count("function_call");
    let reasonings = text.matches(r#""encrypted_content":"sealed""#).count();
    require(reasonings >= calls, "a reasoning item was dropped")?;
    require(
        calls == count("function_call_output"),
        "a call has no output",
    )
}

/// Strict structured output takes few keywords, and only objects that require all their properties.
fn check_schema(schema: &Value) -> Checked {
    let Some(keywords) = schema.as_object() else {
        return Ok(());
    };
    for keyword in keywords.keys() {
        require(
            SCHEMA_KEYWORDS.contains(&keyword.as_str()),
            &format!("the keyword {keyword} is not supported"),
        )?;
    }
    let none = Map::new();
    let properties = schema["properties"].as_object().unwrap_or(&none);
    if schema["type"] == "object" {
        let names: Vec<&String> = properties.keys().collect();
        require(
            schema["additionalProperties"] == false,
            "an object is not closed",
        )?;
        require(schema["required"] == json!(names), "a property is optional")?;
    }
    for property in properties.values() {
        check_schema(property)?;
    }
    check_schema(&schema["items"])
}
