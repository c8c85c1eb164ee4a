//! Guesses at what a command runs, made by reading shell scripts, Makefiles and `package.json`.

pub mod definitions;
pub mod makefile;
pub mod steps;
pub mod words;
