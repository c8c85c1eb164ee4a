//! What Ralph must know of a language and its tools.

use std::path::{Path, PathBuf};

use crate::ids::ProjectPath;
use crate::scripts::definitions::Definitions;
use crate::tree::{Change, ProjectFiles};

/// A language and its tools. Each has one file in this folder, and answers only for its own files
/// and commands; the default of each method is to know nothing.
pub trait Ecosystem: Sync {
    /// The places that its tools use.
    fn places(&self) -> Places;

    /// The checks and the set-up command, if the project is of this kind.
    fn detect(&self, _files: &dyn ProjectFiles) -> Commands {
        Commands::default()
    }

    /// Whether the file says which dependencies to install.
    fn is_dependency_file(&self, _path: &ProjectPath) -> bool {
        false
    }

    /// Whether the whole file is test code or test data.
    fn is_test_file(&self, _path: &ProjectPath) -> bool {
        false
    }

    /// How much of the file configures a runner or a linter, if any of it does.
    fn check_settings(&self, _path: &ProjectPath) -> Option<CheckSettings> {
        None
    }

    /// For a file that is [`CheckSettings::Partly`] settings, whether `change` could let a check
    /// pass that would otherwise fail.
    fn weakens_checks(&self, _change: &Change, _checks: &Definitions) -> bool {
        false
    }

    /// Whether `change` is to a file that can put a fake in the place of any code under test.
    fn reaches_every_test(&self, _change: &Change) -> bool {
        false
    }

    /// Variables for everything that runs in a worktree, whose project is in the folder `project`.
    fn worktree_variables(&self, _project: &Path, _files: &dyn ProjectFiles) -> Vec<Variable> {
        vec![]
    }

    /// Variables for checks and set-up, which keep their output readable.
    fn output_variables(&self) -> Vec<Variable> {
        vec![]
    }

    /// Makes one step of a check run every test and report each, if it starts this ecosystem's
    /// runner. Variables reach a runner behind `make` or a script as well.
    fn ask_for_report(&self, _step: &mut CheckStep<'_>) {}
}

/// The commands of a project.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    /// Those that run its tests.
    pub checks: Vec<String>,
    /// The one that installs its dependencies, if it needs one.
    pub setup: Option<String>,
}

impl Commands {
    pub(super) fn check(command: impl Into<String>) -> Self {
        Self {
            checks: vec![command.into()],
            setup: None,
        }
    }
}

/// The files and folders that an ecosystem's tools use. Patterns are as in `.gitignore`.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// Files that mark the top of a project.
    pub manifests: &'static [&'static str],
    /// Where each tool keeps its downloads.
    pub download_caches: &'static [DownloadCache],
    /// Variables that say where its toolchain is installed.
    pub home_variables: &'static [&'static str],
    /// Files under the home folder that hold its tools' keys, which no confined command may read.
    pub credentials: &'static [&'static str],
    /// Files under the home folder that may hold a registry's token, which only set-up needs.
    pub registry_logins: &'static [&'static str],
    /// Patterns for caches that survive in a worktree between tasks.
    pub kept: &'static [&'static str],
    /// Folders that never survive, even if the set-up command made them.
    pub never_kept: &'static [&'static str],
    /// Patterns for what tools generate, which is never committed.
    pub generated: &'static [&'static str],
    /// Where runners leave JUnit files when nobody tells them where.
    pub reports: &'static [&'static str],
}

/// Folders that a tool must be able to write. None may hold programs or settings that run
/// unconfined later.
#[derive(Clone, Copy, Debug)]
pub struct DownloadCache {
    /// The program, which must be on `PATH` for its folders to be opened.
    pub tool: &'static str,
    /// Under the home folder, or under `$CARGO_HOME`.
    pub folders: &'static [&'static str],
}

/// How much of a file configures a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckSettings {
    /// All of it, so any change could weaken one.
    Wholly,
    /// Some of it. The rest holds other things, such as dependencies.
    Partly,
}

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

/// One simple command of a check, while each ecosystem in turn asks its runner for a report.
#[derive(Debug)]
pub struct CheckStep<'a> {
    /// The step, which an ecosystem may rewrite.
    pub command: String,
    /// The text of the `package.json` script that it runs, if it runs one.
    pub script: Option<&'a str>,
    /// Its place in the check, from 1, which keeps the names of report files apart.
    pub number: usize,
    /// The folder for reports, which `$RALPH_REPORTS` names too.
    pub reports: &'a str,
    /// What the ecosystems have asked for so far.
    pub variables: Vec<Variable>,
    /// Whether it is known to report test by test.
    pub is_runner: bool,
}

impl CheckStep<'_> {
    /// The shell code that it stands for.
    pub(super) fn code(&self) -> &str {
        self.script.unwrap_or(&self.command)
    }

    /// The path of a report file, quoted for a variable that holds options.
    pub(super) fn quoted_report(&self, name: &str) -> String {
        serde_json::Value::from(format!("{}/{name}", self.reports)).to_string()
    }
}
