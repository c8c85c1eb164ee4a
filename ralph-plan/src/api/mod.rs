//! Models behind an HTTP API: one tool loop and one retry policy over three wire formats.

mod chat;
mod failure;
mod http;
mod json;
mod messages;
mod model;
mod openai;
mod prices;
mod responses;
mod retry;
mod wire;

pub use model::{ApiModel, DEFAULT_MODEL, DEFAULT_OPENAI_MODEL};
