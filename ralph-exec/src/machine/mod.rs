//! The state machine. It decides, and has no clock, disk or `await`: inputs go in, events come
//! out, and the state of a run is nothing but its events, folded.

mod acceptance;
mod acceptance_rounds;
mod added_tasks;
mod after_agent;
mod after_audit;
mod after_gate;
mod attempts;
mod decisions;
mod dispute;
mod early_start;
mod gates;
mod input;
mod job_end;
mod landing_chain;
mod orders;
mod outlook;
mod pace;
mod ready;
mod schedule;
mod service_failures;
#[cfg(test)]
mod simulation;
mod spending;
mod state;
mod task_state;
mod tasks;

use jiff::Timestamp;

use crate::model::{Event, Limits, Roster};
pub(crate) use acceptance::questions as acceptance_questions;
pub use acceptance_rounds::AcceptanceRounds;
use decisions::Decisions;
pub(crate) use input::{Input, JobEnd};
pub(crate) use landing_chain::LandingChain;
pub(crate) use orders::objection;
pub use outlook::Holdup;
pub use state::{ActiveJob, AgentWait, State};
pub use task_state::TaskState;
pub use tasks::Tasks;

pub(crate) struct Machine {
    pub state: State,
    pub limits: Limits,
    /// With none, no job is started.
    roster: Option<Roster>,
    /// When it last had an input.
    now: Timestamp,
}

impl Machine {
    pub fn new(state: State, limits: Limits, roster: Option<Roster>) -> Self {
        Self {
            state,
            limits,
            roster,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// Decides what follows from `input`. The events are applied to the state already; the caller
    /// journals them, and only then carries them out.
    pub fn handle(&mut self, input: Input, now: Timestamp) -> Vec<Event> {
        self.now = now;
        let mut run = Decisions::new(&mut self.state, &self.limits, now);
        match input {
            Input::JobEnded(job, end) => job_end::decide(&mut run, job, *end),
            Input::Order(order) => orders::obey(&mut run, order),
            Input::Stop(end) => run.stop(end),
            Input::Facts(events) => {
                for event in events {
                    run.emit(event);
                }
            }
            Input::Tick => {}
        }
        if let Some(roster) = &self.roster
            && run.state.is_open()
        {
            schedule::decide(&mut run, roster);
        }
        run.into_events()
    }

    /// When time alone could next change a decision.
    pub fn next_deadline(&self) -> Timestamp {
        let waits = self.state.waits.values().map(|wait| wait.until);
        waits
            .chain([self.state.time_limit(&self.limits)])
            .filter(|moment| *moment > self.now)
            .min()
            .unwrap_or(Timestamp::MAX)
    }
}
