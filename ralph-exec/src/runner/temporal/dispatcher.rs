//! The runner that has workers do a run's jobs, and what it must add to some kinds of job.

use std::sync::mpsc::Sender;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use ralph_core::CommitId;
use tokio_util::sync::CancellationToken;

use super::messages::{Card, Trial, launch_in, launch_of};
use super::placement::Placement;
use super::roll_call::RollCall;
use super::trips::Trips;
use crate::error::BestEffort;
use crate::git::{self, NewCommit};
use crate::machine::Input;
use crate::model::{
    AgentPhase, BaselineResult, BaselineStatus, Ending, Event, GreenGateRequest, GreenGateResult,
    Job, JobId, Outcome, UNSTATED_USAGE_LIMIT,
};
use crate::os::blocking;
use crate::runner::interface::{Runner, RunnerError};
use crate::runner::local::LocalRunner;

pub struct Dispatcher {
    workers: Placement,
    /// Does what needs the planner's key, or the user's signature.
    local: LocalRunner,
}

impl Dispatcher {
    pub fn new(
        trips: Trips,
        local: LocalRunner,
        heartbeat: Duration,
        supervisor: Sender<Input>,
    ) -> Self {
        let roll_call = RollCall::new(supervisor);
        Self {
            workers: Placement::new(trips, roll_call, local.clone(), heartbeat),
            local,
        }
    }

    /// A worker that lacks a tool fails tests that are sound, or skips them. So all run the first
    /// checks, and the result in which most tests pass becomes the trial for the others.
    async fn baseline(
        &self,
        id: JobId,
        job: &Job,
        tip: &CommitId,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        self.workers.set_trial(None);
        let trial_of = |result: &Result<Outcome, RunnerError>| match result {
            Ok(Outcome::Baseline(BaselineResult::Sound { baseline, suite })) => {
                (baseline.status == BaselineStatus::Ready).then(|| Trial::of(tip, suite))
            }
            _ => None,
        };
        let rank = |result: &Result<Outcome, RunnerError>| {
            let passed_tests = trial_of(result).map(|trial| trial.passed_tests.len());
            // A worker that was lost might have found the checks sound.
            let is_unknown = matches!(result, Err(RunnerError::Retryable(_)));
            let is_sound = matches!(result, Ok(Outcome::Baseline(BaselineResult::Sound { .. })));
            (passed_tests, is_sound, is_unknown, result.is_ok())
        };
        let results = self.workers.place_on_all(id, job, cancel).await?;
        let best = results.into_iter().max_by_key(rank);
        let best = best.expect("there is at least one result");
        self.workers.set_trial(trial_of(&best));
        best
    }

    /// Notes where a conversation is, and keeps one login's limit from resting the others.
    fn take_note(&self, job: &Job, worker: &Card, outcome: &mut Outcome) {
        let (Some(request), Some(launch)) = (launch_of(job), launch_in(outcome)) else {
            return;
        };
        let (mut fleet, now) = (self.workers.roll_call.fleet.lock(), Timestamp::now());
        if request.phase == AgentPhase::Testing {
            let task = request.task.clone();
            fleet.awaited.insert(task, worker.queue.clone());
        }
        if let Some(left_out) = &mut launch.left_out {
            left_out.saved_in += &format!(" on {}", worker.name);
        }
        let (until, cause) = match &launch.ending {
            Ending::UsageLimit { until, .. } => (*until, "is at its usage limit".to_owned()),
            Ending::Fatal(reason) => (None, format!("cannot be used: {reason}")),
            _ => return,
        };
        let until = until.filter(|until| *until > now);
        let until = until.unwrap_or(now + UNSTATED_USAGE_LIMIT);
        let (agent, name) = (&request.agent, &worker.name);
        if fleet.rest(worker, agent, until, now) {
            // The next agent then starts at once, from this one's files.
            launch.ending = Ending::Cancelled;
            let text = format!("the other workers go on while {agent} on {name} {cause}");
            self.workers.roll_call.tell(Event::Notice { text });
        } else if let Ending::Fatal(reason) = &mut launch.ending {
            *reason = format!("on {name}: {reason}");
        }
    }

    /// The commit that is to land is the user's: it has their name, their hook's message and their
    /// signature. So it is made here. A conflict takes the project's tools, and a worker then gives
    /// its tree.
    async fn stack(
        &self,
        id: JobId,
        request: &GreenGateRequest,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        let (git, onto, work) = (
            self.local.repo.git.clone(),
            request.onto.clone(),
            request.candidate.head.clone(),
        );
        let merged = blocking(move || git::merge(&git, &onto, &work)).await?;
        if merged.conflicts.is_empty() {
            let job = Job::GreenGate(Box::new(request.clone()));
            return self.local.run(id, &job, cancel).await;
        }
        let unsigned = Job::GreenGate(Box::new(GreenGateRequest {
            sign: false,
            ..request.clone()
        }));
        let (onto, made) = match self.workers.place(id, &unsigned, cancel).await?.1 {
            Outcome::GreenGate(GreenGateResult::Stacked { onto, commit }) => (onto, commit),
            other => return Ok(other),
        };
        let (repo, request) = (self.local.repo.clone(), request.clone());
        let name = format!("{}-2", self.local.run.saved_work(id));
        let commit = blocking(move || {
            let commit = NewCommit {
                tree: &repo.objects.tree_of(&made)?,
                parents: &[&request.onto],
                message: &repo.past_message_hook(&request.message)?,
                sign: request.sign,
            };
            let commit = commit.store(&repo.objects)?;
            git::keep(&repo, &name, &commit)?;
            Ok(commit)
        })
        .await?;
        Ok(Outcome::GreenGate(GreenGateResult::Stacked {
            onto,
            commit,
        }))
    }
}

#[async_trait]
impl Runner for Dispatcher {
    async fn run(
        &self,
        id: JobId,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        match job {
            Job::Replan(_) => self.local.run(id, job, cancel).await,
            Job::Baseline(request) => self.baseline(id, job, &request.tip, cancel).await,
            Job::GreenGate(request) if request.commit.is_none() => {
                self.stack(id, request, cancel).await
            }
            _ => {
                let (worker, mut outcome) = self.workers.place(id, job, cancel).await?;
                self.take_note(job, &worker, &mut outcome);
                Ok(outcome)
            }
        }
    }

    fn forget(&self, id: JobId) {
        self.workers
            .trips
            .tickets
            .discard(id)
            .or_warn("discard a job's tickets");
    }

    async fn close(&self) -> Result<(), RunnerError> {
        let closed = self.workers.trips.close().await;
        closed.map_err(|error| RunnerError::Retryable(error.to_string()))
    }
}
