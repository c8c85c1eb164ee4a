//! Getting one job done by some worker.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use ralph_core::CommitId;
use tokio::sync::Mutex as AsyncMutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::fleet::Need;
use super::messages::{
    Assignment, Card, Envelope, Setback, Trial, commit_to_check, launch_of, launch_of_mut,
};
use super::roll_call::{PRESENCE_PERIOD, RollCall};
use super::tickets::Ticket;
use super::trips::{Arrival, Trips};
use crate::error::{Error, Result};
use crate::model::{Event, Job, JobId, Outcome, Step};
use crate::runner::interface::RunnerError;
use crate::runner::local::LocalRunner;

/// The bounds on how long a worker may be silent. Within them, that is one heartbeat of the run.
const SILENCE: [Duration; 2] = [Duration::from_secs(8), Duration::from_mins(1)];

pub struct Placement {
    pub trips: Trips,
    pub roll_call: RollCall,
    /// What each worker must show first, once the run knows.
    trial: Mutex<Option<Trial>>,
    /// The workers that have shown it. It names every test, so it is not sent to them again.
    proven: Mutex<HashSet<String>>,
    /// Has the run's own settings.
    local: LocalRunner,
    session: String,
    silence: Duration,
    /// The worker that made or last judged each commit, and so has it at hand with its results.
    at_hand: Mutex<HashMap<CommitId, String>>,
    /// The activity that ran, or is running, all the checks on each commit. Its place is locked
    /// while it is being started, since the job for the next commit comes a moment later.
    checked: Mutex<HashMap<CommitId, Arc<AsyncMutex<Option<Ticket>>>>>,
}

impl Placement {
    pub fn new(trips: Trips, roll_call: RollCall, local: LocalRunner, heartbeat: Duration) -> Self {
        Self {
            trips,
            roll_call,
            trial: Mutex::default(),
            proven: Mutex::default(),
            local,
            session: Uuid::new_v4().to_string(),
            silence: heartbeat.clamp(SILENCE[0], SILENCE[1]),
            at_hand: Mutex::default(),
            checked: Mutex::default(),
        }
    }

    /// No job may be under way.
    pub fn set_trial(&self, trial: Option<Trial>) {
        *self.trial.lock() = trial;
        self.proven.lock().clear();
    }

    fn trial_for(&self, worker: &Card) -> Option<Trial> {
        if self.proven.lock().contains(&worker.queue) {
            return None;
        }
        self.trial.lock().clone()
    }

    fn need_of<'a>(&self, job: &'a Job) -> Need<'a> {
        let Some(launch) = launch_of(job) else {
            let at_hand = self.at_hand.lock();
            return Need {
                prefers: work_in(job).and_then(|work| at_hand.get(work).cloned()),
                ..Need::default()
            };
        };
        Need {
            agent: Some(&launch.agent),
            prefers: self
                .roll_call
                .fleet
                .lock()
                .awaited
                .get(&launch.task)
                .cloned(),
            insists: launch.continuation.is_some(),
        }
    }

    /// Has the job done by the worker that is doing it already, or else by the best that is free.
    pub async fn place(
        &self,
        id: JobId,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<(Card, Outcome), RunnerError> {
        let need = self.need_of(job);
        loop {
            let earlier = self.trips.tickets.claim(id, job)?;
            let seat = match &earlier {
                Some(ticket) => self.roll_call.seat_on(&ticket.worker, &need),
                None => {
                    let found = self.roll_call.find_seat(&self.trips, &need);
                    let found = cancel.run_until_cancelled(found).await;
                    found.ok_or(RunnerError::Cancelled)??
                }
            };
            if let Some(outcome) = self.try_on(&seat.worker, id, job, earlier, cancel).await? {
                return Ok((seat.worker.clone(), outcome));
            }
        }
    }

    /// Has each worker that is there do the job, and gives what came of it for at least one.
    pub async fn place_on_all(
        &self,
        id: JobId,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<Vec<Result<Outcome, RunnerError>>, RunnerError> {
        loop {
            let ready = async {
                self.roll_call
                    .find_seat(&self.trips, &Need::default())
                    .await?;
                Ok::<_, RunnerError>(self.trips.carrier.send(job.commits()).await?)
            };
            let ready = cancel.run_until_cancelled(ready).await;
            ready.ok_or(RunnerError::Cancelled)??;

            let workers = self.roll_call.fleet.lock().usable(Timestamp::now());
            let on = |worker| self.try_on(worker, id, job, None, cancel);
            let results = join_all(workers.iter().map(on)).await;
            let results = Vec::from_iter(results.into_iter().filter_map(Result::transpose));
            if !results.is_empty() {
                return Ok(results);
            }
        }
    }

    /// `None` if that worker never began it, so that another can be asked at once.
    async fn try_on(
        &self,
        worker: &Card,
        id: JobId,
        job: &Job,
        earlier: Option<Ticket>,
        cancel: &CancellationToken,
    ) -> Result<Option<Outcome>, RunnerError> {
        // An activity that is taken over was given the trial of an earlier supervisor.
        let includes_trial = earlier.is_none();
        let arrival = self.trip(id, job, worker, earlier, cancel).await?;
        let fleet = &self.roll_call.fleet;
        match arrival {
            Arrival::Done(outcome) => {
                if includes_trial {
                    self.proven.lock().insert(worker.queue.clone());
                }
                let mut at_hand = self.at_hand.lock();
                for commit in outcome.commits().into_iter().chain(work_in(job)) {
                    at_hand.insert(commit.clone(), worker.queue.clone());
                }
                return Ok(Some(*outcome));
            }
            Arrival::Setback(Setback::Failed(error)) => return Err(on_worker(worker, error)),
            Arrival::Setback(Setback::Unfit(why)) => self.roll_call.mark_unfit(worker, why).await,
            Arrival::NeverBegun if cancel.is_cancelled() => return Err(RunnerError::Cancelled),
            Arrival::NeverBegun => fleet.lock().mark_lost(worker),
            Arrival::WorkerLost => {
                fleet.lock().mark_lost(worker);
                let cause = format!("its worker, {}, fell silent", worker.name);
                return Err(RunnerError::Retryable(cause));
            }
        }
        Ok(None)
    }

    async fn trip(
        &self,
        id: JobId,
        job: &Job,
        worker: &Card,
        earlier: Option<Ticket>,
        cancel: &CancellationToken,
    ) -> Result<Arrival> {
        if let Some(launch) = launch_of(job) {
            self.roll_call.fleet.lock().awaited.remove(&launch.task);
        }
        let place = Arc::new(AsyncMutex::new(None));
        let mut starting = place.lock().await;
        if let Some(commit) = commit_to_check(job) {
            self.checked.lock().insert(commit.clone(), place.clone());
        }
        let ticket = match earlier {
            Some(ticket) => ticket,
            None => {
                let envelope = cancel.run_until_cancelled(self.envelope(id, job, worker));
                let envelope = envelope.await.ok_or(Error::Cancelled)??;
                let trips = &self.trips;
                trips
                    .start((id, job), worker, &envelope, self.silence)
                    .await?
            }
        };
        *starting = Some(ticket.clone());
        drop(starting);
        self.roll_call.tell(Event::Placed {
            job: id,
            worker: worker.name.clone(),
        });
        let keep_calling = async {
            loop {
                sleep(PRESENCE_PERIOD).await;
                if let Err(error) = self.roll_call.refresh(&self.trips).await {
                    tracing::debug!(%error, "the workers cannot be listed");
                }
            }
        };
        tokio::select! {
            arrival = self.trips.follow(&ticket, cancel) => arrival,
            never = keep_calling => never,
        }
    }

    /// Sends the job's commits ahead of it.
    async fn envelope(&self, id: JobId, job: &Job, worker: &Card) -> Result<Envelope> {
        let carrier = &self.trips.carrier;
        carrier.send(job.commits()).await?;
        let checked_elsewhere = self.checked_elsewhere(job, worker).await;
        let mut assignment = Assignment {
            id,
            job: job.clone(),
            trial: self.trial_for(worker),
            checked_elsewhere,
        };
        // The run's own choice of a model holds over a worker's.
        if let Some(launch) = launch_of_mut(&mut assignment.job) {
            let is_last = launch.attempt.is_last && launch.role != Step::Audit;
            let agent = self.local.agent_named(&launch.agent)?;
            launch.model = agent
                .model(launch.model.as_deref(), is_last)
                .map(Into::into);
        }
        Ok(Envelope {
            run: self.trips.run_name.clone(),
            session: self.session.clone(),
            project: self.local.repo.project.prefix().into(),
            sandbox: self.local.options.sandbox,
            offline: self.local.options.offline,
            keep: self.local.options.keep.clone(),
            parcel: carrier.pack(&assignment).await?,
        })
    }

    async fn checked_elsewhere(&self, job: &Job, worker: &Card) -> Vec<(CommitId, String)> {
        let mut activities = vec![];
        for commit in job.commits() {
            let place = self.checked.lock().get(commit).cloned();
            if let Some(place) = place.filter(|_| Some(commit) != commit_to_check(job))
                && let Some(ticket) = &*place.lock().await
                && ticket.worker != *worker
            {
                activities.push((commit.clone(), ticket.activity.clone()));
            }
        }
        activities
    }
}

/// The work that a gate is to judge.
fn work_in(job: &Job) -> Option<&CommitId> {
    match job {
        Job::RedGate(request) => Some(&request.candidate.head),
        Job::Experiments(request) => Some(&request.candidate.head),
        Job::GreenGate(request) => Some(&request.candidate.head),
        _ => None,
    }
}

fn on_worker(worker: &Card, error: RunnerError) -> RunnerError {
    let name = &worker.name;
    match error {
        RunnerError::Retryable(cause) => RunnerError::Retryable(format!("on {name}: {cause}")),
        RunnerError::Fatal(cause) => RunnerError::Fatal(format!("on {name}: {cause}")),
        RunnerError::Cancelled => RunnerError::Cancelled,
    }
}
