//! The commands that must pass, and how each is made to report its tests.

use serde::{Deserialize, Serialize};

use crate::ecosystem::{self, CheckStep, Variable};
use crate::regex;
use crate::scripts::steps::has_later_steps;
use crate::scripts::words::{is_lint, package_script, package_scripts};
use crate::tree::ProjectFiles;

/// A shell command that must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command as the user gave it.
    pub command: String,
    /// What its failure means.
    pub role: Role,
}

/// What a check is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It runs tests, so it can show that a task's tests fail.
    Tests,
    /// It only formats, lints, type-checks or builds, so its failure is never a failing test.
    Lint,
}

/// A check, ready to run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instrumented {
    /// The shell command.
    pub command: String,
    /// The variables that ask its runners for reports.
    pub variables: Vec<Variable>,
    /// Whether the command is known to report test by test.
    pub is_runner: bool,
    /// Whether commands follow the runner that a failing test would keep from running.
    pub has_later_steps: bool,
}

impl Role {
    /// The role that a command's words suggest.
    pub fn of(command: &str) -> Self {
        if is_lint(command) {
            Self::Lint
        } else {
            Self::Tests
        }
    }
}

impl Check {
    /// A check with the role that its command suggests.
    pub fn new(command: impl Into<String>) -> Self {
        let command = command.into();
        Self {
            role: Role::of(&command),
            command,
        }
    }

    /// One check for each command.
    pub fn each(commands: &[String]) -> Vec<Self> {
        commands.iter().map(Self::new).collect()
    }

    /// The check, made to run every test and to leave its reports in the folder `reports`.
    pub fn instrument(&self, files: &dyn ProjectFiles, reports: &str) -> Instrumented {
        let scripts = package_scripts(files.read("package.json").as_deref());
        let mut check = Instrumented {
            has_later_steps: has_later_steps(&self.command, files),
            ..Instrumented::default()
        };
        let simple_commands = regex!(r#"(?:[^&|;\n'"]|'[^']*'|"[^"]*")+"#);
        let mut copied = 0;
        for (found, number) in simple_commands.find_iter(&self.command).zip(1..) {
            let script = package_script(found.as_str()).and_then(|name| scripts.get(name));
            let mut step = CheckStep {
                command: found.as_str().into(),
                script: script.map(String::as_str),
                number,
                reports,
                variables: vec![],
                is_runner: false,
            };
            ecosystem::ask_for_report(&mut step);

            check.command += &self.command[copied..found.start()];
            check.command += &step.command;
            copied = found.end();
            check.is_runner |= step.is_runner;
            for variable in step.variables {
                if !check.variables.contains(&variable) {
                    check.variables.push(variable);
                }
            }
        }
        check.command += &self.command[copied..];
        check
    }
}
