//! A line of the journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::audit::Finding;
use super::mirror::{mirror_enum, mirror_struct};
use super::stage::Stage;
use super::task::{Requirement, TaskEntry};
use super::values::{Baseline, End, Penalty, Refusal, Step, Usage, WaitCause};
use crate::model;

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub v: u32,
    pub seq: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Opened {
        from: Option<String>,
        base: String,
        tip: String,
        jobs: usize,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        acceptance: bool,
    },
    Specified {
        title: String,
        requirements: Vec<Requirement>,
    },
    Planned {
        tasks: Vec<TaskEntry>,
    },
    Forgotten {
        task: String,
    },
    Added {
        task: TaskEntry,
        before: Option<String>,
    },
    Checked {
        baseline: Baseline,
    },
    Started {
        job: u64,
        task: Option<String>,
        step: Step,
        agent: Option<String>,
    },
    Placed {
        job: u64,
        worker: String,
    },
    Workers {
        workers: Vec<Worker>,
    },
    Finished {
        job: u64,
        usage: Usage,
        served: bool,
        cut_short: bool,
    },
    Moved {
        task: String,
        stage: Stage,
    },
    Refused {
        task: String,
        refusal: Refusal,
        penalty: Penalty,
    },
    Reset {
        task: String,
    },
    Accepted {
        task: String,
    },
    Noted {
        task: String,
        note: String,
    },
    Guided {
        task: String,
        text: String,
    },
    Waiting {
        agent: String,
        until: Timestamp,
        cause: WaitCause,
        message: String,
    },
    Paused {
        paused: bool,
    },
    Faulted {
        task: String,
        faults: Vec<Finding>,
    },
    Reviewed {
        findings: usize,
        left: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        answers: Vec<Finding>,
    },
    Notice {
        text: String,
    },
    Stopping {
        end: End,
    },
    Ended {
        end: End,
    },
    Merged {
        commit: String,
    },
}

mirror_enum!(Event = model::Event {
    Opened = Opened { from = from, base = base, tip = tip, jobs = jobs, acceptance = has_acceptance },
    Specified = Specified { title = title, requirements = requirements },
    Planned = Planned { tasks = tasks },
    Forgotten = Forgotten { task = task },
    Added = Added { task = task, before = before },
    Checked = Checked { baseline = baseline },
    Started = Started { job = job, task = task, step = step, agent = agent },
    Placed = Placed { job = job, worker = worker },
    Workers = Workers { workers = workers },
    Finished = Finished {
        job = job,
        usage = usage,
        served = agent_completed,
        cut_short = agent_crashed,
    },
    Moved = Moved { task = task, stage = stage },
    Refused = Refused { task = task, refusal = refusal, penalty = penalty },
    Reset = Reset { task = task },
    Accepted = Accepted { task = task },
    Noted = Noted { task = task, note = note },
    Guided = Guided { task = task, text = text },
    Waiting = Waiting { agent = agent, until = until, cause = cause, message = message },
    Paused = Paused { paused = paused },
    Faulted = Faulted { task = task, faults = faults },
    Reviewed = Reviewed { findings = findings, left = left, answers = answers },
    Notice = Notice { text = text },
    Stopping = Stopping { end = end },
    Ended = Ended { end = end },
    Merged = Merged { commit = commit },
});

#[derive(Serialize, Deserialize)]
pub struct Worker {
    name: String,
    agents: Vec<String>,
    jobs: usize,
    check_jobs: usize,
    problem: Option<String>,
}

mirror_struct!(Worker = model::WorkerStatus {
    name = name,
    agents = agents,
    jobs = jobs,
    check_jobs = check_jobs,
    problem = problem,
});
