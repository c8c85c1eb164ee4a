//! The verdicts: each runs what it must see, and gives a proof or a refusal.

pub mod acceptance;
pub mod audit;
pub mod baseline;
pub mod conflicts;
pub mod green;
pub mod merge;
pub mod red;
pub mod regressions;
