//! What the checks said of the last tip that was accepted. The next start compares with it, so
//! that a test which only lacks a variable or a service is not excused as a known failure.

use std::path::PathBuf;

use ralph_core::CommitId;
use ralph_core::results::{CheckRun, Suite};
use serde::{Deserialize, Serialize};

use super::run_folder::RunFolder;
use crate::error::Result;
use crate::os::files::{read_json, write_json};

#[derive(Serialize, Deserialize)]
pub struct Accepted {
    pub commit: CommitId,
    pub runs: Vec<CheckRun>,
}

pub fn read(run: &RunFolder) -> Result<Option<Accepted>> {
    let mut accepted: Option<Accepted> = read_json(&path(run))?;
    // The released version stored node's tests with their quotes escaped. They must not seem lost.
    for run in accepted.iter_mut().flat_map(|accepted| &mut accepted.runs) {
        run.results.retain(|id| !id.contains("&quot;"));
    }
    Ok(accepted)
}

pub fn write(run: &RunFolder, commit: &CommitId, suite: &Suite) -> Result<()> {
    // An exit code needs no keeping: it must be 0.
    let mut runs = suite.runs.clone();
    runs.retain(CheckRun::is_per_test);
    if runs.is_empty() {
        return Ok(());
    }
    let commit = commit.clone();
    write_json(&path(run), &Accepted { commit, runs })
}

fn path(run: &RunFolder) -> PathBuf {
    run.path.join("accepted.json")
}
