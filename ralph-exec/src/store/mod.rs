//! What a run keeps on disk: its folder, its journal, its inbox, and the list of runs.

pub mod accepted;
pub mod inbox;
mod journal;
mod lasting_notes;
mod log;
mod record;
pub mod registry;
mod run_folder;
pub mod usage_limits;
mod wire;

pub use journal::Follower;
pub(crate) use journal::Journal;
pub(crate) use lasting_notes::LastingNotes;
pub use log::Log;
pub(crate) use log::activity_file;
pub use record::Record;
pub(crate) use run_folder::{RunFolder, run_name};
