//! What the planner needs of a model.

use async_trait::async_trait;
use ralph_core::Usage;
use serde_json::Value;

use crate::error::Result;
use crate::workspace::Workspace;

/// Something that can read a repository and answer in JSON.
#[async_trait]
pub trait Model: Send + Sync {
    /// Which model this is and how it is reached, for people.
    fn name(&self) -> String;

    /// Answers a request with JSON text. The planner validates it.
    ///
    /// `history` starts empty and is the model's own to fill. It comes back with each follow-up in
    /// the same conversation.
    async fn ask(&self, request: &Request<'_>, history: &mut Vec<Value>) -> Result<String>;

    /// Whether the usage that it reports includes a cost.
    fn reports_cost(&self) -> bool {
        false
    }
}

/// One question to a model.
#[non_exhaustive]
pub struct Request<'a> {
    /// Standing instructions.
    pub system: &'a str,
    /// Text before the prompt that other requests share, and that is worth caching. May be empty.
    pub shared: &'a str,
    /// The question.
    pub prompt: &'a str,
    /// The JSON Schema of the answer, in the subset that every provider accepts.
    pub schema: &'a Value,
    /// Asks for the answer and spells out the schema, for a model that cannot be held to one.
    pub answer_now: &'a str,
    /// Whether a text would be taken as the answer, so that it need not be asked for.
    pub is_usable: &'a (dyn Fn(&str) -> bool + Sync),
    /// All that the model may read.
    pub workspace: &'a Workspace,
    /// Where to say what is happening and what it cost.
    pub report: &'a (dyn Fn(Progress) + Send + Sync),
}

/// Something that happened while planning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// The model looked at the repository.
    Looked(String),
    /// A call was paid for.
    Spent(Usage),
    /// A call failed and will be made again.
    Retrying(String),
    /// An answer went back to the model with these defects.
    SentBack(Vec<String>),
    /// The plan's commands are being tried.
    TryingCommands,
    /// The plan is offered although its commands have these faults, which the model did not mend.
    CommandsFail(Vec<String>),
    /// Of a large plan, so many specs of so many are written.
    Specs(usize, usize),
    /// Answers that an interrupted run had paid for are used again.
    Resumed,
}
