//! What a file's path says of it.

use globset::{GlobBuilder, GlobSet};

use crate::ecosystem::{self, JudgePart};
use crate::ids::ProjectPath;
use crate::{prompts, regex};

/// Patterns for paths. Each names a file or a folder, at any depth unless it has a slash in it,
/// as in `.gitignore`.
#[derive(Clone, Debug, Default)]
pub struct Patterns(GlobSet);

impl Patterns {
    /// Fails if a pattern is not valid.
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        let mut globs = vec![];
        for pattern in patterns {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let file = if pattern.contains('/') {
                pattern.trim_start_matches('/').to_owned()
            } else {
                format!("**/{pattern}")
            };
            for glob in [format!("{file}/**"), file] {
                globs.push(GlobBuilder::new(&glob).literal_separator(true).build()?);
            }
        }
        GlobSet::new(globs).map(Self)
    }

    /// Whether any pattern names the file, or a folder that holds it.
    pub fn matches(&self, path: &ProjectPath) -> bool {
        self.0.is_match(path.as_str())
    }
}

/// Knows tests, fixtures and snapshots by each ecosystem's conventions, and by the user's patterns.
#[derive(Clone, Debug, Default)]
pub struct TestPaths(pub Patterns);

impl TestPaths {
    /// Whether the whole file is test code or test data.
    pub fn contains(&self, path: &ProjectPath) -> bool {
        ecosystem::judge_part(path) == Some(JudgePart::Tests) || self.0.matches(path)
    }
}

/// Whether the file is more than words and settings. A repository with no such file has no project
/// yet.
pub fn is_code(path: &str) -> bool {
    let is_setting =
        |part: &str| part.starts_with('.') || part == "ralph.toml" || part == prompts::OVERRIDES;
    !is_prose(path) && !path.split('/').any(is_setting)
}

pub(super) fn is_prose(path: &str) -> bool {
    let prose = regex!(
        r"(?ix) \.(md|markdown|rst|adoc)$
            | (^|/)(licen[cs]e|copying|notice|readme|changelog)[^/.]*(\.txt)?$"
    );
    prose.is_match(path)
}

/// Whether the file is written in a programming language, so that it may be a stub. A file that
/// this does not know is frozen once the tests phase has written it, which errs on the safe side.
pub(super) fn is_source(path: &str) -> bool {
    let source = regex!(
        r"(?x) \.( rs | go | pyi? | [cm]?[jt]sx? | vue | svelte | java | kts? | scala | cs | fs | swift | dart
            | [ch](c|pp|xx)? | rb | php | p[lm] | lua | exs? | erl | hs | mli? | clj[sc]? | zig | (ba|z)?sh )$"
    );
    source.is_match(path)
}
