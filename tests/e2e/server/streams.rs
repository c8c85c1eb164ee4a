//! A turn as the server-sent events of each API.

use serde_json::{Value, json};

use super::exchange::{Request, Turn};

/// `number` counts the requests, and keeps ids apart.
pub fn stream(request: &Request, turn: &Turn, number: usize) -> String {
    let mut events = match request.path.as_str() {
        "/v1/messages" => messages(request, turn, number),
        "/v1/responses" => responses(request, turn, number),
        path if path.starts_with("/v1beta/") => return generated_content(turn),
        _ => chat(request, turn, number),
    };
    if matches!(turn, Turn::Cut) {
        events.truncate(1);
    }
    let mut stream = String::new();
    for event in events {
        let name = event["type"].as_str().unwrap_or("message");
        stream += &format!("event: {name}\ndata: {event}\n\n");
    }
    stream
}

/// What the model says. An answer that is cut, truncated or refused is half of a JSON object.
fn text_of(turn: &Turn) -> &str {
    match turn {
        Turn::Say(text) => text,
        _ => r#"{"half"#,
    }
}

/// Anthropic's Messages API: a thinking block, then a text or a tool call.
fn messages(request: &Request, turn: &Turn, number: usize) -> Vec<Value> {
    let start = json!({
        "type": "message_start",
        "message": {
            "type": "message",
            "id": format!("msg_{number}"),
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "usage": {
                "input_tokens": 600,
                "cache_read_input_tokens": 400,
                "cache_creation_input_tokens": 0,
                "output_tokens": 1,
            },
        },
    });
    let thinking = content_block(
        0,
        json!({"type": "thinking", "thinking": "", "signature": ""}),
        &[json!({"type": "signature_delta", "signature": "signed"})],
    );
    let content = match turn {
        Turn::Call(tool, input) => tool_use_block(tool, input, number),
        Turn::Shell(command) => tool_use_block("Bash", &json!({"command": command}), number),
        _ => text_block(text_of(turn)),
    };
    let stop = match turn {
        Turn::Call(..) | Turn::Shell(_) => json!({"stop_reason": "tool_use"}),
        Turn::Truncate => json!({"stop_reason": "max_tokens"}),
        Turn::Refuse => json!({
            "stop_reason": "refusal",
            "stop_details": {"category": "policy", "explanation": "Not this"},
        }),
        _ => json!({"stop_reason": "end_turn"}),
    };

    let mut events = vec![start];
    events.extend(thinking);
    events.push(json!({"type": "ping"}));
    events.extend(content);
    events.push(json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 50}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn text_block(text: &str) -> Vec<Value> {
    let deltas = halves(text).map(|half| json!({"type": "text_delta", "text": half}));
    content_block(1, json!({"type": "text", "text": ""}), &deltas)
}

fn tool_use_block(tool: &str, input: &Value, number: usize) -> Vec<Value> {
    let id = format!("toolu_{number}");
    let block = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
    let deltas = halves(&input.to_string())
        .map(|half| json!({"type": "input_json_delta", "partial_json": half}));
    content_block(1, block, &deltas)
}

/// Content comes in two pieces, so that the client has to join them.
fn halves(text: &str) -> [&str; 2] {
    let middle = text.floor_char_boundary(text.len() / 2);
    [&text[..middle], &text[middle..]]
}

fn content_block(index: usize, block: Value, deltas: &[Value]) -> Vec<Value> {
    let mut events =
        vec![json!({"type": "content_block_start", "index": index, "content_block": block})];
    for delta in deltas {
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
    }
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

/// OpenAI's Responses API: a reasoning item, then a message or a call.
fn responses(request: &Request, turn: &Turn, number: usize) -> Vec<Value> {
    let id = format!("resp_{number}");
    let reasoning = json!({
        "type": "reasoning",
        "id": format!("rs_{number}"),
        "summary": [],
        "encrypted_content": "sealed",
    });
    let mut end = json!({
        "type": "response.completed",
        "response": {
            "id": id,
            "usage": {
                "input_tokens": 1000,
                "input_tokens_details": {"cached_tokens": 400},
                "output_tokens": 50,
                "total_tokens": 1050,
            },
            "incomplete_details": null,
        },
    });
    if matches!(turn, Turn::Truncate) {
        end["type"] = json!("response.incomplete");
        end["response"]["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": reasoning}),
        json!({"type": "response.output_item.done", "item": output_item(request, turn, number)}),
        end,
    ]
}

fn output_item(request: &Request, turn: &Turn, number: usize) -> Value {
    let call_id = format!("call_{number}");
    let function_call = |name: &str, arguments: &Value| {
        json!({
            "type": "function_call",
            "call_id": call_id,
            "name": name,
            "arguments": arguments.to_string(),
        })
    };
    let message = |part: Value| {
        json!({
            "type": "message",
            "id": format!("msg_{number}"),
            "role": "assistant",
            "content": [part],
        })
    };
    match turn {
        Turn::Call(tool, arguments) => function_call(tool, arguments),
        Turn::Shell(command) => {
            let arguments = json!({"cmd": command, "yield_time_ms": 30_000});
            if !request.body["tools"].is_null() {
                return function_call("exec_command", &arguments);
            }
            // Newer models reach their tools through JavaScript.
            let pragma = r#"// @exec: {"yield_time_ms": 60000}"#;
            let input = format!("{pragma}\ntext(await tools.exec_command({arguments}));");
            json!({"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": input})
        }
        Turn::Refuse => message(json!({"type": "refusal", "refusal": "Not this"})),
        _ => message(json!({"type": "output_text", "text": text_of(turn)})),
    }
}

/// Google's API, whose events have no names.
fn generated_content(turn: &Turn) -> String {
    let part = match turn {
        Turn::Shell(command) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
        }
        _ => json!({"text": text_of(turn)}),
    };
    let event = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050},
    });
    format!("data: {event}\n\n")
}

/// Chat Completions, as compatible servers have it.
fn chat(request: &Request, turn: &Turn, number: usize) -> Vec<Value> {
    let call = |tool: &str, arguments: &Value| {
        json!({
            "role": "assistant",
            "tool_calls": [{
                "index": 0,
                "id": format!("call_{number}"),
                "type": "function",
                "function": {"name": tool, "arguments": arguments.to_string()},
            }],
        })
    };
    let delta = match turn {
        Turn::Call(tool, arguments) => call(tool, arguments),
        Turn::Shell(command) => {
            let has_bash = request.text.contains(r#""name":"bash""#);
            let tool = if has_bash {
                "bash"
            } else {
                "run_shell_command"
            };
            call(tool, &json!({"command": command, "description": "Work"}))
        }
        Turn::Refuse => json!({"refusal": "Not this"}),
        _ => json!({"role": "assistant", "content": text_of(turn)}),
    };
    let finish_reason = match turn {
        Turn::Call(..) | Turn::Shell(_) => "tool_calls",
        Turn::Truncate => "length",
        _ => "stop",
    };
    vec![
        json!({"choices": [{"index": 0, "delta": delta}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}}),
    ]
}
