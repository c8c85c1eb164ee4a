//! What Ralph must know of a language and its tools.

use std::path::Path;

use regex::Regex;

use super::home::{Download, Home};
use super::launchers::{invocation, steps};
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::results::TestId;
use crate::tree::ProjectFiles;

/// A language and its tools. Each has one file in this folder, and answers only for its own files
/// and commands; the default of each method is to know nothing.
pub trait Ecosystem: Sync {
    /// The places that its tools use.
    fn places(&self) -> Places;

    /// The checks and the set-up command, if the project is of this kind.
    fn detect(&self, _files: &dyn ProjectFiles) -> Commands {
        Commands::default()
    }

    /// The same for one folder of a larger project, to which no variable of the worktree leads.
    fn detect_in_subfolder(&self, files: &dyn ProjectFiles) -> Commands {
        self.detect(files)
    }

    /// How to fetch the project's dependencies without running any of its code.
    fn download(&self, _files: &dyn ProjectFiles) -> Option<Download> {
        None
    }

    /// Whether the file says which dependencies to install.
    fn is_dependency_file(&self, _path: &ProjectPath) -> bool {
        false
    }

    /// The command that brings this lock file in line with the manifests, when run in its folder. It
    /// installs nothing, and keeps the versions that are locked.
    fn relock(&self, _path: &ProjectPath) -> Option<&'static str> {
        None
    }

    /// The packages that this file of dependencies names, if it can tell.
    fn dependencies(&self, _path: &ProjectPath, _text: &str) -> Option<Vec<String>> {
        None
    }

    /// How much of the file decides whether work is done, if any of it does.
    fn judge_part(&self, _path: &ProjectPath) -> Option<JudgePart> {
        None
    }

    /// The files that its runners' settings load before the tests.
    fn loaded_by_settings(&self, _files: &dyn ProjectFiles) -> Vec<ProjectPath> {
        vec![]
    }

    /// Whether its runner can run the tests of this file alone, and no other file builds on it.
    fn is_test_module(&self, _path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        false
    }

    /// Variables for everything that runs in a worktree, whose project is in the folder `project`.
    fn worktree_variables(&self, _project: &Path, _files: &dyn ProjectFiles) -> Vec<Variable> {
        vec![]
    }

    /// Variables that lead its tools to the folder `home`, where `HOME` alone does not.
    fn home_variables(&self, _home: &Path) -> Vec<Variable> {
        vec![]
    }

    /// Makes one step of a check run the tests that it picks and report each, if it starts this
    /// ecosystem's runner. Variables reach a runner behind `make` or a script as well.
    fn instrument(&self, _step: &mut CheckStep<'_>) {}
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
    /// What its tools use of the user's home folder and variables.
    pub home: Home,
    /// Patterns for caches that survive in a worktree between tasks.
    pub kept: &'static [&'static str],
    /// Patterns for what an install makes from the manifests alone. They survive until those change.
    pub installed: &'static [&'static str],
    /// Those of the `kept` and `installed` that still work in a copy of the worktree. In what was
    /// installed, any text that names the old worktree is first made to name the new one.
    pub portable: &'static [&'static str],
    /// Patterns for what tools generate, which is never committed.
    pub generated: &'static [&'static str],
}

/// The part of a file that decides whether work is done. The rest is the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JudgePart {
    /// All of it is tests, or their helpers or data.
    Tests,
    /// It is Rust, whose tests stand beside the code.
    InlineTests,
    /// It is a check's script or settings, and cannot be split from whatever else it holds.
    Check,
    /// It is a manifest, in which the keys at these JSON pointers define checks.
    Keys(&'static [&'static str]),
}

/// Which of a check's tests are to run. A runner that cannot be told runs them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Pick {
    /// Every test.
    #[default]
    All,
    /// Those in these files.
    Files(Vec<ProjectPath>),
    /// All but these.
    Except(Vec<TestId>),
}

/// The name of a pipe in the folder for reports. A runner that a check may start several times writes
/// its XML there, so that no run's report replaces another's.
///
/// pytest expands the variable in it, which is set only if a test has started that pytest. Such a
/// run thus writes to some other file, and like all hidden files that is not read.
pub const REPORT_PIPE: &str = ".runs${PYTEST_CURRENT_TEST}.xml";
/// The folder within that folder which holds the helpers.
pub const HELPERS: &str = ".helpers";

/// A small program that reaches a runner which a script starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Helper {
    /// Its file's name.
    pub name: &'static str,
    /// Its source.
    pub text: &'static str,
}

/// One simple command of a check, while each ecosystem in turn asks its runner for a report.
pub struct CheckStep<'a> {
    /// The step, which an ecosystem may rewrite.
    pub command: String,
    /// The text of the `package.json` script that it runs, if it runs one.
    pub script: Option<&'a str>,
    /// The project that it runs in.
    pub files: &'a dyn ProjectFiles,
    /// The tests that it is to run.
    pub pick: &'a Pick,
    /// Its place in the check, from 1, which keeps the names of report files apart.
    pub number: usize,
    /// The folder for reports, which `$RALPH_REPORTS` names too.
    pub reports: &'a str,
    /// What the ecosystems have asked for so far.
    pub variables: Vec<Variable>,
    /// The programs that those variables name.
    pub helpers: Vec<Helper>,
    /// Whether it is known to report test by test.
    pub is_runner: bool,
}

impl CheckStep<'_> {
    /// The shell code that it stands for.
    pub(super) fn code(&self) -> &str {
        self.script.unwrap_or(&self.command)
    }

    /// Whether any command of that code starts a program that matches `runner`.
    pub(super) fn starts(&self, runner: &Regex) -> bool {
        steps(self.code()).any(|step| runner.is_match(invocation(step.as_str())))
    }

    /// Whether the step is that program itself, so that it can be given flags.
    pub(super) fn is(&self, runner: &Regex) -> bool {
        self.script.is_none() && runner.is_match(invocation(&self.command))
    }

    /// They go after its own arguments, and before any redirection.
    pub(super) fn add_flags(&mut self, flags: &str) {
        let tail = regex!(r" [0-9]*[<>]|\)\s*$").find(&self.command);
        let end = tail.map_or(self.command.trim_end().len(), |found| found.start());
        self.command.insert_str(end, &format!(" {flags} "));
    }

    /// The picked files that are this ecosystem's test modules. `None` if files are not picked.
    pub(super) fn picked_modules(&self, ecosystem: &dyn Ecosystem) -> Option<Vec<ProjectPath>> {
        let Pick::Files(paths) = self.pick else {
            return None;
        };
        let mut own = paths.clone();
        own.retain(|path| ecosystem.is_test_module(path, self.files));
        Some(own)
    }

    /// For a runner that has none of the picked tests.
    pub(super) fn skip(&mut self) {
        if !self.command.contains(['(', ')', '<', '>']) {
            self.command = " : ".into();
        }
    }

    /// The path of a report file, quoted for a variable that holds options.
    pub(super) fn quoted_report(&self, name: &str) -> String {
        serde_json::Value::from(format!("{}/{name}", self.reports)).to_string()
    }
}
