//! The repository as a model may see it: regular files only, nothing ignored, and no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ralph_core::files::{has_secret_name, holds_secret};
use ralph_core::regex;
use ralph_core::text::head;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::{debug, warn};

use crate::schema::schema_of;

const MAX_FILE_BYTES: u64 = 2 << 20;
/// How much one call of `read_file` gives, and one of `search`.
const MAX_READ_BYTES: usize = 24_000;
const MAX_SEARCH_BYTES: usize = 12_000;
/// How much of a matching line `search` shows.
const MAX_MATCH_BYTES: usize = 200;
const MAX_LISTED: usize = 200;
const MAX_GUIDANCE_FILES: usize = 10;

/// The files that a model may read. A path that is not among them does not exist, so no path can
/// lead outside.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    files: BTreeSet<String>,
}

// The doc comments on these three types are what the model is told about its tools.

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
        let mut files = regular_files(&root);
        // People often keep their instructions for agents out of git.
        let instructions = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"].into_iter();
        let is_regular = |name: &&str| {
            root.join(name)
                .symlink_metadata()
                .is_ok_and(|file| file.is_file())
        };
        files.extend(instructions.filter(is_regular).map(String::from));
        files.retain(|path| !has_secret_name(path) && !may_hold_tokens(path));
        debug!(files = files.len(), "listed the workspace");
        Self { root, files }
    }

    /// The tools over it: each name, description and schema of arguments.
    pub fn tools() -> [(&'static str, String, Value); 3] {
        [
            describe_tool::<List>("list_files"),
            describe_tool::<Read>("read_file"),
            describe_tool::<Search>("search"),
        ]
    }

    /// Runs one of the [`tools`](Self::tools). An error is for the model to read.
    pub fn call(&self, tool: &str, arguments: &Value) -> Result<String, String> {
        let output = match tool {
            "list_files" => self.list(&parse_arguments::<List>(arguments)?.path),
            "read_file" => self.read(&parse_arguments(arguments)?)?,
            "search" => self.search(&parse_arguments(arguments)?)?,
            _ => return Err(format!("there is no tool named {tool}")),
        };
        if output.is_empty() {
            return Ok("(nothing)".into());
        }
        Ok(output)
    }

    /// Copies the readable files into `folder`, for a program that reads files by itself.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        for path in &self.files {
            let Some(text) = self.visible_text(path) else {
                continue;
            };
            let copy = folder.join(path);
            if let Some(parent) = copy.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::write(copy, text)?;
        }
        Ok(())
    }

    /// The files in which the project explains itself.
    pub(crate) fn guidance(&self) -> Vec<&str> {
        // The most telling come first, since a project may have many workflows.
        let kinds = [
            regex!(
                r"(?i)^(\.claude/)?(AGENTS|CLAUDE|GEMINI)\.md$|^\.github/copilot-instructions\.md$|^\.cursorrules$"
            ),
            regex!(
                r"(?i)^(README|(docs/|\.github/)?(CONTRIBUTING|ARCHITECTURE))(\.(md|rst|txt|adoc))?$"
            ),
            regex!(r"^(\.cursor/rules/[^/]+|\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.ci/run)$"),
        ];
        let of_kind =
            |kind: &'static regex::Regex| self.files.iter().filter(move |path| kind.is_match(path));
        let paths = kinds.into_iter().flat_map(of_kind);
        paths.map(String::as_str).take(MAX_GUIDANCE_FILES).collect()
    }

    /// Every file under `folder`, one a line, or a summary if they are too many.
    pub(crate) fn list(&self, folder: &str) -> String {
        let paths = self.files_under(folder);
        if paths.len() <= MAX_LISTED {
            return paths.iter().map(|path| format!("{path}\n")).collect();
        }
        let depth = normalise(folder).split_terminator('/').count();
        summarise(&paths, depth)
    }

    fn read(&self, request: &Read) -> Result<String, String> {
        let path = &request.path;
        let Some(text) = self.visible_text(normalise(path)) else {
            return Err(format!(
                "{path} is not a readable text file of this project"
            ));
        };
        let mut output = String::new();
        for (number, line) in (1..).zip(text.lines()) {
            if number < request.from_line {
                continue;
            }
            if output.len() > MAX_READ_BYTES {
                return Ok(format!("{output}… continues at line {number}"));
            }
            output += &format!("{number}\t{}\n", head(line, MAX_READ_BYTES));
        }
        Ok(output)
    }

    fn search(&self, request: &Search) -> Result<String, String> {
        let pattern = regex::Regex::new(&request.pattern).map_err(|error| error.to_string())?;
        let mut output = String::new();
        for path in self.files_under(&request.path) {
            let Some(text) = self.visible_text(path) else {
                continue;
            };
            for (number, line) in (1..).zip(text.lines()) {
                if !pattern.is_match(line) {
                    continue;
                }
                if output.len() > MAX_SEARCH_BYTES {
                    return Ok(format!("{output}… and more; narrow the search"));
                }
                output += &format!("{path}:{number}: {}\n", head(line.trim(), MAX_MATCH_BYTES));
            }
        }
        Ok(output)
    }

    fn files_under(&self, folder: &str) -> Vec<&str> {
        let folder = normalise(folder);
        self.files
            .iter()
            .map(String::as_str)
            .filter(|path| Path::new(path).starts_with(folder))
            .collect()
    }

    /// The content of `path`, if it is a listed text file of a fit size that holds no secret.
    fn visible_text(&self, path: &str) -> Option<String> {
        if !self.files.contains(path) {
            return None;
        }
        match read_if_visible(&self.root.join(path)) {
            Ok(text) => text,
            // A plan can do without one file, and a model that asks for it is told so.
            Err(error) => {
                warn!(path, %error, "a file cannot be read, so the planner does not see it");
                None
            }
        }
    }
}

/// The regular files under `root` that are not ignored, relative to it.
fn regular_files(root: &Path) -> BTreeSet<String> {
    let walk = ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let mut files = BTreeSet::new();
    for entry in walk {
        let entry = match entry {
            Ok(entry) => entry,
            // One closed folder, such as a database's volume, should not prevent a plan.
            Err(error) => {
                warn!(%error, "part of the project cannot be listed, so the planner does not see it");
                continue;
            }
        };
        // A model could not name a file whose path is not UTF-8.
        if entry.file_type().is_some_and(|kind| kind.is_file())
            && let Ok(relative) = entry.path().strip_prefix(root)
            && let Some(relative) = relative.to_str()
        {
            files.insert(relative.to_owned());
        }
    }
    files
}

fn read_if_visible(file: &Path) -> io::Result<Option<String>> {
    // It may have become a link since it was listed.
    let metadata = file.symlink_metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Ok(None);
    }
    let text = String::from_utf8_lossy(&fs::read(file)?).into_owned();
    let is_binary = text.contains('\0');
    if is_binary || holds_secret(&text) {
        return Ok(None);
    }
    Ok(Some(text))
}

/// The files that are `depth` folders down, and the folders beside them with their sizes.
fn summarise(paths: &[&str], depth: usize) -> String {
    let mut file_counts: BTreeMap<&str, usize> = BTreeMap::new();
    for path in paths {
        let entry = match path.match_indices('/').nth(depth) {
            Some((slash, _)) => &path[..=slash],
            None => path,
        };
        *file_counts.entry(entry).or_default() += 1;
    }
    let mut summary = String::new();
    for (entry, count) in file_counts.iter().take(MAX_LISTED) {
        if entry.ends_with('/') {
            summary += &format!("{entry} ({count} files)\n");
        } else {
            summary += &format!("{entry}\n");
        }
    }
    if file_counts.len() > MAX_LISTED {
        summary += &format!("… and {} more\n", file_counts.len() - MAX_LISTED);
    }
    summary
}

/// The doc comment of `Arguments` becomes the description of the tool.
fn describe_tool<Arguments: JsonSchema>(name: &'static str) -> (&'static str, String, Value) {
    let mut schema = schema_of::<Arguments>();
    let description = schema
        .as_object_mut()
        .and_then(|schema| schema.remove("description"));
    let Some(Value::String(description)) = description else {
        unreachable!("the arguments of `{name}` have a doc comment");
    };
    (name, description, schema)
}

fn parse_arguments<T: DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    T::deserialize(arguments).map_err(|error| format!("invalid arguments: {error}"))
}

/// Settings files that are no secret by name, but often have one in them.
fn may_hold_tokens(path: &str) -> bool {
    path.ends_with(".npmrc") || path.ends_with("ralph.toml")
}

/// A path from a model, in the form in which files are listed. The root is empty.
fn normalise(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_matches('/');
    if path == "." { "" } else { path }
}

#[cfg(test)]
mod tests {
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
            assert!(
                workspace.call("read_file", &json!({"path": path})).is_err(),
                "{path}"
            );
        }
        assert_eq!(
            workspace
                .call("search", &json!({"pattern": "marker"}))
                .unwrap(),
            "open:1: marker\n"
        );
        assert_eq!(
            workspace.call("list_files", &json!({"path": "."})).unwrap(),
            ".gitignore\nopen\ntoken.txt\n"
        );
        assert_eq!(
            workspace
                .call("list_files", &json!({"path": ".."}))
                .unwrap(),
            "(nothing)"
        );
    }

    #[test]
    fn a_large_repository_is_listed_by_folder() {
        let files = (0..50_000)
            .map(|number| format!("src/part{}/{number}.rs", number % 2))
            .chain(["README.md".into()])
            .collect();
        let workspace = Workspace {
            root: PathBuf::new(),
            files,
        };
        assert_eq!(workspace.list(""), "README.md\nsrc/ (50000 files)\n");
        assert_eq!(
            workspace.list("src"),
            "src/part0/ (25000 files)\nsrc/part1/ (25000 files)\n"
        );
        assert!(workspace.list("src/part0").ends_with("… and 24800 more\n"));
    }
}
