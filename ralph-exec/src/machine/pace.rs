//! How long a run's jobs have taken, which decides whether one is worth waiting for.

use std::collections::HashMap;

use crate::model::Step;

/// A step is quick while it takes at most this share of a launch of an agent.
const QUICK_SHARE: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub struct Pace {
    launches: Mean,
    others: HashMap<Step, Mean>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    total: f64,
    count: u32,
}

impl Mean {
    fn seconds(self) -> f64 {
        self.total / f64::from(self.count.max(1))
    }
}

impl Pace {
    pub fn record(&mut self, step: Step, seconds: f64) {
        let mean = match step {
            _ if step.is_agent() => &mut self.launches,
            // It runs the same checks, and is the first to tell how long they take.
            Step::Baseline => self.others.entry(Step::GreenGate).or_default(),
            _ => self.others.entry(step).or_default(),
        };
        mean.total += seconds;
        mean.count += 1;
    }

    /// `None` until one has ended.
    pub fn is_quick(&self, step: Step) -> Option<bool> {
        let mean = self.others.get(&step)?;
        Some(mean.seconds() <= QUICK_SHARE * self.launches.seconds())
    }
}
