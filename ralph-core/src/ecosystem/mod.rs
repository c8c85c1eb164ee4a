//! The kinds of project that Ralph knows, and what they say together.
//!
//! To add one, write a file that implements [`Ecosystem`], and list it in `ALL`.

mod cargo;
mod go;
mod home;
mod interface;
mod jvm;
mod launchers;
mod make;
mod node;
mod node_runners;
mod python;
mod rust_items;
mod universal;
mod variable;

use std::path::Path;

pub use home::{Download, Home, Seed};
pub use interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
pub(crate) use launchers::{package_script, package_scripts, script_words, steps};
pub(crate) use rust_items::InlineTests;
pub use variable::Variable;

use crate::ids::ProjectPath;
use crate::tree::ProjectFiles;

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

/// One of the lists of [`Home`], over all ecosystems.
pub fn home<T: Copy + 'static>(list: impl Fn(Home) -> &'static [T]) -> Vec<T> {
    places(|places| list(places.home))
}

/// How to fetch the project's dependencies without running any of its code.
pub fn downloads(files: &dyn ProjectFiles) -> Vec<Download> {
    ALL.iter().filter_map(|each| each.download(files)).collect()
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

/// A file among tests is a test whatever else it is, as a manifest that is a fixture.
pub(crate) fn judge_part(path: &ProjectPath) -> Option<JudgePart> {
    let parts: Vec<JudgePart> = ALL
        .iter()
        .filter_map(|each| each.judge_part(path))
        .collect();
    if parts.contains(&JudgePart::Tests) {
        return Some(JudgePart::Tests);
    }
    parts.first().copied()
}

pub(crate) fn loaded_by_settings(files: &dyn ProjectFiles) -> Vec<ProjectPath> {
    ALL.iter()
        .flat_map(|each| each.loaded_by_settings(files))
        .collect()
}

pub(crate) fn is_test_module(path: &ProjectPath, files: &dyn ProjectFiles) -> bool {
    ALL.iter().any(|each| each.is_test_module(path, files))
}

pub(crate) fn instrument(step: &mut CheckStep<'_>) {
    for ecosystem in ALL {
        ecosystem.instrument(step);
    }
}
