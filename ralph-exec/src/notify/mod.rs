//! Telling people what happened, so that no run ends in silence.

mod failure;
mod mirror;
mod outbox;
mod sink;
mod wake;
mod webhook;

pub(crate) use failure::{DeliveryFailure, Retry};
pub(crate) use mirror::{Mirror, is_visible};
pub(crate) use outbox::undelivered;
pub use outbox::{Outbox, Undelivered};
pub use sink::Sink;
pub use wake::{Wake, WakeEvent};
pub(crate) use webhook::retry_after;
