//! Coding agents: the trait that any can implement, the programs that Ralph knows, and what they
//! are told.

mod acp;
mod advisor;
mod billing;
mod claude;
mod claude_stream;
mod cli;
mod codex;
mod codex_settings;
mod codex_stream;
mod interface;
mod presets;
mod program;
mod prompt;
mod report;
mod reset_time;
mod stall_watch;
mod surroundings;
mod template;
#[cfg(test)]
mod tests;

pub use advisor::{Advisor, Stuck};
pub use billing::Billing;
pub use interface::{Agent, Launch, Reply};
pub use program::AgentProgram;
pub(crate) use program::secret_variables;
pub use prompt::PromptVariables;
pub(crate) use prompt::{RunFacts, TaskText};
pub(crate) use report::{MAX_MESSAGE_BYTES, read_report};
pub(crate) use surroundings::current_notes;
pub use template::{Protocol, Template};
