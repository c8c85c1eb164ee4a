//! The processes that look after a run when nobody is there. Each is this program, started in a
//! [`Role`](crate::args::Role).

pub mod recovery;
pub mod spawn;
pub mod watchdog;
pub mod windows;
