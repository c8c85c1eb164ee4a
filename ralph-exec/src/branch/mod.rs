//! The run branch, which holds the truth about what has landed.

mod locate;
mod reconcile;
mod replay;
mod resume;
mod run_branch;
mod trailers;
mod wording;

pub use locate::{Span, base_for_user};
pub use replay::replay;
pub use resume::{StartedBy, opening_events, settle};
pub use run_branch::{MergeResult, RunBranch};
pub use trailers::{Account, landing_message};
pub use wording::{choose_style, style_that_hook_takes};
