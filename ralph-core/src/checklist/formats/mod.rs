//! A reader for each format of task file. Every guess from wording is made here.

mod commands;
mod criteria;
mod data;
mod fields;
mod lines;
mod markdown;
mod references;
mod titles;

pub use criteria::criteria_without_boxes;
pub use criteria::listed_criteria;
pub use data::read_data;
pub use markdown::{MAX_DEPTH, read_markdown};
pub use titles::read_title;
