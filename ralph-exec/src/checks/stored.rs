//! What a run has learnt from its checks, so that it runs nothing twice.

use std::fs;
use std::path::PathBuf;

use ralph_core::TreeId;
use ralph_core::checks::{Check, Role};
use ralph_core::ecosystem::Pick;
use ralph_core::results::CheckRun;
use ralph_core::text::stable_hash;
use serde::Serialize;

use crate::error::BestEffort;
use crate::os::files::read_json_hint;

/// The folder in which a run's jobs share their results.
pub struct StoredResults(pub PathBuf);

/// The name of one run of one check on one tree.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RunKey(String);

impl RunKey {
    pub fn new(tree: &TreeId, check: &Check, pick: &Pick, nth: u32) -> Self {
        let what = stable_hash(format!("{} {pick:?}", check.command));
        Self(format!("{tree}-{what:x}-{nth}"))
    }
}

impl StoredResults {
    pub fn read(&self, key: &RunKey) -> Option<CheckRun> {
        read_json_hint(&self.0.join(&key.0))
    }

    pub fn write(&self, key: &RunKey, run: &CheckRun) {
        self.store(self.0.join(&key.0), run);
    }

    pub fn role(&self, check: &Check) -> Option<Role> {
        read_json_hint(&self.role_file(check))
    }

    pub fn set_role(&self, check: &Check, role: Role) {
        self.store(self.role_file(check), &role);
    }

    fn role_file(&self, check: &Check) -> PathBuf {
        self.0
            .join(format!("role-{:x}", stable_hash(&check.command)))
    }

    fn store(&self, path: PathBuf, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("a result is plain data");
        fs::write(path, json).or_warn("keep a check's result");
    }
}
