//! Reading, comparing and writing trees and commits, with no checkout.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use super::Git;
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

/// A git command that answers request after request, which saves starting one for each.
struct Server {
    args: &'static [&'static str],
    running: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
}

impl Server {
    fn new(args: &'static [&'static str]) -> Self {
        Self { args, running: Mutex::new(None) }
    }

    fn ask<T>(
        &self,
        git: &Git,
        request: &[u8],
        read: impl FnOnce(String, &mut BufReader<ChildStdout>) -> io::Result<T>,
    ) -> Result<T> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut child, mut answers) = match running.take() {
            Some(running) => running,
            None => {
                let mut command = git.command(self.args);
                let mut child = command
                    .process_group(0)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::piped())
                    .spawn()
                    .at("git")?;
                let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
                (child, answers)
            }
        };
        let mut header = String::new();
        let sent = child.stdin.as_mut().expect("stdin is piped").write_all(request);
        if sent.and_then(|()| answers.read_line(&mut header)).unwrap_or(0) == 0 {
            return Err(super::failure(self.args, &child.wait_with_output().at("git")?));
        }
        let answer = read(header.trim_end().into(), &mut answers).at("git")?;
        *running = Some((child, answers));
        Ok(answer)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.running.get_mut().ok().and_then(Option::take) {
            _ = child.wait();
        }
    }
}

pub(crate) struct Objects {
    git: Git,
    reader: Server,
    tree_writer: Server,
    ref_writer: Server,
}

struct Object {
    id: String,
    /// `None` if it is over the size that was asked for.
    content: Option<Vec<u8>>,
}

impl Objects {
    pub fn new(git: Git) -> Self {
        let ref_writer = Server::new(&["update-ref", "-m", "ralph", "--no-deref", "--stdin"]);
        Self {
            git,
            reader: Server::new(&["cat-file", "--batch"]),
            tree_writer: Server::new(&["mktree", "-z", "--missing", "--batch"]),
            ref_writer,
        }
    }

    fn read(&self, name: &str, most: usize) -> Result<Option<Object>> {
        self.reader.ask(&self.git, format!("{}\n", name.replace('\n', " ")).as_bytes(), |header, answers| {
            let [id, _, size] = header.split(' ').collect::<Vec<_>>()[..] else { return Ok(None) };
            let Ok(size) = size.parse::<usize>() else { return Ok(None) };
            let mut content = vec![0; if size <= most { size } else { 0 }];
            answers.read_exact(&mut content)?;
            io::copy(&mut answers.take((size - content.len() + 1) as u64), &mut io::sink())?;
            Ok(Some(Object { id: id.into(), content: (size <= most).then_some(content) }))
        })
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
        let Some(name) = name else { return Ok(Tree::new()) };
        let object = self.read(&format!("{name}^{{tree}}"), usize::MAX)?.ok_or_else(|| missing(name))?;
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

    /// The names at the top of a tree.
    pub fn names(&self, tree: &str) -> Vec<String> {
        self.tree(self.resolve(tree).ok().flatten().as_deref())
            .unwrap_or_default()
            .keys()
            .map(|name| String::from_utf8_lossy(name).into())
            .collect()
    }

    /// The files that differ between two commits or trees.
    pub fn diff(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(vec![]);
        }
        let listing =
            self.git.run(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to])?;
        let fields: Vec<&str> = listing.split('\0').collect();
        let difference = |pair: &[&str]| {
            let [old_mode, new_mode, old, new, _] =
                pair[0].trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let blob =
                |mode: &str, id: &str| (mode != "000000").then(|| Blob { mode: mode.into(), id: id.into() });
            Some(Difference { path: pair[1].into(), before: blob(old_mode, old), after: blob(new_mode, new) })
        };
        Ok(fields.chunks_exact(2).filter_map(difference).collect())
    }

    /// Stores `text` as git would store a file at `path`, with its line-ending rules.
    pub fn store(&self, path: &str, text: &str) -> Result<Blob> {
        let id = self.git.feed(&["hash-object", "-w", "--stdin", "--path", path], text.as_bytes())?;
        Ok(Blob { mode: "100644".into(), id: String::from_utf8_lossy(&id).trim().into() })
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

    /// An unsigned commit, for Ralph's own bookkeeping.
    pub fn commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        self.git.run(&["commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree])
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
        let output = self.git.output(&args, &[])?;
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
