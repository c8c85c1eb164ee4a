//! Conventions that belong to no one language, or to one that has no file of its own yet.

use super::interface::{CheckSettings, Ecosystem, Places, Variable};
use crate::ids::ProjectPath;
use crate::regex;

pub struct Universal;

impl Ecosystem for Universal {
    fn places(&self) -> Places {
        Places {
            generated: &[".DS_Store"],
            reports: &[
                "junit.xml",
                "test-results.xml",
                "test-results",
                "test-reports",
            ],
            ..Places::default()
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(.+\.lock|Gemfile|composer\.json|mix\.exs)$").is_match(path.file_name())
    }

    fn is_test_file(&self, path: &ProjectPath) -> bool {
        let folders = ["test", "tests", "spec", "e2e"];
        let name = regex!(r"(_tests?|\.test|\.spec|_spec)\.[a-z]+$|\.snap$");
        folders.iter().any(|folder| path.is_under(folder)) || name.is_match(path.file_name())
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        match path.file_name() {
            "Justfile" | "justfile" | ".gitmodules" => Some(CheckSettings::Wholly),
            _ => None,
        }
    }

    fn output_variables(&self) -> Vec<Variable> {
        vec![
            Variable::Set("CI", "true".into()),
            Variable::Set("NO_COLOR", "1".into()),
        ]
    }
}
