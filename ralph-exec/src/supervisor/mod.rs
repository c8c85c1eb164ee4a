//! The loop that feeds the state machine, journals what it decides, and only then carries that out.

mod accepted_tip;
mod event_loop;
mod jobs;
mod landing;
mod prompt_facts;
mod requests;
mod upkeep;

pub use accepted_tip::TipResults;
pub use event_loop::{Observer, Supervisor};
pub use prompt_facts::PromptSetting;
pub use requests::Requests;
pub use upkeep::Upkeep;
