//! What a report holds. The templates use these fields by name.

use ralph_core::text::{one_line, printable};
use ralph_exec::{End, Extent, RunRef, Selection, State};
use serde::Serialize;

use super::evidence::LandedTask;
use super::findings::{Claim, Claims};
use super::history::{History, Lane, Refusal};
use super::next_steps::{self, NextStep};
use super::overview::{self, Section};
use crate::args::ReportFormat;
use crate::display::phase::TaskPhase;
use crate::display::status::{RunStatus, TaskStatus};
use crate::failure::Result;
use crate::format::{local_time, rounded_duration, short_path};

#[derive(Serialize)]
pub struct Report {
    pub status: RunStatus,
    /// The plan's.
    title: String,
    /// Why the run ended before it had finished.
    cause: Option<String>,
    /// The output that shows the cause.
    output: Option<String>,
    started: String,
    time: String,
    spent: String,
    /// Whose spending that is.
    spenders: Vec<String>,
    /// How much the landed tasks change.
    size: Option<String>,
    requirements: Vec<Claim>,
    for_a_person: Vec<TaskStatus>,
    /// The doubts of auditors that come with a screenshot.
    doubts: Vec<Claim>,
    how_to_look: Option<NextStep>,
    left: Vec<TaskStatus>,
    sections: Vec<Section>,
    /// What auditors found wrong along the way.
    caught: Vec<Claim>,
    landed: Vec<LandedTask>,
    refused: Vec<Refusal>,
    notices: Vec<String>,
    lasting_notes: Option<String>,
    timeline: Vec<Lane>,
    next: Vec<NextStep>,
}

impl Report {
    pub fn of(run: &RunRef, format: ReportFormat) -> Result<Self> {
        let mut report = Self::of_work(run, format)?;
        let waiting = report.status.undelivered.iter();
        report
            .notices
            .extend(waiting.map(|sink| format!("a message is waiting for the {sink}")));
        Ok(report)
    }

    /// Without the run's messages, which concern only the user.
    pub fn of_work(run: &RunRef, format: ReportFormat) -> Result<Self> {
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
        let claims = Claims { run, format };
        let landed = Vec::from_iter(
            state
                .tasks
                .iter()
                .filter_map(|task| LandedTask::of(task, &claims)),
        );
        let extent = if landed.is_empty() {
            None
        } else {
            extent(run, state, &mut history)
        };
        let needs_person =
            |task: &TaskStatus| matches!(task.phase, TaskPhase::ForAPerson | TaskPhase::Blocked);
        let (for_a_person, left) = tasks_left(state).into_iter().partition(needs_person);
        Ok(Self {
            title: one_line(state.title.trim_start_matches("PRD: ")),
            cause: status.cause.clone(),
            output: state.ended.as_ref().and_then(output),
            started: history
                .started
                .map_or_else(String::new, |at| local_time(at, "%F %R")),
            time: rounded_duration(history.running_seconds),
            spent: state.usage.to_string(),
            spenders: history.spenders(),
            size: extent.as_ref().map(overview::size),
            requirements: claims.requirements(state),
            for_a_person,
            doubts: pictured_doubts(state, &claims),
            how_to_look: (!landed.is_empty())
                .then(|| next_steps::how_to_look(run, state))
                .flatten(),
            left,
            sections: overview::sections(state, extent.as_ref()),
            caught: caught(&history, state, &claims),
            landed,
            refused: history.refusals,
            notices: [history.notices, loose_ends(state)].concat(),
            lasting_notes: run.lasting_notes().map(|file| short_path(&file)),
            timeline,
            next: next_steps::suggest(run, state, status.phase),
            status,
        })
    }
}

/// The rest of the report is worth having even if git has since dropped the commits.
fn extent(run: &RunRef, state: &State, history: &mut History) -> Option<Extent> {
    match run.extent(history.base.as_ref()?, state.tip.as_ref()?) {
        Ok(extent) => Some(extent),
        Err(error) => {
            history.notices.push(one_line(&format!(
                "the size of the change is not known: {error}"
            )));
            None
        }
    }
}

fn pictured_doubts(state: &State, claims: &Claims) -> Vec<Claim> {
    let in_doubt = state.tasks.iter().filter(|task| task.is_in_doubt());
    let doubts = in_doubt
        .filter_map(|task| task.landing())
        .flat_map(|landing| landing.doubts());
    let pictured = doubts.filter(|doubt| !doubt.screenshots.is_empty());
    pictured.map(|doubt| claims.of(doubt, "unsure")).collect()
}

/// Those that still stand are shown with their requirements.
fn caught(history: &History, state: &State, claims: &Claims) -> Vec<Claim> {
    let mut caught = vec![];
    for (by, fault) in &history.faults {
        if !state.acceptance.findings.contains(fault) {
            let mut claim = claims.of(fault, "caught");
            claim.subject = format!("{} ({by})", claim.subject);
            caught.push(claim);
        }
    }
    caught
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
fn loose_ends(state: &State) -> Vec<String> {
    let mut notices = Vec::new();
    if !state.baseline.known_failures.is_empty() {
        let tests = state.baseline.known_failures.join(", ");
        notices.push(one_line(&format!("failing before any work: {tests}")));
    }
    for finding in &state.findings_left {
        notices.push(format!("the review also found: {finding}"));
    }
    notices
}
