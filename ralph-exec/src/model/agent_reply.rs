//! How a launch of an agent ended, and what the agent said.

use jiff::{SignedDuration, Timestamp};
use ralph_core::Usage;
use ralph_core::checklist::Kind;
use ralph_core::evidence::Answer;
use serde::{Deserialize, Serialize};

/// How long to wait on a usage limit that states no reset.
pub const UNSTATED_USAGE_LIMIT: SignedDuration = SignedDuration::from_mins(15);

/// How a launch ended. Only [`Failed`](Self::Failed) spends one of the task's attempts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// It came to an end of its own, and its work goes to the gates.
    #[default]
    Done,
    /// It crashed, stalled or ran out of time or context.
    Failed(String),
    /// The account's usage limit.
    UsageLimit {
        /// The stated reset.
        until: Option<Timestamp>,
        /// What the service said.
        message: String,
    },
    /// The service is down or overloaded.
    Outage(String),
    /// It did nothing, for no reason that Ralph knows. A few of these in a row stop the run.
    Fault(String),
    /// No launch can succeed until a person acts. The text names the cure.
    Fatal(String),
    /// It was told to stop.
    Cancelled,
}

/// An agent's conversation, which can be continued.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The agent's name for it.
    pub id: String,
    /// What it has used so far. Agents report running totals, and this is taken off the next.
    pub spent: Usage,
}

/// The optional, untrusted report that ends an agent's last message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentReport {
    /// For the agents that come after it.
    pub notes: Option<String>,
    /// For the agents of later runs too, if its work lands.
    #[serde(default)]
    pub remember: Option<String>,
    /// Such notes that it has found to be wrong by now.
    #[serde(default)]
    pub outdated: Vec<String>,
    /// What its work changes, if the task's title would not do as the subject of the commit.
    #[serde(default)]
    pub subject: Option<String>,
    /// A question that only a person can answer.
    pub blocked: Option<String>,
    /// Why it thinks that the task needs no failing test.
    pub claim: Option<Claim>,
    /// What it answers, if it is an auditor.
    pub answers: Vec<Answer>,
}

/// Why an agent thinks that a task needs no failing test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Claim {
    /// The task is of this kind.
    Kind(Kind),
    /// The task is done already, as the tests with these names show.
    AlreadyDone(Vec<String>),
}
