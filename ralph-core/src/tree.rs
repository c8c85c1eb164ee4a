//! A project's files as the rules see them, whether they come from a commit or from a disk.

use std::collections::BTreeMap;

use crate::ids::ProjectPath;

/// One version of a project's files. Paths start at the project's folder.
pub trait ProjectFiles {
    /// The text of a file, unless it is missing or is not text.
    fn read(&self, path: &str) -> Option<String>;

    /// The names in a folder, in order. The project's own folder is `""`.
    fn list(&self, folder: &str) -> Vec<String>;

    /// Whether the project's own folder has an entry of this name.
    fn has(&self, name: &str) -> bool {
        self.list("").iter().any(|own| own == name)
    }
}

/// Texts by path, for projects that exist only in memory.
impl ProjectFiles for BTreeMap<&str, &str> {
    fn read(&self, path: &str) -> Option<String> {
        self.get(path).map(|text| text.to_string())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let mut names: Vec<String> = self
            .keys()
            .filter_map(|path| path.strip_prefix(&prefix)?.split('/').next())
            .map(String::from)
            .collect();
        names.dedup();
        names
    }
}

/// One file in two trees. Content that is not text, or was not read, is a NUL and its hash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The file.
    pub path: ProjectPath,
    /// `None` if the file is new.
    pub before: Option<String>,
    /// `None` if the file was deleted.
    pub after: Option<String>,
    /// Whether it is a submodule on either side.
    pub is_submodule: bool,
}

impl Change {
    /// Whether the file is in both trees.
    pub fn is_edit(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    /// The earlier text. A new file had none.
    pub fn text_before(&self) -> &str {
        self.before.as_deref().unwrap_or("")
    }

    /// The later text. A deleted file has none.
    pub fn text_after(&self) -> &str {
        self.after.as_deref().unwrap_or("")
    }

    /// Whether what `extract` finds in the text differs between the two sides.
    pub(crate) fn differs_in<T: PartialEq>(&self, extract: impl Fn(&str) -> T) -> bool {
        extract(self.text_before()) != extract(self.text_after())
    }
}
