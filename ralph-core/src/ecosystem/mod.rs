//! The kinds of project that Ralph knows, and what they say together.
//!
//! To add one, write a file that implements [`Ecosystem`], and list it in `ALL`.

mod cargo;
mod cmake;
mod dotnet;
mod go;
mod gradle;
mod home;
mod interface;
mod launchers;
mod make;
mod maven;
mod node;
mod node_runners;
mod packages;
mod php;
mod python;
mod python_dependencies;
mod ruby;
mod rust_items;
mod subprojects;
mod universal;
mod variable;

use std::path::Path;

pub use home::{Download, Home, Seed};
pub use interface::{
    CheckStep, Commands, Ecosystem, HELPERS, Helper, JudgePart, Pick, Places, REPORT_PIPE,
};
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
    &maven::Maven,
    &gradle::Gradle,
    &ruby::Ruby,
    &php::Php,
    &dotnet::Dotnet,
    &cmake::Cmake,
    &make::Make,
    &universal::Universal,
];

/// The usual commands for a project, and for the projects in its folders.
pub fn detect(files: &dyn ProjectFiles) -> Commands {
    let mut checks = vec![];
    let mut setup = vec![];
    let mut without_checks = vec![];
    for ecosystem in ALL {
        let detected = ecosystem.detect(files);
        if detected.checks.is_empty() {
            without_checks.push(*ecosystem);
        }
        checks.extend(detected.checks);
        setup.extend(detected.setup);
    }
    // A build tool stands in front of the languages, so beside them it would run their tests twice.
    let build_tool = || cmake::test_command(files).or_else(|| make::test_command(files));
    let of_whole_project = checks.is_empty().then(build_tool).flatten();
    for (folder, detected) in subprojects::detect(files, &without_checks) {
        let folder = launchers::quoted(&folder);
        let within = |command| format!("cd {folder} && {command}");
        checks.extend(detected.checks.into_iter().map(within));
        setup.extend(
            detected
                .setup
                .map(|command| format!("({})", within(command))),
        );
    }
    Commands {
        checks: of_whole_project.map_or(checks, |check| vec![check]),
        setup: (!setup.is_empty()).then(|| setup.join(" && ")),
    }
}

/// The parts of the user's caches that the project, or one in its folders, may need.
pub fn seeds(files: &dyn ProjectFiles) -> Vec<Seed> {
    let mut names = files.list("");
    for folder in subprojects::folders(files) {
        names.extend(files.list(&folder));
    }
    let mut seeds = home(|home| home.seeds);
    seeds.retain(|seed| names.iter().any(|name| name == seed.used_with));
    seeds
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

/// The command that brings a lock file in line with the manifests, when run in its folder.
pub fn relock(path: &ProjectPath) -> Option<&'static str> {
    ALL.iter().find_map(|each| each.relock(path))
}

/// The packages that a file of dependencies names. `None` for a lock file, or one that is not understood.
pub fn dependencies(path: &ProjectPath, text: &str) -> Option<Vec<String>> {
    let mut own = ALL.iter().filter(|each| each.is_dependency_file(path));
    own.find_map(|each| each.dependencies(path, text))
}

/// Variables for everything that runs in a worktree, whose project is in the folder `project`.
pub fn worktree_variables(project: &Path, files: &dyn ProjectFiles) -> Vec<Variable> {
    ALL.iter()
        .flat_map(|each| each.worktree_variables(project, files))
        .collect()
}

/// Variables that lead tools to the folder `home`, where `HOME` alone does not.
pub fn home_variables(home: &Path) -> Vec<Variable> {
    ALL.iter()
        .flat_map(|each| each.home_variables(home))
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
