//! `ralph watch`. It only reads journals and gives the same orders as the command line, so closing
//! it affects no run.

mod app;
mod order;
mod view;
mod watched_run;

pub use app::run;
