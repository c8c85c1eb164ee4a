//! The rules of Ralph, with no process and no socket: what a checklist says, what a test run
//! proves, and what agents and models are told.
//!
//! ```
//! use ralph_core::checklist::Checklist;
//!
//! let plan = Checklist::parse("PRD.md", "- [x] Parse dates\n- [ ] Sort by date\n")?;
//! assert_eq!(plan.progress().to_string(), "1 of 2 done");
//!
//! let ticked = plan.ticked(|task| task.title == "Sort by date");
//! assert_eq!(ticked[0].text, "- [x] Parse dates\n- [x] Sort by date\n");
//! # Ok::<(), ralph_core::Diagnostics>(())
//! ```

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

pub mod checklist;
pub mod checks;
pub mod commit_message;
mod diagnostic;
pub mod ecosystem;
pub mod evidence;
pub mod files;
mod ids;
pub mod prompts;
pub mod results;
pub mod services;
pub mod text;
pub mod tree;
mod usage;

pub use diagnostic::{Diagnostic, Diagnostics, Remedy, nearest};
pub use ids::{CommitId, ProjectFolder, ProjectPath, RepoPath, TaskId, TreeId};
pub use usage::Usage;

/// A regular expression that is compiled on first use.
#[doc(hidden)]
#[macro_export]
macro_rules! regex {
    ($pattern:expr $(,)?) => {{
        static COMPILED: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| ::regex::Regex::new($pattern).expect("a valid pattern"));
        &*COMPILED
    }};
}
