//! The events that follow from one input.

use jiff::Timestamp;
use ralph_core::TaskId;

use super::state::State;
use crate::model::{End, Event, JobId, Limits, Stage, Step};

/// Collects events. Each is applied at once, so that the next decision sees it.
pub struct Decisions<'a> {
    pub state: &'a mut State,
    pub limits: &'a Limits,
    pub now: Timestamp,
    events: Vec<Event>,
}

impl<'a> Decisions<'a> {
    pub fn new(state: &'a mut State, limits: &'a Limits, now: Timestamp) -> Self {
        Self {
            state,
            limits,
            now,
            events: vec![],
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.state.apply(&event, self.now);
        self.events.push(event);
    }

    /// Starts a job, for the task at `position` unless it is for the run as a whole.
    pub fn start(&mut self, position: Option<usize>, step: Step, agent: Option<&str>) {
        self.emit(Event::Started {
            job: JobId(self.state.jobs_started + 1),
            task: position.map(|position| self.state.tasks[position].entry.id.clone()),
            step,
            agent: agent.map(String::from),
        });
    }

    pub fn move_to(&mut self, task: &TaskId, stage: Stage) {
        self.emit(Event::Moved {
            task: task.clone(),
            stage,
        });
    }

    /// Gives a task its attempts back, and moves it to `stage`.
    pub fn restart(&mut self, task: &TaskId, stage: Stage) {
        self.emit(Event::Reset { task: task.clone() });
        self.move_to(task, stage);
    }

    pub fn notice(&mut self, text: String) {
        self.emit(Event::Notice { text });
    }

    /// Begins to end the run. The first reason stands.
    pub fn stop(&mut self, end: End) {
        if self.state.is_open() && self.state.stopping.is_none() {
            self.emit(Event::Stopping { end });
        }
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}
