//! The repository as a model may see it: regular files only, nothing ignored, and no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ralph_core::files::{has_secret_name, holds_secret};
use ralph_core::regex;
use ralph_core::text::head;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::schema;

const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_RESULT_BYTES: usize = 24_000;
const MAX_LISTED: usize = 200;

/// The files that a model may read. A path that is not among them does not exist, so no path can lead outside.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    files: BTreeSet<String>,
}

/// Lists the files under a folder. Of a large one, lists its subfolders with their sizes.
#[derive(Deserialize, JsonSchema)]
struct List {
    /// Relative to the project; empty for all of it.
    #[serde(default)]
    path: String,
}

/// Reads a text file, with line numbers.
#[derive(Deserialize, JsonSchema)]
struct Read {
    /// Relative to the project.
    path: String,
    /// The first line to read, from 1.
    #[serde(default)]
    from_line: usize,
}

/// Finds the lines that match a regular expression.
#[derive(Deserialize, JsonSchema)]
struct Search {
    /// In the syntax of Rust's regex crate.
    pattern: String,
    /// A file or folder to search; empty for the whole project.
    #[serde(default)]
    path: String,
}

impl Workspace {
    /// Lists what is in `root` now. Links are left out.
    pub fn open(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        let walk = ignore::WalkBuilder::new(&root)
            .hidden(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        let regular = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let paths =
            regular.filter_map(|entry| Some(entry.path().strip_prefix(&root).ok()?.to_str()?.to_owned()));
        Self { files: paths.filter(|path| !has_secret_name(path) && !may_hold_tokens(path)).collect(), root }
    }

    /// The tools over it: each name, description and schema of arguments.
    pub fn tools() -> [(&'static str, String, Value); 3] {
        [
            ("list_files", schema::of::<List>()),
            ("read_file", schema::of::<Read>()),
            ("search", schema::of::<Search>()),
        ]
        .map(|(name, mut schema)| {
            let description =
                schema.as_object_mut().and_then(|schema| schema.remove("description")).unwrap_or_default();
            (name, description.as_str().unwrap_or_default().into(), schema)
        })
    }

    /// Runs one of the [`tools`](Self::tools). An error is for the model to read.
    pub fn call(&self, tool: &str, arguments: &Value) -> Result<String, String> {
        let invalid = |error: serde_json::Error| format!("invalid arguments: {error}");
        let result = match tool {
            "list_files" => self.list(&List::deserialize(arguments).map_err(invalid)?.path),
            "read_file" => self.read(&Read::deserialize(arguments).map_err(invalid)?)?,
            "search" => self.search(&Search::deserialize(arguments).map_err(invalid)?)?,
            _ => return Err(format!("there is no tool named {tool}")),
        };
        Ok(if result.is_empty() { "(nothing)".into() } else { result })
    }

    /// Copies the readable files into `folder`, for a program that reads files by itself.
    pub fn copy_to(&self, folder: &Path) -> std::io::Result<()> {
        for (path, text) in self.files.iter().filter_map(|path| Some((folder.join(path), self.text(path)?))) {
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::fs::write(path, text)?;
        }
        Ok(())
    }

    /// The files in which the project explains itself.
    pub(crate) fn guidance(&self) -> Vec<&str> {
        let explains = regex!(
            r"(?i)^((AGENTS|CLAUDE|README|CONTRIBUTING)(\.\w+)?|\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.ci/run)$"
        );
        self.files.iter().map(String::as_str).filter(|path| explains.is_match(path)).take(10).collect()
    }

    pub(crate) fn list(&self, folder: &str) -> String {
        let depth = normal(folder).split_terminator('/').count();
        if self.under(folder).count() <= MAX_LISTED {
            return self.under(folder).map(|path| format!("{path}\n")).collect();
        }
        let mut entries: BTreeMap<&str, usize> = BTreeMap::new();
        for path in self.under(folder) {
            *entries
                .entry(path.match_indices('/').nth(depth).map_or(path, |(slash, _)| &path[..=slash]))
                .or_default() += 1;
        }
        let describe = |(path, files): (&&str, &usize)| {
            if path.ends_with('/') { format!("{path} ({files} files)\n") } else { format!("{path}\n") }
        };
        let more = entries.len().checked_sub(MAX_LISTED + 1).map(|more| format!("… and {} more\n", more + 1));
        entries.iter().take(MAX_LISTED).map(describe).chain(more).collect()
    }

    fn under(&self, folder: &str) -> impl Iterator<Item = &str> {
        let folder = normal(folder).to_owned();
        self.files.iter().map(String::as_str).filter(move |path| Path::new(path).starts_with(&folder))
    }

    fn text(&self, path: &str) -> Option<String> {
        let file = self.root.join(self.files.get(path)?);
        file.symlink_metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
        Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
            .filter(|text| !text.contains('\0') && !holds_secret(text))
    }

    fn read(&self, request: &Read) -> Result<String, String> {
        let text = self
            .text(normal(&request.path))
            .ok_or_else(|| format!("{} is not a readable text file of this project", request.path))?;
        let mut result = String::new();
        for (line, number) in text.lines().zip(1..).skip(request.from_line.saturating_sub(1)) {
            if result.len() > MAX_RESULT_BYTES {
                return Ok(format!("{result}… continues at line {number}"));
            }
            result += &format!("{number}\t{}\n", head(line, MAX_RESULT_BYTES));
        }
        Ok(result)
    }

    fn search(&self, request: &Search) -> Result<String, String> {
        let pattern = regex::Regex::new(&request.pattern).map_err(|error| error.to_string())?;
        let mut result = String::new();
        for (path, text) in self.under(&request.path).filter_map(|path| Some((path, self.text(path)?))) {
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
                if result.len() > MAX_RESULT_BYTES / 2 {
                    return Ok(format!("{result}… and more; narrow the search"));
                }
                result += &format!("{path}:{number}: {}\n", head(line.trim(), 200));
            }
        }
        Ok(result)
    }
}

fn may_hold_tokens(path: &str) -> bool {
    path.ends_with(".npmrc") || path.ends_with("ralph.toml")
}

fn normal(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_matches('/');
    if path == "." { "" } else { path }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_outside_ignored_or_secret_can_be_seen() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("project");
        fs::create_dir_all(root.join(".git")).unwrap();
        let token = format!("marker ghp_{}", "a".repeat(36));
        for (path, text) in [
            ("../outside", "marker"),
            (".gitignore", "ignored"),
            ("ignored", "marker"),
            (".env", "marker"),
            (".git/config", "marker"),
            ("token.txt", &token),
            ("open", "marker"),
        ] {
            fs::write(root.join(path), text).unwrap();
        }
        symlink("../outside", root.join("link")).unwrap();
        symlink("..", root.join("up")).unwrap();
        symlink(".env", root.join("alias")).unwrap();
        let workspace = Workspace::open(&root);

        let absolute = outer.path().join("outside");
        for path in [
            "../outside",
            absolute.to_str().unwrap(),
            "link",
            "up/outside",
            "alias",
            "ignored",
            ".env",
            ".git/config",
            "token.txt",
        ] {
            assert!(workspace.call("read_file", &json!({"path": path})).is_err(), "{path}");
        }
        assert_eq!(workspace.call("search", &json!({"pattern": "marker"})).unwrap(), "open:1: marker\n");
        assert_eq!(
            workspace.call("list_files", &json!({"path": "."})).unwrap(),
            ".gitignore\nopen\ntoken.txt\n"
        );
        assert_eq!(workspace.call("list_files", &json!({"path": ".."})).unwrap(), "(nothing)");
    }

    #[test]
    fn a_large_repository_is_listed_by_folder() {
        let files = (0..50_000)
            .map(|number| format!("src/part{}/{number}.rs", number % 2))
            .chain(["README.md".into()])
            .collect();
        let workspace = Workspace { root: PathBuf::new(), files };
        assert_eq!(workspace.list(""), "README.md\nsrc/ (50000 files)\n");
        assert_eq!(workspace.list("src"), "src/part0/ (25000 files)\nsrc/part1/ (25000 files)\n");
        assert!(workspace.list("src/part0").ends_with("… and 24800 more\n"));
    }
}
