//! Results kept by tree, so that no tree is checked twice in a run.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::TreeId;
use ralph_core::checks::Check;
use ralph_core::results::{CheckRun, Exit};
use ralph_core::text::stable_hash;
use serde::{Deserialize, Serialize};

use crate::error::BestEffort;
use crate::os::files::read_json_hint;

/// What one check said of one tree, over one run or two.
#[derive(Serialize, Deserialize)]
pub struct CheckResult {
    pub run: CheckRun,
    pub flaky: Vec<String>,
}

/// The file for one check on one tree.
pub struct StoredResult(PathBuf);

impl StoredResult {
    pub fn new(folder: &Path, tree: &TreeId, check: &Check) -> Self {
        Self(folder.join(format!("{tree}-{:x}", stable_hash(&check.command))))
    }

    pub fn read(&self) -> Option<CheckResult> {
        read_json_hint(&self.0)
    }

    pub fn write(&self, result: &CheckResult) {
        // Running out of time may say more about the machine than about the tree.
        if result.run.exit == Exit::TimedOut {
            return;
        }
        let json = serde_json::to_vec(result).expect("a result is plain data");
        fs::write(&self.0, json).or_warn("keep a check's result");
    }
}
