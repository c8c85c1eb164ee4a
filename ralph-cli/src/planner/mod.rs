//! Choosing the planning model, and connecting it with the executor.

mod advisor;
mod program;
mod providers;

pub use advisor::PlannerAdvisor;
pub use providers::choose_model;
