//! The commands that must pass, and how each is made to report its tests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ecosystem::{
    self, CheckStep, Pick, Variable, package_script, package_scripts, script_words, steps,
};
use crate::ids::ProjectPath;
use crate::tree::ProjectFiles;

/// A shell command that must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command as the user gave it.
    pub command: String,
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
}

impl Check {
    /// The check that runs `command`.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
        }
    }

    /// One check for each command.
    pub fn each(commands: &[String]) -> Vec<Self> {
        commands.iter().map(Self::new).collect()
    }

    /// The check, made to run the tests of `pick` and to leave its reports in the folder `reports`.
    pub fn instrument(&self, files: &dyn ProjectFiles, pick: &Pick, reports: &str) -> Instrumented {
        let scripts = package_scripts(files.read("package.json").as_deref());
        let mut check = Instrumented::default();
        let mut copied = 0;
        for (found, number) in steps(&self.command).zip(1..) {
            let script = package_script(found.as_str()).and_then(|name| scripts.get(name));
            let mut step = CheckStep {
                command: found.as_str().into(),
                script: script.map(String::as_str),
                files,
                pick,
                number,
                reports,
                variables: vec![],
                is_runner: false,
            };
            ecosystem::instrument(&mut step);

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

    /// The files that it may run or load by name, itself or through scripts of `package.json`.
    /// Most of these words are no file at all, which does no harm.
    pub(crate) fn named_scripts(&self, files: &dyn ProjectFiles) -> BTreeSet<ProjectPath> {
        let mut unread = package_scripts(files.read("package.json").as_deref());
        let mut named = BTreeSet::new();
        let mut pending = vec![self.command.clone()];
        while let Some(code) = pending.pop() {
            for step in steps(&code) {
                named.extend(
                    script_words(step.as_str())
                        .into_iter()
                        .map(ProjectPath::from),
                );
                pending.extend(package_script(step.as_str()).and_then(|name| unread.remove(name)));
            }
        }
        named
    }
}
