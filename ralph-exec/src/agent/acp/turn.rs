//! What an agent does between its prompt and its answer, from the updates that it sends.

use std::collections::HashMap;

use ralph_core::text::{head, one_line, tail};
use serde_json::Value;

use super::habits::{Failures, Habits};
use super::messages::items;
use crate::agent::cli::AgentOutput;
use crate::agent::report::MAX_MESSAGE_BYTES;

const MAX_OUTPUT_BYTES: usize = 2000;
const MAX_TITLE_BYTES: usize = 2000;

pub struct Turn {
    habits: Habits,
    /// All that it has said since it last called a tool.
    pub last_message: String,
    /// The failure of its service that it has told of last, unless it has gone on since.
    pub failure: Option<String>,
    pub has_called_a_tool: bool,
    /// In US dollars. An agent that does not know its model's price gives none, or zero.
    pub session_cost: Option<f64>,
    /// Text comes in chunks of a word or two, and is logged as a whole.
    passage: String,
    /// The line in the log of each tool call that has not ended, by its id.
    open_tool_calls: HashMap<String, String>,
}

impl Turn {
    pub fn new(habits: Habits) -> Self {
        Self {
            habits,
            last_message: String::new(),
            failure: None,
            has_called_a_tool: false,
            session_cost: None,
            passage: String::new(),
            open_tool_calls: HashMap::new(),
        }
    }

    pub fn has_open_tool_call(&self) -> bool {
        !self.open_tool_calls.is_empty()
    }

    pub fn update(&mut self, update: &Value) -> Vec<AgentOutput> {
        let text = update["content"]["text"].as_str().unwrap_or("");
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") if !text.is_empty() => self.say(text),
            Some("agent_thought_chunk")
                if self
                    .habits
                    .retry_thought
                    .is_some_and(|start| text.starts_with(start)) =>
            {
                vec![AgentOutput::Retry(text.into())]
            }
            Some("agent_thought_chunk" | "plan") => vec![AgentOutput::Thinking],
            Some("tool_call") => {
                self.has_called_a_tool = true;
                self.last_message.clear();
                self.failure = None;
                let mut outputs = Vec::from_iter(self.end_passage());
                self.open_tool_calls.insert(id_of(update), String::new());
                outputs.extend(self.follow_tool_call(update));
                outputs
            }
            Some("tool_call_update") => self.follow_tool_call(update),
            Some("usage_update") if update["cost"]["currency"] == "USD" => {
                self.session_cost = update["cost"]["amount"].as_f64().filter(|cost| *cost > 0.0);
                vec![]
            }
            _ => vec![],
        }
    }

    fn say(&mut self, chunk: &str) -> Vec<AgentOutput> {
        if let Failures::AsText { retry, error } = self.habits.failures
            && (chunk.starts_with(retry) || chunk.starts_with(error))
        {
            self.failure = chunk.starts_with(error).then(|| chunk.into());
            return vec![AgentOutput::Retry(chunk.into())];
        }
        self.failure = None;
        self.last_message += chunk;
        if self.last_message.len() > 2 * MAX_MESSAGE_BYTES {
            self.last_message = tail(&self.last_message, MAX_MESSAGE_BYTES);
        }
        self.passage += chunk;
        let mut outputs = vec![AgentOutput::Thinking];
        if chunk.ends_with('\n') || self.passage.len() > MAX_OUTPUT_BYTES {
            outputs.extend(self.end_passage());
        }
        outputs
    }

    /// What it has said that is not in the log yet.
    pub fn end_passage(&mut self) -> Option<AgentOutput> {
        let passage = std::mem::take(&mut self.passage);
        let text = passage.trim_end();
        (!text.is_empty()).then(|| AgentOutput::Activity(text.into()))
    }

    /// Some agents announce a call before they know its arguments, and name it in an update.
    fn follow_tool_call(&mut self, update: &Value) -> Vec<AgentOutput> {
        let id = id_of(update);
        let Some(logged) = self.open_tool_calls.get_mut(&id) else {
            return vec![];
        };
        let mut outputs = vec![];
        let is_running = !matches!(update["status"].as_str(), Some("completed" | "failed"));
        if let Some(line) = describe(update)
            && line != *logged
            && (is_running || logged.is_empty())
        {
            logged.clone_from(&line);
            outputs.push(AgentOutput::Activity(line));
        }
        if !is_running {
            self.open_tool_calls.remove(&id);
            let texts =
                items(&update["content"]).filter_map(|part| part["content"]["text"].as_str());
            let output =
                |text: &str| AgentOutput::Activity(tail(text.trim_end(), MAX_OUTPUT_BYTES));
            outputs.extend(texts.map(output));
        }
        outputs
    }
}

fn id_of(tool_call: &Value) -> String {
    tool_call["toolCallId"].to_string()
}

fn describe(tool_call: &Value) -> Option<String> {
    let title = || tool_call["title"].as_str().map(one_line);
    let file = tool_call["locations"][0]["path"]
        .as_str()
        .and_then(|path| path.rsplit('/').next());
    let line = match (tool_call["rawInput"]["command"].as_str(), file) {
        (Some(command), _) => format!("$ {command}"),
        (None, Some(file)) if tool_call["kind"] != "execute" && !title()?.contains(file) => {
            format!("{} {file}", title()?)
        }
        (None, _) => title()?,
    };
    Some(head(&line, MAX_TITLE_BYTES))
}
