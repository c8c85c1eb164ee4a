//! Task files: reading them in any supported shape, judging them, and ticking them in place.

mod added;
mod discover;
mod document;
mod formats;
mod graph;
mod identity;
mod issues;
mod link;
mod lint;
mod load;
mod plan;
mod specs;
mod task;
mod tick;
mod units;

pub use added::AddedTask;
pub use discover::find;
pub use document::{Document, Format};
pub use formats::{MAX_DEPTH, listed_criteria};
pub use graph::Graph;
pub use identity::{Identity, recognise, says_the_same};
pub use issues::{IssueTask, issue_checklist, task_list, visible_text};
pub use load::MAX_TASKS;
pub use plan::{Checklist, Progress, Requirement};
pub use task::{Criterion, Kind, Task, TaskUnit};
pub use units::Unit;
