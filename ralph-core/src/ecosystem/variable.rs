//! The changes that an ecosystem makes to the environment of commands.

use std::path::PathBuf;

/// A change to one environment variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Variable {
    /// Gives it this value.
    Set(&'static str, String),
    /// Puts these folders before those that it lists.
    PrependFolders(&'static str, Vec<PathBuf>),
    /// Adds these options after those that it holds.
    AppendOptions(&'static str, String),
    /// Takes it away.
    Remove(&'static str),
}
