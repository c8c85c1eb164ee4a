//! Reading, comparing and writing trees and commits, with no checkout.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, OnceLock, PoisonError};

use tempfile::NamedTempFile;

use super::Git;
use super::reader::{Object, Reader};
use super::server::Server;
use crate::error::{At, Error, Result};

const TREE_MODE: &str = "40000";
const GITLINK_MODE: &str = "160000";
/// A larger file is known by its hash alone.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// One entry of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Blob {
    pub mode: String,
    pub id: String,
}

impl Blob {
    pub fn is_submodule(&self) -> bool {
        self.mode == GITLINK_MODE
    }

    fn is_tree(&self) -> bool {
        self.mode == TREE_MODE
    }
}

/// A file that differs between two trees.
#[derive(Clone, Debug)]
pub(crate) struct Difference {
    pub path: String,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

type Tree = BTreeMap<Vec<u8>, Blob>;

pub(crate) struct Objects {
    git: Git,
    /// The repository's `objects`, where git itself removes a temporary file that a crash left.
    folder: std::path::PathBuf,
    reader: Reader,
    tree_writer: Server,
    ref_writer: Server,
    blob_writer: Server,
    commit_writer: Server,
    differ: Server,
    /// The author and the committer, without dates.
    identities: OnceLock<[String; 2]>,
    /// Paths that are known to have no attribute which changes how a file is stored.
    unfiltered: Mutex<HashSet<String>>,
    /// The writers take paths, so content goes through this file.
    scratch: Mutex<Option<NamedTempFile>>,
}

impl Objects {
    pub fn new(git: Git, folder: std::path::PathBuf) -> Self {
        Self {
            git,
            folder,
            reader: Reader::new(),
            tree_writer: Server::new(&["mktree", "-z", "--missing", "--batch"]),
            ref_writer: Server::new(&["update-ref", "-m", "ralph", "--no-deref", "--stdin"]),
            blob_writer: Server::new(&["hash-object", "-w", "--no-filters", "--stdin-paths"]),
            commit_writer: Server::new(&["hash-object", "-w", "-t", "commit", "--stdin-paths"]),
            differ: Server::new(&[
                "diff-tree",
                "--stdin",
                "-r",
                "-z",
                "--no-renames",
                "--ignore-submodules=none",
            ]),
            identities: OnceLock::new(),
            unfiltered: Mutex::default(),
            scratch: Mutex::default(),
        }
    }

    fn read(&self, name: &str, most: usize) -> Result<Option<Object>> {
        self.reader.read(&self.git, name, most)
    }

    /// The id that a revision names, if it exists.
    pub fn resolve(&self, revision: &str) -> Result<Option<String>> {
        Ok(self.read(revision, 0)?.map(|object| object.id))
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.resolve(&format!("{commit}^{{tree}}"))?.ok_or_else(|| missing(commit))
    }

    /// The text of a file in a commit.
    pub fn file(&self, commit: &str, path: &str) -> Option<String> {
        String::from_utf8(self.read(&format!("{commit}:{path}"), MAX_TEXT_BYTES).ok()??.content?).ok()
    }

    /// The text of a blob, or a NUL and its hash if it is not text.
    pub fn text(&self, blob: &Blob) -> Result<String> {
        let content = self
            .read(&blob.id, MAX_TEXT_BYTES)?
            .and_then(|object| object.content)
            .filter(|_| blob.mode.starts_with("100"));
        Ok(content
            .and_then(|content| String::from_utf8(content).ok())
            .unwrap_or_else(|| format!("\0{}", blob.id)))
    }

    fn tree(&self, name: Option<&str>) -> Result<Tree> {
        name.map_or(Ok(Tree::new()), |name| self.tree_at(&format!("{name}^{{tree}}")))
    }

    /// `name` must name a tree itself, not a commit or a file.
    fn tree_at(&self, name: &str) -> Result<Tree> {
        let object =
            self.read(name, usize::MAX)?.filter(|object| object.is_tree).ok_or_else(|| missing(name))?;
        let (content, id_bytes) = (object.content.unwrap_or_default(), object.id.len() / 2);
        let (mut entries, mut rest) = (vec![], &content[..]);
        while let Some((space, nul)) =
            rest.iter().position(|byte| *byte == b' ').zip(rest.iter().position(|byte| *byte == 0))
        {
            let digits = rest[nul + 1..][..id_bytes].iter().flat_map(|byte| [byte >> 4, byte & 15]);
            let id = digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect();
            entries.push((
                rest[space + 1..nul].to_vec(),
                Blob { mode: String::from_utf8_lossy(&rest[..space]).into(), id },
            ));
            rest = &rest[nul + 1 + id_bytes..];
        }
        Ok(entries.into_iter().collect())
    }

    /// The names in a folder, which is given as `commit:path`.
    pub fn names(&self, tree: &str) -> Vec<String> {
        self.tree_at(tree)
            .unwrap_or_default()
            .keys()
            .map(|name| String::from_utf8_lossy(name).into())
            .collect()
    }

    /// The files that differ between two commits or trees.
    pub fn diff(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let (from, to) = (self.tree_of(from)?, self.tree_of(to)?);
        if from == to {
            return Ok(vec![]);
        }
        // Git echoes a line that names no object, which marks the end of the answer.
        self.differ.ask(&self.git, format!("{from} {to}\nend\n").as_bytes(), |_, answers| {
            let mut differences = vec![];
            while answers.fill_buf()?.starts_with(b":") {
                let mut field = || {
                    answers
                        .split(0)
                        .next()
                        .transpose()
                        .map(|field| String::from_utf8_lossy(&field.unwrap_or_default()).into_owned())
                };
                let (summary, path) = (field()?, field()?);
                let [old_mode, new_mode, old, new, _] = summary[1..].split(' ').collect::<Vec<_>>()[..]
                else {
                    return Err(io::ErrorKind::InvalidData.into());
                };
                let blob = |mode: &str, id: &str| {
                    (mode != "000000").then(|| Blob { mode: mode.into(), id: id.into() })
                };
                differences.push(Difference {
                    path,
                    before: blob(old_mode, old),
                    after: blob(new_mode, new),
                });
            }
            answers.read_exact(&mut [0; 4]).map(|()| differences)
        })
    }

    /// How many lines of a file match an extended regular expression.
    pub fn count_lines(&self, tree: &str, path: &str, pattern: &str) -> Result<usize> {
        let path = format!(":(literal){path}");
        let args = ["grep", "--no-color", "-ahcE", pattern, tree, "--", &path];
        let output = self.git.start(&args)?.output(&[])?;
        match output.status.code() {
            Some(0 | 1) => {
                Ok(String::from_utf8_lossy(&output.stdout).lines().flat_map(str::parse::<usize>).sum())
            }
            _ => Err(super::failure(&args, &output)),
        }
    }

    /// Stores `text` as git would store a file at `path`, with its filters and line-ending rules.
    pub fn store(&self, path: &str, text: &str) -> Result<Blob> {
        let id = if text.contains('\r') || self.is_filtered(path)? {
            String::from_utf8_lossy(
                &self.git.feed(&["hash-object", "-w", "--stdin", "--path", path], text.as_bytes())?,
            )
            .trim()
            .into()
        } else {
            self.write(&self.blob_writer, text)?
        };
        Ok(Blob { mode: "100644".into(), id })
    }

    fn is_filtered(&self, path: &str) -> Result<bool> {
        let mut unfiltered = self.unfiltered.lock().unwrap_or_else(PoisonError::into_inner);
        let attributes =
            || self.git.run(&["check-attr", "filter", "ident", "working-tree-encoding", "--", path]);
        if !unfiltered.contains(path) && attributes()?.lines().all(|line| line.ends_with(": unspecified")) {
            unfiltered.insert(path.into());
        }
        Ok(!unfiltered.contains(path))
    }

    fn write(&self, writer: &Server, content: &str) -> Result<String> {
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &*scratch {
            Some(file) if file.path().exists() => file,
            _ => scratch.insert(NamedTempFile::with_prefix_in("tmp_ralph_", &self.folder).at(&self.folder)?),
        };
        let handle = file.as_file();
        handle
            .write_all_at(content.as_bytes(), 0)
            .and_then(|()| handle.set_len(content.len() as u64))
            .at(file)?;
        writer.ask(&self.git, format!("{}\n", file.path().display()).as_bytes(), |id, _| Ok(id))
    }

    /// A tree like `tree`, with these files set or removed.
    pub fn edit(&self, tree: &str, edits: &[(String, Option<Blob>)]) -> Result<String> {
        if edits.is_empty() {
            return self.tree_of(tree);
        }
        let edits: Vec<_> = edits.iter().map(|(path, blob)| (path.as_str(), blob)).collect();
        self.write_tree(&self.edited(Some(tree), &edits)?)
    }

    fn edited(&self, tree: Option<&str>, edits: &[(&str, &Option<Blob>)]) -> Result<Tree> {
        let mut entries = self.tree(tree)?;
        let mut deeper: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, blob) in edits {
            match (path.split_once('/'), blob) {
                (Some((folder, rest)), _) => deeper.entry(folder).or_default().push((rest, *blob)),
                (None, Some(blob)) => drop(entries.insert(path.as_bytes().into(), blob.clone())),
                (None, None) => drop(entries.remove(path.as_bytes())),
            }
        }
        for (folder, edits) in deeper {
            let old =
                entries.get(folder.as_bytes()).filter(|entry| entry.is_tree()).map(|entry| entry.id.clone());
            let inner = self.edited(old.as_deref(), &edits)?;
            if !inner.is_empty() {
                entries.insert(folder.into(), Blob { mode: TREE_MODE.into(), id: self.write_tree(&inner)? });
            } else if old.is_some() {
                entries.remove(folder.as_bytes());
            }
        }
        Ok(entries)
    }

    fn write_tree(&self, entries: &Tree) -> Result<String> {
        let mut request = vec![];
        for (name, entry) in entries {
            let kind = if entry.is_tree() {
                "tree"
            } else if entry.is_submodule() {
                "commit"
            } else {
                "blob"
            };
            request
                .extend([format!("{} {kind} {}\t", entry.mode, entry.id).as_bytes(), name, b"\0"].concat());
        }
        request.push(0);
        self.tree_writer.ask(&self.git, &request, |id, _| Ok(id))
    }

    pub fn empty_tree(&self) -> Result<String> {
        self.write_tree(&Tree::new())
    }

    /// An unsigned commit.
    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let identity = |variable: &str| {
            self.git
                .run(&["var", variable])
                .map(|dated| dated[..dated.rfind('>').map_or(0, |end| end + 1)].to_owned())
        };
        if self.identities.get().is_none() {
            _ = self.identities.set([identity("GIT_AUTHOR_IDENT")?, identity("GIT_COMMITTER_IDENT")?]);
        }
        let ([author, committer], date) =
            (self.identities.wait(), jiff::ZonedDateTime::now().strftime("%s %z").to_string());
        let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        self.write(
            &self.commit_writer,
            &format!(
                "tree {tree}\n{parents}author {author} {date}\ncommitter {committer} {date}\n\n{message}\n"
            ),
        )
    }

    /// The short id and subject of `commit` and of its first parents, `most` in all.
    pub fn history(&self, commit: &str, most: usize) -> String {
        let read = |id: &str| {
            let Object { id, content, .. } = self.read(id, MAX_TEXT_BYTES).ok()??;
            Some((id, String::from_utf8_lossy(&content?).into_owned()))
        };
        let parent = |(_, text): &(String, String)| read(text.lines().nth(1)?.strip_prefix("parent ")?);
        let line = |(id, text): (String, String)| {
            let subject = text.split_once("\n\n").and_then(|(_, message)| message.lines().next());
            format!("{} {}\n", &id[..8], ralph_core::text::head(subject.unwrap_or_default(), 200))
        };
        std::iter::successors(read(commit), parent).take(most).map(line).collect()
    }

    /// Points a ref at `commit`; with `expected`, only if that is where it points now.
    pub fn set_ref(&self, name: &str, commit: &str, expected: Option<&str>) -> Result<()> {
        let expected = expected.map(|old| format!(" {old}")).unwrap_or_default();
        let request = format!("start\nupdate {name} {commit}{expected}\ncommit\n");
        let committed = self
            .ref_writer
            .ask(&self.git, request.as_bytes(), |_, answers| answers.read_line(&mut String::new()))?;
        if committed > 0 {
            return Ok(());
        }
        // The server has died of the refusal, and the next request collects its reason.
        self.ref_writer.ask(&self.git, b"start\n", |_, _| Ok(()))
    }

    /// Merges two commits. The tree has markers in the files that are listed as conflicted.
    pub fn merge(&self, ours: &str, theirs: &str) -> Result<(String, Vec<String>)> {
        let args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let output = self.git.start(&args)?.output(&[])?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let mut fields = listing.split('\0').filter(|field| !field.is_empty()).map(String::from);
        match (output.status.code(), fields.next()) {
            (Some(0 | 1), Some(tree)) => Ok((tree, fields.collect())),
            _ => Err(super::failure(&args, &output)),
        }
    }
}

fn missing(name: &str) -> Error {
    Error::Git { command: "cat-file".into(), message: format!("{name} is not in the repository") }
}
