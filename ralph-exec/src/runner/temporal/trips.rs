//! A job's way to its worker and back, as the supervisor sees it.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::carrier::Carrier;
use super::client::{Client, Ended, pause_after};
use super::log_relay::LogReceiver;
use super::messages::{Answer, Card, Delivery, Envelope, Progress, Setback};
use super::server::Server;
use super::tickets::{Ticket, Tickets, work_of};
use crate::error::{AtPath, Error, Result};
use crate::git::{self, Repo};
use crate::model::{Job, JobId, Outcome};
use crate::os::blocking;
use crate::os::files::{self, name_of};
use crate::runner::interface::RunnerError;
use crate::store::RunFolder;

/// How often a job's progress is asked for.
const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// How long a worker has to stop its job and hand in the work so far.
const STOP_TIME: Duration = Duration::from_secs(15);

pub struct Trips {
    pub server: Server,
    /// The run's name among all that use the server and the remote.
    pub run_name: String,
    pub carrier: Carrier,
    pub tickets: Tickets,
    client: OnceCell<Client>,
    repo: Arc<Repo>,
    run: RunFolder,
}

/// How a trip ended.
pub enum Arrival {
    Done(Box<Outcome>),
    Setback(Setback),
    /// The activity never reached a worker, so nothing was spent on it.
    NeverBegun,
    WorkerLost,
}

impl Trips {
    /// The caller must be the only one who is working on the run.
    pub fn open(server: Server, repo: Arc<Repo>, run: RunFolder) -> Result<Self> {
        let name_file = run.path.join("remote-name.json");
        let run_name: String = match files::read_json(&name_file)? {
            Some(name) => name,
            None => {
                let name = Uuid::new_v4().simple().to_string();
                files::write_json(&name_file, &name)?;
                name
            }
        };
        Ok(Self {
            carrier: Carrier::new(repo.clone(), &run_name),
            tickets: Tickets::open(run.tickets())?,
            client: OnceCell::new(),
            server,
            run_name,
            repo,
            run,
        })
    }

    pub async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| self.server.connect()).await
    }

    /// The activity is lost after `silence` with no heartbeat.
    pub async fn start(
        &self,
        (id, job): (JobId, &Job),
        worker: &Card,
        envelope: &Envelope,
        silence: Duration,
    ) -> Result<Ticket> {
        let client = self.client().await?;
        let ticket = Ticket {
            job: id,
            work: work_of(job),
            activity: format!("{}-{id}-{}", self.run.id, Uuid::new_v4().simple()),
            worker: worker.clone(),
        };
        self.tickets.issue(&ticket)?;
        let started = client.start(&ticket.activity, &worker.queue, envelope, silence);
        if let Err(status) = started.await {
            // The server may have started it all the same.
            self.tickets.put_back(ticket);
            return Err(self.server.error(&status));
        }
        Ok(ticket)
    }

    /// Waits for the activity's end, and passes its log on meanwhile. If its answer cannot be had
    /// now, the ticket is put back for a later try.
    pub async fn follow(&self, ticket: &Ticket, cancel: &CancellationToken) -> Result<Arrival> {
        let arrival = self.arrival(ticket, cancel).await;
        if arrival.is_err() {
            self.tickets.put_back(ticket.clone());
        }
        arrival
    }

    async fn arrival(&self, ticket: &Ticket, cancel: &CancellationToken) -> Result<Arrival> {
        let client = self.client().await?;
        let activity = &ticket.activity;
        let mut log = LogReceiver::new(self.run.log(ticket.job));
        let relay = async {
            loop {
                sleep(LOOK_PERIOD).await;
                let details = client.progress(activity).await;
                if let Ok(Ok(progress)) = details.map(|details| details.read::<Progress>()) {
                    log.take_in(&progress);
                }
            }
        };
        let stop = async {
            cancel.cancelled().await;
            let ask = async {
                while let Err(status) = client.cancel(activity).await {
                    pause_after(&status).await;
                }
            };
            tokio::join!(timeout(STOP_TIME, ask), sleep(STOP_TIME))
        };
        let ended = tokio::select! {
            ended = client.end_of(activity) => ended,
            _ = stop => return Err(Error::JobNotStopped(ticket.worker.name.clone())),
            never = relay => never,
        };
        let answer: Answer = match ended {
            Ended::Answered(json) => match json.read() {
                Ok(answer) => answer,
                Err(error) => return Ok(from_other_build(Error::OtherBuild(error.to_string()))),
            },
            Ended::Unknown | Ended::NotTaken | Ended::Cancelled => return Ok(Arrival::NeverBegun),
            Ended::Lost => return Ok(Arrival::WorkerLost),
        };
        log.finish(&answer.progress);
        let parcel = match answer.parcel {
            Ok(parcel) => parcel,
            Err(setback) => return Ok(Arrival::Setback(setback)),
        };
        match self.carrier.unpack(&parcel).await {
            Ok(delivery) => self.take_in(ticket.job, delivery).await,
            Err(error @ Error::OtherBuild(_)) => Ok(from_other_build(error)),
            Err(error) => Err(error),
        }
    }

    /// Puts the commits and the screenshots where a job on this machine would have left them.
    async fn take_in(&self, id: JobId, delivery: Delivery) -> Result<Arrival> {
        self.carrier.receive(delivery.outcome.commits()).await?;
        let (repo, run) = (self.repo.clone(), self.run.clone());
        blocking(move || {
            let saved_work = run.saved_work(id);
            for (commit, number) in delivery.outcome.commits().into_iter().zip(1..) {
                match delivery.outcome {
                    Outcome::Agent(_) => git::keep(&repo, &saved_work, commit)?,
                    _ => git::keep(&repo, &format!("{saved_work}-{number}"), commit)?,
                }
            }
            for (name, picture) in delivery.screenshots {
                let file = run.screenshots().join(name_of(Path::new(&name)));
                let picture = BASE64_STANDARD.decode(picture);
                let picture = picture.map_err(std::io::Error::other).at(&file)?;
                fs::create_dir_all(run.screenshots()).at(&file)?;
                fs::write(&file, picture).at(&file)?;
            }
            Ok(Arrival::Done(Box::new(delivery.outcome)))
        })
        .await
    }

    /// Stops the activities for which no job is waiting, keeps their work, and clears the remote.
    /// What cannot be reached now is left for the next time.
    pub async fn close(&self) -> Result<()> {
        let at_once = CancellationToken::new();
        at_once.cancel();
        let stop = async |ticket: Ticket| self.follow(&ticket, &at_once).await.map(drop);
        let stopped = join_all(self.tickets.take_unclaimed().into_iter().map(stop)).await;
        stopped.into_iter().collect::<Result<()>>()?;
        self.carrier.clear().await?;
        files::remove(&self.run.tickets())
    }
}

fn from_other_build(error: Error) -> Arrival {
    Arrival::Setback(Setback::Unfit(RunnerError::from(error).to_string()))
}
