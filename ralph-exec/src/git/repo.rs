//! The user's repository, and the project within it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::runtime::Handle;

use super::{Git, Objects};
use crate::error::{At, Error, Result};
use crate::machine::Commit;
use crate::process;

const OLDEST_GIT: (u32, u32) = (2, 38);
const SIGNING_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Repo {
    /// The top of the user's checkout.
    pub root: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    /// The project's folder within the repository: empty, or ending in a slash.
    pub prefix: String,
    pub git: Git,
    pub objects: Objects,
}

impl Repo {
    pub fn open(project: &Path) -> Result<Self> {
        let git = Git::new(project);
        let version = git
            .run(&["--version"])
            .map_err(|_| Error::unready("git is not on PATH", "Install git 2.38 or later"))?;
        let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.parse().ok()).collect();
        if numbers.len() > 1 && (numbers[0], numbers[1]) < OLDEST_GIT {
            return Err(Error::unready(format!("{version} is too old"), "Install git 2.38 or later"));
        }
        let places = git
            .run(&[
                "rev-parse",
                "--path-format=absolute",
                "--show-toplevel",
                "--git-common-dir",
                "--show-prefix",
            ])
            .map_err(|error| match error {
                Error::Git { message, .. } if message.contains("not a git repository") => Error::unready(
                    format!("{} is not in a git repository", project.display()),
                    "Run `git init` there",
                ),
                other => other,
            })?;
        let mut places = places.lines();
        let mut next = || places.next().unwrap_or_default();
        let (root, common, prefix) = (PathBuf::from(next()), PathBuf::from(next()), next().to_owned());
        let git = Git::new(&root);
        Ok(Self {
            common: common.canonicalize().at(&common)?,
            prefix,
            objects: Objects::new(git.clone(), common.join("objects")),
            git,
            root,
        })
    }

    pub fn project(&self) -> PathBuf {
        self.root.join(&self.prefix).components().collect()
    }

    /// The commit that the user has checked out, unless there is none yet.
    pub fn head(&self) -> Option<Commit> {
        self.git.ask(&["rev-parse", "--verify", "-q", "HEAD^{commit}"])
    }

    pub fn current_branch(&self) -> Option<String> {
        Some(self.git.ask(&["symbolic-ref", "-q", "HEAD"])?.trim_start_matches("refs/heads/").into())
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        self.git.ask(&["merge-base", "--is-ancestor", earlier, later]).is_some()
    }

    /// Where a branch points, and the worktree that has it checked out.
    pub fn branch(&self, name: &str) -> Result<Option<(Commit, Option<PathBuf>)>> {
        let name = format!("refs/heads/{name}");
        // Git is asked only if some worktree's `HEAD` may name the branch. With reftable, all name `.invalid`.
        let heads =
            crate::registry::entries(&self.common.join("worktrees")).into_iter().chain([self.common.clone()]);
        let mut heads = heads.filter_map(|folder| std::fs::read_to_string(folder.join("HEAD")).ok());
        if !heads.any(|head| head.contains(&name) || head.contains(".invalid")) {
            return Ok(self.objects.resolve(&name)?.map(|commit| (commit, None)));
        }
        let listing =
            self.git.run(&["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", &name])?;
        let found =
            listing.lines().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')?.split_once(' '));
        Ok(found.map(|(commit, place)| (commit.into(), (!place.is_empty()).then(|| place.into()))))
    }

    /// The path of a file within the repository, unless it lies outside or git ignores it.
    pub fn paths_of(&self, files: impl IntoIterator<Item = PathBuf>) -> Vec<Option<String>> {
        let inside = |file: PathBuf| {
            Some(file.canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_str()?.to_owned())
        };
        let paths: Vec<Option<String>> =
            files.into_iter().map(|file| inside(file).filter(|path| !path.starts_with(".git/"))).collect();
        let request: String = paths.iter().flatten().map(|path| format!("{path}\0")).collect();
        let ignored =
            self.git.feed(&["check-ignore", "-z", "--stdin"], request.as_bytes()).unwrap_or_default();
        let ignored: std::collections::HashSet<&[u8]> = ignored.split(|byte| *byte == 0).collect();
        paths.into_iter().map(|path| path.filter(|path| !ignored.contains(path.as_bytes()))).collect()
    }

    /// A path of the repository as the project sees it. One outside the project starts with a slash.
    pub fn to_project(&self, path: &str) -> String {
        path.strip_prefix(&self.prefix).map_or_else(|| format!("/{path}"), String::from)
    }

    pub fn to_repo(&self, path: &str) -> String {
        path.strip_prefix('/').map_or_else(|| format!("{}{path}", self.prefix), String::from)
    }

    pub fn wants_signing(&self) -> bool {
        self.git.ask(&["config", "--type=bool", "commit.gpgsign"]).is_some_and(|value| value == "true")
    }

    /// A commit that people will see. `commit-tree` ignores the signing setting, so it is applied here.
    pub fn commit(&self, tree: &str, parents: &[&str], message: &str, sign: bool) -> Result<Commit> {
        if !sign {
            return self.objects.commit(tree, parents, message);
        }
        let mut args = vec!["commit-tree", "-S", "-m", message, tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        // With no terminal and a time limit, a prompt for a passphrase fails instead of hanging.
        let signed =
            Handle::current().block_on(process::capture(self.git.command(&args), None, SIGNING_TIME))?;
        let cure = "Unlock the key in its agent first, or set `sign = false` in ralph.toml";
        if signed.succeeded() {
            Ok(signed.stdout.trim().into())
        } else {
            Err(Error::unready(format!("a commit could not be signed: {}", signed.complaint()), cure))
        }
    }
}
