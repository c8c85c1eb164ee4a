//! The plain values that the rest is written in. Nothing here does anything.

mod advice;
mod agent_reply;
mod baseline;
mod candidate;
mod event;
mod job;
mod limits;
mod order;
mod outcome;
mod roles;
mod stage;
mod step;
mod task;
mod worker;

pub use advice::Advice;
pub use agent_reply::{AgentReport, Claim, Ending, Session, UNSTATED_USAGE_LIMIT};
pub use baseline::{Baseline, BaselineStatus};
pub use candidate::{AuditStatus, Candidate, Landing};
pub use event::{End, Event, Penalty, WaitCause};
pub use job::{
    AgentPhase, AgentRequest, AttemptContext, AuditRequest, BaselineRequest, Continuation,
    ExperimentsRequest, GreenGateRequest, Job, RebaseRequest, RedGateRequest, ReplanRequest, Rules,
    Setup, TextFile,
};
pub use limits::Limits;
pub use order::Order;
pub use outcome::{
    AcceptanceResult, AgentResult, AuditResult, BaselineResult, ExperimentsResult, GreenGateResult,
    LeftOut, Outcome, RebaseResult, RedGateResult, Rejection, ReplanResult,
};
pub(crate) use roles::Roster;
pub use roles::{AgentChoice, Roles};
pub use stage::Stage;
pub use step::{JobId, Step};
pub use task::{NewTask, Origin, Selection, TaskEntry};
pub use worker::WorkerStatus;
