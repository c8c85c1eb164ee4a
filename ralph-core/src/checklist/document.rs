//! The files of a plan, as text.

use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;
use crate::files::{list_folder, read_text, unreadable_folder};

/// One file of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Where it is.
    pub path: PathBuf,
    /// All of it, with any byte-order mark.
    pub text: String,
}

/// The language of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are their names")]
pub enum Format {
    Markdown,
    Json,
    Yaml,
}

impl Format {
    /// What the path's extension says, if it is one of these.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "md" => Some(Self::Markdown),
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

impl Document {
    /// A file of any other name is read as markdown.
    pub fn format(&self) -> Format {
        Format::of(&self.path).unwrap_or(Format::Markdown)
    }

    /// Reads a file, or every markdown file of a folder in order of name.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Diagnostic> {
        if path.is_dir() {
            Self::read_folder(path)
        } else {
            Ok(vec![Self::read(path.to_owned())?])
        }
    }

    fn read_folder(folder: &Path) -> Result<Vec<Self>, Diagnostic> {
        let paths = list_folder(folder).map_err(|error| unreadable_folder(folder, &error))?;
        // `is_file` also passes over the dangling links that editors use as locks.
        paths
            .into_iter()
            .filter(|path| path.is_file() && Format::of(path) == Some(Format::Markdown))
            .map(Self::read)
            .collect()
    }

    fn read(path: PathBuf) -> Result<Self, Diagnostic> {
        let text = read_text(&path)?;
        Ok(Self { path, text })
    }

    /// The offset after any byte-order mark.
    pub(super) fn content_start(&self) -> usize {
        self.text.len() - self.text.trim_start_matches('\u{feff}').len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_listed_is_not_an_empty_one() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("gone");
        let fault = Document::read_folder(&folder).unwrap_err();
        assert_eq!(fault.file, folder);
        assert!(
            fault.message.starts_with("cannot read this folder"),
            "{fault}"
        );
    }
}
