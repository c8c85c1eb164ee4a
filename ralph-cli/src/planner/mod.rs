//! Choosing the planning model, and connecting it with the executor.

mod advisor;
mod machine;
mod program;
mod providers;

pub use advisor::PlannerAdvisor;
pub use machine::{ThisMachine, shell_finds};
pub use providers::choose_model;
