//! What a run of the checks proves, and which changes would make that proof worthless.

mod definitions;
mod edits;
mod freeze;
mod makefile;
mod reports;
mod results;
mod runners;
mod rust_items;
mod steps;
mod tokens;
mod transcript;
mod verdict;

pub use definitions::Definitions;
pub use edits::{Change, TestEdits, TestPaths};
pub use freeze::{Thaw, thaw};
pub use reports::read_report;
pub use results::{CheckRun, Exit, Status, Suite, TestResults};
pub use runners::{Instrumented, instrument, is_lint};
pub use steps::ReadFile;
pub use transcript::Transcript;
pub use verdict::{Demand, Evidence, RedProof, Refusal, green, red};
