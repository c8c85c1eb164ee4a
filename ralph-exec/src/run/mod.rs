//! The library's front door. It builds the parts of a run, and holds no rule.

mod execution;
mod options;
mod overview;
mod reference;
mod rehearsal;

pub use execution::Run;
pub use options::Options;
pub use overview::{OpenTask, Overview};
pub use reference::{Health, RunRef};
pub use rehearsal::rehearse;
