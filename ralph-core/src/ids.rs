//! Ids and paths as types of their own, so that one cannot be passed for another.

use serde::{Deserialize, Serialize};

/// Declares a string that reads as a `str` and is stored as one.
macro_rules! string_newtype {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Its text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.0 == other
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl PartialEq<String> for $name {
            fn eq(&self, other: &String) -> bool {
                self.0 == *other
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}
pub(crate) use string_newtype;

string_newtype! {
    /// What a task is called, such as `T2`.
    #[derive(Default)]
    TaskId
}

string_newtype! {
    /// The full id of a git commit.
    CommitId
}

string_newtype! {
    /// The full id of a git tree.
    TreeId
}

string_newtype! {
    /// A path from the top of the repository, as git spells it.
    RepoPath
}

string_newtype! {
    /// A path from the project's folder. One that lies outside the project starts with a slash,
    /// and goes on from the top of the repository.
    ProjectPath
}

impl CommitId {
    /// Its first `digits` digits.
    pub fn short(&self, digits: usize) -> &str {
        self.0.get(..digits).unwrap_or(&self.0)
    }
}

impl ProjectPath {
    /// Its file's name up to the first dot.
    pub(crate) fn stem(&self) -> &str {
        self.file_name().split('.').next().unwrap_or("")
    }

    /// The part after the last slash.
    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Whether a folder of this name holds the file, at any depth.
    pub fn is_under(&self, folder: &str) -> bool {
        self.0.rsplit('/').skip(1).any(|part| part == folder)
    }

    /// Whether its last parts are `ending`, as those of `a/.cargo/config` are `.cargo/config`.
    pub fn ends_with_path(&self, ending: &str) -> bool {
        self.0
            .strip_suffix(ending)
            .is_some_and(|start| start.is_empty() || start.ends_with('/'))
    }
}

/// Where the project lies in its repository. It converts between the two kinds of path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectFolder {
    prefix: String,
}

impl ProjectFolder {
    /// `prefix` is what `git rev-parse --show-prefix` prints: nothing, or a path and a slash.
    pub fn new(prefix: impl Into<String>) -> Self {
        Self {
            prefix: prefix.into(),
        }
    }

    /// Nothing if the project is the whole repository, and otherwise its path and a slash.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// A path of the repository, as the project sees it.
    pub fn to_project(&self, path: &RepoPath) -> ProjectPath {
        match path.strip_prefix(&self.prefix) {
            Some(inside) => inside.into(),
            None => format!("/{path}").into(),
        }
    }

    /// A path of the project, as git sees it.
    pub fn to_repo(&self, path: &ProjectPath) -> RepoPath {
        match path.strip_prefix('/') {
            Some(outside) => outside.into(),
            None => format!("{}{path}", self.prefix).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_survives_the_way_to_the_project_and_back() {
        for (prefix, in_repo, in_project) in [
            ("", "src/a.rs", "src/a.rs"),
            ("web/", "web/src/a.ts", "src/a.ts"),
            ("web/", "api/a.py", "/api/a.py"),
            ("web/", "website/a.ts", "/website/a.ts"),
        ] {
            let folder = ProjectFolder::new(prefix);
            assert_eq!(folder.to_project(&in_repo.into()), in_project);
            assert_eq!(folder.to_repo(&in_project.into()), in_repo);
        }
    }

    #[test]
    fn paths_are_compared_by_whole_parts() {
        let path = ProjectPath::from("a/tests/.cargo/config");
        assert_eq!(path.file_name(), "config");
        assert!(path.is_under("tests"));
        assert!(!path.is_under("test"));
        assert!(!path.is_under("config"));
        assert!(path.ends_with_path(".cargo/config"));
        assert!(!path.ends_with_path("cargo/config"));
    }
}
