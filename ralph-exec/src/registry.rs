//! Finding runs, and their files.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use ralph_core::checklist::TaskUnit;
use ralph_core::files::write_atomically;
use ralph_core::text::{slug, stable_hash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};
use crate::git::{Git, Repo};
use crate::journal::{self, Follower};
use crate::machine::State;
use crate::options::Options;

/// A run, live or not: one plan on one branch of one repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRef {
    /// The project's folder and the branch, for people.
    pub name: String,
    /// The name with a hash, unique on this machine.
    pub id: String,
    /// The project's folder.
    pub project: PathBuf,
    /// The checklist.
    pub plan: PathBuf,
    /// How the checklist is read.
    pub task_unit: Option<TaskUnit>,
    /// The run branch.
    pub branch: String,
    /// Where its journal and logs are.
    pub folder: PathBuf,
}

impl RunRef {
    pub(crate) fn new(repo: &Repo, options: &Options) -> Result<Self> {
        let plan = options.plan.canonicalize().at(&options.plan)?;
        let earlier = || {
            Self::under(repo)
                .into_iter()
                .filter(|run| run.plan == plan)
                .max_by_key(Self::last_written)
                .map(|run| run.branch)
        };
        let branch = options.branch.clone().or_else(earlier).unwrap_or_else(|| default_branch(repo, &plan));
        let short = slug(branch.trim_start_matches("ralph/"));
        let project = repo.project();
        let name = slug(&format!("{}-{short}", project.file_name().unwrap_or_default().display()));
        let folder = repo.common.join("ralph").join(format!("{short}-{:04x}", stable_hash(&branch) as u16));
        let id = format!("{name}-{:06x}", stable_hash(folder.as_os_str().as_encoded_bytes()) >> 40);
        Ok(Self { name, id, project, plan, task_unit: options.task_unit, branch, folder })
    }

    /// Every run on this machine whose repository is still there, the latest first.
    pub fn all(data: &Path) -> Vec<Self> {
        let mut runs: Vec<Self> =
            entries(&data.join("runs")).iter().filter_map(|path| read_json(path)).collect();
        runs.retain(|run| run.last_written().is_some());
        runs.sort_by_cached_key(|run| std::cmp::Reverse(run.last_written()));
        runs
    }

    /// The runs of the repository that `project` is in, the latest first.
    pub fn of_project(project: &Path) -> Result<Vec<Self>> {
        let mut runs = Self::under(&Repo::open(project)?);
        runs.sort_by_cached_key(|run| std::cmp::Reverse(run.last_written()));
        Ok(runs)
    }

    /// The run whose journal is in `folder`.
    pub fn at(folder: &Path) -> Result<Self> {
        read_json(&folder.join("run.json")).ok_or_else(|| {
            Error::unready(format!("there is no run in {}", folder.display()), "See `ralph status`")
        })
    }

    fn under(repo: &Repo) -> Vec<Self> {
        entries(&repo.common.join("ralph")).iter().filter_map(|folder| Self::at(folder).ok()).collect()
    }

    /// Makes it known to other processes, as executing it does.
    pub fn register(&self, data: &Path) -> Result<()> {
        [self.folder.join("run.json"), self.registration(data)]
            .iter()
            .try_for_each(|path| write_json(path, self))?;
        // Its arguments and logs are the user's alone.
        std::fs::set_permissions(&self.folder, Permissions::from_mode(0o700)).at(&self.folder)
    }

    pub(crate) fn registration(&self, data: &Path) -> PathBuf {
        data.join("runs").join(format!("{}.json", self.id))
    }

    fn last_written(&self) -> Option<SystemTime> {
        self.folder.join("journal.jsonl").metadata().and_then(|journal| journal.modified()).ok()
    }

    /// A reader of its journal, at the start.
    pub fn follow(&self) -> Follower {
        Follower::new(&self.folder)
    }

    /// Its state now.
    pub fn state(&self) -> Result<State> {
        let mut follower = self.follow();
        follower.catch_up(|_, _| {})?;
        Ok(follower.state)
    }

    /// The process that is running it.
    pub fn supervisor(&self) -> Option<u32> {
        journal::holder(&self.folder.join("lock"))
    }

    /// When its supervisor last gave a sign of life.
    pub fn heartbeat(&self) -> Option<Timestamp> {
        self.folder.join("heartbeat").metadata().and_then(|file| file.modified()).ok()?.try_into().ok()
    }

    pub(crate) fn beat(&self) {
        _ = std::fs::write(self.folder.join("heartbeat"), std::process::id().to_string());
    }

    /// The readable log of a job.
    pub fn log(&self, job: u64) -> PathBuf {
        self.folder.join("logs").join(format!("{job}.log"))
    }

    /// What changed between two of its commits, cut to `most` bytes.
    pub fn diff(&self, from: &str, to: &str, most: usize) -> Result<String> {
        Git::new(&self.project)
            .run_head(&["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative", from, to], most)
    }

    /// Kills every agent and check of this run at once, without saving. The next start recovers their work.
    pub fn kill_jobs(&self) {
        crate::process::kill_run(&self.id);
        self.remove_temporary_folders();
    }

    /// Short, because agents make sockets in their temporary folder.
    pub(crate) fn temporary_prefix(&self) -> String {
        format!("ralph-{}-", self.id.rsplit('-').next().unwrap_or_default())
    }

    pub(crate) fn remove_temporary_folders(&self) {
        let prefix = self.temporary_prefix();
        let is_own = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        entries(&std::env::temp_dir())
            .into_iter()
            .filter(is_own)
            .for_each(|path| _ = std::fs::remove_dir_all(path));
    }

    /// The prefix of the refs that keep its unlanded work.
    pub fn refs(&self) -> String {
        format!("refs/ralph/{}", self.folder.file_name().unwrap_or_default().display())
    }

    pub(crate) fn saved_work(&self, job: u64) -> String {
        format!("{}/job-{job}", self.refs())
    }

    pub(crate) fn worktrees(&self, data: &Path) -> PathBuf {
        data.join("worktrees").join(&self.id)
    }
}

fn default_branch(repo: &Repo, plan: &Path) -> String {
    let named = plan.strip_prefix(&repo.root).ok().filter(|inside| !inside.starts_with(".git"));
    let stem = named.unwrap_or(Path::new(plan.file_name().unwrap_or_default())).with_extension("");
    // Of a long path, the last parts say most: `specs/001-export/tasks`.
    let parts: Vec<_> = stem.iter().map(|part| part.to_string_lossy()).collect();
    let name = Some(slug(&parts[parts.len().saturating_sub(2)..].join("-")))
        .filter(|name| !name.is_empty())
        .unwrap_or("plan".into());
    let taken: Vec<String> = RunRef::under(repo).into_iter().map(|run| run.branch).collect();
    let numbered = (2..).map(|number| format!("ralph/{name}-{number}"));
    [format!("ralph/{name}")]
        .into_iter()
        .chain(numbered)
        .find(|branch| !taken.contains(branch))
        .unwrap_or_default()
}

/// What is in a folder, in order, without files that are still being written.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_vec(value).at(path)?).at(path)
}
