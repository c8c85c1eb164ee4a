//! Asking the server which workers there are.

use std::sync::mpsc::Sender;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use ralph_core::text::one_line;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::fleet::{Fleet, Need, Shortage};
use super::messages::Card;
use super::server::Server;
use super::trips::Trips;
use crate::error::{Error, Result};
use crate::machine::Input;
use crate::model::{Event, WorkerStatus};
use crate::runner::interface::RunnerError;

/// A worker shows itself this often.
pub const PRESENCE_PERIOD: Duration = Duration::from_secs(1);
/// How often a job that has no worker yet looks again.
const POLL: Duration = Duration::from_millis(20);
/// How long it looks before it says that there is none.
const SEARCH_TIME: Duration = Duration::from_secs(10);

/// Keeps a run's knowledge of the workers up to date.
pub struct RollCall {
    pub fleet: Mutex<Fleet>,
    /// When the server was last asked, and what the supervisor was last told.
    latest: tokio::sync::Mutex<(Option<Instant>, Vec<WorkerStatus>)>,
    supervisor: Sender<Input>,
}

/// A worker counts as being at work on a job until this is dropped.
pub struct Seat<'a> {
    pub worker: Card,
    has_agent: bool,
    fleet: &'a Mutex<Fleet>,
}

impl<'a> Seat<'a> {
    /// `locked` is the fleet under the lock that was held while `worker` was chosen.
    fn take(fleet: &'a Mutex<Fleet>, locked: &mut Fleet, worker: Card, need: &Need) -> Self {
        let has_agent = need.agent.is_some();
        locked.count(&worker, has_agent, 1);
        Self {
            worker,
            has_agent,
            fleet,
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.fleet.lock().count(&self.worker, self.has_agent, -1);
    }
}

impl RollCall {
    pub fn new(supervisor: Sender<Input>) -> Self {
        Self {
            fleet: Mutex::default(),
            latest: tokio::sync::Mutex::default(),
            supervisor,
        }
    }

    pub fn tell(&self, event: Event) {
        if self.supervisor.send(Input::Facts(vec![event])).is_err() {
            tracing::debug!("the supervisor has gone");
        }
    }

    /// Brings the fleet up to date, unless that has just been done.
    pub async fn refresh(&self, trips: &Trips) -> Result<()> {
        let (asked, told) = &mut *self.latest.lock().await;
        if asked.is_some_and(|asked| asked.elapsed() < PRESENCE_PERIOD) {
            return Ok(());
        }
        let listed = cards(&trips.server, trips.client().await?).await;
        *asked = Some(Instant::now());
        let (mut fleet, now) = (self.fleet.lock(), Timestamp::now());
        let listed = listed.map(|cards| fleet.take_in(cards, now));
        let mut workers = fleet.statuses(now);
        if listed.is_err() {
            for worker in &mut workers {
                worker.problem = Some("the server is out of reach".into());
            }
        }
        if workers != *told {
            told.clone_from(&workers);
            self.tell(Event::Workers { workers });
        }
        listed
    }

    /// Gives a worker no more jobs, and has the next refresh say why without waiting for its turn.
    pub async fn mark_unfit(&self, worker: &Card, why: String) {
        self.fleet.lock().mark_unfit(worker, why);
        let (asked, _) = &mut *self.latest.lock().await;
        *asked = None;
    }

    pub fn seat_on(&self, worker: &Card, need: &Need) -> Seat<'_> {
        Seat::take(&self.fleet, &mut self.fleet.lock(), worker.clone(), need)
    }

    /// Waits for a worker that can do the job and has room for it.
    pub async fn find_seat(&self, trips: &Trips, need: &Need<'_>) -> Result<Seat<'_>, RunnerError> {
        let mut began = Instant::now();
        let mut failure = None;
        loop {
            failure = self.refresh(trips).await.err().or(failure);
            let shortage = {
                let mut fleet = self.fleet.lock();
                match fleet.choose(need, Timestamp::now()) {
                    Ok(worker) => return Ok(Seat::take(&self.fleet, &mut fleet, worker, need)),
                    Err(shortage) => shortage,
                }
            };
            match shortage {
                Shortage::Busy => began = Instant::now(),
                _ if began.elapsed() < SEARCH_TIME => {}
                _ if let Some(error) = failure => return Err(error.into()),
                Shortage::Away => {
                    let cause = "no worker that could do it is within reach";
                    return Err(RunnerError::Retryable(cause.into()));
                }
                Shortage::Nobody(objections) => {
                    let address = trips.server.address();
                    return Err(Error::NoWorker {
                        address,
                        objections,
                    }
                    .into());
                }
            }
            sleep(POLL).await;
        }
    }
}

/// The workers that are there now. Fails if the server cannot be used.
pub async fn workers(server: &Server) -> Result<Vec<WorkerStatus>> {
    let client = server.connect().await?;
    let mut fleet = Fleet::default();
    let listed = cards(server, &client).await?;
    let is_anybody_listed = !listed.is_empty();
    fleet.take_in(listed, Timestamp::now());
    if is_anybody_listed && fleet.statuses(Timestamp::now()).is_empty() {
        // They have gone, or else the server's clock differs from this one.
        sleep(2 * PRESENCE_PERIOD).await;
        fleet.take_in(cards(server, &client).await?, Timestamp::now());
    }
    Ok(fleet.statuses(Timestamp::now()))
}

/// The card of each worker that the server lists, with the time of its latest poll.
async fn cards(server: &Server, client: &Client) -> Result<Vec<(Card, Timestamp)>> {
    let pollers = client.pollers().await;
    let pollers = pollers.map_err(|status| server.error(&status))?;
    let read = |(identity, polled): (String, Timestamp)| {
        let mut card = serde_json::from_str(&identity).unwrap_or(Card {
            name: identity.clone(),
            version: "another program".into(),
            queue: identity,
            ..Card::default()
        });
        card.name = one_line(&card.name);
        (card, polled)
    };
    Ok(pollers.into_iter().map(read).collect())
}
