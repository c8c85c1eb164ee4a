//! The report on a run: first what a person needs to know of the product, and then the evidence.

mod content;
mod evidence;
mod findings;
mod history;
mod next_steps;
mod overview;
mod render;

pub use content::Report;
pub use render::{Length, brief, print_summary, render};
