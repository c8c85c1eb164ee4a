//! A plan as files, which are written all or none.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ralph_core::checklist::Checklist;
use ralph_core::files::{read_text, write_atomically};
use ralph_core::{Diagnostic, Diagnostics};
use tracing::warn;

use crate::error::{Error, Result};

/// A checklist and its specs, not yet written. Paths are relative to the project.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Draft {
    /// Which of the files is the checklist.
    pub prd: PathBuf,
    /// The text of each.
    pub files: BTreeMap<PathBuf, String>,
}

/// One file to write, with what it takes to undo that.
struct Change<'a> {
    path: PathBuf,
    /// `None` if the file is new.
    old: Option<Vec<u8>>,
    new: &'a str,
}

impl Draft {
    /// An existing checklist and the specs that it links to.
    pub fn read(project: impl AsRef<Path>, prd: impl Into<PathBuf>) -> Result<Self> {
        let project = project.as_ref();
        let prd = prd.into();
        // Only loading from disk refuses a spec that leads out of the project.
        Checklist::load(project.join(&prd), None)?;

        let text = read_text(&project.join(&prd))?;
        let files = BTreeMap::from([(prd.clone(), text)]);
        let mut draft = Self { prd, files };
        for spec in draft.checklist()?.specs() {
            let path = project.join(&spec);
            // The spec of a finished task may be gone.
            if path.is_file() {
                draft.files.insert(spec, read_text(&path)?);
            }
        }
        Ok(draft)
    }

    /// The checklist, as Ralph will read it.
    pub fn checklist(&self) -> Result<Checklist, Diagnostics> {
        let Some(text) = self.files.get(&self.prd) else {
            let message = "the draft does not hold this file";
            return Err(Diagnostic::new(&self.prd, message, "put its text in `files`").into());
        };
        Checklist::parse(&self.prd, text)
    }

    /// Writes every file, or none. Unless `overwrite` is set, a file that exists with other text is
    /// an error.
    pub fn write(&self, project: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let changes = self.changes(project.as_ref(), overwrite)?;
        for (index, change) in changes.iter().enumerate() {
            if let Err(source) = write_atomically(&change.path, change.new) {
                roll_back(&changes[..index]);
                let path = change.path.clone();
                return Err(Error::Io { path, source });
            }
        }
        Ok(())
    }

    /// The files that differ from what is on disk, in the order in which to write them.
    fn changes(&self, project: &Path, overwrite: bool) -> Result<Vec<Change<'_>>> {
        let mut changes = vec![];
        for (path, new) in &self.files {
            let path = project.join(path);
            let old = read_existing(&path);
            if let Ok(Some(old)) = &old
                && old == new.as_bytes()
            {
                continue;
            }
            if !overwrite && path.symlink_metadata().is_ok() {
                return Err(Error::Exists(path));
            }
            let old = old?;
            changes.push(Change { path, old, new });
        }
        // The checklist goes last, so that even a kill cannot leave one whose specs are missing.
        let checklist = project.join(&self.prd);
        changes.sort_by_key(|change| change.path == checklist);
        Ok(changes)
    }
}

/// What is at `path`, if anything. A file that cannot be read must not pass for new: a rollback
/// would delete it.
fn read_existing(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    match fs::read(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(Diagnostic::new(
            path,
            format!("cannot read what is here, so nothing was written: {error}"),
            "make it readable, or move it away",
        )),
    }
}

/// Undoes as much as it can. The caller reports the failure that made this necessary.
fn roll_back(changes: &[Change]) {
    for change in changes {
        let undone = match &change.old {
            Some(old) => write_atomically(&change.path, old),
            None => fs::remove_file(&change.path),
        };
        if let Err(error) = undone {
            warn!(path = %change.path.display(), %error, "a file cannot be put back as it was");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft_with_specs(specs: &[&str]) -> Draft {
        let mut files = BTreeMap::from([("PRD.md".into(), "- [ ] a\n".into())]);
        for spec in specs {
            files.insert(PathBuf::from(spec), String::from("new"));
        }
        let prd = "PRD.md".into();
        Draft { prd, files }
    }

    #[test]
    fn a_file_that_cannot_be_read_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path();
        // Unlike a file's mode, a link to itself stops root too.
        std::os::unix::fs::symlink("b.md", project.join("b.md")).unwrap();
        let draft = draft_with_specs(&["a.md", "b.md"]);

        assert!(matches!(draft.write(project, false), Err(Error::Exists(_))));
        let error = draft.write(project, true).unwrap_err().to_string();
        assert!(error.contains("b.md: cannot read what is here"), "{error}");
        assert!(project.join("b.md").is_symlink());
        assert!(!project.join("a.md").exists());
    }

    #[test]
    fn a_failed_write_undoes_those_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path();
        fs::write(project.join("a.md"), "old").unwrap();
        fs::write(project.join("specs"), "not a folder").unwrap();
        let draft = draft_with_specs(&["a.md", "b.md", "specs/c.md"]);

        assert!(matches!(draft.write(project, true), Err(Error::Io { .. })));
        assert_eq!(fs::read_to_string(project.join("a.md")).unwrap(), "old");
        assert!(!project.join("b.md").exists());
        assert!(!project.join("PRD.md").exists());
    }

    #[test]
    fn a_missing_checklist_is_not_an_empty_one() {
        let mut draft = draft_with_specs(&[]);
        draft.files.clear();
        let error = draft.checklist().unwrap_err().to_string();
        assert!(
            error.starts_with("PRD.md: the draft does not hold this file"),
            "{error}"
        );
    }
}
