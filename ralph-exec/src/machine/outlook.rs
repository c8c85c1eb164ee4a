//! What a run still waits for, and how much time and money that will take.

use ralph_core::{TaskId, Usage};

use super::early_start;
use super::ready::shares_files;
use super::state::State;
use super::task_state::TaskState;
use crate::model::{BaselineStatus, Stage, Step};

/// Why a task that is to be worked on has no job just now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Holdup<'a> {
    /// These must land first.
    Needs(Vec<&'a TaskId>),
    /// These come before it in the plan, and it states no needs.
    Follows(Vec<&'a TaskId>),
    /// This task is changing some of its files.
    SharesFiles(&'a TaskId),
    /// No task starts before the checks have run and passed.
    Checks,
    /// A person paused the run.
    Paused,
    /// Every agent is busy, or resting.
    Agent,
    /// Other work is being checked.
    Gate,
}

impl State {
    /// Why `task` is waiting, if it is. In a run that has ended, only other tasks hold one up.
    pub fn holdup<'a>(&'a self, task: &'a TaskState) -> Option<Holdup<'a>> {
        let is_unstarted = task.stage == Stage::Waiting;
        let needs = self.unmet_needs(&task.entry.id);
        let position = self.tasks.position(&task.entry.id)?;
        let is_held = task.job.is_none() && early_start::is_held(self, position);
        if (is_unstarted || is_held) && !needs.is_empty() {
            return Some(Holdup::Needs(needs));
        }
        if task.job.is_some() || !self.is_open() {
            return None;
        }
        if is_unstarted {
            let mut earlier = Vec::from_iter(&task.entry.after);
            earlier.retain(|id| self.task(id).is_some_and(is_open));
            if !earlier.is_empty() {
                return Some(Holdup::Follows(earlier));
            }
            if self.baseline.status != BaselineStatus::Ready {
                return Some(Holdup::Checks);
            }
            let mut busy = self
                .jobs
                .values()
                .filter_map(|job| self.task(job.task.as_ref()?));
            if let Some(other) = busy.find(|other| shares_files(&task.entry, &other.entry)) {
                return Some(Holdup::SharesFiles(&other.entry.id));
            }
        }
        Some(match task.stage.step() {
            Some(step) if step.is_gate() || step == Step::Land => Holdup::Gate,
            _ if self.paused => Holdup::Paused,
            _ => Holdup::Agent,
        })
    }

    /// Seconds until the open tasks are done, if they take as long as the landed ones did.
    pub fn seconds_left(&self) -> Option<f64> {
        let seconds_per_task = self.mean_of_landed(|task| Some(task.seconds))?;
        let open = self.tasks.iter().filter(|task| is_open(task)).count();
        let graph = self.tasks.graph();
        let longest_chain = graph.critical_path(|position| is_open(&self.tasks[position]));
        let tasks_per_agent = open as f64 / self.max_agents.max(1) as f64;
        Some(seconds_per_task * tasks_per_agent.max(longest_chain.len() as f64))
    }

    /// What the open tasks will still spend, if they take as much as the landed ones did.
    pub fn usage_left(&self) -> Usage {
        let left = |spent: fn(&TaskState) -> Option<f64>| {
            let mean = self.mean_of_landed(spent)?;
            let open = self.tasks.iter().filter(|task| is_open(task));
            Some(open.fold(0.0, |sum, task| {
                sum + (mean - spent(task).unwrap_or(0.0)).max(0.0)
            }))
        };
        Usage {
            tokens: left(|task| Some(task.usage.tokens? as f64)).map(|tokens| tokens as u64),
            cost: left(|task| task.usage.cost),
            partial: false,
        }
    }

    fn mean_of_landed(&self, figure: fn(&TaskState) -> Option<f64>) -> Option<f64> {
        let landed = self.tasks.iter().filter(|task| task.landing().is_some());
        let figures = Vec::from_iter(landed.filter_map(figure));
        (!figures.is_empty()).then(|| figures.iter().sum::<f64>() / figures.len() as f64)
    }
}

fn is_open(task: &TaskState) -> bool {
    task.is_under_way() || task.is_unstarted()
}
