//! What only the journal knows, because the state keeps only the present.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use ralph_core::evidence::Finding;
use ralph_core::text::one_line;
use ralph_core::{CommitId, Usage};
use ralph_exec::{Event, JobId, Penalty, Record, Step};
use serde::Serialize;

use crate::format::rounded_duration;

/// A run's past, since it was last merged. Its clock stands still between an end and a new start.
#[derive(Default)]
pub struct History {
    pub started: Option<Timestamp>,
    pub running_seconds: f64,
    pub refusals: Vec<Refusal>,
    pub notices: Vec<String>,
    /// Where the run branch left the user's. The state's moves on with a merge.
    pub base: Option<CommitId>,
    /// Each with where it was found.
    pub faults: Vec<(String, Finding)>,
    /// By the name of the agent.
    spending: BTreeMap<String, Usage>,
    /// The time of the latest record, while the run is open.
    clock: Option<Timestamp>,
    open_jobs: HashMap<JobId, Job>,
    finished_jobs: Vec<Job>,
    is_merged: bool,
}

#[derive(Serialize)]
pub struct Refusal {
    task: String,
    reason: String,
}

struct Job {
    /// `run`, for a job that belongs to no task.
    task: String,
    step: Step,
    /// Who pays for it, if anyone does.
    spender: Option<String>,
    /// In seconds of the run's time.
    start: f64,
    end: f64,
}

/// One task's row in the timeline.
#[derive(Serialize)]
pub struct Lane {
    task: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    step: String,
    time: String,
    start_percent: f64,
    width_percent: f64,
}

impl History {
    pub fn add(&mut self, record: &Record) {
        if let Event::Opened { base, .. } = &record.event {
            self.open(record.at);
            self.base = Some(base.clone());
            return;
        }
        if let Some(previous) = self.clock {
            self.running_seconds += record.at.duration_since(previous).as_secs_f64();
            self.clock = Some(record.at);
        }
        match &record.event {
            Event::Ended { .. } => self.clock = None,
            Event::Merged { .. } => self.is_merged = true,
            Event::Started {
                job,
                task,
                step,
                agent,
            } => self.start_job(*job, task.as_deref(), *step, agent.as_deref()),
            Event::Finished { job, usage, .. } => self.finish_job(*job, *usage),
            Event::Faulted { task, faults } => {
                self.add_faults(&format!("in the audit of {task}"), faults)
            }
            Event::Reviewed { answers, .. } => self.add_faults("in acceptance", answers),
            Event::Refused {
                task,
                refusal,
                penalty,
            } if *penalty != Penalty::Free => {
                self.refusals.push(Refusal {
                    task: task.to_string(),
                    reason: one_line(&refusal.reason),
                });
            }
            Event::Notice { text } => self.notices.push(one_line(text)),
            _ => {}
        }
    }

    fn open(&mut self, at: Timestamp) {
        if self.is_merged {
            *self = Self::default();
        }
        if self.started.is_none() {
            self.started = Some(at);
        }
        self.clock = Some(at);
    }

    fn add_faults(&mut self, place: &str, findings: &[Finding]) {
        let faults = findings.iter().filter(|finding| finding.is_fault);
        self.faults
            .extend(faults.map(|fault| (place.into(), fault.clone())));
    }

    fn start_job(&mut self, id: JobId, task: Option<&str>, step: Step, agent: Option<&str>) {
        let asks_model = step.is_agent() || step == Step::Replan;
        let job = Job {
            task: task.unwrap_or("run").to_owned(),
            step,
            spender: asks_model.then(|| agent.unwrap_or("the planner").into()),
            start: self.running_seconds,
            end: self.running_seconds,
        };
        self.open_jobs.insert(id, job);
    }

    fn finish_job(&mut self, id: JobId, usage: Usage) {
        if let Some(mut job) = self.open_jobs.remove(&id) {
            if let Some(spender) = job.spender.take() {
                *self.spending.entry(spender).or_default() += usage;
            }
            job.end = self.running_seconds;
            self.finished_jobs.push(job);
        }
    }

    /// What each agent and the planner has reported.
    pub fn spenders(&self) -> Vec<String> {
        let line = |(name, usage): (&String, &Usage)| match (usage.tokens, usage.cost) {
            (None, None) => one_line(&format!("{name} reported nothing")),
            _ => one_line(&format!("{name}: {usage}")),
        };
        self.spending.iter().map(line).collect()
    }

    /// A lane for each task, in the order in which they first finished a job.
    pub fn timeline(&self) -> Vec<Lane> {
        let mut lanes = Vec::new();
        let mut lane_of_task = HashMap::new();
        for job in &self.finished_jobs {
            let index = *lane_of_task.entry(&job.task).or_insert(lanes.len());
            if index == lanes.len() {
                lanes.push(Lane {
                    task: job.task.clone(),
                    bars: Vec::new(),
                });
            }
            let seconds = job.end - job.start;
            lanes[index].bars.push(Bar {
                step: job.step.to_string(),
                time: rounded_duration(seconds),
                start_percent: self.percent(job.start),
                width_percent: self.percent(seconds),
            });
        }
        lanes
    }

    /// `seconds` as a share of the run's time, to two decimal places.
    fn percent(&self, seconds: f64) -> f64 {
        let whole = self.running_seconds.max(0.001);
        (10_000.0 * seconds / whole).round() / 100.0
    }
}
