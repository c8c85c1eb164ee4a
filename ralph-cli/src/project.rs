//! Which project and plan a command is about.

use std::path::{Path, PathBuf};

use ralph_core::checklist;

use crate::failure::{Failure, OrCannot, Result};
use crate::format::short_path;

/// The top folder of the project that the current folder is in.
pub fn current() -> Result<PathBuf> {
    let folder = std::env::current_dir().or_cannot("find the current folder")?;
    Ok(ralph_exec::project::root(&folder))
}

/// The checklist that was named, or else the only one with a usual name.
pub fn find_plan(project: &Path, named: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(named) = named {
        return std::path::absolute(&named).or_cannot(format!("use the path {named:?}"));
    }
    match checklist::find(project).as_slice() {
        [only] => Ok(project.join(only)),
        [] => Err(Failure::new(format!(
            "there is no PRD.md in {}. Write one with `ralph plan \"your goal\"`, or name your task file",
            project.display()
        ))),
        several => {
            let list: String = several
                .iter()
                .map(|path| format!("\n  {}", short_path(&project.join(path))))
                .collect();
            Err(Failure::new(format!(
                "there are several task files. Name one of them:{list}"
            )))
        }
    }
}
