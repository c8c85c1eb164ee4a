//! What a run has learnt from its checks, so that it runs nothing twice.

use std::fs;
use std::path::PathBuf;

use ralph_core::TreeId;
use ralph_core::checks::Check;
use ralph_core::ecosystem::Pick;
use ralph_core::results::CheckRun;
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};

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

/// What a check has been seen to do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Habit {
    ReportsTests,
    /// It tells only its exit code.
    Exits,
    /// It tells only its exit code, and leaves files that later checks may need.
    Builds,
}

impl StoredResults {
    pub fn read(&self, key: &RunKey) -> Option<CheckRun> {
        read_json_hint(&self.0.join(&key.0))
    }

    pub fn write(&self, key: &RunKey, run: &CheckRun) {
        self.store(self.0.join(&key.0), run);
    }

    pub fn habit(&self, check: &Check) -> Option<Habit> {
        read_json_hint(&self.habit_file(check))
    }

    pub fn set_habit(&self, check: &Check, habit: Habit) {
        self.store(self.habit_file(check), &habit);
    }

    fn habit_file(&self, check: &Check) -> PathBuf {
        self.0
            .join(format!("habit-{:x}", stable_hash(&check.command)))
    }

    fn store(&self, path: PathBuf, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("a result is plain data");
        fs::write(path, json).or_warn("keep a check's result");
    }
}
