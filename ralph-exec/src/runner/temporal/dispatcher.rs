//! The runner that has workers do a run's jobs, and what it must add to some kinds of job.

use std::sync::mpsc::Sender;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use ralph_core::CommitId;
use tokio_util::sync::CancellationToken;

use super::fleet::{Choice, Need};
use super::messages::{Card, Trial, launch_in, launch_of};
use super::placement::Placement;
use super::roll_call::RollCall;
use super::trips::Trips;
use crate::git::{self, NewCommit};
use crate::machine::Input;
use crate::model::{
    AgentPhase, BaselineResult, BaselineStatus, Ending, Event, GreenGateRequest, GreenGateResult,
    Job, JobId, Outcome, UNSTATED_USAGE_LIMIT,
};
use crate::os::blocking;
use crate::runner::interface::{Runner, RunnerError};
use crate::runner::local::LocalRunner;

/// On how many workers the first checks must fail before that is taken for the project's fault.
const OPINIONS: usize = 3;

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

    /// A worker that lacks a tool fails checks that are sound, so a failure gets other opinions.
    /// The best stands, and becomes the trial for all workers.
    async fn baseline(
        &self,
        id: JobId,
        job: &Job,
        tip: &CommitId,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        self.workers.trial.lock().take();
        let trial_of = |result: &Result<Outcome, RunnerError>| match result {
            Ok(Outcome::Baseline(BaselineResult::Sound { baseline, suite })) => {
                (baseline.status == BaselineStatus::Ready).then(|| Trial::of(tip, suite))
            }
            _ => None,
        };
        let rank = |result: &_| trial_of(result).map(|trial| trial.passed_tests);
        let (first, mut best) = self.workers.place(id, job, &[], cancel).await?;
        let mut asked = vec![first.queue];
        while !is_flawless(&best) && asked.len() < OPINIONS && !cancel.is_cancelled() {
            let need = Need {
                except: &asked,
                ..Need::default()
            };
            let other = self
                .workers
                .roll_call
                .fleet
                .lock()
                .choose(&need, Timestamp::now());
            if !matches!(other, Choice::Worker(_)) {
                break;
            }
            match self.workers.place(id, job, &asked, cancel).await {
                Ok((worker, result)) => {
                    asked.push(worker.queue);
                    if rank(&result) > rank(&best) {
                        best = result;
                    }
                }
                // The others were not fit to be asked.
                Err(RunnerError::Fatal(_)) => break,
                Err(error) => return Err(error),
            }
        }
        *self.workers.trial.lock() = trial_of(&best);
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
    /// signature. So a worker gives only its tree.
    async fn stack(
        &self,
        id: JobId,
        request: &GreenGateRequest,
        cancel: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        let unsigned = Job::GreenGate(Box::new(GreenGateRequest {
            sign: false,
            ..request.clone()
        }));
        let (onto, made) = match self.workers.place(id, &unsigned, &[], cancel).await?.1? {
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
                let (worker, outcome) = self.workers.place(id, job, &[], cancel).await?;
                let mut outcome = outcome?;
                self.take_note(job, &worker, &mut outcome);
                Ok(outcome)
            }
        }
    }

    fn forget(&self, id: JobId) {
        self.workers.trips.tickets.discard(id);
    }

    async fn close(&self) -> Result<(), RunnerError> {
        Ok(self.workers.trips.close().await?)
    }
}

fn is_flawless(result: &Result<Outcome, RunnerError>) -> bool {
    matches!(result, Ok(Outcome::Baseline(BaselineResult::Sound { baseline, .. }))
        if baseline.known_failures.is_empty())
}
