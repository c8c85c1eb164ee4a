//! A scripted model server on loopback. Towards the planner it is as strict as the real services.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::world::World;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: String,
    pub body: Value,
    /// The body as it came.
    pub text: String,
}

/// What the model does with one request.
#[derive(Clone)]
pub enum Turn {
    Say(String),
    Call(&'static str, Value),
    /// A command for a coding agent's shell tool.
    Shell(String),
    Status(u16, Value),
    /// The stream ends before the answer does.
    Cut,
    Truncate,
    Refuse,
}

pub fn answer(value: Value) -> Turn {
    Turn::Say(value.to_string())
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    listener: Arc<tiny_http::Server>,
}

impl Request {
    fn history(&self) -> Vec<Value> {
        self.body
            .get("messages")
            .or(self.body.get("input"))
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default()
    }

    /// Whether the model has already called a tool since it was last told `prompt`.
    pub fn follows_a_call(&self, prompt: &str) -> bool {
        let history = Value::from(self.history()).to_string();
        let since = history.rsplit(prompt).next().unwrap_or_default();
        ["tool_result", "_call_output", "tool_call_id"].iter().any(|result| since.contains(result))
    }

    pub fn is_from_planner(&self) -> bool {
        self.text.contains("list_files") || self.body.get("response_format").is_some()
    }
}

impl Server {
    pub fn start(script: impl Fn(&Request, usize) -> Turn + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self {
            url: format!("http://{}", listener.server_addr()),
            requests: Arc::default(),
            listener: listener.clone(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut incoming in listener.incoming_requests() {
                let text = std::io::read_to_string(incoming.as_reader()).unwrap_or_default();
                let headers =
                    incoming.headers().iter().map(|header| format!("{header}\n").to_lowercase()).collect();
                let request = Request {
                    path: incoming.url().split('?').next().unwrap().into(),
                    headers,
                    body: serde_json::from_str(&text).unwrap_or_default(),
                    text,
                };
                let number = requests.lock().unwrap().len();
                let turn = match objection(&request) {
                    _ if *incoming.method() != tiny_http::Method::Post => Turn::Status(404, json!({})),
                    Some(message) => {
                        Turn::Status(400, json!({"type": "invalid_request_error", "message": message}))
                    }
                    None => {
                        requests.lock().unwrap().push(request.clone());
                        script(&request, number)
                    }
                };
                let (status, kind, body) = match &turn {
                    Turn::Status(status, error) => {
                        (*status, "application/json", json!({"type": "error", "error": error}).to_string())
                    }
                    turn => (200, "text/event-stream", stream(&request, turn, number)),
                };
                let header = |name: &str, value: &str| tiny_http::Header::from_bytes(name, value).unwrap();
                let response = tiny_http::Response::from_string(body).with_status_code(status);
                _ = incoming.respond(
                    response
                        .with_header(header("Content-Type", kind))
                        .with_header(header("retry-after-ms", "10")),
                );
            }
        });
        server
    }

    /// Takes the turns in order, and repeats the last.
    pub fn with_turns(turns: Vec<Turn>) -> Self {
        Self::start(move |_, number| turns[number.min(turns.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Points the Anthropic API, and `claude`, at this server.
    pub fn serve_anthropic(&self, world: &mut World) {
        world.set("ANTHROPIC_BASE_URL", &self.url);
        world.set("ANTHROPIC_API_KEY", "dummy-anthropic-key");
        ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
            .iter()
            .for_each(|name| world.set(name, 1));
    }

    /// Points `codex` at this server, as a custom provider.
    pub fn serve_codex(&self, world: &mut World) {
        let provider = format!(
            "name = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'SCRIPTED_PASS'\nstream_max_retries = 0\nrequest_max_retries = 0",
            self.url
        );
        let config = format!(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n[model_providers.scripted]\n{provider}\n"
        );
        world.write("../home/.codex/config.toml", &config);
        world.set("SCRIPTED_PASS", "dummy-codex-key");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}

/// Why the real service would answer this request of the planner's with 400.
fn objection(request: &Request) -> Option<String> {
    let (body, history) = (&request.body, request.history());
    let schemas =
        ["/output_config/format/schema", "/text/format/schema", "/response_format/json_schema/schema"]
            .iter()
            .filter_map(|pointer| body.pointer(pointer));
    let tools = body["tools"].as_array().into_iter().flatten().filter(|_| request.is_from_planner());
    if let Some(fault) = schemas
        .chain(tools.filter_map(|tool| tool.get("input_schema").or(tool.get("parameters"))))
        .find_map(schema_fault)
    {
        return Some(fault);
    }
    let kept_thinking = |turn: &Value| {
        turn["role"] != "assistant"
            || turn["content"][0] == json!({"type": "thinking", "thinking": "", "signature": "signed"})
    };
    let of_type = |kind: &str| history.iter().filter(|item| item["type"] == kind).count();
    let rules = match request.path.as_str() {
        _ if !request.is_from_planner() => vec![],
        "/v1/messages" => vec![
            (
                request.headers.contains("anthropic-version: 2026-10-21")
                    && request.headers.contains("authorization: bearer"),
                "headers",
            ),
            (
                body["thinking"] == json!({"type": "adaptive"})
                    && body["max_tokens"].is_u64()
                    && body["stream"] == true,
                "thinking, max_tokens or stream",
            ),
            (
                ["auto", "none"].iter().any(|kind| body["tool_choice"]["type"] == *kind)
                    && body["tools"][2].is_object(),
                "tools or tool_choice",
            ),
            (history.last().is_some_and(|turn| turn["role"] == "user"), "prefill"),
            (history.iter().all(kept_thinking), "a thinking block was dropped or changed"),
            (
                request.text.matches("\"tool_use\"").count()
                    == request.text.matches("\"tool_result\"").count(),
                "a tool call has no result",
            ),
        ],
        "/v1/responses" => vec![
            (body["store"] == false && body["text"]["format"]["strict"] == true, "store or strict"),
            (
                request.text.matches("\"encrypted_content\":\"sealed\"").count() >= of_type("function_call"),
                "a reasoning item was dropped",
            ),
            (of_type("function_call") == of_type("function_call_output"), "a call has no output"),
        ],
        _ => vec![(
            body.get("tools").is_none() || body.get("response_format").is_none(),
            "a schema silences the tools",
        )],
    };
    let removed = ["temperature", "top_p", "top_k", "output_format"]
        .into_iter()
        .filter(|name| request.is_from_planner() && body.get(name).is_some());
    rules
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, rule)| rule)
        .chain(removed)
        .next()
        .map(String::from)
}

fn schema_fault(schema: &Value) -> Option<String> {
    let allowed = ["type", "description", "properties", "required", "additionalProperties", "items", "enum"];
    let keywords = schema.as_object()?;
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let is_closed = schema["type"] != "object"
        || (schema["additionalProperties"] == false
            && schema["required"] == json!(properties.keys().collect::<Vec<_>>()));
    let unknown = keywords
        .keys()
        .find(|keyword| !allowed.contains(&keyword.as_str()))
        .map(|keyword| format!("the keyword {keyword} is not supported"));
    unknown
        .or((!is_closed).then(|| "an object is not closed".into()))
        .or_else(|| properties.values().chain(schema.get("items")).find_map(schema_fault))
}

fn stream(request: &Request, turn: &Turn, number: usize) -> String {
    let mut events = match request.path.as_str() {
        "/v1/messages" => messages(request, turn, number),
        "/v1/responses" => responses(request, turn, number),
        _ => chat(turn, number),
    };
    events.truncate(if matches!(turn, Turn::Cut) { 1 } else { usize::MAX });
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or("message")))
        .collect()
}

fn text_of(turn: &Turn) -> &str {
    if let Turn::Say(text) = turn { text } else { "{\"half" }
}

fn messages(request: &Request, turn: &Turn, number: usize) -> Vec<Value> {
    let call = match turn {
        Turn::Call(tool, input) => Some((*tool, input.clone())),
        Turn::Shell(command) => Some(("Bash", json!({"command": command}))),
        _ => None,
    };
    let (block, key, kind, whole) = match &call {
        Some((tool, input)) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {}}),
            "partial_json",
            "input_json_delta",
            input.to_string(),
        ),
        None => (json!({"type": "text", "text": ""}), "text", "text_delta", text_of(turn).into()),
    };
    let (start, end) = whole.split_at(whole.floor_char_boundary(whole.len() / 2));
    let stop = match turn {
        Turn::Truncate => json!({"stop_reason": "max_tokens"}),
        Turn::Refuse => {
            json!({"stop_reason": "refusal", "stop_details": {"category": "policy", "explanation": "Not this"}})
        }
        _ => json!({"stop_reason": if call.is_some() { "tool_use" } else { "end_turn" }}),
    };
    let usage = json!({"input_tokens": 600, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 0, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"type": "message", "id": format!("msg_{number}"), "role": "assistant", "model": request.body["model"], "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "", "signature": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "signed"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "ping"}),
        json!({"type": "content_block_start", "index": 1, "content_block": block}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"type": kind, key: start}}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"type": kind, key: end}}),
        json!({"type": "content_block_stop", "index": 1}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(request: &Request, turn: &Turn, number: usize) -> Vec<Value> {
    let id = format!("call_{number}");
    let function = |name: &str, arguments: &Value| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
    let message = |part: Value| json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": [part]});
    let item = match turn {
        Turn::Call(tool, arguments) => function(tool, arguments),
        // Newer models reach their tools through JavaScript.
        Turn::Shell(command) if request.body["tools"].is_null() => {
            let input = format!(
                "// @exec: {{\"yield_time_ms\": 60000}}\ntext(await tools.exec_command({}));",
                json!({"cmd": command, "yield_time_ms": 30_000})
            );
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": input})
        }
        Turn::Shell(command) => function("exec_command", &json!({"cmd": command, "yield_time_ms": 30_000})),
        Turn::Refuse => message(json!({"type": "refusal", "refusal": "Not this"})),
        _ => message(json!({"type": "output_text", "text": text_of(turn)})),
    };
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 50, "total_tokens": 1050});
    let (end, details) = if matches!(turn, Turn::Truncate) {
        ("response.incomplete", json!({"reason": "max_output_tokens"}))
    } else {
        ("response.completed", Value::Null)
    };
    vec![
        json!({"type": "response.created", "response": {"id": format!("resp_{number}")}}),
        json!({"type": "response.output_item.done", "item": {"type": "reasoning", "id": format!("rs_{number}"), "summary": [], "encrypted_content": "sealed"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": end, "response": {"id": format!("resp_{number}"), "usage": usage, "incomplete_details": details}}),
    ]
}

fn chat(turn: &Turn, number: usize) -> Vec<Value> {
    let (delta, finish) = match turn {
        Turn::Call(tool, arguments) => (
            json!({"tool_calls": [{"index": 0, "id": format!("call_{number}"), "function": {"name": tool, "arguments": arguments.to_string()}}]}),
            "tool_calls",
        ),
        Turn::Refuse => (json!({"refusal": "Not this"}), "stop"),
        _ => (
            json!({"content": text_of(turn)}),
            if matches!(turn, Turn::Truncate) { "length" } else { "stop" },
        ),
    };
    vec![
        json!({"choices": [{"delta": delta}]}),
        json!({"choices": [{"delta": {}, "finish_reason": finish}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 50}}),
    ]
}

/// A task of a plan, as the planner's schema has it.
pub fn task(id: &str, name: &str, needs: &[&str]) -> Value {
    json!({
        "id": id, "title": format!("Build {name}"), "summary": format!("Add the function {name}."), "kind": "behaviour", "needs": needs,
        "files": [format!("src/{name}.sh")], "interfaces": [format!("{name}()")], "acceptance": [format!("It prints {name}.")],
        "out_of_scope": [], "verify": format!("sh tests/{name}.sh"),
    })
}

pub fn plan(tasks: Vec<Value>) -> Value {
    json!({"title": "Fruit", "goal": "Sell fruit.", "non_goals": ["Vegetables"], "questions": [], "architecture": ["One function a file."], "checks": ["sh test.sh"], "tasks": tasks})
}

pub fn fruit() -> Value {
    plan(vec![task("T1", "apple", &[]), task("T2", "pear", &["T1"])])
}
