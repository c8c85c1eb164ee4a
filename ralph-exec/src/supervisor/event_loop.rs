//! The supervisor's loop.

use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::accepted_tip::TipResults;
use super::jobs::{RunningJobs, send};
use super::landing::{land, leave_branch};
use super::requests::Requests;
use super::upkeep::Upkeep;
use crate::branch::RunBranch;
use crate::error::{Error, Result};
use crate::machine::{Input, Machine, State};
use crate::model::{End, Event, JobId, Step};
use crate::notify::{self, Outbox, Wake, WakeEvent};
use crate::runner::Runner;
use crate::source::TaskSource;
use crate::store::{Journal, Record, RunFolder, inbox};

/// How often the inbox, the plan and the clock are looked at.
const POLL: Duration = Duration::from_millis(200);

pub type Observer = Box<dyn FnMut(&Record, &State) + Send>;

pub struct Supervisor<'a> {
    /// The run's name, for messages.
    pub name: &'a str,
    pub run: &'a RunFolder,
    pub branch: &'a RunBranch,
    pub source: &'a mut dyn TaskSource,
    pub requests: Requests<'a>,
    pub outbox: &'a Outbox,
    pub wake_on_landing: bool,
    pub journal: Journal,
    pub machine: Machine,
    pub upkeep: Upkeep,
    pub observe: Observer,
    pub tip_results: TipResults<'a>,
}

impl Supervisor<'_> {
    /// Runs from the `opening` events until the run ends.
    pub fn run(
        &mut self,
        runner: &dyn Runner,
        (sender, inputs): (Sender<Input>, Receiver<Input>),
        mut opening: Vec<Event>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let state = &self.machine.state;
        if state.is_open() && state.stopping.is_none() {
            self.wake(WakeEvent::Restarted);
            let text = "the run was restarted after a crash".into();
            // `Opened` must stay first.
            opening.insert(1, Event::Notice { text });
        }

        let on_cancel = sender.clone();
        let cancelled = cancel.clone().cancelled_owned();
        let forwarder = Handle::current().spawn(async move {
            cancelled.await;
            send(&on_cancel, Input::Stop(End::Interrupted));
        });
        let limits = self.requests.limits;
        let ran = std::thread::scope(|scope| {
            let mut jobs = RunningJobs::new(scope, runner, limits, sender);
            self.upkeep.beat();
            self.handle(Input::Facts(opening), &mut jobs)?;
            self.serve(&inputs, &mut jobs, cancel)
        });
        forwarder.abort();

        if ran.is_err() {
            self.wake(WakeEvent::Failed);
        }
        // The watchdog must not take the wait for a freeze.
        let closed = Handle::current().block_on(async {
            tokio::select! {
                closed = runner.close() => closed,
                never = self.upkeep.keep_beating() => never,
            }
        });
        if let Err(error) = closed {
            let text = format!("the runner could not clear up after the run: {error}");
            self.record(vec![Event::Notice { text }], Timestamp::now())?;
        }
        ran
    }

    fn serve(
        &mut self,
        inputs: &Receiver<Input>,
        jobs: &mut RunningJobs,
        cancel: &CancellationToken,
    ) -> Result<()> {
        while self.machine.state.is_open() {
            let deadline = self.machine.next_deadline();
            let received = inputs.recv_timeout(POLL).ok();

            for order in inbox::pending(self.run)? {
                self.handle(order.input(), jobs)?;
                order.remove()?;
            }
            // Before any result is taken in, so that an edit which makes it worthless is seen.
            if let Some(events) = self.follow_plan() {
                self.handle(Input::Facts(events), jobs)?;
            }
            if let Some(input) = received {
                let input = self.tip_results.take_from(input, &self.machine.state);
                self.handle(input, jobs)?;
            }
            if let Some(end) = self.upkeep.tick() {
                self.handle(Input::Stop(end), jobs)?;
            }
            // A runtime that is shutting down no longer forwards this.
            if cancel.is_cancelled() {
                self.handle(Input::Stop(End::Interrupted), jobs)?;
            }
            if Timestamp::now() >= deadline {
                self.handle(Input::Tick, jobs)?;
            }
        }
        Ok(())
    }

    /// Has the machine decide, and journals each intent before acting on it.
    fn handle(&mut self, input: Input, jobs: &mut RunningJobs) -> Result<()> {
        let now = Timestamp::now();
        let mut events = self.machine.handle(input, now);
        if let Some(ended) = events.pop_if(|event| matches!(event, Event::Ended { .. })) {
            if let Some(text) = leave_branch(self.branch, &self.machine.state, self.source) {
                events.push(Event::Notice { text });
            }
            events.push(ended);
        }
        // Posted first: a crash between the two then repeats a message instead of losing it.
        self.post_messages(&events);
        let has_progress = events.iter().any(notify::is_visible);
        let records = self.record(events, now)?;
        // A mirror reads the journal, so it is told after that has changed.
        if has_progress {
            self.outbox.post_progress();
        }
        for record in records {
            if let Event::Started { job, .. } = record.event {
                self.start(job, jobs);
            }
        }
        self.outbox.start_delivery();
        jobs.follow(&self.machine.state);
        Ok(())
    }

    fn record(&mut self, events: Vec<Event>, now: Timestamp) -> Result<Vec<Record>> {
        let records = self.journal.number(events, now);
        self.journal.append(&records)?;
        for record in &records {
            tracing::debug!(seq = record.seq, event = ?record.event);
            (self.observe)(record, &self.machine.state);
        }
        Ok(records)
    }

    fn start(&mut self, id: JobId, jobs: &mut RunningJobs) {
        let state = &self.machine.state;
        let job = &state.jobs[&id];
        if job.step == Step::Land {
            jobs.end_at_once(id, land(self.branch, state, id, &self.tip_results));
            return;
        }
        match self.requests.job(job, state, self.source) {
            Ok(request) => jobs.start(id, job.step, request),
            Err(end) => jobs.end_at_once(id, end),
        }
    }

    /// What follows from an edit of the plan, if there was one.
    fn follow_plan(&mut self) -> Option<Vec<Event>> {
        match self.source.reload() {
            Ok(false) => None,
            Ok(true) => Some(self.source.sync(&self.machine.state)),
            Err(error @ Error::PlanDisplaced(_)) => {
                let text = error.to_string();
                Some(vec![Event::Notice { text }])
            }
            Err(error) => {
                let text = format!(
                    "the edited plan cannot be used, so the last good one goes on: {error}"
                );
                Some(vec![Event::Notice { text }])
            }
        }
    }

    fn post_messages(&self, events: &[Event]) {
        for event in events {
            if let Some(wake) = Wake::about(event, self.name, &self.machine.state)
                && (wake.event != WakeEvent::Landed || self.wake_on_landing)
            {
                self.outbox.post(&wake);
            }
        }
    }

    fn wake(&self, event: WakeEvent) {
        let wake = Wake::new(event, self.name, &self.machine.state);
        self.outbox.post(&wake);
    }
}
