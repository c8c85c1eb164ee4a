//! What a supervisor and its workers say to each other.

use std::collections::BTreeSet;

use ralph_core::CommitId;
use ralph_core::results::{CheckRun, Status, Suite, TestId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::checks::RunKey;
use crate::model::{AgentRequest, AgentResult, Job, JobId, Outcome, Rules};
use crate::runner::interface::RunnerError;

/// Jobs and outcomes have no format of their own, so both ends must be the same version.
pub const VERSION: &str = concat!("Ralph ", env!("CARGO_PKG_VERSION"));

/// A worker's identity on the server. Every version must be able to read this much of another's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub name: String,
    pub version: String,
    /// Its own queue, which is a new one each time that it starts.
    pub queue: String,
    pub agents: Vec<String>,
    pub jobs: usize,
    pub check_jobs: usize,
}

/// A value, or the commit that holds it if it is too large for the server.
#[derive(Serialize, Deserialize)]
pub enum Parcel {
    Inline(Box<RawValue>),
    InCommit(CommitId),
}

/// The input of an activity.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    /// The run's name among all that use the server.
    pub run: String,
    /// Is a new one each time that the run is started.
    pub session: String,
    /// The project's folder within the repository.
    pub project: String,
    /// What the run chose that makes a worker stricter or quicker, and never looser.
    pub sandbox: bool,
    pub offline: bool,
    pub keep: Vec<String>,
    /// An [`Assignment`].
    pub parcel: Parcel,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub id: JobId,
    pub job: Job,
    /// What the worker must show before it does this job, unless it has shown that already.
    pub trial: Option<Trial>,
    /// Commits whose checks another worker has run or is running, each with that activity.
    pub checked_elsewhere: Vec<(CommitId, String)>,
}

/// The run's first checks. Each test that passed then must pass on every worker.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub commit: CommitId,
    pub passed_tests: BTreeSet<TestId>,
}

impl Trial {
    pub fn of(commit: &CommitId, suite: &Suite) -> Self {
        Self {
            commit: commit.clone(),
            passed_tests: BTreeSet::from_iter(suite.tests_with(Status::Passed)),
        }
    }
}

/// What comes with each heartbeat, and once more with the answer.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// A part of the job's log, which begins at the byte `start`.
    pub start: usize,
    pub log: String,
    /// What the job is installing or starting.
    pub activity: Option<String>,
}

/// The result of an activity.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub progress: Progress,
    /// A [`Delivery`].
    pub parcel: Result<Parcel, Setback>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Setback {
    /// Why this worker can do no job of the run.
    Unfit(String),
    Failed(RunnerError),
}

impl<E: Into<RunnerError>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub outcome: Outcome,
    /// The name of each that the outcome mentions, and its bytes in Base64.
    pub screenshots: Vec<(String, String)>,
    /// What the checks said of the commit that the job was to check.
    pub results: Vec<(RunKey, CheckRun)>,
}

pub fn launch_of(job: &Job) -> Option<&AgentRequest> {
    match job {
        Job::Agent(launch) => Some(launch),
        Job::Audit(request) | Job::Acceptance(request) => Some(&request.launch),
        _ => None,
    }
}

pub fn launch_of_mut(job: &mut Job) -> Option<&mut AgentRequest> {
    match job {
        Job::Agent(launch) => Some(launch),
        Job::Audit(request) | Job::Acceptance(request) => Some(&mut request.launch),
        _ => None,
    }
}

pub fn launch_in(outcome: &mut Outcome) -> Option<&mut AgentResult> {
    match outcome {
        Outcome::Agent(launch) => Some(launch),
        Outcome::Audit(result) => Some(&mut result.launch),
        Outcome::Acceptance(result) => Some(&mut result.launch),
        _ => None,
    }
}

pub fn rules_of(job: &Job) -> Option<&Rules> {
    match job {
        Job::Baseline(request) => Some(&request.rules),
        Job::Agent(request) => Some(&request.rules),
        Job::RedGate(request) => Some(&request.rules),
        Job::Experiments(request) => Some(&request.rules),
        Job::Audit(request) | Job::Acceptance(request) => Some(&request.launch.rules),
        Job::Rebase(request) => Some(&request.rules),
        Job::GreenGate(request) => Some(&request.rules),
        Job::Replan(_) => None,
    }
}

/// The commit on which a job runs all the checks, if it does that.
pub fn commit_to_check(job: &Job) -> Option<&CommitId> {
    match job {
        Job::GreenGate(request) => request.commit.as_ref(),
        _ => None,
    }
}
