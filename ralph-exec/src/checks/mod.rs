//! Running the checks, and making the commits that they run on: the lab of `ralph-core`'s rules.

mod checker;
mod detection;
mod lab;
mod reports;
mod stored;

pub use checker::Checker;
pub use detection::{chosen_or_detected, is_empty_project, listing_has_code};
#[cfg(feature = "temporal")]
pub use stored::RunKey;
pub use stored::StoredResults;
