//! That the user has asked for a run's pull request, and what has been written for it so far.
//!
//! It only saves requests. Before anything is created, the forge itself is asked whether it is there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_core::{CommitId, TaskId};
use serde::{Deserialize, Serialize};

use super::resources::{Pull, Repository};
use super::server::Server;
use crate::error::{AtPath, Error, Result};
use crate::machine::{State, TaskState};
use crate::os::files::{read_json, read_json_hint, write_json};
use crate::run::RunRef;

const LOCK_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Serialize, Deserialize)]
pub struct Ledger {
    pub server: Server,
    /// What the URLs of the forge's pages begin with.
    pub site: String,
    /// The git remote that the run branch is pushed to.
    pub remote: String,
    /// That remote's repository, and the one that the pull request is in.
    pub head: String,
    pub base: String,
    pub pull: Option<u64>,
    pub pull_url: Option<String>,
    /// Nothing more is written once it is.
    pub is_closed: bool,
    /// Whether the user has asked again, so that new work gets another if this one is closed.
    pub is_asked_anew: bool,
    /// Where the user's branch was when they last asked. They have not agreed to publish later commits.
    pub users_tip: Option<CommitId>,
    /// Where the branch is on the remote, as far as is known.
    pub pushed: Option<CommitId>,
    /// The tasks' commits that were pushed.
    pub landings: BTreeSet<CommitId>,
    /// The last commit status that was set.
    pub status: Option<String>,
    /// Ralph's comments, by their place and their key.
    pub comments: BTreeMap<String, Posted>,
    pub requests: Vec<Request>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Posted {
    pub id: u64,
    /// Of its text.
    pub hash: u64,
}

/// A review comment or a failure of CI that has become a task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The same for as long as it is on the forge.
    pub key: String,
    pub task: TaskId,
    /// The id is noted first and the task added then, so that a crash between them makes no second.
    pub is_added: bool,
    /// What the answer says that it is about, in markdown.
    pub subject: String,
    /// The comment on a line under which it is answered, if it can be.
    pub thread: Option<u64>,
}

fn landings(state: &State) -> impl Iterator<Item = &CommitId> {
    let landings = state.tasks.iter().filter_map(TaskState::landing);
    landings.map(|landing| &landing.commit)
}

fn file_in(run: &Path) -> PathBuf {
    run.join("forge.json")
}

impl Ledger {
    pub fn new(server: Server, remote: &str, head: &Repository, base: &Repository) -> Self {
        Self {
            server,
            site: head.site().into(),
            remote: remote.into(),
            head: head.full_name.clone(),
            base: base.full_name.clone(),
            pull: None,
            pull_url: None,
            is_closed: false,
            is_asked_anew: false,
            users_tip: None,
            pushed: None,
            landings: BTreeSet::new(),
            status: None,
            comments: BTreeMap::new(),
            requests: vec![],
        }
    }

    pub fn required(run: &RunRef) -> Result<Self> {
        let missing = || Error::Forge(format!("no pull request was asked for {}", run.name));
        Self::read(&run.folder)?.ok_or_else(missing)
    }

    pub fn read(run: &Path) -> Result<Option<Self>> {
        read_json(&file_in(run))
    }

    pub fn write(&self, run: &Path) -> Result<()> {
        write_json(&file_in(run), self)
    }

    pub fn note_push(&mut self, tip: &CommitId, state: &State) {
        self.pushed = Some(tip.clone());
        self.landings = landings(state).cloned().collect();
    }

    pub fn note_open_pull(&mut self, pull: &Pull) {
        self.pull = Some(pull.number);
        self.pull_url = Some(pull.html_url.clone());
        self.is_asked_anew = false;
    }

    /// Forgets its closed pull request, if the user has asked again and there is work for another.
    pub fn replace_closed_pull(&mut self, state: &State) -> bool {
        if self.is_asked_anew && self.lacks_work_of(state) {
            self.pull = None;
            self.pull_url = None;
            self.is_closed = false;
            // The forge may have deleted the branch.
            self.pushed = None;
            self.requests.clear();
            return true;
        }
        // Only a run that is under way may yet land some.
        if !state.is_open() {
            self.is_asked_anew = false;
        }
        false
    }

    fn lacks_work_of(&self, state: &State) -> bool {
        landings(state).any(|commit| !self.landings.contains(commit))
    }

    pub fn has_task_for(&self, key: &str) -> bool {
        self.requests
            .iter()
            .any(|request| request.key == key && request.is_added)
    }

    /// Waits until no other process is writing to the forge for this run.
    pub async fn lock(run: &Path) -> Result<File> {
        let path = run.join("forge.lock");
        let file = File::create(&path).at(&path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(error).at(&path),
            }
        }
    }

    /// One that is damaged counts, so that the user hears of it.
    pub fn is_kept_in(run: &Path) -> bool {
        file_in(run).exists() && !is_closed_in(run)
    }
}

fn is_closed_in(run: &Path) -> bool {
    read_json_hint::<Ledger>(&file_in(run))
        .is_some_and(|ledger| ledger.is_closed && !ledger.is_asked_anew)
}

/// Whether the run has a pull request to keep up to date.
pub fn is_kept(run: &RunRef) -> bool {
    Ledger::is_kept_in(&run.folder)
}

/// Whether its pull request was merged or closed when the forge was last asked.
pub fn is_closed(run: &RunRef) -> bool {
    is_closed_in(&run.folder)
}

/// Where its pull request is, if it has an open one.
pub fn url_of(run: &RunRef) -> Option<String> {
    let ledger = read_json_hint::<Ledger>(&file_in(&run.folder))?;
    ledger.pull_url.filter(|_| !ledger.is_closed)
}

/// Whether work has landed that its pull request does not have, because that is merged or closed.
pub fn has_work_since_closing(run: &RunRef, state: &State) -> bool {
    let ledger = read_json_hint::<Ledger>(&file_in(&run.folder));
    ledger.is_some_and(|ledger| ledger.is_closed && ledger.lacks_work_of(state))
}
