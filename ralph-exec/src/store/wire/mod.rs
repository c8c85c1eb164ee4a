//! The format of the journal, of `--json` and of the inbox.
//!
//! Users have these on disk and programs read them, so they are types of their own: the machine's
//! types can change freely, and only the conversions here follow. A variant may be added, and
//! so may a field that has a default. Any other change needs a new [`VERSION`] that still reads the old one.

mod audit;
mod event;
mod mirror;
mod order;
mod stage;
mod task;
#[cfg(test)]
mod tests;
mod values;

pub use event::Line;
pub use mirror::Convert;
pub use order::Order;

pub const VERSION: u32 = 1;
