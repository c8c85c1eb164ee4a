//! The seam through which all slow work goes.
//!
//! The supervisor decides what is to be done, and a [`Runner`] does it. A [`Job`] and its
//! [`Outcome`] are serde values that name commits and never a local path, so a runner may live in
//! another process or on another machine, with a clone of its own.
//!
//! To write one, carry the job and [its commits](Job::commits) to where a [`LocalRunner`] is,
//! carry the outcome and [its commits](Outcome::commits) back, and set it as
//! [`Options::runner`](crate::Options::runner). Both ends must be the same version of Ralph.

mod interface;
mod local;
mod retry;
mod submission;
#[cfg(feature = "temporal")]
pub mod temporal;

pub use interface::{Runner, RunnerError};
pub use local::{LocalRunner, RunnerOptions};
pub(crate) use retry::run_with_retries;
pub(crate) use submission::{Submission, protected_paths, test_paths};

pub use crate::model::{
    AcceptanceResult, AgentPhase, AgentReport, AgentRequest, AgentResult, AttemptContext,
    AuditRequest, AuditResult, BaselineRequest, BaselineResult, Claim, Continuation,
    ExperimentsRequest, ExperimentsResult, GreenGateRequest, GreenGateResult, Job, Outcome,
    RedGateRequest, RedGateResult, Rejection, ReplanRequest, ReplanResult, Rules, Setup, TextFile,
};
