//! A reader for each format of task file. Every guess from wording is made here.

mod commands;
mod criteria;
mod data;
mod fields;
mod lines;
mod markdown;
mod references;
mod titles;

pub use criteria::listed_criteria;
pub use data::read_data;
pub use markdown::{MAX_DEPTH, read_markdown};
