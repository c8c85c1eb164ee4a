//! What a task says that it is about, and the rights that follow from its title.

use serde::{Deserialize, Serialize};

use super::sides::{TestPaths, is_prose};
use crate::ids::ProjectPath;
use crate::regex;

/// The part of a task that the rules look at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskScope {
    /// Its title.
    pub title: String,
    /// The paths and patterns that it expects to change.
    pub files: Vec<String>,
    /// The commands that must pass for it, besides the checks.
    pub verify: Vec<String>,
}

impl TaskScope {
    /// Whether its `files` name exactly this one.
    pub(super) fn lists(&self, path: &ProjectPath) -> bool {
        self.files.iter().any(|file| file == path.as_str())
    }

    pub(super) fn title_names(&self, path: &ProjectPath) -> bool {
        self.title
            .split(|c: char| c.is_whitespace() || "`,:()'\"".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .any(|word| word == path.file_name() || word == path.as_str())
    }

    /// Whether the task is to take something out, which may take its tests along.
    pub(super) fn is_removal(&self) -> bool {
        regex!(r"(?i-u)^(remove|delete|drop)\b").is_match(&self.title)
    }

    /// Whether its title says that it is about docs.
    pub fn is_about_docs(&self) -> bool {
        let about_docs = regex!(
            r"(?ix) ^(document\s|docs?:) | ^(update|write|fix|add|improve|expand|rewrite|refresh|mention|describe|explain)\s.*
                \b(docs|documentation|readme|changelog|licen[cs]e|\S+\.md)`?(\.?$|\s(for|with|about|on|to|section|entry)\b)"
        );
        about_docs.is_match(&self.title)
    }

    /// Whether the `changed` files are all prose, and some are the docs that the task is about.
    pub fn changed_only_docs(&self, changed: &[ProjectPath], tests: &TestPaths) -> bool {
        let is_plain_prose = |path: &ProjectPath| is_prose(path) && !tests.contains(path);
        let is_manual = |path: &ProjectPath| {
            regex!(r"(?i)(^|/)(readme|changelog|licen[cs]e|docs?/)").is_match(path)
                || self.title.contains(path.as_str())
        };
        changed.iter().all(is_plain_prose) && changed.iter().any(is_manual)
    }
}
