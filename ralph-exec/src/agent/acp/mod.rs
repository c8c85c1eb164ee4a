//! Version 1 of the Agent Client Protocol: JSON-RPC on an agent's stdin and stdout, a message a line.
//!
//! Nothing here does any I/O. Lines go in and lines come out, so that such an agent is started,
//! watched and ended like any other.

mod client;
mod ending;
mod habits;
mod messages;
#[cfg(test)]
mod tests;
mod turn;

pub use client::Client;
pub use habits::{Failures, Habits};
