//! The trailers by which a commit says which task it lands, and on what evidence.

use std::collections::BTreeMap;

use ralph_core::checklist::Kind;
use ralph_core::commit_message::{Change, paragraph};
use ralph_core::evidence::{Audit, Evidence};
use ralph_core::text::{head, without_closing_words};
use ralph_core::{CommitId, TaskId, regex};

use super::run_branch::RunBranch;
use crate::error::{Error, Result};
use crate::model::{AgentReport, TaskEntry};

/// A task's commit on the run branch.
pub struct LandedCommit {
    pub commit: CommitId,
    pub title: String,
    pub evidence: Evidence,
    /// Whether its auditor was unsure, so that it ticks no box.
    pub is_in_doubt: bool,
}

const UNSURE: &str = "unsure";
const MAX_REASON_BYTES: usize = 600;

/// What a task's commit says of it.
pub struct Account<'a> {
    pub task: &'a TaskEntry,
    pub kind: Kind,
    /// The task's own text, which may say why it is wanted.
    pub text: &'a str,
    /// The builder's report.
    pub report: &'a AgentReport,
    pub evidence: Evidence,
    pub audit: Option<&'a Audit>,
}

pub fn landing_message(account: &Account, branch: &RunBranch) -> String {
    let Account {
        task,
        report,
        evidence,
        audit,
        ..
    } = *account;
    // Only a tick may close an issue, and never an agent's word.
    let agents_subject = report.subject.as_deref().map(without_closing_words);
    let notes = report.notes.as_deref().map(without_closing_words);
    let subject = branch.style.subject(&Change {
        id: &task.id,
        title: agents_subject.as_deref().unwrap_or(task.title()),
        kind: account.kind,
    });
    let mut parts = vec![subject.clone()];
    parts.extend(reason_in(account.text).map(|reason| paragraph("Why", &reason)));
    parts.extend(notes.map(|notes| paragraph("Notes", &notes)));

    let evidence = serde_json::json!(evidence);
    let evidence = evidence
        .as_str()
        .expect("a level is serialised as its name");
    let audit = match audit {
        Some(audit) if audit.doubts().next().is_some() => format!("Ralph-Audit: {UNSURE}\n"),
        Some(_) => "Ralph-Audit: passed\n".into(),
        None => String::new(),
    };
    // With the journal gone, a task is known by its title.
    let title = match subject == task.title() {
        true => String::new(),
        false => paragraph("Ralph-Title", task.title()) + "\n",
    };
    let (id, branch) = (&task.id, &branch.name);
    parts.push(format!(
        "Ralph-Task: {id}\n{title}Ralph-Evidence: {evidence}\n{audit}Ralph-Branch: {branch}"
    ));
    parts.join("\n\n")
}

/// The first paragraph of prose: no heading, list, field or code.
fn reason_in(text: &str) -> Option<String> {
    let text = regex!(r"(?s)```.*?```").replace_all(text, "");
    let is_prose = |line: &&str| regex!(r"^\s*(description: |[^\W\d]\w*[ ,])").is_match(line);
    let lines = text
        .lines()
        .skip_while(|line| !is_prose(line))
        .take_while(is_prose);
    let reason = Vec::from_iter(lines).join(" ");
    let reason = head(
        reason.trim().trim_start_matches("description: "),
        MAX_REASON_BYTES,
    );
    (!reason.is_empty()).then_some(reason)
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
        "Ralph-Title",
    ] {
        format += &format!("%x00%(trailers:key={key},valueonly,unfold,separator=)");
    }
    let commits = log(&["--reverse", &format])?;
    let reverts = log(&["--format=%b", "--grep=^This reverts commit"])?;

    let mut landed = BTreeMap::new();
    for line in commits.lines() {
        let fields: Vec<&str> = line.split('\0').collect();
        // Any other commit is a person's, a merge, the plan's, or another run's.
        if let [commit, subject, task, evidence, audit, its_branch, title] = fields[..]
            && its_branch == branch.name
            && !reverts.contains(commit)
            && let Ok(evidence) = serde_json::from_value(evidence.into())
        {
            let found = LandedCommit {
                commit: commit.into(),
                title: if title.is_empty() { subject } else { title }.into(),
                evidence,
                is_in_doubt: audit == UNSURE,
            };
            landed.insert(task.into(), found);
        }
    }
    Ok(landed)
}
