//! Where a run's tasks come from.

mod checklist;
mod entries;
mod file_watch;
mod interface;

pub use checklist::ChecklistSource;
pub use entries::TaskChoice;
pub use interface::TaskSource;
