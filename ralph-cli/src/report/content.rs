//! What a report holds. The templates use these fields by name.

use ralph_core::evidence::{Audit, MutantReport};
use ralph_core::text::{one_line, printable, some_of};
use ralph_exec::{End, Landing, RunRef, Selection, State, TaskState};
use serde::Serialize;

use super::history::{History, Lane, Refusal};
use super::next_steps::{self, NextStep};
use crate::args::ReportFormat;
use crate::display::events;
use crate::display::status::{RunStatus, TaskStatus};
use crate::failure::Result;
use crate::format::{local_time, rounded_duration};

const SHORT_COMMIT_CHARS: usize = 8;

#[derive(Serialize)]
pub struct Report {
    pub status: RunStatus,
    /// Why the run ended before it had finished.
    cause: Option<String>,
    /// The output that shows the cause.
    output: Option<String>,
    started: String,
    time: String,
    spent: String,
    landed: Vec<LandedTask>,
    left: Vec<TaskStatus>,
    refused: Vec<Refusal>,
    notices: Vec<String>,
    timeline: Vec<Lane>,
    next: Vec<NextStep>,
}

#[derive(Serialize)]
struct LandedTask {
    id: String,
    title: String,
    commit: String,
    evidence: String,
    /// Whether it landed without a test that failed first.
    is_weak: bool,
    details: Vec<Detail>,
}

/// A labelled list of tests or files.
#[derive(Serialize)]
struct Detail {
    label: &'static str,
    names: String,
    /// Whether every ordinary landing has it, so that a brief report can leave it out.
    is_routine: bool,
}

impl Report {
    pub fn of(run: &RunRef, format: ReportFormat) -> Result<Self> {
        let mut follower = run.follow();
        let mut history = History::default();
        follower.catch_up(|record, _| history.add(record))?;
        let state = &follower.state;
        let status = RunStatus::of(run, state);
        let timeline = match format {
            ReportFormat::Html => history.timeline(),
            // It is the largest part, and these do not show it.
            ReportFormat::Text | ReportFormat::Markdown => Vec::new(),
        };
        Ok(Self {
            cause: state.ended.as_ref().and_then(cause),
            output: state.ended.as_ref().and_then(output),
            started: history
                .started
                .map_or_else(String::new, |at| local_time(at, "%F %R")),
            time: rounded_duration(history.running_seconds),
            spent: state.usage.to_string(),
            landed: state.tasks.iter().filter_map(LandedTask::of).collect(),
            left: tasks_left(state),
            refused: history.refusals,
            notices: [history.notices, loose_ends(state, &status)].concat(),
            timeline,
            next: next_steps::suggest(run, state, status.phase),
            status,
        })
    }
}

fn cause(end: &End) -> Option<String> {
    match end {
        End::Stopped { reason } | End::Failed { reason } => Some(one_line(reason)),
        End::Refused { refusal } => Some(one_line(&format!("before any work, {}", refusal.reason))),
        End::Finished | End::Interrupted => None,
    }
}

fn output(end: &End) -> Option<String> {
    match end {
        End::Refused { refusal } => Some(printable(&refusal.output)),
        _ => None,
    }
}

fn tasks_left(state: &State) -> Vec<TaskStatus> {
    state
        .tasks
        .iter()
        .filter(|task| !task.is_done())
        .filter(|task| task.is_required() || task.entry.selection == Selection::Optional)
        .map(|task| TaskStatus::of(task, state))
        .collect()
}

/// Problems that are no task's, and that the run leaves as they are.
fn loose_ends(state: &State, status: &RunStatus) -> Vec<String> {
    let mut notices = Vec::new();
    if !state.baseline.known_failures.is_empty() {
        let tests = some_of(&state.baseline.known_failures);
        notices.push(one_line(&format!("failing before any work: {tests}")));
    }
    for finding in &state.findings_left {
        notices.push(format!("the review also found: {finding}"));
    }
    for sink in &status.undelivered {
        notices.push(format!("a message is waiting for the {sink}"));
    }
    notices
}

impl LandedTask {
    fn of(task: &TaskState) -> Option<Self> {
        let landing = task.landing()?;
        Some(Self {
            id: task.entry.id.to_string(),
            title: task.entry.title().into(),
            commit: landing.commit.short(SHORT_COMMIT_CHARS).into(),
            evidence: events::evidence(landing),
            is_weak: landing.waived_by.is_some(),
            details: details(landing, task.is_done()),
        })
    }
}

fn details(landing: &Landing, is_done: bool) -> Vec<Detail> {
    let evidence = match landing.waived_by {
        None => Detail::routine("red to green", &landing.tests),
        Some(_) => Detail::notable("passing", &landing.tests),
    };
    let details = [
        evidence,
        Detail::notable("changed earlier tests", &landing.changed),
        Detail::notable("removed earlier tests", &landing.removed),
        Detail::notable("put back", &landing.put_back),
        Detail::notable("flaky", &landing.flaky),
    ];
    let mut details: Vec<Detail> = details.into_iter().flatten().collect();
    if let Some(audit) = &landing.audit {
        details.extend(audit_details(audit, is_done));
    }
    details
}

/// Each criterion with the tests that show it, or else with the auditor's reason.
fn audit_details(audit: &Audit, is_done: bool) -> Vec<Detail> {
    let mut details = vec![];
    for finding in &audit.findings {
        let is_shown = !finding.is_in_doubt && !finding.tests.is_empty();
        let grounds = if is_shown {
            some_of(&finding.tests)
        } else {
            finding.because.clone()
        };
        let label = match (finding.is_in_doubt, is_shown) {
            (true, _) if is_done => "accepted by you",
            (true, _) => "unsure",
            (false, true) => "tested",
            (false, false) => "audited",
        };
        details.extend(Detail::routine(
            label,
            &[format!("{} ← {grounds}", finding.subject)],
        ));
    }
    let MutantReport { tried, survivors } = &audit.mutants;
    if *tried > 0 {
        let noticed = format!(
            "the task's tests noticed {} of {tried}",
            tried - survivors.len()
        );
        details.extend(Detail::routine("mutants", &[noticed]));
    }
    details.extend(
        survivors
            .iter()
            .filter_map(|survivor| Detail::routine("survived", &[survivor])),
    );
    details
}

impl Detail {
    /// An empty list gives none.
    fn notable(label: &'static str, names: &[impl AsRef<str>]) -> Option<Self> {
        if names.is_empty() {
            return None;
        }
        Some(Self {
            label,
            names: one_line(&some_of(names)),
            is_routine: false,
        })
    }

    fn routine(label: &'static str, names: &[impl AsRef<str>]) -> Option<Self> {
        Some(Self {
            is_routine: true,
            ..Self::notable(label, names)?
        })
    }
}
