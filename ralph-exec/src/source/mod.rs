//! Where a run's tasks come from.

mod checklist;
mod entries;
mod file_watch;
mod interface;
mod reading;
mod taken_plan;

pub use checklist::{ChecklistSource, PlanOrigin};
pub use entries::TaskChoice;
pub use interface::TaskSource;
pub use reading::Reading;
pub use taken_plan::TakenPlan;
