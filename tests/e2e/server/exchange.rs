//! What the server is asked, and what it can answer.

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// One a line, in lower case.
    pub headers: String,
    /// Null if it is not JSON.
    pub body: Value,
    /// The body as it came.
    pub text: String,
}

impl Request {
    pub(super) fn read(incoming: &mut tiny_http::Request) -> Self {
        // A client that was killed in mid-request has sent nothing.
        let text = std::io::read_to_string(incoming.as_reader()).unwrap_or_default();
        let mut headers = String::new();
        for header in incoming.headers() {
            headers += &format!("{header}\n").to_lowercase();
        }
        Self {
            path: incoming.url().split('?').next().unwrap().into(),
            headers,
            body: serde_json::from_str(&text).unwrap_or(Value::Null),
            text,
        }
    }

    /// The conversation so far, under each API's name for it.
    pub(super) fn history(&self) -> &[Value] {
        for name in ["messages", "input", "contents"] {
            if let Some(history) = self.body[name].as_array() {
                return history;
            }
        }
        &[]
    }

    /// Whether the model has already called a tool since it was last told `prompt`.
    pub fn follows_a_call(&self, prompt: &str) -> bool {
        let history = Value::from(self.history()).to_string();
        let since = history.rsplit(prompt).next().unwrap();
        [
            "tool_result",
            "_call_output",
            "tool_call_id",
            "functionResponse",
        ]
        .iter()
        .any(|result| since.contains(result))
    }

    pub fn is_from_planner(&self) -> bool {
        self.text.contains("list_files") || self.body.get("response_format").is_some()
    }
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
    /// The answer reaches the limit on output tokens.
    Truncate,
    Refuse,
}

pub fn answer(value: Value) -> Turn {
    Turn::Say(value.to_string())
}
