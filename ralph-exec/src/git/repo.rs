//! A repository, its refs, and the project within it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ralph_core::{CommitId, ProjectFolder, RepoPath};

use super::command::Git;
use super::hook::MessageHook;
use super::objects::Objects;
use crate::error::{AtPath, Error, Result};
use crate::os::files;

const OLDEST_GIT: [u32; 2] = [2, 38];

pub struct Repo {
    /// The top of the user's checkout.
    pub root: PathBuf,
    /// The git directory that all worktrees share.
    pub common_dir: PathBuf,
    pub project: ProjectFolder,
    pub git: Git,
    pub objects: Objects,
    /// Set if the user has checked out only a part of it.
    pub sparse: Option<Sparse>,
    message_hook: OnceLock<Option<MessageHook>>,
}

/// Which part of a repository is checked out.
pub struct Sparse {
    /// The text of `info/sparse-checkout`.
    pub patterns: String,
    pub is_cone: bool,
}

impl Sparse {
    fn of(root: &Path, git_dir: &Path) -> Result<Option<Self>> {
        let Some(patterns) = files::read_text(&git_dir.join("info/sparse-checkout"))? else {
            return Ok(None);
        };
        let is_on = |name| {
            let setting = Git::as_user(root).ask(&["config", "--type=bool", name])?;
            Ok::<_, Error>(setting.as_deref() == Some("true"))
        };
        let is_cone = is_on("core.sparseCheckoutCone")?;
        Ok(is_on("core.sparseCheckout")?.then_some(Self { patterns, is_cone }))
    }
}

/// A branch that exists.
pub struct Branch {
    pub tip: CommitId,
    /// The worktree that has it checked out, if one has.
    pub checkout: Option<PathBuf>,
}

impl Repo {
    /// The repository that the folder `project` is in.
    pub fn open(project: &Path) -> Result<Self> {
        let git = Git::new(project);
        require_recent_git(&git)?;
        let args = [
            "rev-parse",
            "--path-format=absolute",
            "--show-object-format",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
            "--show-prefix",
        ];
        let places = git.run(&args).map_err(|error| match error {
            Error::Git { message, .. } if message.contains("not a git repository") => {
                Error::NotARepository(project.into())
            }
            other => other,
        })?;
        let (format, root, common_dir, git_dir, prefix) = match places.lines().collect::<Vec<_>>()[..]
        {
            [format, root, common_dir, git_dir] => (format, root, common_dir, git_dir, ""),
            [format, root, common_dir, git_dir, prefix] => {
                (format, root, common_dir, git_dir, prefix)
            }
            _ => {
                return Err(Error::Git {
                    command: "rev-parse".into(),
                    message: format!("a path has a line break in it: {places:?}"),
                });
            }
        };
        let git = Git::new(root);
        let common_dir = Path::new(common_dir).canonicalize().at(common_dir)?;
        Ok(Self {
            root: root.into(),
            project: ProjectFolder::new(prefix),
            objects: Objects::open(git.clone(), &common_dir, format)?,
            sparse: Sparse::of(root.as_ref(), git_dir.as_ref())?,
            message_hook: OnceLock::new(),
            common_dir,
            git,
        })
    }

    /// The project's folder in the user's checkout.
    pub fn project_dir(&self) -> PathBuf {
        self.project_dir_in(&self.root)
    }

    /// The project's folder in the checkout whose top is `root`.
    pub fn project_dir_in(&self, root: &Path) -> PathBuf {
        // Going through the components drops the prefix's last slash.
        root.join(self.project.prefix()).components().collect()
    }

    /// The commit that a revision names, if there is one.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let name = format!("{revision}^{{commit}}");
        let found = self.git.ask(&["rev-parse", "--verify", "-q", &name])?;
        Ok(found.map(CommitId::from))
    }

    /// The commit that the user has checked out, unless there is none yet.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.resolve("HEAD")
    }

    /// The branch that the user has checked out, unless `HEAD` is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.ask(&["symbolic-ref", "-q", "HEAD"])?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").into()))
    }

    /// Whether `later` is `earlier`, or comes after it. A commit that is gone is nobody's ancestor.
    pub fn is_ancestor(&self, earlier: &CommitId, later: &CommitId) -> Result<bool> {
        let args = ["merge-base", "--is-ancestor", earlier, later];
        Ok(self.git.ask(&args)?.is_some())
    }

    /// The commit need not be in this repository at all.
    pub fn head_holds(&self, commit: &CommitId) -> Result<bool> {
        match (self.resolve(commit)?, self.head()?) {
            (Some(commit), Some(head)) => self.is_ancestor(&commit, &head),
            _ => Ok(false),
        }
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        let found = self.git.ask(&["merge-base", one, other])?;
        Ok(found.map(CommitId::from))
    }

    pub fn branch(&self, name: &str) -> Result<Option<Branch>> {
        let name = format!("refs/heads/{name}");
        let format = "--format=%(refname) %(objectname) %(worktreepath)";
        let listing = self.git.run(&["for-each-ref", format, &name])?;
        // The name is taken as a prefix too, so other branches may be listed.
        let own_start = format!("{name} ");
        let found = listing
            .lines()
            .find_map(|line| line.strip_prefix(&own_start)?.split_once(' '));
        Ok(found.map(|(tip, checkout)| Branch {
            tip: tip.into(),
            checkout: (!checkout.is_empty()).then(|| checkout.into()),
        }))
    }

    /// The branches that have `commit` in their history.
    pub fn branches_with(&self, commit: &CommitId) -> Result<Vec<String>> {
        let format = "--format=%(refname:lstrip=2)";
        let args = ["for-each-ref", format, "--contains", commit, "refs/heads"];
        Ok(self.git.run(&args)?.lines().map(String::from).collect())
    }

    /// Whether any file of `commit` holds this text, which is one line.
    pub fn holds_text(&self, commit: &CommitId, text: &str) -> Result<bool> {
        // It may be a secret, so it is kept out of the list of processes.
        let args = ["grep", "-l", "-F", "-f", "-", commit];
        let files = self.git.run_allowing_status_1(&args, text.as_bytes())?;
        Ok(!files.is_empty())
    }

    /// Points a ref at `commit`; with `expected`, only if that is where it points now.
    pub fn set_ref(
        &self,
        name: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        let mut args = vec!["update-ref", "-m", "ralph", "--no-deref", name, commit];
        args.extend(expected.map(CommitId::as_str));
        self.git.run(&args)?;
        Ok(())
    }

    /// The path within the repository for each real path, unless it lies outside or git ignores it.
    pub fn paths_of(
        &self,
        files: impl Iterator<Item = Option<PathBuf>>,
    ) -> Result<Vec<Option<RepoPath>>> {
        let mut paths: Vec<Option<RepoPath>> = files.map(|file| self.path_of(&file?)).collect();
        let request: String = paths
            .iter()
            .flatten()
            .map(|path| format!("{path}\0"))
            .collect();
        let args = ["check-ignore", "-z", "--stdin"];
        let ignored = match self.git.run_allowing_status_1(&args, request.as_bytes()) {
            Ok(ignored) => ignored,
            // It refuses a path within a submodule, which is then taken as any other.
            Err(error @ Error::Git { .. }) => {
                tracing::warn!(%error, "taking no file of the plan as ignored");
                String::new()
            }
            Err(error) => return Err(error),
        };
        let ignored: HashSet<&str> = ignored.split('\0').collect();
        for path in &mut paths {
            path.take_if(|path| ignored.contains(path.as_str()));
        }
        Ok(paths)
    }

    fn path_of(&self, file: &Path) -> Option<RepoPath> {
        let path = file.strip_prefix(&self.root).ok()?.to_str()?;
        (!path.starts_with(".git/")).then(|| path.into())
    }

    /// Whether git is changing the files of the user's checkout at this moment.
    pub fn is_busy(&self) -> Result<bool> {
        let lock = self.git.run(&["rev-parse", "--git-path", "index.lock"])?;
        Ok(self.root.join(lock).exists())
    }

    /// `message` as the user's `commit-msg` hook leaves it. The first call decides which hook that is.
    pub fn past_message_hook(&self, message: &str) -> Result<String> {
        let hook = match self.message_hook.get() {
            Some(hook) => hook,
            None => {
                let found = MessageHook::find(&self.root)?;
                self.message_hook.get_or_init(|| found)
            }
        };
        match hook {
            Some(hook) => hook.apply(&self.signed_off(message)?),
            None => Ok(message.into()),
        }
    }

    /// With a `Signed-off-by`, if the user's settings ask for one. A hook may insist on it.
    fn signed_off(&self, message: &str) -> Result<String> {
        if self
            .git
            .ask(&["config", "--type=bool", "format.signOff"])?
            .as_deref()
            != Some("true")
        {
            return Ok(message.into());
        }
        let identity = self.git.run(&["var", "GIT_COMMITTER_IDENT"])?;
        let name_and_address = identity.split_inclusive('>').next().unwrap_or(&identity);
        let trailer = format!("--trailer=Signed-off-by: {name_and_address}");
        let add = ["interpret-trailers", "--no-divider", &trailer];
        self.git
            .run_with_input(&add, format!("{message}\n").as_bytes())
    }

    pub fn wants_signing(&self) -> Result<bool> {
        let setting = self.git.ask(&["config", "--type=bool", "commit.gpgsign"])?;
        Ok(setting.as_deref() == Some("true"))
    }
}

fn require_recent_git(git: &Git) -> Result<()> {
    let version = git.run(&["--version"]).map_err(|_| Error::GitMissing)?;
    let numbers: Vec<u32> = version
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok())
        .collect();
    if numbers.len() >= OLDEST_GIT.len() && numbers[..] < OLDEST_GIT[..] {
        return Err(Error::GitTooOld { version });
    }
    Ok(())
}
