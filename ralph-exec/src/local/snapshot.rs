//! Saving an agent's files as a commit. Its own commits, index and branches are ignored.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_core::{files, regex};
use serde::{Deserialize, Serialize};

use super::Local;
use super::worktree::Worktree;
use crate::error::{At, Result};
use crate::git::Started;
use crate::machine::Commit;
use crate::registry::read_json;

const MAX_FILE_BYTES: u64 = 10 << 20;

/// Kept beside a worktree while an agent is in it, so that the work can be saved after a crash.
#[derive(Serialize, Deserialize)]
pub struct Occupant {
    pub job: u64,
    pub base: Commit,
    /// Commits that the files may equal, which are then used instead of a new one.
    pub known: Vec<Commit>,
    /// Paths in the project that the task names, and which may therefore look like secrets.
    pub named: Vec<String>,
}

pub struct Snapshot {
    pub commit: Commit,
    pub is_new: bool,
    pub left_out: Vec<String>,
}

/// The git commands of a snapshot, started ahead so that they are ready the moment an agent ends.
pub struct Camera {
    list: Started,
    update: Started,
    write: Started,
}

impl Local {
    pub(super) fn save_interrupted(&self, folder: &Path) -> Result<Option<String>> {
        let Some(occupant) = read_json::<Occupant>(&folder.join("occupant")) else { return Ok(None) };
        let Some(worktree) = Worktree::find(self, folder) else { return Ok(None) };
        Ok(worktree.vacate(&occupant, worktree.camera()?)?.is_new.then(|| self.run.saved_work(occupant.job)))
    }
}

impl Worktree<'_> {
    pub fn occupy(&self, occupant: &Occupant) -> Result<()> {
        fs::write(self.folder.join("occupant"), serde_json::to_vec(occupant).at(&self.folder)?)
            .at(&self.folder)
    }

    pub fn camera(&self) -> Result<Camera> {
        self.unlock();
        let update = self.git.start(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])?;
        Ok(Camera { list: self.lister()?, update, write: self.git.hold(&["write-tree"])? })
    }

    /// Saves the work under a ref. Only then may the worktree be reset.
    pub fn vacate(&self, occupant: &Occupant, camera: Camera) -> Result<Snapshot> {
        let snapshot = self.snapshot(occupant, camera)?;
        if snapshot.commit != occupant.base {
            self.local.repo.objects.set_ref(
                &self.local.run.saved_work(occupant.job),
                &snapshot.commit,
                None,
            )?;
        }
        fs::remove_file(self.folder.join("occupant")).at(&self.folder)?;
        self.unlock();
        self.restore_git(&occupant.base)?;
        Ok(snapshot)
    }

    pub fn snapshot(&self, occupant: &Occupant, Camera { list, update, write }: Camera) -> Result<Snapshot> {
        let objects = &self.local.repo.objects;
        let listing = self.changed_files(list)?;
        let entries: Vec<(bool, &[u8])> = listing
            .split(|byte| *byte == 0)
            .filter_map(|entry| Some((*entry.first()? == b'?', entry.get(2..)?)))
            .collect();
        let caches: Vec<&[u8]> = entries
            .iter()
            .filter_map(|(_, path)| path.strip_suffix(b"CACHEDIR.TAG").filter(|folder| !folder.is_empty()))
            .collect();
        let (mut paths, mut left_out) = (vec![], vec![]);
        for (is_new, path) in entries {
            let name = self.local.repo.to_project(&String::from_utf8_lossy(path));
            let file = self.root.join(OsStr::from_bytes(path));
            if is_new && (caches.iter().any(|cache| path.starts_with(cache)) || self.is_litter(&name, &file))
            {
                continue;
            }
            if is_new && self.must_not_land(&name, &file, occupant) {
                left_out.push(name);
            } else {
                paths.extend([path, b"\0"].concat());
            }
        }
        update.feed(&paths)?;
        let tree = String::from_utf8_lossy(&write.feed(&[])?).trim().to_owned();
        let known = occupant.known.iter().find(|commit| objects.tree_of(commit).is_ok_and(|own| own == tree));
        let commit = known.cloned().map_or_else(
            || objects.commit(&tree, &[&occupant.base], &format!("Work of job {}", occupant.job)),
            Ok,
        )?;
        Ok(Snapshot { commit, is_new: known.is_none(), left_out })
    }

    /// Lists each changed or new file, after a letter that is `?` for a new one.
    fn lister(&self) -> Result<Started> {
        let generated = [
            "node_modules",
            "__pycache__",
            ".pytest_cache",
            "*.egg-info",
            ".venv",
            ".DS_Store",
            "*.snap.new",
            ".cc-writes",
        ];
        let target = format!("/{}target/", self.local.repo.prefix);
        let kept = generated
            .into_iter()
            .chain([target.as_str()])
            .chain(self.local.options.keep.iter().map(String::as_str));
        let args: Vec<&str> = ["ls-files", "-z", "-t", "-m", "-o", "--exclude-standard"]
            .into_iter()
            .chain(kept.flat_map(|pattern| ["-x", pattern]))
            .collect();
        self.git.hold(&args)
    }

    /// The listing, with deletions first.
    fn changed_files(&self, mut list: Started) -> Result<Vec<u8>> {
        loop {
            let listing = list.feed(&[])?;
            let mut entries: Vec<&[u8]> = listing.split(|byte| *byte == 0).collect();
            // A new folder with a repository of its own is listed as one entry, and its files would be lost.
            let nested = entries
                .iter()
                .filter(|entry| entry.ends_with(b"/"))
                .map(|entry| self.root.join(OsStr::from_bytes(&entry[2..])).join(".git"));
            let nested: Vec<_> = nested.collect();
            if nested.is_empty() {
                entries.sort_by_key(|entry| entry.starts_with(b"?"));
                return Ok(entries.join(&0));
            }
            nested
                .iter()
                .try_for_each(|path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).at(path))?;
            list = self.lister()?;
        }
    }

    /// What Ralph copied in, and the empty stand-ins that claude's sandbox leaves when it is killed.
    fn is_litter(&self, name: &str, file: &Path) -> bool {
        let stand_in = regex!(
            r"(^|/)\.(bash_profile|bashrc|gitconfig|gitmodules|idea|mcp\.json|profile|ripgreprc|vscode|zprofile|zshrc|claude/.*)$"
        );
        self.local.options.copy.iter().any(|copied| copied.trim_start_matches("./") == name)
            || (name.contains('.')
                && file.symlink_metadata().is_ok_and(|file| file.len() == 0)
                && stand_in.is_match(name))
    }

    fn must_not_land(&self, name: &str, file: &Path, occupant: &Occupant) -> bool {
        let Some(size) = file.symlink_metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
        else {
            return false;
        };
        let looks_secret = || {
            (files::has_secret_name(name) && !self.local.tests.contains(name))
                || fs::read(file).is_ok_and(|bytes| files::holds_secret(&String::from_utf8_lossy(&bytes)))
        };
        // A task may need a key as a fixture, and then says so.
        size > MAX_FILE_BYTES
            || (looks_secret()
                && !(self.local.tests.contains(name) && occupant.named.iter().any(|named| named == name)))
    }
}
