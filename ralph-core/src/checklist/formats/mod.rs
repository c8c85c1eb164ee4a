//! A reader for each format of task file. Every guess from wording is made here.

mod commands;
mod criteria;
mod fields;
mod json;
mod lines;
mod markdown;
mod references;
mod titles;

pub use criteria::listed_criteria;
pub use json::read_json;
pub use markdown::{MAX_DEPTH, read_markdown};
