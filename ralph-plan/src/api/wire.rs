//! What the tool loop needs of each API.

use async_trait::async_trait;
use serde_json::Value;

use crate::error::Result;
use crate::model::Request;

/// One API's way of holding a conversation. History is only ever appended to.
#[async_trait]
pub trait WireFormat: Send + Sync {
    /// A message from the user: `shared`, which may be empty and is worth caching, and then `text`.
    fn user_message(&self, shared: &str, text: &str) -> Value;

    /// The messages that return the results of tool calls, and then say `follow_up`.
    fn result_messages(&self, results: &[ToolResult], follow_up: Option<&str>) -> Vec<Value>;

    /// Makes one call, and reports what it cost.
    async fn send(
        &self,
        model: &str,
        request: &Request<'_>,
        history: &[Value],
        phase: Phase,
    ) -> Result<Reply>;
}

/// What the model is asked to do in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It may call tools.
    Exploring,
    /// It must answer.
    Answering,
}

impl Phase {
    /// The value of `tool_choice`, on which the vendors agree.
    pub fn tool_choice(self) -> &'static str {
        match self {
            Self::Exploring => "auto",
            Self::Answering => "none",
        }
    }
}

/// What the model said in one call.
pub struct Reply {
    /// For the history, exactly as they came.
    pub messages: Vec<Value>,
    pub tool_calls: Vec<ToolCall>,
    /// `None` after tool calls, a pause or the end of the exploration.
    pub answer: Option<String>,
}

pub struct ToolCall {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
}

pub struct ToolResult {
    pub call_id: String,
    /// What the tool gave, or why it failed.
    pub content: String,
    pub is_error: bool,
}
