//! Doing a run's jobs on other machines, through a [Temporal](https://temporal.io) server.
//!
//! Set [`Options::temporal`](crate::Options::temporal) for the run, and start a [`Worker`] on each
//! machine. One job is one standalone activity, on the queue of the worker that the supervisor
//! chose for it. Commits travel through the git remote `origin`.

mod assignment;
mod carrier;
mod client;
mod clones;
mod dispatcher;
mod fleet;
mod log_relay;
mod messages;
mod placement;
mod roll_call;
mod server;
mod tickets;
mod trips;
mod worker;

pub(crate) use carrier::require_carriable;
pub use clones::clone_for_worker;
pub(crate) use dispatcher::Dispatcher;
pub use roll_call::workers;
pub use server::Server;
pub(crate) use trips::Trips;
pub use worker::{Worker, WorkerOptions};
