//! The state machine. It decides and has no clock, disk or `await`: inputs go in, events come out,
//! and the state of a run is nothing but its events, folded.

mod decide;
mod event;
mod schedule;
#[cfg(test)]
mod simulation;
mod stage;
mod state;
mod steer;

use std::time::Duration;

use jiff::Timestamp;

pub(crate) use decide::UNSTATED_LIMIT;
pub use event::{Baseline, End, Event, Penalty, Step, Wait};
pub use stage::{Basis, Commit, Draft, Landing, Session, Stage, Word};
pub use state::{ActiveJob, Entry, Footing, NewTask, Origin, Standing, State, TaskState};
pub use steer::Steer;

use crate::job::Outcome;

/// The bounds within which a run works.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// Agents at work at once. With one, nothing at all runs side by side.
    pub jobs: usize,
    /// Trees under check at once.
    pub check_jobs: usize,
    /// Fresh conversations for each task.
    pub attempts: u32,
    /// US dollars after which no agent starts.
    pub max_cost: Option<f64>,
    /// Tokens after which no agent starts.
    pub max_tokens: Option<u64>,
    /// The time after which the run stops.
    pub max_time: Duration,
    /// Whether a stuck task goes to the advisor.
    pub replan: bool,
    /// Whether the advisor reviews the finished work.
    pub review: bool,
    /// Whether checks that are red at the start become a first task.
    pub mend: bool,
}

impl Default for Limits {
    fn default() -> Self {
        let max_time = Duration::from_hours(24);
        Self {
            jobs: 3,
            check_jobs: 2,
            attempts: 3,
            max_cost: None,
            max_tokens: None,
            max_time,
            replan: true,
            review: true,
            mend: false,
        }
    }
}

/// Something that happened outside the machine.
#[derive(Debug)]
pub(crate) enum Input {
    /// A job has ended.
    Outcome(u64, Box<Outcome>),
    /// A person gave an order.
    Steer(Steer),
    /// The run must end.
    Stop(End),
    /// Facts that the supervisor found in git or in the plan.
    Facts(Vec<Event>),
    /// Time has passed.
    Tick,
}

pub(crate) struct Machine {
    pub state: State,
    pub limits: Limits,
    /// The agent, then its fallback.
    agents: Vec<String>,
    now: Timestamp,
    decided: Vec<Event>,
}

impl Machine {
    pub fn new(state: State, limits: Limits, agents: Vec<String>) -> Self {
        Self { state, limits, agents, now: Timestamp::UNIX_EPOCH, decided: vec![] }
    }

    /// Decides what follows from `input`. The events are applied already; the caller journals and carries them out.
    pub fn handle(&mut self, input: Input, now: Timestamp) -> Vec<Event> {
        self.now = now;
        match input {
            Input::Outcome(job, outcome) => self.conclude(job, *outcome),
            Input::Steer(order) => self.steer(order),
            Input::Stop(end) => self.stop(end),
            Input::Facts(events) => events.into_iter().for_each(|event| self.emit(event)),
            Input::Tick => {}
        }
        if self.state.is_open() && !self.agents.is_empty() {
            self.schedule();
        }
        std::mem::take(&mut self.decided)
    }

    fn emit(&mut self, event: Event) {
        self.state.apply(&event, self.now);
        self.decided.push(event);
    }

    fn stop(&mut self, end: End) {
        if self.state.is_open() && self.state.stopping.is_none() {
            self.emit(Event::Stopping { end });
        }
    }

    fn move_to(&mut self, task: &str, stage: Stage) {
        self.emit(Event::Moved { task: task.into(), stage });
    }

    fn notice(&mut self, text: String) {
        self.emit(Event::Notice { text });
    }
}
