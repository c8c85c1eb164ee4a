//! The worktrees in which agents and checks run, and what each has to itself.

mod beside;
mod browser;
mod caches;
pub mod checkout;
mod downloads;
mod logins;
mod own_home;
mod pool;
mod prepared;
mod recovery;
mod reservations;
mod screening;
mod seats;
mod services;
mod setup;
mod shell;
mod snapshot;
mod warm_start;
mod worktrees;

pub use browser::Screenshots;
pub use pool::{Lease, Purpose, WrittenTests};
pub use prepared::{Environments, PreparedWorktree};
pub use recovery::{close, recover};
pub use seats::take_seat;
pub use services::RunningServices;
pub use setup::{Installation, setup_command};
pub use shell::Shell;
pub use snapshot::{Occupant, is_occupied};
pub use worktrees::{Spared, Worktrees};
