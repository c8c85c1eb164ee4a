//! Starting programs, reading them in bounded memory, and leaving none of their descendants alive.

mod capture;
mod child;
mod command;
mod lines;
#[cfg(target_os = "linux")]
mod linux;
mod mark;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
mod tail;
#[cfg(test)]
mod tests;

pub use capture::{Captured, capture};
pub use child::{Input, Output, Process, Streams};
pub use command::{detach, leave_outer_git};
pub use mark::{ProcessMark, kill_run};
pub use tail::Tail;
