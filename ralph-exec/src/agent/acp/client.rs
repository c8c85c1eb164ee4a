//! Ralph's side of one launch: open a session, give one prompt, and answer what the agent asks.

use std::time::SystemTime;

use ralph_core::Usage;
use ralph_core::text::head;
use serde_json::{Value, json};

use super::ending::Judge;
use super::habits::Habits;
use super::messages::{self, AUTH_REQUIRED, Message, RpcError, VERSION, items};
use super::turn::Turn;
use crate::agent::cli::{AgentOutput, Choice, MAX_ERROR_BYTES, OutputReader, OutputSummary};
use crate::agent::interface::Launch;
use crate::agent::stall_watch::changed_since;
use crate::model::{Ending, Session};

/// The request whose response is awaited. There is only ever one.
enum Phase {
    Initializing,
    Continuing,
    Opening,
    ChoosingModel,
    Prompting,
    /// The prompt has this result.
    Answered(Value),
    Failed(Ending),
}

pub struct Client {
    phase: Phase,
    last_request: u64,
    judge: Judge,
    folder: String,
    prompt: String,
    whole_prompt: String,
    model: Option<String>,
    /// At first the session to continue, if any.
    session: Option<String>,
    /// The method that takes up an earlier session, if the agent has one.
    continue_by: Option<&'static str>,
    counts_tokens: bool,
    is_cancelled: bool,
    turn: Turn,
    began: SystemTime,
}

impl Client {
    pub fn new(launch: &Launch, choice: &Choice, habits: Habits, counts_tokens: bool) -> Self {
        Self {
            phase: Phase::Initializing,
            last_request: 0,
            judge: Judge {
                agent: choice.agent.into(),
                setting: choice.setting.into(),
                habits,
            },
            folder: launch.folder.to_string_lossy().into(),
            prompt: launch.prompt.into(),
            whole_prompt: launch.whole_prompt.into(),
            model: choice.model.map(String::from),
            session: launch.resume.map(|session| session.id.clone()),
            continue_by: None,
            counts_tokens,
            is_cancelled: false,
            turn: Turn::new(habits),
            began: SystemTime::now(),
        }
    }

    fn request(&mut self, phase: Phase, method: &str, params: Value) -> Option<String> {
        self.phase = phase;
        self.last_request += 1;
        Some(messages::request(self.last_request, method, params))
    }

    fn fail(&mut self, ending: Ending) -> Option<String> {
        self.phase = Phase::Failed(ending);
        None
    }

    /// Gives the next request, if there is one.
    fn after_result(&mut self, result: Value) -> Option<String> {
        match self.phase {
            Phase::Initializing => self.open_session(&result),
            Phase::Opening => {
                self.session = result["sessionId"].as_str().map(String::from);
                self.choose_model(&result)
            }
            Phase::Continuing => self.choose_model(&result),
            Phase::ChoosingModel => self.give_prompt(),
            Phase::Prompting => {
                self.phase = Phase::Answered(result);
                None
            }
            Phase::Answered(_) | Phase::Failed(_) => None,
        }
    }

    fn after_error(&mut self, error: &RpcError) -> Option<String> {
        let ending = match self.phase {
            Phase::Answered(_) | Phase::Failed(_) => return None,
            _ if error.code == AUTH_REQUIRED => self.judge.refused_login(&error.text()),
            Phase::Continuing => return self.open_new_session(),
            Phase::ChoosingModel => self.judge.unknown_model(&error.text()),
            Phase::Prompting => self.judge.of_error(Some(error.code), &error.text()),
            Phase::Initializing | Phase::Opening => Ending::Fault(format!(
                "it opened no session: {}",
                head(&error.text(), MAX_ERROR_BYTES)
            )),
        };
        self.fail(ending)
    }

    fn open_session(&mut self, initialized: &Value) -> Option<String> {
        let version = &initialized["protocolVersion"];
        if *version != VERSION {
            return self.fail(Ending::Fatal(format!(
                "{} speaks version {version} of the Agent Client Protocol, and Ralph version \
                 {VERSION}. Install another version of it",
                self.judge.agent
            )));
        }
        let capabilities = &initialized["agentCapabilities"];
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            self.continue_by = Some("session/resume");
        } else if capabilities["loadSession"] == true {
            self.continue_by = Some("session/load");
        }
        match (self.continue_by, &self.session) {
            (Some(method), Some(id)) => {
                let params = json!({"sessionId": id, "cwd": self.folder, "mcpServers": []});
                self.request(Phase::Continuing, method, params)
            }
            _ => self.open_new_session(),
        }
    }

    fn open_new_session(&mut self) -> Option<String> {
        self.session = None;
        self.prompt = std::mem::take(&mut self.whole_prompt);
        let params = json!({"cwd": self.folder, "mcpServers": []});
        self.request(Phase::Opening, "session/new", params)
    }

    fn choose_model(&mut self, opened: &Value) -> Option<String> {
        let option = items(&opened["configOptions"]).find(|option| option["category"] == "model");
        let Some(model) = &self.model else {
            let Judge {
                agent,
                setting,
                habits,
            } = &self.judge;
            return match option.and_then(|option| option["currentValue"].as_str()) {
                Some(own) if !(habits.may_default_to)(own) => self.fail(Ending::Fatal(format!(
                    "{agent} would send your code to {own}, which you have not chosen. Name a model with `{setting}-model`"
                ))),
                _ => self.give_prompt(),
            };
        };
        let Some(option) = option else {
            return self.fail(Ending::Fatal(format!(
                "{} offers no choice of model. Put `{{model}}` in its command, or name no model",
                self.judge.agent
            )));
        };
        let params = json!({"sessionId": self.session, "configId": option["id"], "value": model});
        self.request(Phase::ChoosingModel, "session/set_config_option", params)
    }

    fn give_prompt(&mut self) -> Option<String> {
        let prompt = json!([{"type": "text", "text": self.prompt}]);
        let params = json!({"sessionId": self.session, "prompt": prompt});
        self.request(Phase::Prompting, "session/prompt", params)
    }

    /// Ralph offers no files and no terminal, so only leave to use a tool can be asked for.
    fn answer(&self, id: Value, method: &str, params: &Value) -> String {
        if method != "session/request_permission" {
            return messages::method_not_found(id);
        }
        // The sandbox sets the bounds. Leave for always might be saved in the user's settings.
        let option = ["allow_once", "reject_once"]
            .into_iter()
            .find_map(|kind| items(&params["options"]).find(|option| option["kind"] == kind));
        let outcome = match option {
            Some(option) if !self.is_cancelled => {
                json!({"outcome": "selected", "optionId": option["optionId"]})
            }
            _ => json!({"outcome": "cancelled"}),
        };
        messages::response(id, json!({"outcome": outcome}))
    }

    fn is_prompting(&self) -> bool {
        matches!(self.phase, Phase::Prompting)
    }
}

impl OutputReader for Client {
    fn greeting(&mut self) -> Option<String> {
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "ralph", "version": env!("CARGO_PKG_VERSION")},
        });
        self.request(Phase::Initializing, "initialize", params)
    }

    fn cancellation(&mut self) -> Option<String> {
        self.is_cancelled = true;
        let params = json!({"sessionId": self.session});
        self.is_prompting()
            .then(|| messages::notification("session/cancel", params))
    }

    fn ending_if_silent(&self) -> Option<Ending> {
        if !self.is_prompting() {
            let fault =
                "it has opened no session. Check that it speaks ACP, and waits for no login";
            return Some(Ending::Fault(fault.into()));
        }
        // Some agents try a failing service again and again without a word.
        let outage = || Ending::Outage("its model has not answered".into());
        (!self.turn.has_open_tool_call()).then(outage)
    }

    fn line(&mut self, line: &str) -> Vec<AgentOutput> {
        let Ok(message) = serde_json::from_str::<Message>(line) else {
            let is_blank = line.trim().is_empty();
            let shown = format!("no ACP message: {}", head(line, MAX_ERROR_BYTES));
            return Vec::from_iter((!is_blank).then_some(AgentOutput::Remark(shown)));
        };
        match (message.id, message.method.as_deref()) {
            (Some(id), Some(method)) => {
                vec![AgentOutput::Send(self.answer(id, method, &message.params))]
            }
            // The updates before the prompt replay an earlier conversation.
            (None, Some("session/update")) if self.is_prompting() => {
                self.turn.update(&message.params["update"])
            }
            (Some(id), None) if id == self.last_request => {
                let next = match &message.error {
                    Some(error) => self.after_error(error),
                    None => self.after_result(message.result),
                };
                let mut outputs = Vec::from_iter(self.turn.end_passage());
                outputs.extend(next.map(AgentOutput::Send));
                outputs
            }
            _ => vec![],
        }
    }

    fn has_result(&self) -> bool {
        matches!(self.phase, Phase::Answered(_) | Phase::Failed(_))
    }

    fn finish(self: Box<Self>, launch: &Launch) -> OutputSummary {
        let (ending, tokens) = match self.phase {
            Phase::Answered(result) => {
                let has_changed_files = || changed_since(launch.folder, self.began);
                let ending = self.judge.of_result(&result, &self.turn, has_changed_files);
                (Some(ending), result["usage"]["totalTokens"].as_u64())
            }
            Phase::Failed(ending) => (Some(ending), None),
            _ => (None, None),
        };
        // The cost is that of the whole session.
        let earlier = launch.spent_before(self.session.as_deref()).cost;
        let total = self.turn.session_cost;
        let cost = total.map(|total| (total - earlier.unwrap_or(0.0)).max(0.0));
        let session = self.session.filter(|_| self.continue_by.is_some());
        OutputSummary {
            ending,
            message: self.turn.last_message,
            usage: Usage::of_call(tokens.filter(|_| self.counts_tokens), cost),
            session: session.map(|id| Session {
                id,
                spent: Usage::of_call(None, total),
            }),
        }
    }
}
