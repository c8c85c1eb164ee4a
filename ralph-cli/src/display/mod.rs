//! Runs and plans as people read them. Displays only consume events and state.

pub mod checklist;
pub mod events;
pub mod live;
pub mod log_file;
pub mod overview;
pub mod phase;
pub mod status;
pub mod workers;
