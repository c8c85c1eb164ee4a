//! The trailers by which a commit says which task it lands, and on what evidence.

use std::collections::BTreeMap;

use ralph_core::evidence::{Audit, Evidence};
use ralph_core::{CommitId, TaskId};

use super::run_branch::RunBranch;
use crate::error::{Error, Result};
use crate::model::TaskEntry;

/// A task's commit on the run branch.
pub struct LandedCommit {
    pub commit: CommitId,
    pub title: String,
    pub evidence: Evidence,
    /// Whether its auditor was unsure, so that it ticks no box.
    pub is_in_doubt: bool,
}

const UNSURE: &str = "unsure";

pub fn landing_message(
    task: &TaskEntry,
    evidence: Evidence,
    audit: Option<&Audit>,
    branch: &str,
) -> String {
    let evidence = serde_json::json!(evidence);
    let evidence = evidence
        .as_str()
        .expect("a level is serialised as its name");
    let audit = match audit {
        Some(audit) if audit.doubts().next().is_some() => format!("Ralph-Audit: {UNSURE}\n"),
        Some(_) => "Ralph-Audit: passed\n".into(),
        None => String::new(),
    };
    format!(
        "{}\n\nRalph-Task: {}\nRalph-Evidence: {evidence}\n{audit}Ralph-Branch: {branch}",
        task.title(),
        task.id
    )
}

/// The tasks that landed after `base` and were not reverted. Of two commits for one task, the
/// later counts.
pub fn landed_tasks(
    branch: &RunBranch,
    base: &CommitId,
    tip: &CommitId,
) -> Result<BTreeMap<TaskId, LandedCommit>> {
    let range = format!("{base}..{tip}");
    let log = |args: &[&str]| {
        let args = [&["log", "--no-show-signature", &range], args].concat();
        let printed = branch.repo.git.run(&args);
        printed.map_err(|error| Error::BranchUnreadable(Box::new(error)))
    };
    let mut format = "--format=%H%x00%s".to_owned();
    for key in [
        "Ralph-Task",
        "Ralph-Evidence",
        "Ralph-Audit",
        "Ralph-Branch",
    ] {
        format += &format!("%x00%(trailers:key={key},valueonly,separator=)");
    }
    let commits = log(&["--reverse", &format])?;
    let reverts = log(&["--format=%b", "--grep=^This reverts commit"])?;

    let mut landed = BTreeMap::new();
    for line in commits.lines() {
        let fields: Vec<&str> = line.split('\0').collect();
        // Any other commit is a person's, a merge, the plan's, or another run's.
        if let [commit, title, task, evidence, audit, its_branch] = fields[..]
            && its_branch == branch.name
            && !reverts.contains(commit)
            && let Ok(evidence) = serde_json::from_value(evidence.into())
        {
            let found = LandedCommit {
                commit: commit.into(),
                title: title.into(),
                evidence,
                is_in_doubt: audit == UNSURE,
            };
            landed.insert(task.into(), found);
        }
    }
    Ok(landed)
}
