//! The settings: where they come from, and how they become the options of a run.
//!
//! A setting is taken from a flag, or else a `RALPH_*` variable, or else the project's
//! `ralph.toml`, or else the user's own file. Each of these sources is read into a *layer*.

mod environment;
mod files;
mod flags;
mod layer;
mod loading;
mod options;
mod schema;
pub mod trust;
mod values;

pub use flags::{Flags, PlannerFlags};
#[cfg(feature = "temporal")]
pub use loading::load_outside_project;
pub use loading::{load, load_usable, load_without_trust};
pub use options::run_options;
pub use schema::Settings;
#[cfg(feature = "temporal")]
pub use values::RunnerKind;
pub use values::{Provider, Span};
