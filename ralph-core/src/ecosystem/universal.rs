//! Conventions that belong to no one language, or to one that has no file of its own yet.

use super::interface::{Ecosystem, JudgePart, Places, Variable};
use crate::ids::ProjectPath;
use crate::regex;

pub struct Universal;

impl Ecosystem for Universal {
    fn places(&self) -> Places {
        Places {
            installed: &["vendor", ".bundle", "/deps", "Pods"],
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

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let test_folder = regex!(
            r"(?x) (^|/) ( (?i: ([^/]*[._-])?tests? | spec | e2e | test[_-]?(utils?|helpers?|data) )
                | [^/]*[a-z.]Tests ) /"
        );
        let test_file = regex!(
            r"(?x) ( [_.](tests?|spec) | [a-z]Tests? | ^(?i: setup[_.-]?tests? | tests?[_.-]?(setup|utils?|helpers?) ) ) \.[a-z]+$
                | \.snap$"
        );
        // These are mostly the tests' data, but some frameworks keep a product's own in them.
        let data_folder =
            regex!(r"(?i)(^|/)(fixtures?|goldens?|snapshots?|expected)/|\.(golden|expected)$");
        let check_script = regex!(
            r"(?ix) (^|/) ( justfile | (run[_-]?tests?|tests?|checks?|lint|verify|ci)\.(ba)?sh )$
                | ^(\.?ci/|(scripts?|tools)/[^/]*(test|check|lint|verify))"
        );
        let is_prose = path.ends_with("README.md") || regex!(r"^spec/.*\.md$").is_match(path);
        if is_prose {
            None
        } else if test_folder.is_match(path) || test_file.is_match(path.file_name()) {
            Some(JudgePart::Tests)
        } else {
            (check_script.is_match(path) || data_folder.is_match(path)).then_some(JudgePart::Check)
        }
    }

    fn output_variables(&self) -> Vec<Variable> {
        vec![
            Variable::Set("CI", "true".into()),
            Variable::Set("NO_COLOR", "1".into()),
        ]
    }
}
