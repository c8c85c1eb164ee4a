//! The operating system: processes, the sandbox, files and locks.

mod blocking;
pub mod files;
pub mod lock;
pub mod process;
pub mod sandbox;
pub mod secrets;

pub(crate) use blocking::blocking;
pub use sandbox::{Access, Confinement};
