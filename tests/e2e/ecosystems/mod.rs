//! Whole tasks with real test runners, and no set-up.

mod javascript;
mod python;
mod rust;
