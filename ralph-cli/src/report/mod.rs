//! The report on a run: what landed and on what evidence, what did not and why, and what to do
//! next.

mod content;
mod history;
mod next_steps;
mod render;

pub use content::Report;
pub use render::{Length, print_summary, render};
