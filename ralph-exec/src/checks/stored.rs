//! What a run has learnt from its checks, so that it runs nothing twice.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use ralph_core::TreeId;
use ralph_core::checks::{Check, Role};
use ralph_core::ecosystem::Pick;
use ralph_core::results::CheckRun;
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::error::{BestEffort, Error, Result};
use crate::os::files::read_json_hint;

/// How often a job that waits for another's run looks whether it is still wanted.
const POLL: Duration = Duration::from_millis(100);

/// The results that a run's jobs share.
pub struct StoredResults {
    folder: PathBuf,
    under_way: Mutex<HashSet<RunKey>>,
    ended: Condvar,
}

/// The right to make one run, until this is dropped.
pub struct Claim<'a> {
    results: &'a StoredResults,
    key: RunKey,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.results.under_way.lock().remove(&self.key);
        self.results.ended.notify_all();
    }
}

/// The name of one run of one check on one tree.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunKey(String);

impl RunKey {
    pub fn new(tree: &TreeId, check: &Check, pick: &Pick, nth: u32) -> Self {
        let what = stable_hash(format!("{} {pick:?}", check.command));
        Self(format!("{tree}-{what:x}-{nth}"))
    }
}

impl StoredResults {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            under_way: Mutex::default(),
            ended: Condvar::new(),
        }
    }

    /// Waits for any job that is making this very run, whose result can then be read.
    pub fn claim(&self, key: &RunKey, cancel: &CancellationToken) -> Result<Claim<'_>> {
        let mut under_way = self.under_way.lock();
        while !under_way.insert(key.clone()) {
            if cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            self.ended.wait_for(&mut under_way, POLL);
        }
        Ok(Claim {
            results: self,
            key: key.clone(),
        })
    }

    /// The right to make a run, unless a job has made it or is making it.
    #[cfg(feature = "temporal")]
    pub fn claim_if_new(&self, key: &RunKey) -> Option<Claim<'_>> {
        let is_new =
            !self.folder.join(&key.0).exists() && self.under_way.lock().insert(key.clone());
        is_new.then(|| Claim {
            results: self,
            key: key.clone(),
        })
    }

    pub fn read(&self, key: &RunKey) -> Option<CheckRun> {
        read_json_hint(&self.folder.join(&key.0))
    }

    pub fn write(&self, key: &RunKey, run: &CheckRun) {
        self.store(self.folder.join(&key.0), run);
    }

    pub fn role(&self, check: &Check) -> Option<Role> {
        read_json_hint(&self.role_file(check))
    }

    pub fn set_role(&self, check: &Check, role: Role) {
        self.store(self.role_file(check), &role);
    }

    fn role_file(&self, check: &Check) -> PathBuf {
        self.folder
            .join(format!("role-{:x}", stable_hash(&check.command)))
    }

    fn store(&self, path: PathBuf, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("a result is plain data");
        fs::write(path, json).or_warn("keep a check's result");
    }
}
