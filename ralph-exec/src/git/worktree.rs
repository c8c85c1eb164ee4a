//! One worktree: making it hold exactly a commit, whatever was done to it before.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::CommitId;

use super::command::Git;
use super::repo::Repo;
use super::submodules;
use crate::error::{AtPath, BestEffort, Error, Result};
use crate::os::files::{self, entries, name_of, unless_missing};

/// Git compares each named path with every file, so for more than this it is quicker to name none.
const MAX_NAMED_PATHS: usize = 100;

pub struct Worktree<'a> {
    repo: &'a Repo,
    /// Holds the worktree, and beside it files about it that are out of an agent's reach.
    pub folder: PathBuf,
    /// The top of the checked-out files.
    pub root: PathBuf,
    pub project: PathBuf,
    /// Git on an index of Ralph's own, since an agent may do anything to the usual one.
    pub git: Git,
    /// The real one, which no confined command may write.
    pub git_dir: PathBuf,
}

impl<'a> Worktree<'a> {
    /// The worktree in `folder`, unless there is none or it no longer belongs to the repository.
    pub fn find(repo: &'a Repo, folder: &Path) -> Result<Option<Self>> {
        let Some(folder) = unless_missing(folder.canonicalize()).at(folder)? else {
            return Ok(None);
        };
        let Some(git_dir) = files::read_text(&folder.join("git-dir"))? else {
            return Ok(None);
        };
        let git_dir = PathBuf::from(git_dir);
        let root = root_in(repo, &folder);
        // Git may have pruned the directory, and given its name to another worktree since.
        let owner = git_dir.join("ralph-slot").read_link();
        let is_ours = owner.is_ok_and(|owner| owner == folder);
        if !is_ours || !root.is_dir() || !git_dir.join("HEAD").is_file() {
            return Ok(None);
        }
        let mut git = Git::new(&root)
            .with_variable("GIT_DIR", &git_dir)
            .with_variable("GIT_WORK_TREE", &root)
            .with_variable("GIT_INDEX_FILE", folder.join("index"));
        if let Some(sparse) = &repo.sparse {
            git = git
                .with_setting("core.sparseCheckout=true")
                .with_setting(format!("core.sparseCheckoutCone={}", sparse.is_cone))
                .with_setting("index.sparse=false");
        }
        Ok(Some(Self {
            repo,
            project: repo.project_dir_in(&root),
            folder,
            root,
            git,
            git_dir,
        }))
    }

    /// A worktree with no files yet, in place of whatever `folder` held.
    pub fn create(repo: &'a Repo, folder: &Path, head: &CommitId) -> Result<Self> {
        remove_worktree(&repo.git, folder)?;
        fs::create_dir_all(folder).at(folder)?;
        let folder = folder.canonicalize().at(folder)?;
        let root = root_in(repo, &folder);
        let add = [
            "worktree",
            "add",
            "-q",
            "-f",
            "-f",
            "--detach",
            "--no-checkout",
            &root.to_string_lossy(),
            head,
        ];
        if let Err(error) = repo.git.run(&add) {
            tracing::debug!(%error, "trying again, as another run may be adding a worktree too");
            repo.git.run(&add)?;
        }
        let git_dir = Git::new(&root).run(&["rev-parse", "--absolute-git-dir"])?;
        let owner = Path::new(&git_dir).join("ralph-slot");
        std::os::unix::fs::symlink(&folder, owner).at(&git_dir)?;
        fs::write(folder.join("git-dir"), &git_dir).at(&folder)?;
        Self::find(repo, &folder)?.ok_or(Error::WorktreeUnusable(folder))
    }

    /// Makes the files exactly those of `commit`, apart from ignored ones that match `kept`.
    /// Commands in the worktree see them as changes on top of `head`.
    pub fn reset(&self, commit: &CommitId, head: &CommitId, kept: &[String]) -> Result<()> {
        self.unlock()?;
        self.follow_checkout()?;
        self.check_out(commit)?;
        let mut clean = vec!["clean", "-ffdxq"];
        for pattern in kept {
            clean.extend(["-e", pattern]);
        }
        self.git.run(&clean)?;
        self.restore_git_state(head)?;
        fs::create_dir_all(&self.project).at(&self.project)?;
        submodules::update(&self.git, &self.root, &self.git_dir, &self.repo.root)
    }

    /// Makes the index and the tracked files those of `commit`.
    ///
    /// Every file is looked at. A watch on the folders would be quicker, but it misses what is
    /// written through a hard link.
    fn check_out(&self, commit: &CommitId) -> Result<()> {
        let differing = [
            "diff-index",
            "--name-only",
            "--ignore-submodules=dirty",
            "-z",
            commit,
            "--",
        ];
        let paths = self.git.bytes(&differing, &[])?;
        let count = paths.iter().filter(|byte| **byte == 0).count();
        if count > MAX_NAMED_PATHS || self.repo.sparse.is_some() {
            let on_all_cores = self.git.clone().with_setting("checkout.workers=0");
            on_all_cores.run(&["read-tree", "-u", "--reset", commit])?;
        } else if count > 0 {
            let restore = [
                "--literal-pathspecs",
                "restore",
                "--staged",
                "--worktree",
                "--source",
                commit,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            self.git.bytes(&restore, &paths)?;
        }
        Ok(())
    }

    /// Takes over what git keeps for each worktree apart, and a new one would lack.
    fn follow_checkout(&self) -> Result<()> {
        if let Some(sparse) = &self.repo.sparse {
            let file = files::clear_place(&self.git_dir, "info/sparse-checkout".as_ref())?;
            fs::write(&file, &sparse.patterns).at(&file)?;
        }
        let (keys, link) = (
            self.repo.common_dir.join("git-crypt"),
            self.git_dir.join("git-crypt"),
        );
        if keys.is_dir() && !link.exists() {
            files::remove(&link)?;
            std::os::unix::fs::symlink(keys, &link).at(&link)?;
        }
        Ok(())
    }

    /// The commit that commands in the worktree see as `HEAD`.
    pub fn head(&self) -> Result<CommitId> {
        Ok(self.git.run(&["rev-parse", "--verify", "HEAD"])?.into())
    }

    /// Removes what a killed git, or a half-done merge or rebase, left behind.
    pub fn unlock(&self) -> Result<()> {
        files::remove(&self.folder.join("index.lock"))?;
        for path in entries(&self.git_dir)? {
            let name = name_of(&path);
            if name.ends_with(".lock")
                || name.ends_with("_HEAD")
                || name.starts_with("rebase-")
                || name == "sequencer"
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// See [`PrivateGit`](super::PrivateGit).
    pub fn private_git_dir(&self) -> PathBuf {
        self.folder.join("git")
    }

    /// Makes git use this directory when it is started in the worktree.
    pub fn point_at(&self, git_dir: &Path) -> Result<()> {
        let link = self.root.join(".git");
        let pointer = format!("gitdir: {}\n", git_dir.display());
        let is_plain_file = link.symlink_metadata().is_ok_and(|link| link.is_file());
        if !is_plain_file || !fs::read_to_string(&link).is_ok_and(|text| text == pointer) {
            files::remove(&link)?;
            fs::write(&link, pointer).at(&link)?;
        }
        Ok(())
    }

    /// Undoes whatever was done to the worktree's `.git`, index and `HEAD`.
    pub fn restore_git_state(&self, head: &CommitId) -> Result<()> {
        self.point_at(&self.git_dir)?;
        let index = self.git_dir.join("index");
        files::remove(&index)?;
        fs::copy(self.folder.join("index"), &index).at(&index)?;

        self.detach_head_at(head)
    }

    fn detach_head_at(&self, commit: &CommitId) -> Result<()> {
        let head = self.git_dir.join("HEAD");
        if files::read_text(&head)?.is_some_and(|present| *commit == present.trim_end()) {
            return Ok(());
        }
        if self.repo.common_dir.join("reftable").is_dir() {
            self.git
                .run(&["update-ref", "--no-deref", "HEAD", commit])?;
            return Ok(());
        }
        // Otherwise `HEAD` is a plain file, which is replaced as git would replace it.
        let lock = self.git_dir.join("HEAD.lock");
        fs::write(&lock, format!("{commit}\n")).at(&lock)?;
        fs::rename(&lock, &head).at(&head)
    }
}

/// Named as the user's checkout is, since some tools take a project's name from its folder.
fn root_in(repo: &Repo, folder: &Path) -> PathBuf {
    let name = repo.root.file_name().unwrap_or("project".as_ref());
    folder.join("tree").join(name)
}

/// Gives the worktree in `old` its place and its links in a repository that has been moved.
pub fn move_worktree(repo: &Repo, old: &Path, new: &Path) -> Result<()> {
    files::remove(new)?;
    fs::create_dir_all(new).at(new)?;
    fs::rename(old, new).at(old)?;
    let folder = new.canonicalize().at(new)?;
    let root = root_in(repo, &folder);
    let old_root = roots_in(&folder)?.pop();
    let (Some(old_root), Some(old_git_dir)) =
        (old_root, files::read_text(&folder.join("git-dir"))?)
    else {
        return Ok(());
    };
    fs::rename(&old_root, &root).at(&old_root)?;

    let records = repo.common_dir.join("worktrees");
    let git_dir = records.join(name_of(Path::new(&old_git_dir)));
    let owner = git_dir.join("ralph-slot");
    fs::create_dir_all(&git_dir).at(&git_dir)?;
    files::remove(&owner)?;
    std::os::unix::fs::symlink(&folder, &owner).at(&owner)?;
    for (file, text) in [
        (folder.join("git-dir"), git_dir.display().to_string()),
        (
            root.join(".git"),
            format!("gitdir: {}\n", git_dir.display()),
        ),
        (git_dir.join("gitdir"), format!("{}/.git\n", root.display())),
        (git_dir.join("commondir"), "../..\n".into()),
    ] {
        files::remove(&file)?;
        fs::write(&file, text).at(&file)?;
    }
    // What was installed names the old path.
    files::remove(&folder.join("set-up"))
}

/// Removes a worktree's folder, and the repository's record of it.
pub fn remove_worktree(git: &Git, folder: &Path) -> Result<()> {
    let roots = roots_in(folder)?;
    files::remove(folder)?;
    for root in roots {
        // Git may have pruned its record already.
        git.run(&["worktree", "remove", "-f", "-f", &root.to_string_lossy()])
            .or_warn("remove git's record of a worktree");
    }
    Ok(())
}

/// The worktree in `folder`, if there is one, without the links beside it.
fn roots_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut roots = entries(&folder.join("tree"))?;
    roots.retain(|root| !root.is_symlink());
    Ok(roots)
}
