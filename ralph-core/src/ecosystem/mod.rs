//! The kinds of project that Ralph knows, and what they say together.
//!
//! To add one, write a file that implements [`Ecosystem`], and list it in `ALL`.

mod cargo;
mod go;
mod interface;
mod jvm;
mod make;
mod node;
mod python;
mod settings_text;
mod universal;

use std::path::Path;

pub use interface::{
    CheckSettings, CheckStep, Commands, DownloadCache, Ecosystem, Places, Variable,
};

use crate::ids::ProjectPath;
pub use crate::scripts::definitions::Definitions;
use crate::tree::{Change, ProjectFiles};

/// In the order in which their checks run.
static ALL: &[&dyn Ecosystem] = &[
    &cargo::Cargo,
    &go::Go,
    &node::Node,
    &python::Python,
    &jvm::Jvm,
    &make::Make,
    &universal::Universal,
];

/// The usual commands for a project.
pub fn detect(files: &dyn ProjectFiles) -> Commands {
    let mut checks = vec![];
    let mut setup = vec![];
    for ecosystem in ALL {
        let detected = ecosystem.detect(files);
        checks.extend(detected.checks);
        setup.extend(detected.setup);
    }
    if checks.is_empty() {
        checks.extend(make::test_command(files));
    }
    Commands {
        checks,
        setup: (!setup.is_empty()).then(|| setup.join(" && ")),
    }
}

/// One of the lists of [`Places`], over all ecosystems.
pub fn places<T: Copy + 'static>(list: impl Fn(Places) -> &'static [T]) -> Vec<T> {
    ALL.iter()
        .flat_map(|ecosystem| list(ecosystem.places()))
        .copied()
        .collect()
}

/// Whether the file says which dependencies to install.
pub fn is_dependency_file(path: &ProjectPath) -> bool {
    ALL.iter().any(|each| each.is_dependency_file(path))
}

/// Variables for everything that runs in a worktree, whose project is in the folder `project`.
pub fn worktree_variables(project: &Path, files: &dyn ProjectFiles) -> Vec<Variable> {
    ALL.iter()
        .flat_map(|each| each.worktree_variables(project, files))
        .collect()
}

/// Variables for checks and set-up, which keep their output readable.
pub fn output_variables() -> Vec<Variable> {
    ALL.iter()
        .flat_map(|each| each.output_variables())
        .collect()
}

pub(crate) fn is_test_file(path: &ProjectPath) -> bool {
    ALL.iter().any(|each| each.is_test_file(path))
}

pub(crate) fn check_settings(path: &ProjectPath) -> Option<CheckSettings> {
    ALL.iter().find_map(|each| each.check_settings(path))
}

pub(crate) fn weakens_checks(change: &Change, checks: &Definitions) -> bool {
    ALL.iter().any(|each| each.weakens_checks(change, checks))
}

pub(crate) fn reaches_every_test(change: &Change) -> bool {
    ALL.iter().any(|each| each.reaches_every_test(change))
}

pub(crate) fn ask_for_report(step: &mut CheckStep<'_>) {
    for ecosystem in ALL {
        ecosystem.ask_for_report(step);
    }
}
