//! The verdicts: results of the checks go in, and a proof or a refusal comes out.

pub mod baseline;
pub mod conflicts;
pub mod green;
pub mod red;
pub mod regressions;
