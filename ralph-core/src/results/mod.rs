//! The results of the checks, test by test where the runner gives them, and a reader for each
//! format that runners report in.

mod check_run;
mod go;
mod jest;
mod junit;
mod libtest;
mod minitest;
mod nextest;
mod report;
mod rspec;
mod suite;
mod test_id;
mod test_results;
mod transcript;
mod unittest;

pub use check_run::{CheckRun, Exit};
pub use report::read_report;
pub use suite::Suite;
pub use test_id::TestId;
pub use test_results::{Status, TestResults};
pub use transcript::Transcript;
