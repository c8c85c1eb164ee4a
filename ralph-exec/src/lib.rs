//! Drives a coding agent through a checklist, and ticks a box only on evidence that it gathered itself.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ralph_exec::{AgentProgram, CancellationToken, Options, Run};
//!
//! # async fn example() -> ralph_exec::Result<()> {
//! let options = Options::new(".", "PRD.md", Arc::new(AgentProgram::named("codex")?));
//! let run = Run::prepare(options).await?;
//! let state = run.execute(|record, _state| println!("{:?}", record.event), CancellationToken::new()).await?;
//! println!("{:?}", state.ended);
//! # Ok(())
//! # }
//! ```
//!
//! Implement [`Agent`] to bring your own. Nothing here prints, exits or catches a signal, and only
//! [`unattended`] needs tmux.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod advisor;
mod agent;
mod error;
mod git;
mod inbox;
mod job;
mod journal;
mod local;
mod log;
mod machine;
mod options;
mod plan;
mod process;
pub mod project;
mod registry;
mod resume;
mod run;
mod sandbox;
mod supervisor;
pub mod unattended;
pub mod wake;

pub use advisor::{Advice, Advisor, Finished, Stuck};
pub use agent::{Agent, AgentProgram, Ending, Launch, Reply, Template};
pub use async_trait::async_trait;
pub use error::{Error, Result};
pub use journal::{Follower, Record};
pub use local::{Cleaned, Merged, PromptVariables};
pub use log::Log;
pub use machine::{
    ActiveJob, Baseline, Basis, Commit, Draft, End, Entry, Event, Footing, Landing, Limits, NewTask, Origin,
    Penalty, Session, Stage, Standing, State, Steer, Step, TaskState, Wait, Word,
};
pub use options::Options;
pub use registry::RunRef;
pub use run::{Overview, Run};
pub use sandbox::Confinement;
pub use tokio_util::sync::CancellationToken;
