//! The outbox: each message is on disk until its sink has taken it, so it is delivered at least once.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Sink, Wake};
use crate::registry::{RunRef, entries, read_json, write_json};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(1);

/// A message that a sink has not taken yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undelivered {
    /// The message.
    pub wake: Wake,
    /// The sink, described without its secret.
    pub sink: String,
    /// Why the last try failed.
    pub error: Option<String>,
}

/// Posts a run's messages and delivers them. Each sink has its own queue, so a broken one delays no other.
pub struct Courier {
    run: RunRef,
    sinks: Vec<Sink>,
    /// Messages, by sink, that are not on disk: the sink is not worth it, or the disk is full.
    unwritten: Mutex<Vec<(String, Wake)>>,
    /// Changes when there is something to do. Its value is whether the run is over.
    signal: watch::Sender<bool>,
}

impl RunRef {
    /// The messages in its outbox, oldest first for each sink.
    pub fn undelivered(&self) -> Vec<Undelivered> {
        entries(&self.folder.join("outbox"))
            .iter()
            .flat_map(|queue| entries(queue))
            .filter_map(|path| read_json(&path))
            .collect()
    }
}

impl Courier {
    /// A courier for one run. Messages for sinks other than these are left in the outbox.
    pub fn new(run: RunRef, sinks: Vec<Sink>) -> Self {
        Self { run, sinks, unwritten: Mutex::default(), signal: watch::Sender::new(false) }
    }

    /// Queues a message for every sink.
    pub fn post(&self, wake: &Wake) {
        self.sinks.iter().for_each(|sink| self.post_to(sink, wake));
    }

    /// Queues a message for each sink that has had none on this `occasion`, from any process.
    pub fn post_once(&self, occasion: &str, wake: &Wake) {
        for sink in &self.sinks {
            let told = self.queue(sink).join(".told");
            if read_json::<String>(&told).is_none_or(|last| last != occasion) {
                self.post_to(sink, wake);
                _ = write_json(&told, &occasion);
            }
        }
    }

    fn post_to(&self, sink: &Sink, wake: &Wake) {
        let path = self.queue(sink).join(format!("{}-{}.json", wake.at.as_nanosecond(), wake.id));
        let letter = Undelivered { wake: wake.clone(), sink: sink.to_string(), error: None };
        if sink.is_best_effort() || write_json(&path, &letter).is_err() {
            self.unwritten.lock().unwrap_or_else(PoisonError::into_inner).push((sink.key(), letter.wake));
        }
    }

    pub(crate) fn nudge(&self) {
        self.signal.send_modify(|_| {});
    }

    /// Tries each sink once, and says whether they have everything now.
    pub async fn deliver(&self) -> bool {
        !join_all(self.sinks.iter().map(|sink| self.drain(sink))).await.contains(&false)
    }

    /// Keeps trying until the sinks have everything, for `patience` at most.
    pub async fn persist(&self, patience: Duration) {
        let (deadline, mut wait) = (Instant::now() + patience, FIRST_RETRY);
        while !self.deliver().await && Instant::now() < deadline {
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }

    /// Delivers beside `work`, and once more after it.
    pub(crate) async fn deliver_during<T>(&self, work: impl Future<Output = T>) -> T {
        let work = async {
            let result = work.await;
            self.signal.send_replace(true);
            result
        };
        tokio::join!(work, join_all(self.sinks.iter().map(|sink| self.serve(sink)))).0
    }

    async fn serve(&self, sink: &Sink) {
        let (mut signal, mut wait) = (self.signal.subscribe(), FIRST_RETRY);
        loop {
            let is_over = *signal.borrow_and_update();
            let is_drained = self.drain(sink).await;
            // A sink that has just failed is not given its time a second time while the user waits.
            if is_over || (!is_drained && *signal.borrow()) {
                return;
            }
            if is_drained {
                wait = FIRST_RETRY;
                _ = signal.changed().await;
            } else {
                _ = timeout_at(Instant::now() + wait, signal.wait_for(|is_over| *is_over)).await;
                wait = (wait * 2).min(LONGEST_RETRY);
            }
        }
    }

    /// Delivers a sink's messages in order, up to the first that fails.
    async fn drain(&self, sink: &Sink) -> bool {
        let key = sink.key();
        let unwritten: Vec<_> = self
            .unwritten
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extract_if(.., |(own, _)| *own == key)
            .collect();
        for (_, wake) in unwritten {
            _ = sink.deliver(&wake, &self.run.project).await;
        }
        for path in entries(&self.queue(sink)) {
            let Some(letter) = read_json::<Undelivered>(&path) else { continue };
            if let Err(error) = sink.deliver(&letter.wake, &self.run.project).await {
                _ = write_json(&path, &Undelivered { error: Some(error), ..letter });
                return false;
            }
            _ = std::fs::remove_file(path);
        }
        true
    }

    fn queue(&self, sink: &Sink) -> PathBuf {
        self.run.folder.join("outbox").join(sink.key())
    }
}
