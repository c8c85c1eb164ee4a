//! Drives a coding agent through a checklist, and ticks a box only on evidence that it gathered
//! itself.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ralph_exec::{AgentProgram, CancellationToken, Options, Run};
//!
//! # async fn example() -> ralph_exec::Result<()> {
//! let options = Options::new(".", "PRD.md", Arc::new(AgentProgram::named("codex")?));
//! let run = Run::prepare(options).await?;
//! let show = |record: &ralph_exec::Record, _: &ralph_exec::State| println!("{:?}", record.event);
//! let state = run.execute(show, CancellationToken::new()).await?;
//! println!("{:?}", state.ended);
//! # Ok(())
//! # }
//! ```
//!
//! Implement [`Agent`] to bring your own agent, and [`runner::Runner`] to have the work done
//! elsewhere. Nothing here prints, exits or catches a signal, and only [`unattended`] needs tmux.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

// Each module imports only from those above it. The blank lines keep rustfmt from sorting them.

mod error;

mod model;

mod machine;

mod os;

mod git;

mod store;

mod agent;

mod source;

mod workspace;

mod checks;

pub mod runner;

mod branch;

pub mod notify;

mod supervisor;

mod ops;

mod run;

pub mod forge;

pub mod unattended;

pub use agent::{
    Advisor, Agent, AgentProgram, Billing, Launch, PromptVariables, Protocol, Reply, Stuck,
    Template,
};
pub use async_trait::async_trait;
pub use branch::StartedBy;
pub use error::{Error, Result};
pub use machine::{AcceptanceRounds, ActiveJob, AgentWait, Holdup, State, TaskState, Tasks};
pub use model::{
    Advice, AgentChoice, AuditStatus, Baseline, BaselineStatus, Candidate, End, Ending, Event,
    JobId, Landing, LeftOut, Limits, NewTask, Order, Origin, Penalty, Roles, Selection, Session,
    Stage, Step, TaskEntry, WaitCause, WorkerStatus,
};
pub use ops::{Cleaned, Extent, Merged, project};
pub use os::{Access, Confinement};
pub use ralph_core::{CommitId, TaskId};
pub use run::{Health, OpenTask, Options, Overview, Run, RunRef, rehearse};
pub use store::{Follower, Log, Record};
pub use tokio_util::sync::CancellationToken;
