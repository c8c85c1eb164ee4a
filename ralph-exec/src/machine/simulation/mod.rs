//! The machine against a simulated runner, with crashes, orders and edits of the plan in between.

mod chain;
mod properties;
mod runner;
mod world;
