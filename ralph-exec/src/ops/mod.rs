//! What a person asks of a run, apart from executing it.

mod accept;
mod clean;
mod extent;
mod merge;
mod orders;
mod preflight;
mod preview;
pub mod project;
mod takeover;

pub(crate) use accept::accept;
pub use clean::Cleaned;
pub(crate) use clean::clean;
pub use extent::{Extent, extent};
pub use merge::Merged;
pub(crate) use merge::{MergeChecks, merge};
pub(crate) use orders::give_order;
pub(crate) use preflight::{Preflight, require_copied_files, require_measurable_limits};
pub(crate) use preview::preview_prompt;
pub(crate) use takeover::{hand_back, take_over};
