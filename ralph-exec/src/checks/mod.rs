//! Running the checks. A commit and commands go in, and a suite of results comes out.

mod checker;
mod detection;
mod reports;
mod stored;

pub use checker::{Checker, Rerun};
pub use detection::{chosen_or_detected, is_empty_project, listing_has_code};
