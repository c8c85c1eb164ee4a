//! What can happen outside the machine.

use crate::model::{End, Event, JobId, Order, Outcome};

#[derive(Debug)]
pub enum Input {
    JobEnded(JobId, Box<JobEnd>),
    /// A person gave an order.
    Order(Order),
    /// The run must end.
    Stop(End),
    /// What the supervisor found in git or in the plan.
    Facts(Vec<Event>),
    /// Time has passed.
    Tick,
}

#[derive(Debug)]
pub enum JobEnd {
    /// A runner carried it out.
    Done(Box<Outcome>),
    /// The supervisor moved the run branch.
    Landed {
        notice: Option<String>,
    },
    /// The task's text cannot be read, for this reason, so no agent was asked.
    TaskUnreadable(String),
    Cancelled,
    /// Git or a machine failed, and the run cannot go on.
    Failed(String),
}

impl From<Outcome> for JobEnd {
    fn from(outcome: Outcome) -> Self {
        Self::Done(Box::new(outcome))
    }
}
