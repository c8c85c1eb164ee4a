//! A machine that takes jobs from the server.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ralph_core::text::{head, one_line, slug};
use temporalio_client::tonic::Code;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::assignment::Duty;
use super::client::{Client, PAUSE, PRESENCE_QUEUE, Task, pause_after};
use super::clones::{Clones, OpenRun};
use super::log_relay::LogSender;
use super::messages::{
    Answer, Assignment, Card, Delivery, Envelope, Parcel, Progress, Setback, VERSION, launch_of,
};
use super::roll_call::PRESENCE_PERIOD;
use super::server::Server;
use crate::error::{Error, Result};
use crate::model::Limits;
use crate::os::lock::{self, Lock};
use crate::os::{Confinement, blocking};
use crate::runner::local::RunnerOptions;

/// An order to stop comes back with a heartbeat, so they are frequent.
const BEAT_PERIOD: Duration = Duration::from_secs(1);
const TIDY_PERIOD: Duration = Duration::from_hours(1);
/// How long its jobs have to hand in their work when it stops.
const STOP_TIME: Duration = Duration::from_secs(15);
/// How long it tries to push finished work before it gives that job back.
const PUSH_TIME: Duration = Duration::from_mins(10);
const MAX_NAME_BYTES: usize = 60;

/// The settings of a [`Worker`].
#[derive(Clone)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// Where its jobs come from.
    pub server: Server,
    /// What runs and their evidence call it.
    pub name: String,
    /// How many agents it has at work at once.
    pub jobs: usize,
    /// How many trees it has room to check at once.
    pub check_jobs: usize,
    /// The settings for each [clone](super::clone_for_worker) that it serves, whose `branch` is not
    /// used. Of their agents, it offers those that can start.
    pub repositories: Vec<RunnerOptions>,
}

impl WorkerOptions {
    /// A worker that is named after this machine, and serves no repository yet.
    pub fn new(server: Server) -> Self {
        let host = nix::unistd::gethostname().unwrap_or("worker".into());
        let limits = Limits::default();
        Self {
            server,
            name: host.to_string_lossy().into(),
            jobs: limits.jobs,
            check_jobs: limits.check_jobs,
            repositories: vec![],
        }
    }
}

/// Does the jobs of any run whose `origin` is one of its repositories.
pub struct Worker {
    /// What each agent that it offers says of itself.
    pub agents: Vec<String>,
    /// The name of each that cannot start, and why.
    pub unready: Vec<(String, Error)>,
    card: Card,
    client: Client,
    clones: Clones,
    seats: Semaphore,
    _locks: Vec<Lock>,
}

/// Is given a line for each job that begins or ends.
type Observer = dyn Fn(String) + Send + Sync;

impl Worker {
    /// Makes sure that the server and the sandbox can be used, and tries the agents.
    pub async fn open(mut options: WorkerOptions) -> Result<Self> {
        let client = options.server.connect().await?;
        let name = head(&one_line(&options.name), MAX_NAME_BYTES);
        let mut card = Card {
            queue: format!("ralph-{}-{}", slug(&name), Uuid::new_v4().simple()),
            name,
            version: VERSION.into(),
            agents: vec![],
            jobs: options.jobs,
            check_jobs: options.check_jobs,
        };
        let (mut agents, mut unready, mut locks) = (vec![], vec![], vec![]);
        for served in &mut options.repositories {
            locks.push(match lock::take(&served.project.with_file_name(".lock")) {
                Err(Error::RunInProgress { .. }) => Err(Error::WorkerInProgress(card.name.clone())),
                taken => taken,
            }?);
            if served.sandbox {
                Confinement::probe().await?;
            }
            served.jobs = options.jobs;
            served
                .hidden
                .extend_from_slice(options.server.secret_files());
            for agent in std::mem::take(&mut served.agents) {
                let name = agent.name().to_owned();
                match agent.preflight(served.sandbox).await {
                    Ok(_) if card.agents.contains(&name) => served.agents.push(agent),
                    Ok(description) => {
                        card.agents.push(name);
                        agents.push(description);
                        served.agents.push(agent);
                    }
                    Err(error) => unready.push((name, error)),
                }
            }
        }
        Ok(Self {
            agents,
            unready,
            card,
            client,
            clones: blocking(move || Clones::new(options.repositories)).await?,
            seats: Semaphore::new(options.jobs),
            _locks: locks,
        })
    }

    /// Takes jobs until `stop` is set. Those under way are then stopped, and hand in their work so
    /// far. `observe` gets a line for each job that begins or ends, and if the server goes away.
    pub async fn serve(
        self,
        observe: impl Fn(String) + Send + Sync + 'static,
        stop: CancellationToken,
    ) {
        let (worker, observe) = (Arc::new(self), Arc::new(observe));
        let mut jobs = JoinSet::new();
        let take_jobs = async {
            loop {
                let task = worker.next_task(&*observe).await;
                let (worker, observe, stop) = (worker.clone(), observe.clone(), stop.child_token());
                jobs.spawn(async move { worker.attend(&task, &*observe, &stop).await });
                while jobs.try_join_next().is_some() {}
            }
        };
        let tidy = async {
            loop {
                worker.clones.tidy().await;
                sleep(TIDY_PERIOD).await;
            }
        };
        tokio::select! {
            () = stop.cancelled() => {}
            never = take_jobs => never,
            never = tidy => never,
            never = worker.show_presence() => never,
        }
        if timeout(STOP_TIME, jobs.join_all()).await.is_err() {
            observe("some work could not be handed in, and is kept in this clone".into());
        }
    }

    async fn next_task(&self, observe: &Observer) -> Task {
        let mut is_away = false;
        loop {
            let polled = self.client.poll(&self.card.queue, &self.card.name).await;
            match polled {
                Ok(Some(task)) => return task,
                Ok(None) => is_away = false,
                Err(status) => {
                    if !std::mem::replace(&mut is_away, true) {
                        let cause = status.message();
                        observe(format!(
                            "the server is out of reach, and is tried again: {cause}"
                        ));
                    }
                    pause_after(&status).await;
                }
            }
        }
    }

    /// The server notes when a poll begins, so each is given up after a moment.
    async fn show_presence(&self) {
        let identity = serde_json::to_string(&self.card).expect("a card is plain data");
        loop {
            let poll = async {
                if let Err(status) = self.client.poll(PRESENCE_QUEUE, &identity).await {
                    tracing::debug!(message = status.message(), "cannot show presence");
                }
            };
            let _ = tokio::join!(timeout(PRESENCE_PERIOD, poll), sleep(PRESENCE_PERIOD));
        }
    }

    /// Does one job, with heartbeats until its answer is in.
    async fn attend(&self, task: &Task, observe: &Observer, cancel: &CancellationToken) {
        let log = Mutex::new(None::<LogSender>);
        let given_up = CancellationToken::new();
        let beat = async {
            loop {
                sleep(BEAT_PERIOD).await;
                let progress = log.lock().as_mut().map(LogSender::for_heartbeat);
                let progress = progress.unwrap_or(Progress::default());
                match self.client.heartbeat(task, &progress).await {
                    Ok(true) => cancel.cancel(),
                    Err(status) if status.code() == Code::NotFound => {
                        given_up.cancel();
                        cancel.cancel();
                    }
                    Ok(false) | Err(_) => {}
                }
            }
        };
        let work = async {
            let done = self.do_job(task, &log, observe, cancel).await;
            let hand_in = async {
                let parcel = match done {
                    Ok((run, delivery)) => send_ahead(&run, &delivery).await,
                    Err(setback) => Err(setback),
                };
                if let Err(Setback::Unfit(why)) = &parcel {
                    observe(format!("declined a job: {why}"));
                }
                let progress = log.lock().as_ref().map(LogSender::for_answer);
                let progress = progress.unwrap_or(Progress::default());
                let answer = Answer { progress, parcel };
                while let Err(status) = self.client.complete(task, &answer).await {
                    pause_after(&status).await;
                }
            };
            if given_up.run_until_cancelled(hand_in).await.is_none() {
                observe("a job was given up while this worker was out of reach".into());
            }
        };
        tokio::select! {
            () = work => {}
            never = beat => never,
        }
    }

    async fn do_job(
        &self,
        task: &Task,
        log: &Mutex<Option<LogSender>>,
        observe: &Observer,
        cancel: &CancellationToken,
    ) -> Result<(Arc<OpenRun>, Delivery), Setback> {
        let unfit = |error: Error| match error {
            Error::OtherBuild(_) => Setback::Unfit(error.to_string()),
            other => other.into(),
        };
        let envelope = task.input.read::<Envelope>();
        let envelope = envelope.map_err(|error| unfit(Error::OtherBuild(error.to_string())))?;
        let run = self.clones.run_of(&envelope).await?;
        let mut assignment: Assignment =
            run.carrier.unpack(&envelope.parcel).await.map_err(unfit)?;
        assignment.id = run.number_for(assignment.id)?;
        *log.lock() = Some(LogSender::new(run.local.run.log(assignment.id)));

        if let Some(launch) = launch_of(&assignment.job) {
            let (task, role, title) = (&launch.task, launch.role, &launch.title);
            observe(one_line(&format!("{task} {role}: {title}")));
        }
        let duty = Duty {
            client: &self.client,
            run: &run,
            assignment: &assignment,
            seats: &self.seats,
            cancel,
        };
        let delivery = duty.carry_out().await?;
        Ok((run, delivery))
    }
}

/// The work may have been paid for, so a remote that is away is waited for.
async fn send_ahead(run: &OpenRun, delivery: &Delivery) -> Result<Parcel, Setback> {
    let began = tokio::time::Instant::now();
    let mut wait = PAUSE;
    loop {
        let packed = match run.carrier.send(delivery.outcome.commits()).await {
            Ok(()) => run.carrier.pack(delivery).await,
            Err(error) => Err(error),
        };
        match packed {
            Err(Error::RemoteUnreachable(_) | Error::PushRefused(_))
                if began.elapsed() < PUSH_TIME =>
            {
                sleep(wait).await
            }
            packed => return Ok(packed?),
        }
        wait = (2 * wait).min(PUSH_TIME / 20);
    }
}
