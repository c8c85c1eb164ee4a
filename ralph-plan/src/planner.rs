//! Asking a model about a repository until its answer is usable.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use ralph_core::Usage;
use ralph_core::prompts::Prompts;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::debug;

use crate::answers::AnswerCache;
use crate::error::{Defects, Error, Result};
use crate::machine::Machine;
use crate::model::{Model, Progress, Request};
use crate::schema::schema_of;
use crate::workspace::Workspace;

/// How often an answer is sent back.
const MAX_CORRECTIONS: usize = 2;

/// A model and a repository.
pub struct Planner {
    model: Arc<dyn Model>,
    pub(crate) workspace: Workspace,
    pub(crate) prompts: Prompts,
    pub(crate) machine: Option<Arc<dyn Machine>>,
    on_progress: Box<dyn Fn(&Progress) + Send + Sync>,
    cache: Option<AnswerCache>,
    usage: Mutex<Usage>,
}

/// One exchange with the model, which a follow-up can continue.
#[derive(Default)]
pub(crate) struct Conversation {
    /// What goes before the first prompt, and is the same in other conversations.
    shared_prefix: String,
    history: Vec<Value>,
}

impl Conversation {
    pub fn with_shared_prefix(prefix: &str) -> Self {
        Self {
            shared_prefix: prefix.into(),
            history: vec![],
        }
    }
}

impl Planner {
    /// A planner with the built-in prompts.
    pub fn new(model: Arc<dyn Model>, workspace: Workspace) -> Self {
        Self {
            model,
            workspace,
            prompts: Prompts::default(),
            machine: None,
            on_progress: Box::new(|_| {}),
            cache: None,
            usage: Mutex::default(),
        }
    }

    /// Uses these prompts.
    pub fn with_prompts(self, prompts: Prompts) -> Self {
        Self { prompts, ..self }
    }

    /// Tells the model about `machine`, and tries each plan's commands there.
    pub fn with_machine(self, machine: Arc<dyn Machine>) -> Self {
        Self {
            machine: Some(machine),
            ..self
        }
    }

    /// Calls `on_progress` as things happen.
    pub fn with_progress(self, on_progress: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self {
            on_progress: Box::new(on_progress),
            ..self
        }
    }

    /// Keeps paid-for answers in `folder`: rejected ones to read, and good ones so that planning
    /// the same goal resumes after an interruption. Remove the folder once the plan is written.
    pub fn keeping_answers_in(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            cache: Some(AnswerCache::new(folder.into())),
            ..self
        }
    }

    /// What it has spent so far.
    pub fn usage(&self) -> Usage {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for an `A`, and sends it back with its defects until `validate` accepts it, within a
    /// bound.
    pub(crate) async fn ask<A: DeserializeOwned + JsonSchema, T>(
        &self,
        conversation: &mut Conversation,
        mut prompt: String,
        validate: impl Fn(A) -> Result<T, Defects> + Sync,
    ) -> Result<T> {
        let schema = schema_of::<A>();
        let is_usable = |text: &str| parse_answer(text).and_then(&validate).is_ok();
        let mut corrections = 0;
        loop {
            let text = self
                .ask_once(conversation, &prompt, &schema, &is_usable)
                .await?;
            let defects = match parse_answer(&text).and_then(&validate) {
                Ok(accepted) => return Ok(accepted),
                Err(defects) => defects,
            };
            debug!(
                corrections,
                defects = defects.len(),
                "the answer has defects"
            );
            let kept = self
                .cache
                .as_ref()
                .and_then(|cache| cache.save_rejected(&text));
            if corrections == MAX_CORRECTIONS {
                return Err(Error::Defective { defects, kept });
            }
            corrections += 1;
            prompt = self
                .prompts
                .render("defects", json!({"defects": defects}))?;
            self.report(Progress::SentBack(defects));
        }
    }

    async fn ask_once(
        &self,
        conversation: &mut Conversation,
        prompt: &str,
        schema: &Value,
        is_usable: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<String> {
        let system = self.prompts.render("planner", json!({}))?;
        let answer_now = self
            .prompts
            .render("answer", json!({"schema": schema.to_string()}))?;
        let is_follow_up = !conversation.history.is_empty();
        let request = Request {
            system: &system,
            shared: if is_follow_up {
                ""
            } else {
                &conversation.shared_prefix
            },
            prompt,
            schema,
            answer_now: &answer_now,
            is_usable,
            workspace: &self.workspace,
            report: &|progress| self.report(progress),
        };
        debug!(
            prompt_bytes = prompt.len(),
            is_follow_up, "asking the model"
        );
        self.model.ask(&request, &mut conversation.history).await
    }

    /// The answer that is kept under `key`, or else that of `ask`, which is then kept.
    pub(crate) async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(cache) = &self.cache else {
            return ask.await;
        };
        if let Some(answer) = cache.load(key) {
            self.report(Progress::Resumed);
            return Ok(answer);
        }
        let answer = ask.await?;
        cache.save(key, &answer);
        Ok(answer)
    }

    pub(crate) fn report(&self, progress: Progress) {
        if let Progress::Spent(usage) = progress {
            *self.usage.lock().unwrap_or_else(PoisonError::into_inner) += usage;
        }
        (self.on_progress)(&progress);
    }
}

/// A model that is not held to the schema may put words or a code fence around its JSON.
fn parse_answer<A: DeserializeOwned>(text: &str) -> Result<A, Defects> {
    let start = text.find('{').unwrap_or(0);
    // Unlike `serde_json::from_str`, this does not mind what follows the value.
    let mut json = serde_json::Deserializer::from_str(&text[start..]);
    A::deserialize(&mut json)
        .map_err(|error| vec![format!("it is not JSON that follows the schema: {error}")])
}
