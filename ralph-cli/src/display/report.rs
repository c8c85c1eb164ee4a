//! The morning after: what landed and on what evidence, what did not and why, and what to do next.

use std::collections::HashMap;

use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use ralph_core::regex;
use ralph_core::text::{one_line, printable, some_of};
use ralph_exec::{End, Event, Penalty, Record, RunRef, Stage, Standing, State};
use serde::Serialize;

use super::status::{RunStatus, TaskStatus};
use super::{local, rough};
use crate::args::Format;
use crate::failure::{Doing, Result};
use crate::runs::{self, Request};

#[derive(Serialize)]
pub struct Report {
    pub status: RunStatus,
    /// Why it ended as it did, and the output that shows it.
    cause: String,
    output: String,
    started: String,
    time: String,
    spent: String,
    landed: Vec<Landed>,
    left: Vec<TaskStatus>,
    refused: Vec<(String, String)>,
    notices: Vec<String>,
    /// Only HTML shows it, and it is the largest part.
    timeline: Vec<Lane>,
    next: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Page<'a> {
    reports: &'a [Report],
    brief: bool,
}

#[derive(Serialize)]
struct Landed {
    id: String,
    title: String,
    commit: String,
    evidence: String,
    is_weak: bool,
    /// Labelled lists of tests.
    details: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Lane {
    task: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    step: String,
    time: String,
    /// In percent of the run's time.
    start: f64,
    width: f64,
}

/// What only the journal knows. Time in which the run was not running is left out.
#[derive(Default)]
struct History {
    seconds: f64,
    last: Option<Timestamp>,
    open: HashMap<u64, (String, String, f64)>,
    jobs: Vec<(String, String, f64, f64)>,
    refused: Vec<(String, String)>,
    notices: Vec<String>,
    first: Option<Timestamp>,
    is_merged: bool,
}

impl History {
    fn add(&mut self, record: &Record) {
        if let Some(last) = self.last.filter(|_| !matches!(record.event, Event::Opened { .. })) {
            self.seconds += record.at.duration_since(last).as_secs_f64();
            self.last = Some(record.at);
        }
        match record.event.clone() {
            Event::Opened { .. } => {
                if self.is_merged {
                    *self = Self::default();
                }
                (self.first, self.last) = (self.first.or(Some(record.at)), Some(record.at));
            }
            Event::Ended { .. } => self.last = None,
            Event::Merged { .. } => self.is_merged = true,
            Event::Started { job, task, step, .. } => {
                drop(self.open.insert(job, (task.unwrap_or("run".into()), step.to_string(), self.seconds)))
            }
            Event::Finished { job, .. } => self.jobs.extend(
                self.open.remove(&job).map(|(task, step, start)| (task, step, start, self.seconds - start)),
            ),
            Event::Refused { task, refusal, penalty } if penalty != Penalty::Free => {
                self.refused.push((task, one_line(&refusal.reason)))
            }
            Event::Notice { text } => self.notices.push(one_line(&text)),
            _ => {}
        }
    }

    fn timeline(&self) -> Vec<Lane> {
        let (mut lanes, mut index) = (Vec::<Lane>::new(), HashMap::new());
        let percent = |seconds: f64| (10_000.0 * seconds / self.seconds.max(0.001)).round() / 100.0;
        for (task, step, start, seconds) in &self.jobs {
            let lane = *index.entry(task).or_insert(lanes.len());
            lanes.extend((lane == lanes.len()).then(|| Lane { task: task.clone(), bars: vec![] }));
            lanes[lane].bars.push(Bar {
                step: step.clone(),
                time: rough(*seconds),
                start: percent(*start),
                width: percent(*seconds),
            });
        }
        lanes
    }
}

impl Report {
    pub fn of(run: &RunRef, format: Format) -> Result<Self> {
        let (mut follower, mut history) = (run.follow(), History::default());
        follower.catch_up(|record, _| history.add(record))?;
        let state = &follower.state;
        let (cause, output) = match &state.ended {
            Some(End::Stopped { reason } | End::Failed { reason }) => (reason.clone(), String::new()),
            Some(End::Refused { refusal }) => {
                (format!("before any work, {}", refusal.reason), refusal.output.clone())
            }
            _ => Default::default(),
        };
        let is_left = |task: &&ralph_exec::TaskState| {
            !task.is_done() && (task.is_required() || task.entry.standing == Standing::Optional)
        };
        let status = RunStatus::of(run, state);
        let findings = state.findings_left.iter().map(|finding| format!("the review also found: {finding}"));
        let known = Some(&state.baseline.known_failures).filter(|tests| !tests.is_empty());
        let known = known.map(|tests| one_line(&format!("failing before any work: {}", some_of(tests))));
        let undelivered =
            status.undelivered.iter().map(|sink| format!("a message is waiting for the {sink}"));
        Ok(Self {
            cause: one_line(&cause),
            output: printable(&output),
            started: history.first.map(|at| local(at, "%F %R")).unwrap_or_default(),
            time: rough(history.seconds),
            spent: state.usage.to_string(),
            landed: state.tasks.iter().filter_map(landed).collect(),
            left: state.tasks.iter().filter(is_left).map(|task| TaskStatus::of(task, state)).collect(),
            timeline: if matches!(format, Format::Html) { history.timeline() } else { vec![] },
            notices: history.notices.into_iter().chain(known).chain(findings).chain(undelivered).collect(),
            refused: history.refused,
            next: next(run, state, status.state),
            status,
        })
    }

    /// With `brief`, text leaves out what the run's own output has just shown.
    pub fn render(reports: &[Self], format: Format, brief: bool) -> Result<String> {
        let (name, template) = match format {
            Format::Text => ("report.txt", include_str!("templates/report.txt.j2")),
            Format::Markdown => ("report.md", include_str!("templates/report.md.j2")),
            Format::Html => ("report.html", include_str!("templates/report.html.j2")),
        };
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .doing("set up the report")?,
        );
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("plain", plain_markdown);
        environment.add_filter("code", ralph_core::prompts::code);
        let rendered = environment.render_named_str(name, template, Serde(Page { reports, brief }));
        Ok(printable(rendered.doing("write the report")?.trim_end()))
    }
}

fn landed(task: &ralph_exec::TaskState) -> Option<Landed> {
    let landing = task.landing()?;
    let shown = if landing.word.is_none() { "red to green" } else { "passing" };
    let lists = [
        (shown, &landing.tests),
        ("changed earlier tests", &landing.changed),
        ("removed earlier tests", &landing.removed),
        ("put back", &landing.put_back),
        ("flaky", &landing.flaky),
    ];
    Some(Landed {
        id: task.entry.id.clone(),
        title: task.entry.identity.title.clone(),
        commit: landing.commit.chars().take(8).collect(),
        evidence: format!(
            "{}{}",
            landing.evidence,
            landing.word.map(|word| format!(", {word}")).unwrap_or_default()
        ),
        is_weak: landing.word.is_some(),
        details: lists
            .into_iter()
            .filter(|(_, tests)| !tests.is_empty())
            .map(|(label, tests)| (label, one_line(&some_of(tests))))
            .collect(),
    })
}

/// Commands, each with what it is for.
fn next(run: &RunRef, state: &State, word: &str) -> Vec<(String, String)> {
    let (name, flag, again) =
        (runs::argument(run, ""), runs::argument(run, "--run "), Request::of(run).again);
    let mut next = vec![];
    let mut add = |command: String, purpose: &str| next.push((command, purpose.to_owned()));
    if let Some(task) =
        state.tasks.iter().find(|task| matches!(task.stage, Stage::Parked { .. }) && !task.is_in())
    {
        let id = shlex::try_quote(&task.entry.id).unwrap_or_default();
        add(format!("ralph logs{name} --task {id}"), "see what happened");
        add(format!("ralph tell {id} \"...\"{flag}"), "answer or guide it");
        add(format!("ralph take {id}{flag}"), "or finish it yourself");
    }
    match &state.ended {
        None if word != "crashed" => add(format!("ralph watch{name}"), "follow it"),
        Some(End::Refused { .. }) => {
            add(format!("{again} --mend"), "have a first task mend it");
            add(format!("{again} --check CMD"), "or name only the checks that should count");
        }
        Some(End::Finished) => {}
        _ => add(again, "go on"),
    }
    if !state.merged && state.ended.is_some() && state.tasks.iter().any(|task| task.landing().is_some()) {
        add(format!("ralph merge{name}"), &format!("bring {} home", run.branch));
    }
    next
}

/// Markdown that shows `text` as it is, with no formatting, link or mention.
fn plain_markdown(text: &str) -> String {
    regex!(r"[\\`*_\[\]<>|~&!$]")
        .replace_all(text, r"\$0")
        .replace('@', "@\u{200b}")
        .replace('#', "#\u{200b}")
        .replace("://", ":\u{200b}//")
}
