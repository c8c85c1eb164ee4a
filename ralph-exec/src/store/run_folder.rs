//! Where one run keeps things. Released versions wrote these names, so they do not change.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_core::text::{slug, stable_hash};

use crate::error::{AtPath, BestEffort, Result};
use crate::git::Repo;
use crate::model::JobId;
use crate::os::files::{self, entries, name_of};
use crate::os::{lock, process};

/// A run's folder in the git directory, and the names that follow from it.
#[derive(Clone, Debug, PartialEq)]
pub struct RunFolder {
    /// The run's name with a hash, unique on this machine.
    pub id: String,
    pub path: PathBuf,
}

/// The project's folder and the branch, for people.
pub fn run_name(repo: &Repo, branch: &str) -> String {
    let project = name_of(&repo.project_dir());
    slug(&format!("{project}-{}", short_name(branch)))
}

fn short_name(branch: &str) -> String {
    slug(branch.trim_start_matches("ralph/"))
}

impl RunFolder {
    /// The folder that holds all the runs of a repository.
    pub fn parent_in(repo: &Repo) -> PathBuf {
        repo.common_dir.join("ralph")
    }

    /// The folder of the run on `branch`.
    pub fn new(repo: &Repo, branch: &str) -> Self {
        let branch_hash = stable_hash(branch) as u16;
        let name = format!("{}-{branch_hash:04x}", short_name(branch));
        let path = Self::parent_in(repo).join(name);
        let path_hash = stable_hash(path.as_os_str().as_encoded_bytes()) >> 40;
        Self {
            id: format!("{}-{path_hash:06x}", run_name(repo, branch)),
            path,
        }
    }

    /// Creates it for the user alone, since it holds the run's arguments and logs.
    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.path).at(&self.path)?;
        fs::set_permissions(&self.path, Permissions::from_mode(0o700)).at(&self.path)
    }

    /// The hash at the end of the id, for names that must be short.
    pub fn short_id(&self) -> &str {
        self.id.rsplit_once('-').map_or(&self.id, |(_, hash)| hash)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn supervisor_lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn watchdog_lock(&self) -> PathBuf {
        self.path.join("watchdog")
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    pub fn log(&self, job: JobId) -> PathBuf {
        self.logs().join(format!("{job}.log"))
    }

    /// The plan as the run last took it in.
    pub fn taken_plan(&self) -> PathBuf {
        self.path.join("plan.json")
    }

    /// Where files are saved that may be in no commit.
    pub fn left_out(&self) -> PathBuf {
        self.path.join("left-out")
    }

    /// Where the screenshots of auditors are kept.
    pub fn screenshots(&self) -> PathBuf {
        self.path.join("screenshots")
    }

    /// What the checks said of each tree. It is of use only while the run lasts.
    pub fn results(&self) -> PathBuf {
        self.path.join("results")
    }

    /// Which jobs it has on other machines. The folder is there until it has cleared up after them.
    pub fn tickets(&self) -> PathBuf {
        self.path.join("tickets")
    }

    pub fn worktrees(&self, data: &Path) -> PathBuf {
        data.join("worktrees").join(&self.id)
    }

    /// The prefix of the refs that keep its unlanded work.
    pub fn refs(&self) -> String {
        format!("refs/ralph/{}", name_of(&self.path))
    }

    /// The ref that keeps what a job made.
    pub fn saved_work(&self, job: JobId) -> String {
        format!("{}/job-{job}", self.refs())
    }

    /// The process that is running it.
    pub fn supervisor(&self) -> Option<u32> {
        lock::holder(&self.supervisor_lock())
    }

    /// When its supervisor last gave a sign of life.
    pub fn heartbeat(&self) -> Option<Timestamp> {
        let written = files::modified(&self.path.join("heartbeat"))?;
        written.try_into().ok()
    }

    /// A disk that cannot take this stops the run anyway, and in better order.
    pub fn beat(&self) {
        fs::write(self.path.join("heartbeat"), std::process::id().to_string())
            .or_warn("write the heartbeat");
    }

    /// A temporary folder of the run's. Its path is short, because agents make sockets in it.
    pub fn new_temporary_folder(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix(&self.temporary_prefix())
            .tempdir()
            .at(std::env::temp_dir())
    }

    /// Kills every agent and check of the run at once, without saving their work.
    pub fn kill_jobs(&self) {
        process::kill_run(&self.id);
        self.remove_temporary_folders()
            .or_warn("remove the run's temporary folders");
    }

    pub fn remove_temporary_folders(&self) -> Result<()> {
        let prefix = self.temporary_prefix();
        for path in entries(&std::env::temp_dir())? {
            if name_of(&path).starts_with(&prefix) {
                files::remove(&path).or_warn("remove a temporary folder");
            }
        }
        Ok(())
    }

    fn temporary_prefix(&self) -> String {
        format!("ralph-{}-", self.short_id())
    }
}
