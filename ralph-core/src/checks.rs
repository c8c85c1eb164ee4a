//! The commands that must pass, and how each is made to report its tests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ecosystem::{
    self, CheckStep, Helper, Pick, Variable, package_script, package_scripts, script_words, steps,
};
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::{ProjectFiles, Subfolder};

/// A shell command that must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command as the user gave it.
    pub command: String,
}

/// What a check is for. Ralph learns that by running it, and never from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It reports single tests, and so can be run for a few of them alone.
    Tests,
    /// It tells only its exit code, and leaves files that later checks may need.
    Build,
    /// It tells only its exit code, as a linter does.
    Other,
}

/// A check, ready to run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instrumented {
    /// The shell command.
    pub command: String,
    /// The variables that ask its runners for reports.
    pub variables: Vec<Variable>,
    /// The programs that those name, which belong in the folder [`HELPERS`](crate::ecosystem::HELPERS).
    pub helpers: Vec<Helper>,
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

    /// The folder of the project that it runs in: `web` for `cd web && npm test`, and otherwise `""`.
    pub fn folder(&self) -> &str {
        let enters = regex!(r"^cd +'?(?:\./)?(\w[\w /-]*?)/?'? *&&");
        match enters
            .captures(&self.command)
            .and_then(|found| found.get(1))
        {
            Some(folder) if !regex!(r"\bcd ").is_match(&self.command[folder.end()..]) => {
                folder.as_str()
            }
            _ => "",
        }
    }

    /// The programs that it starts by their bare names, and so needs on its `PATH`.
    pub fn programs(&self) -> Vec<&str> {
        let program = regex!(
            r#"^[\s({]*(?:(?:[[:word:]]+=(?:'[^']*'|"[^"]*"|\S*)|exec)\s+)*([A-Za-z][\w.+-]*)(?:\s|$)"#
        );
        let first_word = |step: regex::Match<'_>| {
            Some(
                program
                    .captures(&self.command[step.range()])?
                    .get(1)?
                    .as_str(),
            )
        };
        steps(&self.command).filter_map(first_word).collect()
    }

    /// The check, made to run the tests of `pick` and to leave its reports in the folder `reports`.
    pub fn instrument(&self, files: &dyn ProjectFiles, pick: &Pick, reports: &str) -> Instrumented {
        let folder = self.folder();
        let files = &Subfolder { files, folder };
        let pick = &within(folder, pick);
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
                helpers: vec![],
                is_runner: false,
            };
            ecosystem::instrument(&mut step);

            check.command += &self.command[copied..found.start()];
            check.command += &step.command;
            copied = found.end();
            check.is_runner |= step.is_runner;
            check.helpers.extend(step.helpers);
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
        let folder = self.folder();
        let files = Subfolder { files, folder };
        let in_project = |word: String| match folder {
            "" => ProjectPath::from(word),
            _ => format!("{folder}/{word}").into(),
        };
        let mut unread = package_scripts(files.read("package.json").as_deref());
        let mut named = BTreeSet::new();
        let mut pending = vec![self.command.clone()];
        while let Some(code) = pending.pop() {
            for step in steps(&code) {
                named.extend(script_words(step.as_str()).into_iter().map(in_project));
                pending.extend(package_script(step.as_str()).and_then(|name| unread.remove(name)));
            }
        }
        named
    }
}

/// `pick` as a runner in `folder` sees it.
fn within(folder: &str, pick: &Pick) -> Pick {
    let prefix = format!("{folder}/");
    match pick {
        Pick::Files(paths) if !folder.is_empty() => {
            let own = paths.iter().filter_map(|path| path.strip_prefix(&prefix));
            Pick::Files(own.map(Into::into).collect())
        }
        Pick::Except(tests) if !folder.is_empty() => {
            let own = tests
                .iter()
                .map(|id| id.strip_prefix(&prefix).unwrap_or(id));
            Pick::Except(own.map(Into::into).collect())
        }
        _ => pick.clone(),
    }
}
