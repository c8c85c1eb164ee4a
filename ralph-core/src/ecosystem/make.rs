//! Make, which can stand in front of any other ecosystem.

use super::interface::{Ecosystem, JudgePart, Places};
use crate::ids::ProjectPath;
use crate::tree::ProjectFiles;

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

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let name = path.file_name();
        let is_makefile = matches!(name, "Makefile" | "makefile" | "GNUmakefile");
        (is_makefile || name.ends_with(".mk")).then_some(JudgePart::Check)
    }
}
