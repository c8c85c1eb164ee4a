//! The outbox: each message is on disk until its sink has taken it, so it is delivered at least
//! once.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::failure::Retry;
use super::sink::Sink;
use super::wake::{Wake, WakeEvent};
use crate::error::{BestEffort, Result};
use crate::machine::State;
use crate::os::files::{self, entries, read_json, read_json_hint, write_json};
use crate::store::RunFolder;

/// The longest wait between tries, as a multiple of the first.
const LONGEST_WAIT_FACTOR: u32 = 60;

/// A message that a sink has not taken yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Undelivered {
    /// The sink, described without its secret.
    pub sink: String,
    /// Why the last try failed, if there was one.
    pub error: Option<String>,
    /// Whether it is no longer tried, because the sink's address is wrong or gone.
    pub is_given_up: bool,
}

/// One file in a sink's queue.
#[derive(Serialize, Deserialize)]
struct QueuedMessage {
    wake: Wake,
    sink: String,
    error: Option<String>,
    /// The service asked not to be tried before this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    not_before: Option<Timestamp>,
    /// It is no longer tried, and stays only for the user to see.
    #[serde(default)]
    is_given_up: bool,
}

/// Posts a run's messages and delivers them. Each sink has its own queue, so that a broken one
/// delays no other. Messages for other sinks than its own are left where they are.
pub struct Outbox {
    run: PathBuf,
    folder: PathBuf,
    /// Where commands run.
    project: PathBuf,
    sinks: Vec<Sink>,
    first_wait: Duration,
    /// Messages that are not on disk: their sink is not worth it, or the disk is full.
    unwritten: Mutex<Vec<(Sink, Wake)>>,
    /// Changes whenever there is something to do. Its value is whether the run is over.
    run_is_over: watch::Sender<bool>,
}

impl Outbox {
    pub(crate) fn new(
        run: &RunFolder,
        project: PathBuf,
        sinks: Vec<Sink>,
        first_wait: Duration,
    ) -> Self {
        Self {
            run: run.path.clone(),
            folder: outbox_in(run),
            project,
            sinks,
            first_wait,
            unwritten: Mutex::default(),
            run_is_over: watch::Sender::new(false),
        }
    }

    /// Queues a message for every sink.
    pub fn post(&self, wake: &Wake) {
        for sink in &self.sinks {
            self.post_to(sink, wake);
        }
    }

    /// Queues a message for each sink that has had none on this `occasion`, from any process.
    pub fn post_once(&self, occasion: &str, wake: &Wake) {
        for sink in &self.sinks {
            // If this cannot be kept, the user hears the message again, which is the safe side.
            let last_occasion = self.queue(sink).join(".told");
            if read_json_hint::<String>(&last_occasion).as_deref() != Some(occasion) {
                self.post_to(sink, wake);
                write_json(&last_occasion, &occasion).or_warn("note that a sink was told");
            }
        }
    }

    /// Has whatever shows the run as it is, such as its pull request, brought up to date.
    pub fn post_progress(&self) {
        for sink in self.sinks.iter().filter(|sink| sink.as_mirror().is_some()) {
            // A mirror reads the run, and nothing of the message.
            self.post_to(sink, &Wake::new(WakeEvent::Landed, "", &State::default()));
        }
    }

    /// Drops the tries at that which have failed, for a caller that has just done it itself.
    pub fn forget_progress(&self) {
        let has_failed = |path: &PathBuf| {
            read_json_hint::<QueuedMessage>(path).is_some_and(|message| message.error.is_some())
        };
        for sink in self.sinks.iter().filter(|sink| sink.as_mirror().is_some()) {
            for path in entries(&self.queue(sink))
                .into_iter()
                .flatten()
                .filter(has_failed)
            {
                files::remove(&path).or_warn("remove a message that is out of date");
            }
        }
    }

    fn post_to(&self, sink: &Sink, wake: &Wake) {
        if sink
            .as_mirror()
            .is_some_and(|mirror| !mirror.is_wanted(&self.run))
        {
            return;
        }
        if !sink.is_best_effort() {
            let name = format!("{}-{}.json", wake.at.as_nanosecond(), wake.id);
            let message = QueuedMessage {
                wake: wake.clone(),
                sink: sink.to_string(),
                error: None,
                not_before: None,
                is_given_up: false,
            };
            match write_json(&self.queue(sink).join(name), &message) {
                Ok(()) => return,
                Err(error) => tracing::warn!(%error, "this message gets one try only"),
            }
        }
        self.unwritten.lock().push((sink.clone(), wake.clone()));
    }

    /// Has what was posted delivered now, while [`deliver_during`](Self::deliver_during) runs.
    pub(crate) fn start_delivery(&self) {
        self.run_is_over.send_modify(|_| {});
    }

    /// Tries each sink once, and says whether they have everything now.
    pub async fn deliver(&self) -> bool {
        let drained = join_all(self.sinks.iter().map(|sink| self.drain(sink))).await;
        !drained.contains(&false)
    }

    /// Keeps trying until the sinks have everything, for `patience` at most.
    pub async fn deliver_within(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        let mut wait = self.first_wait;
        while !self.deliver().await && Instant::now() < deadline {
            sleep(wait).await;
            wait = self.wait_after(wait);
        }
    }

    /// Delivers beside `work`, and once more after it.
    pub(crate) async fn deliver_during<T>(&self, work: impl Future<Output = T>) -> T {
        let work = async {
            let result = work.await;
            self.run_is_over.send_replace(true);
            result
        };
        let delivery = join_all(self.sinks.iter().map(|sink| self.serve(sink)));
        let (result, _) = tokio::join!(work, delivery);
        result
    }

    async fn serve(&self, sink: &Sink) {
        let mut run_is_over = self.run_is_over.subscribe();
        let mut wait = self.first_wait;
        loop {
            let is_last_try = *run_is_over.borrow_and_update();
            let is_drained = self.drain(sink).await;
            // A sink that has just failed is not given its time again while the user waits.
            if is_last_try || (!is_drained && *run_is_over.borrow()) {
                return;
            }
            if is_drained {
                wait = self.first_wait;
                let changed = run_is_over.changed().await;
                changed.expect("the sender lives as long as the outbox");
            } else {
                tokio::select! {
                    () = sleep(wait) => {}
                    _over = run_is_over.wait_for(|is_over| *is_over) => {}
                }
                wait = self.wait_after(wait);
            }
        }
    }

    fn wait_after(&self, last_wait: Duration) -> Duration {
        let longest = self.first_wait.saturating_mul(LONGEST_WAIT_FACTOR);
        last_wait.saturating_mul(2).min(longest)
    }

    /// Delivers a sink's messages in order, up to the first that fails, and says whether none did.
    async fn drain(&self, sink: &Sink) -> bool {
        let folder = match sink.as_mirror() {
            Some(_) => &self.run,
            None => &self.project,
        };
        for wake in self.take_unwritten(sink) {
            let delivered = sink.deliver(&wake, folder).await;
            delivered.or_warn("deliver a message that is not kept");
        }
        let paths = match entries(&self.queue(sink)) {
            Ok(paths) => paths,
            Err(error) => {
                tracing::warn!(%error, "the outbox cannot be read");
                return false;
            }
        };
        for path in &paths {
            // A damaged message holds up no other. It stays, and `undelivered` shows it.
            let Ok(Some(mut message)) = read_json::<QueuedMessage>(path) else {
                continue;
            };
            if message.is_given_up {
                continue;
            }
            let is_too_early = |time| Timestamp::now() < time;
            if message.not_before.is_some_and(is_too_early) {
                return false;
            }
            if let Err(failure) = sink.try_delivery(&message.wake, folder).await {
                tracing::debug!(%sink, ?failure, "a message was not delivered");
                message.error = Some(failure.cause);
                match failure.retry {
                    Retry::Soon => {}
                    Retry::After(wait) => message.not_before = Some(Timestamp::now() + wait),
                    Retry::Never => message.is_given_up = true,
                }
                write_json(path, &message).or_warn("note why a message was not delivered");
                if !message.is_given_up {
                    return false;
                }
            } else {
                files::remove(path).or_warn("remove a message that was delivered");
            }
            if sink.as_mirror().is_some() {
                // That try has spoken for all the others.
                for other in paths.iter().filter(|other| *other != path) {
                    files::remove(other).or_warn("remove a message that is out of date");
                }
                break;
            }
        }
        true
    }

    fn take_unwritten(&self, sink: &Sink) -> Vec<Wake> {
        let mut unwritten = self.unwritten.lock();
        let own = unwritten.extract_if(.., |(its_sink, _)| its_sink == sink);
        own.map(|(_, wake)| wake).collect()
    }

    fn queue(&self, sink: &Sink) -> PathBuf {
        self.folder.join(sink.key())
    }
}

fn outbox_in(run: &RunFolder) -> PathBuf {
    run.path.join("outbox")
}

/// The messages in a run's outbox, oldest first for each sink. What cannot be read is listed too,
/// since it may be a message.
pub fn undelivered(run: &RunFolder) -> Vec<Undelivered> {
    let unreadable = |error: crate::error::Error| Undelivered {
        sink: "sink that it was for".into(),
        error: Some(error.to_string()),
        is_given_up: false,
    };
    let paths = match queued_files(&outbox_in(run)) {
        Ok(paths) => paths,
        Err(error) => return vec![unreadable(error)],
    };
    let mut undelivered = vec![];
    for path in paths {
        match read_json::<QueuedMessage>(&path) {
            Ok(Some(message)) => undelivered.push(Undelivered {
                sink: message.sink,
                error: message.error,
                is_given_up: message.is_given_up,
            }),
            // It has just been delivered.
            Ok(None) => {}
            Err(error) => undelivered.push(unreadable(error)),
        }
    }
    undelivered
}

fn queued_files(outbox: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = vec![];
    for queue in entries(outbox)? {
        paths.extend(entries(&queue)?);
    }
    Ok(paths)
}
