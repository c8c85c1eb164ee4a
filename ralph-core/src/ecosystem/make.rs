//! Make, which can stand in front of any other ecosystem.

use super::interface::{CheckSettings, Ecosystem, Places};
use crate::ids::ProjectPath;
use crate::scripts::definitions::Definitions;
use crate::scripts::makefile;
use crate::tree::{Change, ProjectFiles};

pub struct Make;

/// The check of a project for which no language has one. Elsewhere it would run the tests twice.
pub fn test_command(files: &dyn ProjectFiles) -> Option<String> {
    let makefile = files.read("Makefile")?;
    let has_rule = |target: &&str| {
        let header = format!("{target}:");
        makefile.lines().any(|line| line.starts_with(&header))
    };
    let target = ["test", "check"].into_iter().find(has_rule)?;
    Some(format!("make {target}"))
}

impl Ecosystem for Make {
    fn places(&self) -> Places {
        Places {
            manifests: &["Makefile"],
            ..Places::default()
        }
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        match path.file_name() {
            "Makefile" | "makefile" => Some(CheckSettings::Partly),
            "GNUmakefile" => Some(CheckSettings::Wholly),
            _ => None,
        }
    }

    fn weakens_checks(&self, change: &Change, checks: &Definitions) -> bool {
        match (change.path.file_name(), &change.before) {
            ("Makefile" | "makefile", Some(before)) => {
                makefile::weakens(before, change.text_after(), &checks.make_targets)
            }
            // Make would read the new file in place of the `Makefile`.
            ("makefile", None) => !checks.make_targets.is_empty(),
            _ => false,
        }
    }
}
