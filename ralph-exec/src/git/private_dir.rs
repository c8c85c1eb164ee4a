//! A git directory for confined commands to write.
//!
//! Whoever can write the real one can make any later git run a program, and whoever can read it
//! finds the addresses of the remotes, with their passwords. This one shares only the objects.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::CommitId;

use super::repo::Repo;
use super::worktree::Worktree;
use crate::error::{AtPath, Result};
use crate::os::files::{self, unless_missing};

/// The user's settings that git needs in order to read a worktree's files as they do.
const SETTINGS: &str = r"^(user\.(name|email)|init\.defaultbranch|filter\.lfs\.[a-z]+|core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode))$";

/// What all the private directories of a run have in common.
pub struct PrivateGit {
    /// For `~/.gitconfig`, so that a test can also commit to a repository of its own.
    pub users_settings: String,
    /// The branches and tags, from which some builds take their version.
    packed_refs: String,
    /// What must be readable.
    pub shared: Vec<PathBuf>,
}

impl PrivateGit {
    pub fn of(repo: &Repo) -> Result<Self> {
        let mut users_settings = String::new();
        let list = ["config", "-z", "--get-regexp", SETTINGS];
        for setting in repo.git.run_allowing_status_1(&list, &[])?.split('\0') {
            if let Some((key, value)) = setting.split_once('\n')
                && let Some((section, name)) = key.rsplit_once('.')
            {
                let value = serde_json::Value::from(value);
                users_settings += &format!("[{section}]\n{name} = {value}\n");
            }
        }
        let format = "--format=%(objectname) %(refname)";
        let refs = ["for-each-ref", format, "refs/heads", "refs/tags"];

        let objects = repo.common_dir.join("objects");
        let mut shared = vec![objects.clone(), repo.common_dir.join("lfs/objects")];
        if let Some(others) = files::read_text(&objects.join("info/alternates"))? {
            shared.extend(others.lines().map(|other| objects.join(other)));
        }
        Ok(Self {
            users_settings,
            packed_refs: String::from_utf8_lossy(&repo.git.bytes(&refs, &[])?).into(),
            shared,
        })
    }

    /// Makes a fresh one for `worktree`, in which `HEAD` is `head`, and gives its path.
    pub fn create(&self, repo: &Repo, worktree: &Worktree, head: &CommitId) -> Result<PathBuf> {
        let folder = worktree.private_git_dir();
        files::remove(&folder)?;
        for name in ["objects/info", "refs", "info"] {
            fs::create_dir_all(folder.join(name)).at(&folder)?;
        }
        let format = if head.len() == 64 { "sha256" } else { "sha1" };
        let mut config = format!(
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n\
             [submodule]\nactive = .\n"
        );
        if let Some(sparse) = &repo.sparse {
            config += &format!(
                "[core]\nsparseCheckout = true\nsparseCheckoutCone = {}\n",
                sparse.is_cone
            );
            fs::write(folder.join("info/sparse-checkout"), &sparse.patterns).at(&folder)?;
        }
        let objects = repo.common_dir.join("objects");
        for (name, text) in [
            ("HEAD", &format!("{head}\n")),
            ("config", &config),
            ("packed-refs", &self.packed_refs),
            (
                "objects/info/alternates",
                &format!("{}\n", objects.display()),
            ),
        ] {
            fs::write(folder.join(name), text).at(&folder)?;
        }
        let copy = |from: &Path, name| {
            unless_missing(fs::copy(from.join(name), folder.join(name))).at(&folder)
        };
        copy(&worktree.folder, "index")?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            copy(&repo.common_dir, name)?;
        }
        worktree.point_at(&folder)?;
        Ok(folder)
    }
}
