//! What the user's checkout has beyond its commit, and its tests may need.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use ralph_core::files::has_secret_name;
use ralph_core::{ProjectPath, ecosystem, regex};

use crate::error::{Error, Result};
use crate::git::{Git, Repo};
use crate::os::files::{entries, name_of, read_text};
use crate::os::secrets::seems_secret;

/// Lists the ignored files that each worktree is to have, as several other tools read it.
const INCLUDE_LIST: &str = ".worktreeinclude";
/// Agents' instructions, which people often keep out of git.
const INSTRUCTIONS: &[&str] = &[
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "QWEN.md",
];

/// The files to copy into each worktree: those that `copy` names, alone, in folders or by patterns,
/// those of `.worktreeinclude`, and ignored instructions.
pub fn files_to_copy(repo: &Repo, copy: &[String]) -> Result<BTreeSet<ProjectPath>> {
    let git = Git::new(repo.project_dir());
    let mut files = BTreeSet::new();
    for entry in copy {
        files.extend(named_by(repo, entry)?);
    }
    let is_instructions = |path: &ProjectPath| INSTRUCTIONS.contains(&path.file_name());
    files.extend(ignored(repo)?.into_iter().filter(is_instructions));

    let list = repo.root.join(INCLUDE_LIST);
    if list.is_file() {
        let listed = git.run(&["ls-files", "-z", "-o", "-i", "-X", &list.to_string_lossy()])?;
        let ignored =
            git.run_allowing_status_1(&["check-ignore", "-z", "--stdin"], listed.as_bytes())?;
        files.extend(paths(&ignored));
    }
    // A link that came with the repository could lead to any file of the user's.
    let root = repo.root.canonicalize().unwrap_or(repo.root.clone());
    files.retain(|path| {
        let real = repo.project_dir().join(path.as_str()).canonicalize();
        real.is_ok_and(|real| {
            real.is_file()
                && (real.starts_with(&root) || copy.iter().any(|entry| path == entry.as_str()))
        })
    });
    Ok(files)
}

/// The files that one entry of `copy` stands for.
pub fn named_by(repo: &Repo, entry: &str) -> Result<Vec<ProjectPath>> {
    let entry = entry.trim_start_matches("./").trim_end_matches('/');
    if entry.starts_with('/') || entry.split('/').any(|name| name == "..") {
        return Err(Error::CopyNotFound(entry.into()));
    }
    if repo.project_dir().join(entry).is_file() {
        return Ok(vec![entry.into()]);
    }
    let (itself, within) = (format!(":(glob){entry}"), format!(":(glob){entry}/**"));
    let git = Git::new(repo.project_dir());
    Ok(paths(&git.run(&["ls-files", "-z", "-o", "--", &itself, &within])?).collect())
}

/// The ignored files of the project. A folder that is ignored as a whole is one entry, with a slash.
pub fn ignored(repo: &Repo) -> Result<Vec<ProjectPath>> {
    not_in_git(repo, &["-i"])
}

/// The same for those that are not ignored, but have not been added.
pub fn untracked(repo: &Repo) -> Result<Vec<ProjectPath>> {
    not_in_git(repo, &[])
}

fn not_in_git(repo: &Repo, flags: &[&str]) -> Result<Vec<ProjectPath>> {
    let args = [
        "ls-files",
        "-z",
        "-o",
        "--exclude-standard",
        "--directory",
        "--no-empty-directory",
    ];
    Ok(paths(&Git::new(repo.project_dir()).run(&[&args, flags].concat())?).collect())
}

fn paths(listing: &str) -> impl Iterator<Item = ProjectPath> {
    listing.split_terminator('\0').map(ProjectPath::from)
}

/// The names and values that a file such as `.env` sets.
pub fn variables_in(repo: &Repo, path: &ProjectPath) -> Result<Vec<(String, String)>> {
    if !has_secret_name(path) {
        return Ok(vec![]);
    }
    let assignment = regex!(r#"(?mR)^\s*(?:export\s+)?"?(\w+)"?\s*[=:]\s*["']?([^"'\r\n]*)"#);
    let text = read_text(&repo.project_dir().join(path.as_str()))?;
    let found = text.iter().flat_map(|text| assignment.captures_iter(text));
    Ok(found
        .map(|found| (found[1].into(), found[2].trim().into()))
        .collect())
}

/// The secrets among what those files set.
pub fn secrets_in(repo: &Repo, files: &BTreeSet<ProjectPath>) -> Result<Vec<String>> {
    let mut secrets = vec![];
    for path in files {
        let variables = variables_in(repo, path)?.into_iter();
        secrets.extend(
            variables
                .filter(|(name, value)| seems_secret(name, value))
                .map(|(_, value)| value),
        );
    }
    Ok(secrets)
}

/// The packages beside the repository that its manifests depend on by path, and theirs in turn. The
/// manifests are those in the checkout, so no agent can add one.
pub fn siblings(repo: &Repo) -> Result<BTreeSet<PathBuf>> {
    let manifests = ecosystem::places(|places| places.manifests);
    let patterns = Vec::from_iter(manifests.iter().map(|name| format!(":(glob)**/{name}")));
    let mut list = vec!["ls-files", "-z", "--"];
    list.extend(patterns.iter().map(String::as_str));
    let mut unread =
        Vec::from_iter(paths(&repo.git.run(&list)?).map(|path| repo.root.join(path.as_str())));

    let mut siblings = BTreeSet::new();
    while let Some(manifest) = unread.pop() {
        let Some(text) = read_text(&manifest).ok().flatten() else {
            continue;
        };
        for path in regex!(r"(\.\./)+[\w@][\w.@/-]*").find_iter(&text) {
            let Ok(package) = manifest.with_file_name(path.as_str()).canonicalize() else {
                continue;
            };
            let own = manifests
                .iter()
                .map(|name| package.join(name))
                .filter(|own| own.is_file());
            let own = Vec::from_iter(own);
            let is_beside = repo
                .root
                .parent()
                .is_some_and(|above| package.starts_with(above))
                && !package.starts_with(&repo.root)
                && !repo.root.starts_with(&package);
            if is_beside && !own.is_empty() && siblings.insert(package) {
                unread.extend(own);
            }
        }
    }
    Ok(siblings)
}

/// The folders of the repository from which the Pythons on `PATH` import, as after `pip install -e`.
/// In a worktree, its own folders must take their place.
pub fn imported_folders(repo: &Repo) -> BTreeSet<PathBuf> {
    let listed = |name| Vec::from_iter(env::var_os(name).iter().flat_map(env::split_paths));
    // What cannot be read here, Python cannot read either.
    let within = |folder: &Path| entries(folder).unwrap_or_default();
    let mut folders = listed("PYTHONPATH");
    for programs in listed("PATH")
        .iter()
        .filter(|folder| folder.join("python3").exists())
    {
        let versions = within(&programs.with_file_name("lib"));
        let pythons = versions
            .iter()
            .filter(|folder| name_of(folder).starts_with("python3"));
        for file in pythons.flat_map(|python| within(&python.join("site-packages"))) {
            folders.extend(editable_sources(&file));
        }
    }
    let own = folders
        .iter()
        .filter_map(|folder| folder.strip_prefix(&repo.root).ok());
    own.map(PathBuf::from).collect()
}

/// A `.pth` file lists folders. The finder that setuptools writes lists the packages in them.
fn editable_sources(file: &Path) -> Vec<PathBuf> {
    let name = name_of(file);
    let is_finder = name.starts_with("__editable__") && name.ends_with("finder.py");
    if !is_finder && !name.ends_with(".pth") {
        return vec![];
    }
    let text = read_text(file).ok().flatten().unwrap_or_default();
    if !is_finder {
        return text.lines().map(PathBuf::from).collect();
    }
    let mapping = text.lines().filter(|line| line.starts_with("MAPPING"));
    let packages = mapping.flat_map(|line| regex!("'(/[^']+)'").captures_iter(line));
    packages
        .filter_map(|found| Some(Path::new(&found[1]).parent()?.into()))
        .collect()
}
