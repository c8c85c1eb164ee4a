//! Asking the server which workers there are.

use std::sync::mpsc::Sender;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use ralph_core::text::one_line;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::fleet::{Choice, Fleet, Need};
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
        let workers = fleet.statuses(now);
        if workers != *told {
            told.clone_from(&workers);
            self.tell(Event::Workers { workers });
        }
        listed
    }

    /// A worker for the job, which is counted as being at work on it.
    pub async fn find_worker(&self, trips: &Trips, need: &Need<'_>) -> Result<Card, RunnerError> {
        let mut began = Instant::now();
        let mut failure = None;
        loop {
            failure = self.refresh(trips).await.err().or(failure);
            let choice = {
                let mut fleet = self.fleet.lock();
                let choice = fleet.choose(need, Timestamp::now());
                if let Choice::Worker(worker) = &choice {
                    fleet.count(worker, need.agent.is_some(), 1);
                }
                choice
            };
            match choice {
                Choice::Worker(worker) => return Ok(worker),
                Choice::Busy => began = Instant::now(),
                _ if began.elapsed() < SEARCH_TIME => {}
                _ if let Some(error) = failure => return Err(error.into()),
                Choice::Away => {
                    let cause = "no worker that could do it is within reach";
                    return Err(RunnerError::Retryable(cause.into()));
                }
                Choice::Nobody(objections) => {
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
