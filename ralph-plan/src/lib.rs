//! Turns a goal and a repository into a checklist with one spec a task, and advises a run that is
//! stuck.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ralph_plan::{ApiModel, DEFAULT_MODEL, Planner, Workspace};
//!
//! # async fn example(key: &str) -> ralph_plan::Result<()> {
//! let model = ApiModel::anthropic(DEFAULT_MODEL, "https://api.anthropic.com", key)?;
//! let planner = Planner::new(Arc::new(model), Workspace::open("."));
//! let draft = planner.plan("Add CSV export", "PRD.md", &mut |question| question.suggested.clone()).await?;
//! draft.write(".", false)?;
//! # Ok(())
//! # }
//! ```
//!
//! Implement [`Model`] to bring your own.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod advice;
mod answers;
mod api;
mod draft;
mod error;
mod machine;
mod model;
mod plan;
mod planner;
mod planning;
mod render;
mod revise;
mod samples;
mod schema;
mod workspace;

pub use advice::{FollowUp, Replan, StuckTask};
pub use api::{ApiModel, DEFAULT_MODEL, DEFAULT_OPENAI_MODEL};
pub use async_trait::async_trait;
pub use draft::Draft;
pub use error::{Error, Remedy, Result};
pub use machine::Machine;
pub use model::{Model, Progress, Request};
pub use plan::Question;
pub use planner::Planner;
pub use samples::sample_variables;
pub use workspace::Workspace;
