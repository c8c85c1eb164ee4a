//! Comparing trees, and making new ones from old.

use std::collections::{BTreeMap, BTreeSet};

use ralph_core::{CommitId, RepoPath, TreeId};

use super::command::Git;
use super::objects::{Entry, Listing, Objects, folder_and_name};
use crate::error::Result;
use crate::model::TextFile;

/// A file that differs between two trees.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: RepoPath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// A file to set in a tree, or with no entry to remove from it.
#[derive(Clone, Debug)]
pub struct TreeEdit {
    pub path: RepoPath,
    pub entry: Option<Entry>,
}

/// The files that differ between two trees, in the order of their paths.
pub fn diff(objects: &Objects, from: &TreeId, to: &TreeId) -> Result<Vec<Difference>> {
    let mut differences = vec![];
    // Each is a folder's path with a slash, and its tree on either side. Equal ones are skipped.
    let mut folders = vec![(String::new(), Some(from.clone()), Some(to.clone()))];
    while let Some((folder, old_tree, new_tree)) = folders.pop() {
        if old_tree == new_tree {
            continue;
        }
        let old = listing_or_empty(objects, old_tree.as_ref())?;
        let new = listing_or_empty(objects, new_tree.as_ref())?;
        let names: BTreeSet<&Vec<u8>> = old.keys().chain(new.keys()).collect();
        for name in names {
            let (before, after) = (old.get(name), new.get(name));
            if before == after {
                continue;
            }
            // A name can be a folder on one side and a file on the other, so it is tried as both.
            let path = format!("{folder}{}", String::from_utf8_lossy(name));
            let as_tree = |entry: Option<&Entry>| entry.and_then(Entry::as_tree);
            folders.push((format!("{path}/"), as_tree(before), as_tree(after)));
            let as_file = |entry: Option<&Entry>| entry.filter(|entry| !entry.is_tree()).cloned();
            let (before, after) = (as_file(before), as_file(after));
            if before != after {
                let path = path.into();
                differences.push(Difference {
                    path,
                    before,
                    after,
                });
            }
        }
    }
    differences.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(differences)
}

fn listing_or_empty(objects: &Objects, tree: Option<&TreeId>) -> Result<Listing> {
    match tree {
        Some(tree) => objects.list(tree),
        None => Ok(Listing::new()),
    }
}

/// A diff for people and models to read, cut to `max_bytes`. `args` name its two sides.
pub fn patch(git: &Git, args: &[&str], max_bytes: usize) -> Result<String> {
    // The repository's settings could name programs to run, which would run unconfined.
    let plain_diff = ["diff", "--no-ext-diff", "--no-textconv", "--no-color"];
    git.run_head(&[&plain_diff, args].concat(), max_bytes)
}

/// What some work changed, after a list of all its files. The plan is left out, and so is the text
/// of lock files, which would crowd out the code.
pub fn patch_of_work(
    git: &Git,
    [from, to]: [&CommitId; 2],
    plan_paths: &[RepoPath],
    max_bytes: usize,
) -> Result<String> {
    let without_plan: Vec<String> = plan_paths
        .iter()
        .map(|path| format!(":(top,exclude,literal){path}"))
        .collect();
    let mut paths = vec!["--", "."];
    paths.extend(without_plan.iter().map(String::as_str));
    let files = patch(
        git,
        &[&["--stat=200", from, to], &paths[..]].concat(),
        max_bytes,
    )?;
    paths.extend([":!*.lock", ":!*-lock.*"]);
    let text = patch(git, &[&[from.as_str(), to], &paths[..]].concat(), max_bytes)?;
    Ok(format!("{files}\n{text}").trim_end().into())
}

/// How many lines of a file match an extended regular expression, whatever its size or encoding.
pub fn count_lines(git: &Git, tree: &TreeId, path: &RepoPath, pattern: &str) -> Result<usize> {
    let path = format!(":(literal){path}");
    let args = ["grep", "--no-color", "-ahcE", pattern, tree, "--", &path];
    let counts = git.run_allowing_status_1(&args, &[])?;
    Ok(counts.lines().flat_map(str::parse::<usize>).sum())
}

/// A tree like `tree`, with these files set or removed.
pub fn edit_tree(objects: &Objects, tree: &TreeId, edits: &[TreeEdit]) -> Result<TreeId> {
    if edits.is_empty() {
        return Ok(tree.clone());
    }
    let edits: Vec<RelativeEdit> = edits
        .iter()
        .map(|edit| (edit.path.as_str(), edit.entry.as_ref()))
        .collect();
    objects.store_tree(edited_listing(objects, Some(tree), &edits)?)
}

/// An edit with its path from the folder that is being edited.
type RelativeEdit<'a> = (&'a str, Option<&'a Entry>);

/// Only the folders on the way to an edit are read and stored anew, however large the tree is.
fn edited_listing(
    objects: &Objects,
    tree: Option<&TreeId>,
    edits: &[RelativeEdit],
) -> Result<Listing> {
    let mut listing = listing_or_empty(objects, tree)?;
    let mut edits_by_folder: BTreeMap<&str, Vec<RelativeEdit>> = BTreeMap::new();
    for &(path, entry) in edits {
        if let Some((folder, rest)) = path.split_once('/') {
            let inner_edits = edits_by_folder.entry(folder).or_default();
            inner_edits.push((rest, entry));
        } else if let Some(entry) = entry {
            listing.insert(path.into(), entry.clone());
        } else {
            listing.remove(path.as_bytes());
        }
    }
    for (folder, edits) in edits_by_folder {
        let old_tree = listing.get(folder.as_bytes()).and_then(Entry::as_tree);
        let inner = edited_listing(objects, old_tree.as_ref(), &edits)?;
        if !inner.is_empty() {
            let entry = Entry {
                mode: Entry::TREE.into(),
                id: objects.store_tree(inner)?.into(),
            };
            listing.insert(folder.into(), entry);
        } else if old_tree.is_some() {
            listing.remove(folder.as_bytes());
        }
    }
    Ok(listing)
}

/// `tree` with these files in it. One that is there with the same text is left as it is.
pub fn with_files(objects: &Objects, tree: &TreeId, files: &[TextFile]) -> Result<TreeId> {
    // A plan can have thousands of specs in one folder, so each folder is read once.
    let mut listings = BTreeMap::new();
    let mut edits = vec![];
    for file in files {
        let (folder, name) = folder_and_name(&file.path);
        if !listings.contains_key(folder) {
            listings.insert(folder, objects.list_folder(tree, folder)?);
        }
        if let Some(present) = listings[folder].get(name.as_bytes())
            && objects.text(present)?.as_ref() == Some(&file.text)
        {
            continue;
        }
        let mut entry = objects.store(&file.path, &file.text)?;
        if file.is_executable {
            entry.mode = Entry::EXECUTABLE.into();
        }
        edits.push(TreeEdit {
            path: file.path.clone(),
            entry: Some(entry),
        });
    }
    edit_tree(objects, tree, &edits)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::git::repo::Repo;

    #[test]
    fn a_diff_lists_what_git_lists() {
        let folder = tempfile::tempdir().unwrap();
        let script = "git init -q
            mkdir -p gone/deep becomes-file same
            touch gone/deep/a becomes-file/a becomes-folder becomes-link program same/a edited
            git add . && git write-tree
            rm -r gone becomes-*
            mkdir becomes-folder new
            touch becomes-file becomes-file.txt becomes-folder/a new/a
            ln -s edited becomes-link
            chmod +x program
            echo more >edited
            git add . && git write-tree";
        let mut shell = Command::new("sh");
        crate::os::process::leave_outer_git(&mut shell);
        let printed = shell.args(["-ec", script]).current_dir(&folder).output();
        let printed = String::from_utf8(printed.unwrap().stdout).unwrap();
        let (from, to) = printed.trim().split_once('\n').unwrap();

        let repo = Repo::open(folder.path()).unwrap();
        let differences = diff(&repo.objects, &from.into(), &to.into()).unwrap();
        let mode = |entry: &Option<Entry>| entry.clone().map_or("000000".into(), |it| it.mode);
        let own: Vec<String> = differences
            .iter()
            .map(|it| format!(":{} {} {}", mode(&it.before), mode(&it.after), it.path))
            .collect();

        let by_git = repo.git.run(&["diff-tree", "-r", from, to]).unwrap();
        let by_git = ralph_core::regex!(r"\w{40} \w{40} \w\t").replace_all(&by_git, "");
        assert_eq!(own, by_git.lines().collect::<Vec<_>>());
        assert_eq!(own.len(), 10);
    }
}
