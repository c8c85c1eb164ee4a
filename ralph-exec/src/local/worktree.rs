//! One worktree: making it hold exactly a commit, whatever was done to it before.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::Duration;

use tokio::runtime::Handle;

use super::Local;
use super::pool::{Lease, Tidied};
use super::shell::Spare;
use crate::error::{At, Error, Result};
use crate::git::{Blob, Difference, Git};
use crate::process;
use crate::registry::entries;

/// Ignored paths that survive between tasks. Everything else goes, or code could pass on a file that is in no commit.
const CACHES: [&str; 5] = ["node_modules", ".venv", ".gradle", ".mypy_cache", ".ruff_cache"];
/// Git matches every file against every path that it is given, so many paths cost more than a full reset.
const MAX_ADVANCE: usize = 100;

pub struct Worktree<'a> {
    pub local: &'a Local,
    /// Ralph's own files about the worktree, out of the agent's reach.
    pub folder: PathBuf,
    pub root: PathBuf,
    pub project: PathBuf,
    /// Git on an index of Ralph's own, since an agent may do anything to the usual one.
    pub git: Git,
    git_dir: PathBuf,
}

impl<'a> Worktree<'a> {
    /// The worktree in a slot's folder, unless it is missing or no longer belongs to the repository.
    pub fn find(local: &'a Local, folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        let git_dir = PathBuf::from(fs::read_to_string(folder.join("git-dir")).ok()?);
        let root = root_in(local, &folder);
        let is_whole = root.is_dir()
            && git_dir.join("HEAD").is_file()
            && git_dir.join("ralph-slot").read_link().is_ok_and(|slot| slot == folder);
        let git = Git::new(&root)
            .with("GIT_DIR", &git_dir)
            .with("GIT_WORK_TREE", &root)
            .with("GIT_INDEX_FILE", folder.join("index"));
        is_whole.then(|| Self {
            local,
            project: root.join(&local.repo.prefix).components().collect(),
            folder,
            root,
            git,
            git_dir,
        })
    }

    /// A worktree in `folder` with the files of `commit`, and `head` as its `HEAD`.
    pub fn at(local: &'a Local, folder: &Path, commit: &str, head: &str) -> Result<Self> {
        if let Some(worktree) =
            Self::find(local, folder).filter(|worktree| worktree.reset(commit, head).is_ok())
        {
            return Ok(worktree);
        }
        let worktree = Self::create(local, folder, head)?;
        worktree.reset(commit, head)?;
        Ok(worktree)
    }

    fn create(local: &'a Local, folder: &Path, head: &str) -> Result<Self> {
        let _one_at_a_time = local.pool.creation.lock().unwrap_or_else(PoisonError::into_inner);
        remove(&local.repo.git, folder)?;
        let folder = fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).at(folder)?;
        let root = root_in(local, &folder);
        let add = || {
            local.repo.git.run(&[
                "worktree",
                "add",
                "-q",
                "-f",
                "-f",
                "--detach",
                "--no-checkout",
                &root.to_string_lossy(),
                head,
            ])
        };
        // Another run may be adding one in the same repository.
        add().or_else(|_| add())?;
        let git_dir = Git::new(&root).run(&["rev-parse", "--absolute-git-dir"])?;
        std::os::unix::fs::symlink(&folder, Path::new(&git_dir).join("ralph-slot")).at(&git_dir)?;
        fs::write(folder.join("git-dir"), &git_dir).at(&folder)?;
        Self::find(local, &folder).ok_or_else(|| {
            Error::unready(format!("the worktree in {} is not usable", folder.display()), "Run `ralph clean`")
        })
    }

    /// As [`at`](Self::at), for a leased slot.
    pub fn leased(local: &'a Local, lease: &mut Lease, commit: &str, head: &str) -> Result<Self> {
        let advanced = Self::tidied(local, lease)
            .filter(|(worktree, from)| worktree.advance(&from.commit, commit, head));
        advanced.map_or_else(|| Self::at(local, &lease.folder, commit, head), |(worktree, _)| Ok(worktree))
    }

    /// The slot's worktree and what it holds, if its last user tidied it.
    pub fn tidied(local: &'a Local, lease: &mut Lease) -> Option<(Self, Tidied)> {
        let tidied = lease.tidied()?;
        Some((Self::find(local, &lease.folder)?, tidied))
    }

    pub fn reset(&self, commit: &str, head: &str) -> Result<()> {
        self.scrub(commit)()?;
        self.complete(head)
    }

    /// Starts making the files exactly those of `commit`. That looks at every file, so nobody should have to wait for it.
    pub fn tidy(
        &self,
        lease: &mut Lease,
        commit: &str,
        spare: impl FnOnce() -> Option<Spare> + Send + 'static,
    ) {
        let (scrub, commit) = (self.scrub(commit), commit.to_owned());
        lease.tidying =
            Some(std::thread::spawn(move || scrub().ok().map(|()| Tidied { commit, spare: spare() })));
    }

    /// Spares the ignored files that are here now, just after the set-up command, from later cleaning.
    pub fn keep_what_is_installed(&self) -> Result<()> {
        let ignored = self.git.run(&["ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory"])?;
        let pattern =
            |path: &str| format!("/{}\n", ralph_core::regex!(r"[*?\[\\]").replace_all(path, r"\$0"));
        let patterns: String = ignored
            .split_terminator('\0')
            .filter(|path| !path.contains("__pycache__"))
            .map(pattern)
            .collect();
        fs::write(self.folder.join("installed"), patterns).at(&self.folder)
    }

    fn scrub(&self, commit: &str) -> impl FnOnce() -> Result<()> + use<> {
        self.unlock();
        let (git, commit) = (self.git.clone(), commit.to_owned());
        let target = format!("/{}target", self.local.repo.prefix);
        let installed: Vec<String> = fs::read_to_string(self.folder.join("installed"))
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect();
        let kept = [&CACHES.map(String::from)[..], &[target], &self.local.options.keep, &installed].concat();
        move || {
            git.run(&["read-tree", "-u", "--reset", &commit])?;
            let clean: Vec<_> = ["clean", "-ffdxq"]
                .into_iter()
                .chain(kept.iter().flat_map(|pattern| ["-e", pattern]))
                .collect();
            git.run(&clean).map(drop)
        }
    }

    /// Takes a tidied worktree to another commit by touching only the files that differ.
    /// Fails if they are many, or change how files are checked out.
    pub fn advance(&self, from: &str, to: &str, head: &str) -> bool {
        let Ok(changes) = self.local.repo.objects.diff(from, to) else { return false };
        let is_plain = |change: &Difference| {
            !change.path.ends_with(".gitattributes")
                && ![&change.before, &change.after].into_iter().flatten().any(Blob::is_submodule)
        };
        let paths: String = changes.iter().map(|change| format!("{}\0", change.path)).collect();
        let restore = [
            "--literal-pathspecs",
            "restore",
            "--source",
            to,
            "-SW",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let is_small = changes.len() <= MAX_ADVANCE && changes.iter().all(is_plain);
        let check_out = || {
            let restoring = self.git.start(&restore)?;
            // This fits in the time that git takes to start.
            let pointed = self.point_head(head);
            restoring.feed(paths.as_bytes()).and(pointed)
        };
        is_small && (changes.is_empty() || check_out().is_ok()) && self.complete(head).is_ok()
    }

    /// Adds what a commit does not hold.
    fn complete(&self, head: &str) -> Result<()> {
        self.restore_git(head)?;
        fs::create_dir_all(&self.project).at(&self.project)?;
        self.update_submodules()?;
        self.local.options.copy.iter().try_for_each(|path| self.copy_in(path))
    }

    /// Removes what a killed git, or a half-done merge or rebase, left behind.
    pub fn unlock(&self) {
        for path in [self.folder.join("index.lock")].into_iter().chain(entries(&self.git_dir)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".lock")
                || name.ends_with("_HEAD")
                || name.starts_with("rebase-")
                || name == "sequencer"
            {
                _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            }
        }
    }

    /// Makes git, as commands in the worktree see it, show the files as changes on top of `head`.
    pub fn restore_git(&self, head: &str) -> Result<()> {
        let (link, pointer) = (self.root.join(".git"), format!("gitdir: {}\n", self.git_dir.display()));
        if !link.symlink_metadata().is_ok_and(|link| link.is_file())
            || fs::read_to_string(&link).ok().as_ref() != Some(&pointer)
        {
            _ = fs::remove_file(&link).or_else(|_| fs::remove_dir_all(&link));
            fs::write(&link, pointer).at(&link)?;
        }
        let index = self.git_dir.join("index");
        _ = fs::remove_file(&index);
        fs::copy(self.folder.join("index"), &index).at(&index)?;
        self.point_head(head)
    }

    fn point_head(&self, head: &str) -> Result<()> {
        if fs::read_to_string(self.git_dir.join("HEAD")).is_ok_and(|now| now.trim_end() == head) {
            return Ok(());
        }
        let name = format!("worktrees/{}/HEAD", self.git_dir.file_name().unwrap_or_default().display());
        self.local.repo.objects.set_ref(&name, head, None)
    }

    fn update_submodules(&self) -> Result<()> {
        if !self.root.join(".gitmodules").is_file() {
            return Ok(());
        }
        // The user's own clones are used where they exist, so that no network or login is needed.
        let names = self
            .git
            .ask(&["config", "-f", ".gitmodules", "--name-only", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
        let local_url = |key: &str| {
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            let clone =
                Some(self.local.repo.common.join("modules").join(name)).filter(|clone| clone.is_dir())?;
            Some(format!("submodule.{name}.url={}", clone.display()))
        };
        let mut settings: Vec<String> = names.lines().filter_map(local_url).collect();
        settings.extend((!settings.is_empty()).then(|| "protocol.file.allow=always".into()));
        let mut args: Vec<&str> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        args.extend(["submodule", "update", "--init", "--recursive", "--force", "--checkout"]);
        let updated = Handle::current().block_on(process::capture(
            Git::new(&self.root).command(&args),
            None,
            Duration::from_mins(30),
        ))?;
        if updated.succeeded() {
            Ok(())
        } else {
            Err(Error::Git { command: "submodule update".into(), message: updated.complaint() })
        }
    }

    fn copy_in(&self, path: &str) -> Result<()> {
        let (from, to) = (self.local.repo.project().join(path), self.project.join(path));
        // A committed link must not carry the copy, and its secrets, out of the worktree.
        for link in to.ancestors().take_while(|part| *part != self.root).filter(|part| part.is_symlink()) {
            fs::remove_file(link).at(link)?;
        }
        to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(&from, &to)).map(drop).at(&from)
    }
}

/// Named as the user's checkout is, since some tools take a project's name from its folder.
fn root_in(local: &Local, folder: &Path) -> PathBuf {
    folder.join("tree").join(local.repo.root.file_name().unwrap_or("project".as_ref()))
}

/// Removes a slot's folder, and the repository's record of its worktree.
pub fn remove(git: &Git, folder: &Path) -> Result<()> {
    let roots = entries(&folder.join("tree"));
    if folder.exists() && fs::remove_dir_all(folder).is_err() {
        // Tools leave read-only folders, as Go does in its caches.
        _ = std::process::Command::new("chmod").args(["-R", "u+rwx"]).arg(folder).output();
        fs::remove_dir_all(folder).at(folder)?;
    }
    roots.iter().for_each(|root| drop(git.ask(&["worktree", "remove", "-f", "-f", &root.to_string_lossy()])));
    Ok(())
}
