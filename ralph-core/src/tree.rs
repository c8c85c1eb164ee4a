//! A project's files as the rules see them, whether they come from a commit or from a disk.

use std::collections::BTreeMap;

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

/// The files of one folder, as a project of its own. The folder `""` is the whole project.
pub(crate) struct Subfolder<'a> {
    pub files: &'a dyn ProjectFiles,
    pub folder: &'a str,
}

impl Subfolder<'_> {
    fn path(&self, within: &str) -> String {
        format!("{}/{within}", self.folder).trim_matches('/').into()
    }
}

impl ProjectFiles for Subfolder<'_> {
    fn read(&self, path: &str) -> Option<String> {
        self.files.read(&self.path(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.files.list(&self.path(folder))
    }
}
