//! Whole tasks with real test runners, and no set-up.

mod javascript;
mod others;
mod python;
mod rust;
mod web;
