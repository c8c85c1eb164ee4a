//! The runner that does jobs on this machine. Each kind of job has a file, which gathers the facts
//! and leaves the verdict to `ralph-core`.

mod acceptance;
mod advise;
mod audit;
mod baseline;
mod conflicts;
mod differences;
mod dispatch;
mod experiments;
mod green_gate;
mod launch;
mod lock_files;
mod options;
mod rebase;
mod red_gate;

pub use dispatch::LocalRunner;
pub use options::RunnerOptions;
