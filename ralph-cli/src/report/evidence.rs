//! The evidence on which each task landed.

use ralph_core::evidence::{Audit, Finding, MutantReport};
use ralph_core::text::one_line;
use ralph_exec::{Landing, Step, TaskState};
use serde::Serialize;

use super::findings::{Claim, Claims};
use crate::display::events;

const SHORT_COMMIT_CHARS: usize = 8;

#[derive(Serialize)]
pub struct LandedTask {
    id: String,
    title: String,
    commit: String,
    evidence: String,
    /// Whether it landed without a test that failed first.
    is_weak: bool,
    details: Vec<Detail>,
    criteria: Vec<Claim>,
}

/// A labelled list of tests or files, with none left out.
#[derive(Serialize)]
pub struct Detail {
    label: &'static str,
    names: String,
    /// Whether every ordinary landing has it, so that a short report can leave it out.
    is_routine: bool,
}

impl LandedTask {
    pub fn of(task: &TaskState, claims: &Claims) -> Option<Self> {
        let landing = task.landing()?;
        let findings = landing.audit.iter().flat_map(|audit| &audit.findings);
        Some(Self {
            id: task.entry.id.to_string(),
            title: task.entry.title().into(),
            commit: landing.commit.short(SHORT_COMMIT_CHARS).into(),
            evidence: events::evidence(landing),
            is_weak: landing.waived_by.is_some(),
            details: details(landing)
                .into_iter()
                .chain(gatherers(task))
                .collect(),
            criteria: findings
                .map(|finding| claims.of(finding, verdict(finding, task)))
                .collect(),
        })
    }
}

fn verdict(finding: &Finding, task: &TaskState) -> &'static str {
    match (finding.is_in_doubt, finding.tests.is_empty()) {
        (true, _) if task.is_done() => "accepted by you",
        (true, _) => "unsure",
        (false, false) => "tested",
        (false, true) => "audited",
    }
}

fn details(landing: &Landing) -> Vec<Detail> {
    let evidence = match landing.waived_by {
        None => Detail::routine("red to green", &landing.tests),
        Some(_) => Detail::notable("passing", &landing.tests),
    };
    let details = [
        evidence,
        Detail::notable("edits that were dropped", &landing.put_back),
        Detail::notable("flaky", &landing.flaky),
    ];
    let mut details: Vec<Detail> = details.into_iter().flatten().collect();
    details.extend(landing.audit.iter().flat_map(|audit| mutants(audit)));
    details
}

/// The other machines on whose word it landed.
fn gatherers(task: &TaskState) -> Option<Detail> {
    let gathers = |(step, _): &&(Step, String)| {
        matches!(
            step,
            Step::RedGate | Step::Experiments | Step::Audit | Step::Rebase | Step::GreenGate
        )
    };
    let steps = task.workers.iter().filter(gathers);
    let names = Vec::from_iter(steps.map(|(step, worker)| format!("{worker} ({step})")));
    Detail::routine("gathered by", &names)
}

fn mutants(audit: &Audit) -> Vec<Detail> {
    let MutantReport { tried, survivors } = &audit.mutants;
    if *tried == 0 {
        return vec![];
    }
    let noticed = format!(
        "the task's tests noticed {} of {tried}",
        tried - survivors.len()
    );
    let mut details = Vec::from_iter(Detail::routine("faults put in on purpose", &[noticed]));
    details.extend(
        survivors
            .iter()
            .filter_map(|survivor| Detail::routine("not noticed", &[survivor])),
    );
    details
}

/// What a landing changed of what the tests demand.
pub fn changed_expectations(landing: &Landing) -> Vec<Detail> {
    let details = [
        Detail::notable("changed earlier tests", &landing.changed),
        Detail::notable("removed earlier tests", &landing.removed),
        Detail::notable("added tests that are skipped", &landing.skipped),
    ];
    details.into_iter().flatten().collect()
}

impl Detail {
    /// An empty list gives none.
    fn notable(label: &'static str, names: &[impl AsRef<str>]) -> Option<Self> {
        let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
        (!names.is_empty()).then(|| Self {
            label,
            names: one_line(&names.join(", ")),
            is_routine: false,
        })
    }

    fn routine(label: &'static str, names: &[impl AsRef<str>]) -> Option<Self> {
        Some(Self {
            is_routine: true,
            ..Self::notable(label, names)?
        })
    }

    pub fn line(&self) -> String {
        format!("{}: {}", self.label, self.names)
    }
}
