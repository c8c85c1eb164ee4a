//! Running with nobody there: a tmux session of the run's own, a watchdog over its supervisor, and
//! what a monitor needs to bring it back.

mod monitor;
mod relaunch;
mod tmux;
mod watchdog;

pub use monitor::{abandon, end_if_frozen};
pub use relaunch::Relaunch;
pub use tmux::Tmux;
pub use watchdog::Watchdog;
