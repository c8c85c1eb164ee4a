//! The run branch, which holds the truth about what has landed.

mod locate;
mod reconcile;
mod resume;
mod run_branch;
mod trailers;

pub use locate::base_for_user;
pub use resume::{StartedBy, opening_events, settle};
pub use run_branch::{MergeResult, RunBranch};
pub use trailers::landing_message;
