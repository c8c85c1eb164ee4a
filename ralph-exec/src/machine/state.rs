//! The state of a run: its events, folded.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::checklist::{Graph, Identity, Kind};
use ralph_core::evidence::Refusal;
use serde::{Deserialize, Serialize};

use super::{Baseline, Commit, End, Event, Landing, Penalty, Stage, Step, Wait};

const KEPT_NOTES: usize = 12;
const KEPT_FAILURES: usize = 6;

/// What the run must know of a task to schedule it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Fixed when the task is first seen, whatever becomes of its place in the file.
    pub id: String,
    /// Its title, and what else it is recognised by.
    pub identity: Identity,
    /// Its stated kind.
    pub kind: Option<Kind>,
    /// Tasks that must land first.
    pub needs: Vec<String>,
    /// Tasks that go first by the file's order.
    pub after: Vec<String>,
    /// Paths that it expects to change.
    pub files: Vec<String>,
    /// Commands that must pass for it.
    pub verify: Vec<String>,
    /// Criteria that only a person can tick.
    pub manual_steps: Vec<String>,
    /// How many boxes its tick changes.
    pub boxes: usize,
    /// Whether it is to be worked on.
    pub standing: Standing,
    /// Where it comes from.
    pub origin: Origin,
}

/// What the plan and the command line say of a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// To be done.
    #[default]
    Open,
    /// Ticked in the user's copy.
    Ticked,
    /// Left for a person.
    Manual,
    /// Optional, and not asked for.
    Optional,
    /// Not among the chosen tasks.
    Unchosen,
    /// No longer in the plan.
    Removed,
}

/// Where a task comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Origin {
    /// The plan.
    #[default]
    Plan,
    /// Split off a stuck task.
    Split(NewTask),
    /// A finding of the review.
    Review(NewTask),
    /// Checks that were red at the start.
    Mend(NewTask),
}

/// A task that arises during a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewTask {
    /// One line.
    pub title: String,
    /// Its spec.
    pub detail: String,
    /// What evidence it must give.
    pub kind: Kind,
}

/// Whether the tip is something to build on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Footing {
    /// The checks have not been run.
    #[default]
    Unchecked,
    /// There is no project yet: one task runs alone and founds it.
    Empty,
    /// The checks are red: one task runs alone and mends them.
    Red,
    /// Tasks can start.
    Firm,
}

/// One task of a run.
#[derive(Clone, Debug, Default)]
pub struct TaskState {
    /// What the plan says of it.
    pub entry: Entry,
    /// Where it stands.
    pub stage: Stage,
    /// When it got there.
    pub since: Timestamp,
    /// Attempts that failed.
    pub attempts: u32,
    /// The latest refusals, oldest first.
    pub failures: Vec<Refusal>,
    /// What people and the planner have told its agents.
    pub guidance: Vec<String>,
    /// What it has cost.
    pub usage: Usage,
    /// Seconds that its jobs took.
    pub seconds: f64,
    /// The job that is working on it.
    pub job: Option<u64>,
    pub(crate) repairs: u32,
    pub(crate) disputed: bool,
    pub(crate) replanned: bool,
    /// Tasks that were split off it.
    parts: Vec<String>,
}

impl TaskState {
    /// Its commit and evidence, once it has landed.
    pub fn landing(&self) -> Option<&Landing> {
        if let Stage::Landed { landing } = &self.stage { Some(landing) } else { None }
    }

    /// Whether others can build on it.
    pub fn is_in(&self) -> bool {
        self.landing().is_some() || self.entry.standing == Standing::Ticked
    }

    /// Whether all its boxes are ticked.
    pub fn is_done(&self) -> bool {
        self.entry.standing == Standing::Ticked
            || (self.landing().is_some() && self.entry.manual_steps.is_empty())
    }

    /// Whether the run is not finished without it.
    pub fn is_required(&self) -> bool {
        let is_dismissed = self.stage == Stage::Skipped && self.entry.origin != Origin::Plan;
        match self.entry.standing {
            Standing::Open | Standing::Ticked | Standing::Manual => !is_dismissed,
            Standing::Optional | Standing::Unchosen => self.is_done(),
            Standing::Removed => false,
        }
    }

    /// Whether it has been started and is still being worked on.
    pub fn is_under_way(&self) -> bool {
        self.entry.standing == Standing::Open && self.stage.step().is_some()
    }
}

/// A job that has started and not finished.
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveJob {
    /// Its task, unless it is for the run as a whole.
    pub task: Option<String>,
    /// What it does.
    pub step: Step,
    /// The agent that does it.
    pub agent: Option<String>,
    /// When it started.
    pub since: Timestamp,
}

/// Everything that is known about a run.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The tasks of the plan in order, then those added during the run and those removed from the plan.
    pub tasks: Vec<TaskState>,
    /// Jobs under way, by id.
    pub jobs: BTreeMap<u64, ActiveJob>,
    /// The user's branch that the run started from.
    pub from: Option<String>,
    /// Where the run branch left it.
    pub base: Commit,
    /// The tip of the run branch.
    pub tip: Commit,
    /// What the checks said before any work.
    pub baseline: Baseline,
    /// Agents that cannot be used, until when and why.
    pub waits: BTreeMap<String, (Timestamp, Wait)>,
    /// Whether a person paused it.
    pub paused: bool,
    /// When it was started; a restart after a crash does not count.
    pub started: Option<Timestamp>,
    /// The time of the latest event.
    pub updated: Timestamp,
    /// How it ended, unless it is running or crashed.
    pub ended: Option<End>,
    /// Whether the run branch has been brought home since.
    pub merged: bool,
    /// What all the work on the run branch has cost.
    pub usage: Usage,
    /// Findings of the review that did not become tasks.
    pub findings_left: Vec<String>,
    /// How many agents may work at once.
    pub width: usize,
    pub(crate) stopping: Option<End>,
    /// What has been spent since `started`, which is what the limits bound.
    pub(crate) spent: Usage,
    dearest: Usage,
    pub(crate) notes: VecDeque<String>,
    pub(crate) last_job: u64,
    pub(crate) parked_in_a_row: u32,
    /// Service failures since an agent was last served.
    pub(crate) setbacks: u32,
    pub(crate) reviews: u32,
    pub(crate) unreviewed: bool,
    pub(crate) graph: Graph,
    /// For each task, the length of the longest chain that starts with it.
    pub(crate) chains: Vec<usize>,
    index: HashMap<String, usize>,
}

impl State {
    /// The task with this id.
    pub fn task(&self, id: &str) -> Option<&TaskState> {
        self.index.get(id).map(|index| &self.tasks[*index])
    }

    /// Whether it has started and not ended.
    pub fn is_open(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    /// Required tasks that are done, and all required tasks.
    pub fn progress(&self) -> (usize, usize) {
        let required = || self.tasks.iter().filter(|task| task.is_required());
        (required().filter(|task| task.is_done()).count(), required().count())
    }

    /// The needs of a task that have not landed.
    pub fn unmet_needs(&self, id: &str) -> Vec<&str> {
        let needs = self
            .index
            .get(id)
            .into_iter()
            .flat_map(|index| &self.graph.needs[*index])
            .map(|need| &self.tasks[*need]);
        needs.filter(|need| !need.is_in()).map(|need| need.entry.id.as_str()).collect()
    }

    /// Seconds until the open tasks are done, if they take as long as the landed ones did.
    pub fn seconds_left(&self) -> Option<f64> {
        let landed: Vec<f64> =
            self.tasks.iter().filter(|task| task.landing().is_some()).map(|task| task.seconds).collect();
        let is_open = |index: usize| {
            self.tasks[index].is_under_way()
                || (self.tasks[index].entry.standing == Standing::Open
                    && self.tasks[index].stage == Stage::Waiting)
        };
        let open = (0..self.tasks.len()).filter(|index| is_open(*index)).count();
        let rounds =
            (self.graph.critical_path(is_open).len() as f64).max(open as f64 / self.width.max(1) as f64);
        (!landed.is_empty()).then(|| rounds * landed.iter().sum::<f64>() / landed.len() as f64)
    }

    /// Folds in one event, which happened `at`.
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        self.updated = at;
        match event.clone() {
            Event::Opened { from, base, tip, jobs } => {
                self.from = from;
                self.open(base, tip, jobs);
            }
            Event::Planned { tasks } => self.plan(tasks),
            Event::Forgotten { task } => self
                .edit(&task, |task| *task = TaskState { entry: task.entry.clone(), ..TaskState::default() }),
            Event::Added { task, before } => {
                self.edit(&before.unwrap_or_default(), |whole| whole.parts.push(task.id.clone()));
                self.tasks.push(TaskState { entry: task, since: at, ..TaskState::default() });
                self.link();
            }
            Event::Checked { baseline } => {
                self.baseline = baseline;
                self.link();
            }
            Event::Started { job, task, step, agent } => {
                self.edit(task.as_deref().unwrap_or_default(), |task| task.job = Some(job));
                self.jobs.insert(job, ActiveJob { task, step, agent, since: at });
                self.last_job = job;
            }
            Event::Finished { job, usage, served, cut_short } => {
                self.charge(usage, cut_short);
                self.setbacks *= u32::from(!served);
                self.finish(job, usage);
            }
            Event::Moved { task, stage } => self.move_task(&task, stage),
            Event::Refused { task, refusal, penalty } => self.edit(&task, |task| {
                task.attempts += u32::from(penalty == Penalty::Attempt);
                task.repairs = if penalty == Penalty::Attempt {
                    0
                } else {
                    task.repairs + u32::from(penalty == Penalty::Repair)
                };
                task.disputed |= penalty == Penalty::Dispute;
                task.failures.push(refusal);
                task.failures.drain(..task.failures.len().saturating_sub(KEPT_FAILURES));
            }),
            Event::Reset { task } => {
                self.edit(&task, |task| (task.attempts, task.repairs, task.disputed) = (0, 0, false));
                self.parked_in_a_row = 0;
            }
            Event::Noted { task, note } => {
                self.notes.push_back(format!("{task}: {note}"));
                self.notes.drain(..self.notes.len().saturating_sub(KEPT_NOTES));
            }
            Event::Guided { task, text } => self.edit(&task, |task| task.guidance.push(text)),
            Event::Waiting { agent, until, cause, .. } => {
                self.setbacks += u32::from(cause != Wait::UsageLimit);
                self.waits.insert(agent, (until, cause));
            }
            Event::Paused { paused } => self.paused = paused,
            Event::Reviewed { left, .. } => {
                (self.reviews, self.unreviewed, self.findings_left) = (self.reviews + 1, false, left)
            }
            Event::Notice { .. } => {}
            Event::Stopping { end } => self.stopping = Some(end),
            Event::Ended { end } => {
                // A task keeps its job if that never finished, so that its work is found on the next start.
                (self.ended, self.paused, self.stopping) = (Some(end), false, None);
                self.jobs.clear();
            }
            Event::Merged { commit } => (self.base, self.merged) = (commit, true),
        }
    }

    fn open(&mut self, base: Commit, tip: Commit, jobs: usize) {
        if !self.is_open() {
            (self.started, self.spent, self.parked_in_a_row, self.setbacks) =
                (Some(self.updated), Usage::default(), 0, 0);
            self.waits.clear();
        }
        if self.merged {
            (self.usage, self.reviews, self.findings_left) = (Usage::default(), 0, vec![]);
            self.tasks.retain(|task| {
                task.entry.origin == Origin::Plan
                    || (matches!(task.entry.origin, Origin::Split(_)) && task.landing().is_none())
            });
            self.link();
        }
        (self.base, self.tip, self.width, self.ended, self.merged) = (base, tip, jobs, None, false);
        self.baseline.footing = Footing::Unchecked;
        self.stopping = None;
        self.jobs.clear();
        self.tasks.iter_mut().for_each(|task| task.job = None);
    }

    fn plan(&mut self, entries: Vec<Entry>) {
        let mut earlier: Vec<Option<TaskState>> =
            std::mem::take(&mut self.tasks).into_iter().map(Some).collect();
        for entry in entries {
            let known = self.index.get(&entry.id).and_then(|index| earlier[*index].take());
            self.tasks.push(TaskState { entry, ..known.unwrap_or_default() });
        }
        for mut task in earlier.into_iter().flatten() {
            if task.entry.origin == Origin::Plan {
                task.entry.standing = Standing::Removed;
            }
            // A removed task is remembered while it has work, in case an edit brings it back.
            let has_work = task.job.is_some()
                || task.stage.draft().is_some()
                || (task.landing().is_some() && self.base != self.tip);
            self.tasks.extend((task.entry.standing != Standing::Removed || has_work).then_some(task));
        }
        self.link();
    }

    fn link(&mut self) {
        self.index = self.tasks.iter().map(|task| task.entry.id.clone()).zip(0..).collect();
        self.retire_added_tasks();
        let needs_of = |task: &TaskState| match task.entry.standing {
            Standing::Removed => vec![],
            _ => [&task.entry.needs[..], &task.parts[..]].concat(),
        };
        let needs: Vec<Vec<String>> = self.tasks.iter().map(needs_of).collect();
        let nodes = self
            .tasks
            .iter()
            .zip(&needs)
            .map(|(task, needs)| (task.entry.id.as_str(), &needs[..], &task.entry.after[..]));
        // Joining tests to their work can close a cycle that the file did not have. The file's order then decides.
        let in_order = nodes.clone().map(|(id, needs, _)| (id, &[][..], needs));
        self.graph = Graph::new(nodes).or_else(|_| Graph::new(in_order)).unwrap_or_default();
        self.chains = self.graph.chains(|index| self.tasks[index].entry.standing == Standing::Open);
    }

    /// A task that mends checks which pass, or that is part of one which is no longer open, has lost its reason.
    fn retire_added_tasks(&mut self) {
        let is_closed =
            |task: &&TaskState| matches!(task.entry.standing, Standing::Ticked | Standing::Removed);
        let orphans: Vec<String> =
            self.tasks.iter().filter(is_closed).flat_map(|task| task.parts.clone()).collect();
        for task in self.tasks.iter_mut().filter(|task| task.landing().is_none()) {
            let is_mended =
                matches!(task.entry.origin, Origin::Mend(_)) && self.baseline.footing == Footing::Firm;
            if is_mended || orphans.contains(&task.entry.id) {
                task.entry.standing = Standing::Removed;
            }
        }
    }

    /// A launch that was killed before it could report counts towards the limits as the dearest so far.
    fn charge(&mut self, usage: Usage, cut_short: bool) {
        self.dearest.tokens = self.dearest.tokens.max(usage.tokens);
        self.dearest.cost = self.dearest.cost.into_iter().chain(usage.cost).reduce(f64::max);
        self.usage += usage;
        self.spent += if cut_short && usage.cost.is_none() { self.dearest } else { usage };
    }

    fn finish(&mut self, job: u64, usage: Usage) {
        let Some(ActiveJob { task: Some(id), since, step, .. }) = self.jobs.remove(&job) else { return };
        let seconds = self.updated.duration_since(since).as_secs_f64();
        self.edit(&id, |task| {
            task.usage += usage;
            task.seconds += seconds;
            task.replanned |= step == Step::Replan;
            task.job.take_if(|own| *own == job);
        });
    }

    fn move_task(&mut self, id: &str, stage: Stage) {
        match &stage {
            Stage::Landed { landing } => {
                (self.parked_in_a_row, self.unreviewed) = (0, true);
                if self.baseline.footing != Footing::Unchecked {
                    self.tip = landing.commit.clone();
                }
                if self.baseline.footing != Footing::Firm {
                    self.baseline.footing = Footing::Unchecked;
                }
            }
            Stage::Parked { .. } => self.parked_in_a_row += 1,
            _ => {}
        }
        let at = self.updated;
        // A job whose task has moved on without it is disowned, and its outcome ignored.
        self.edit(id, |task| (task.stage, task.since, task.job) = (stage, at, None));
    }

    fn edit(&mut self, id: &str, change: impl FnOnce(&mut TaskState)) {
        if let Some(index) = self.index.get(id) {
            change(&mut self.tasks[*index]);
        }
    }
}
