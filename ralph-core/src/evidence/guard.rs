//! What an agent was not free to change: protected files, and frozen tests.

use super::basis::{Basis, WaivedBy};
use super::freeze::{FrozenEdit, frozen_edits};
use super::sides::{Patterns, TestPaths};
use super::task_scope::TaskScope;
use crate::checklist::Kind;
use crate::checks::Check;
use crate::ecosystem::{self, CheckSettings};
use crate::ids::ProjectPath;
use crate::prompts;
use crate::scripts::definitions::{Definitions, only_lists_new_tests};
use crate::tree::{Change, ProjectFiles};

/// The rules for one task's changes.
#[derive(Debug)]
pub struct Guard<'a> {
    /// The task.
    pub task: &'a TaskScope,
    /// What its work is judged as.
    pub basis: &'a Basis,
    /// Which files are tests.
    pub tests: &'a TestPaths,
    /// The user's `protect` setting.
    pub protected: &'a Patterns,
    /// The plan and its specs.
    pub plan_paths: &'a [ProjectPath],
    /// What the checks stand on. `None` while the project has no checks to weaken.
    pub definitions: Option<Definitions>,
}

/// What becomes of changes to protected files.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Protection {
    /// Files that go back to what they were.
    pub put_back: Vec<ProjectPath>,
    /// Files that define a check, and that the task changed as its stated job.
    pub redefined: Vec<ProjectPath>,
}

impl Guard<'_> {
    /// Follows the checks and the task's `verify` commands through the project's scripts.
    pub fn find_definitions(
        checks: &[Check],
        task: &TaskScope,
        files: &dyn ProjectFiles,
    ) -> Definitions {
        let commands: Vec<&str> = checks.iter().map(|check| check.command.as_str()).collect();
        Definitions::find(&commands, &task.verify, files)
    }

    /// Whether [`protect`](Self::protect) needs the text of this file, and not only its path.
    pub fn needs_text_of(&self, path: &ProjectPath) -> bool {
        self.definitions.as_ref().is_some_and(|definitions| {
            definitions.scripts.contains(path.as_str()) || ecosystem::check_settings(path).is_some()
        })
    }

    /// Sorts out the `changes` since the commit that the work started from.
    pub fn protect(&self, changes: &[Change]) -> Protection {
        let new_tests: Vec<&ProjectPath> = changes
            .iter()
            .filter(|change| change.before.is_none() && self.tests.contains(&change.path))
            .map(|change| &change.path)
            .collect();
        let mut protection = Protection::default();
        for change in changes {
            let path = &change.path;
            let weakens_checks = self.weakens_checks(change, &new_tests);
            let needs_permission = weakens_checks || configures_ralph(path);
            if self.is_off_limits(change) || (needs_permission && !self.is_the_tasks_job(path)) {
                protection.put_back.push(path.clone());
            } else if weakens_checks {
                protection.redefined.push(path.clone());
            }
        }
        protection
    }

    /// Whether the task's tests, or in a chore all tests, are frozen.
    pub fn has_frozen_tests(&self) -> bool {
        self.basis.red_proof().is_some() || self.basis.kind() == Kind::Chore
    }

    /// What `changes`, made since the tests were frozen, did to those tests. It needs the text of
    /// each file that [may hold tests](TestPaths::may_hold_tests).
    pub fn frozen_edits(&self, changes: &[Change]) -> Vec<FrozenEdit> {
        let proof = self.basis.red_proof();
        let is_per_test = proof.is_some_and(|proof| !proof.is_by_exit_code());
        let mut edits = frozen_edits(changes, self.tests, is_per_test);
        edits.retain(|edit| !self.chore_may_edit(&edit.path));
        // These reach into every test, so the frozen ones must pass without them too.
        for change in changes {
            if ecosystem::reaches_every_test(change) {
                edits.push(FrozenEdit::whole_file(change, true));
            }
        }
        edits
    }

    /// No task may change these, whatever it says.
    fn is_off_limits(&self, change: &Change) -> bool {
        change.is_submodule
            || self.plan_paths.contains(&change.path)
            || self.protected.matches(&change.path)
    }

    /// Whether `change` could let a check pass that would otherwise fail.
    fn weakens_checks(&self, change: &Change, new_tests: &[&ProjectPath]) -> bool {
        let Some(definitions) = &self.definitions else {
            return false;
        };
        let settings = ecosystem::check_settings(&change.path);
        if settings == Some(CheckSettings::Partly) {
            ecosystem::weakens_checks(change, definitions)
        } else if definitions.scripts.contains(change.path.as_str()) {
            !only_lists_new_tests(change.text_before(), change.text_after(), new_tests)
        } else {
            settings == Some(CheckSettings::Wholly)
        }
    }

    fn is_the_tasks_job(&self, path: &ProjectPath) -> bool {
        if self.task.title_names(path) {
            return true;
        }
        // A manifest is often listed only for a new dependency.
        let is_manifest = ecosystem::check_settings(path) == Some(CheckSettings::Partly);
        let planned_chore = Basis::Waived {
            kind: Kind::Chore,
            by: WaivedBy::Plan,
        };
        self.task.lists(path) && (!is_manifest || *self.basis == planned_chore)
    }

    /// A chore may be about a fixture, or take a feature out with its tests. It then names those.
    fn chore_may_edit(&self, path: &ProjectPath) -> bool {
        self.basis.kind() == Kind::Chore
            && (self.tests.contains(path) || self.task.is_removal())
            && self.is_the_tasks_job(path)
    }
}

fn configures_ralph(path: &ProjectPath) -> bool {
    path.file_name() == "ralph.toml" || path.starts_with(&format!("{}/", prompts::OVERRIDES))
}
