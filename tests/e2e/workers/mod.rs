//! Runs on several machines, through a real Temporal server.

#![cfg(all(feature = "temporal", target_os = "linux"))]

mod faults;
mod fleet;
mod logins;
mod routing;
