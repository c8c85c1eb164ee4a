//! The state of a run: its events, folded.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use ralph_core::checklist::Requirement;
use ralph_core::results::TestId;
use ralph_core::{CommitId, TaskId, Usage};

use super::acceptance_rounds::AcceptanceRounds;
use super::pace::Pace;
use super::spending::Spending;
use super::task_state::TaskState;
use super::tasks::Tasks;
use crate::model::{
    Baseline, BaselineStatus, End, Event, JobId, Limits, Selection, Stage, Step, WaitCause,
    WorkerStatus,
};

/// A job that has started and not finished.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ActiveJob {
    /// Its task, unless it is for the run as a whole.
    pub task: Option<TaskId>,
    /// What it does.
    pub step: Step,
    /// The agent that does it.
    pub agent: Option<String>,
    /// The worker that it was handed to, if it is done on another machine.
    pub worker: Option<String>,
    /// When it started.
    pub since: Timestamp,
}

/// A time for which an agent cannot be used.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AgentWait {
    /// When it ends.
    pub until: Timestamp,
    /// Why.
    pub cause: WaitCause,
}

/// Everything that is known about a run.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The title of its plan. May be empty.
    pub title: String,
    /// The requirements of its plan.
    pub requirements: Vec<Requirement>,
    /// Its tasks.
    pub tasks: Tasks,
    /// Jobs under way.
    pub jobs: BTreeMap<JobId, ActiveJob>,
    /// The user's branch that the run started from.
    pub from: Option<String>,
    /// Where the run branch left that. `None` until the run is first opened.
    pub base: Option<CommitId>,
    /// The tip of the run branch. `None` until the run is first opened.
    pub tip: Option<CommitId>,
    /// What the checks said before any work.
    pub baseline: Baseline,
    /// The latest wait of each agent, by name. It may be over.
    pub waits: BTreeMap<String, AgentWait>,
    /// The other machines that do its jobs, if any do.
    pub workers: Vec<WorkerStatus>,
    /// Whether a person paused it.
    pub paused: bool,
    /// When it was started; a restart after a crash does not count.
    pub started: Option<Timestamp>,
    /// The time of the latest event.
    pub updated: Timestamp,
    /// How it ended, unless it is running or crashed.
    pub ended: Option<End>,
    /// Whether the run branch has been merged into the user's since.
    pub merged: bool,
    /// What all the work on the run branch has cost.
    pub usage: Usage,
    /// What agents found when they used the product as a whole.
    pub acceptance: AcceptanceRounds,
    /// Faults that did not become tasks.
    pub findings_left: Vec<String>,
    /// How many agents may work at once.
    pub max_agents: usize,
    /// How it will end, once its jobs have.
    pub(crate) stopping: Option<End>,
    /// The tests on which tasks landed before the last merge.
    merged_tests: Vec<TestId>,
    pub(super) spending: Spending,
    pub(super) jobs_started: u64,
    pub(super) parked_in_a_row: u32,
    /// Since an agent last came to an end of its own.
    pub(super) service_failures: ServiceFailures,
    pub(super) pace: Pace,
    /// The commits that the tip has moved on from, since the run was last opened.
    earlier_tips: BTreeSet<CommitId>,
    /// Whether commits of the user's were taken in after a task landed, and may have broken it.
    pub(super) has_unchecked_commits: bool,
}

/// Each kind has a limit of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ServiceFailures {
    pub outages: u32,
    pub faults: u32,
}

impl State {
    /// The task with this id.
    pub fn task(&self, id: &str) -> Option<&TaskState> {
        Some(&self.tasks[self.tasks.position(id)?])
    }

    /// Whether it has started and not ended.
    pub fn is_open(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    /// Required tasks that are done, and all required tasks.
    pub fn progress(&self) -> (usize, usize) {
        let required = || self.tasks.iter().filter(|task| task.is_required());
        let done = required().filter(|task| task.is_done()).count();
        (done, required().count())
    }

    /// The needs of a task that have not landed.
    pub fn unmet_needs(&self, id: &str) -> Vec<&TaskId> {
        let Some(position) = self.tasks.position(id) else {
            return vec![];
        };
        self.tasks.graph().needs[position]
            .iter()
            .map(|need| &self.tasks[*need])
            .filter(|need| !need.is_landed_or_ticked())
            .map(|need| &need.entry.id)
            .collect()
    }

    /// Whether agents have nothing left to build, though a person may have.
    pub(super) fn is_all_built(&self) -> bool {
        let is_left_to_agents = |task: &TaskState| {
            task.is_required()
                && task.entry.selection == Selection::Open
                && !task.is_landed_or_ticked()
        };
        !self.tasks.iter().any(is_left_to_agents)
    }

    /// The tests on which its tasks have landed.
    pub(crate) fn ticked_tests(&self) -> Vec<TestId> {
        let landings = self.tasks.iter().filter_map(TaskState::landing);
        let tests = landings.flat_map(|landing| &landing.tests);
        let tests: BTreeSet<&TestId> = tests.chain(&self.merged_tests).collect();
        tests.into_iter().cloned().collect()
    }

    /// Whether the run branch has commits that the user's branch lacked.
    pub(crate) fn has_unmerged_commits(&self) -> bool {
        self.base != self.tip
    }

    /// The tip of a run that has been opened, as any run with a task or a job has.
    pub(crate) fn opened_tip(&self) -> &CommitId {
        self.tip.as_ref().expect("a run's first event is `Opened`")
    }

    /// Whether `commit` is the tip, or has been.
    pub(crate) fn has_landed(&self, commit: &CommitId) -> bool {
        self.tip.as_ref() == Some(commit) || self.earlier_tips.contains(commit)
    }

    /// US dollars that the run has left, if it has a limit.
    pub(crate) fn budget_left(&self, limits: &Limits) -> Option<f64> {
        self.spending.budget_left(limits)
    }

    /// When the run must stop.
    pub(super) fn time_limit(&self, limits: &Limits) -> Timestamp {
        self.started
            .and_then(|started| started.checked_add(limits.max_time).ok())
            .unwrap_or(Timestamp::MAX)
    }

    pub(super) fn is_waiting(&self, agent: &str, now: Timestamp) -> bool {
        self.waits.get(agent).is_some_and(|wait| wait.until > now)
    }

    /// How many jobs are under way whose step `counts`.
    pub(super) fn running(&self, counts: impl Fn(Step) -> bool) -> usize {
        self.jobs.values().filter(|job| counts(job.step)).count()
    }

    /// Folds in one event, which happened `at`.
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        self.updated = at;
        match event.clone() {
            Event::Opened {
                from,
                base,
                tip,
                jobs,
                has_acceptance,
            } => {
                let has_landings = self.tasks.iter().any(|task| task.landing().is_some());
                if has_landings && !self.merged && self.base.as_ref() != Some(&base) {
                    self.has_unchecked_commits = true;
                }
                self.open();
                self.from = from;
                self.base = Some(base);
                self.tip = Some(tip);
                self.max_agents = jobs;
                self.acceptance.is_wanted = has_acceptance;
            }
            Event::Specified {
                title,
                requirements,
            } => {
                if requirements != self.requirements {
                    self.acceptance.note_new_requirements();
                }
                self.title = title;
                self.requirements = requirements;
            }
            Event::Planned { tasks } => {
                self.tasks.replace_plan(tasks, self.has_unmerged_commits());
                self.tasks.link(self.baseline.status);
            }
            Event::Forgotten { task } => {
                self.edit_task(&task, |task| *task = TaskState::new(task.entry.clone()));
            }
            Event::Added { task, before } => {
                let mut added = TaskState::new(task);
                added.since = at;
                self.tasks.add(added, before.as_ref());
                self.tasks.link(self.baseline.status);
            }
            Event::Checked { baseline } => {
                self.baseline = baseline;
                self.has_unchecked_commits = false;
                self.tasks.link(self.baseline.status);
            }
            Event::Started {
                job,
                task,
                step,
                agent,
            } => self.start_job(job, task, step, agent),
            Event::Placed { job, worker } => {
                if let Some(job) = self.jobs.get_mut(&job) {
                    job.worker = Some(worker);
                }
            }
            Event::Workers { workers } => self.workers = workers,
            Event::Finished {
                job,
                usage,
                agent_completed,
                agent_crashed,
            } => {
                if agent_completed {
                    self.service_failures = ServiceFailures::default();
                }
                let is_acceptance = self
                    .jobs
                    .get(&job)
                    .is_some_and(|job| job.step == Step::Acceptance);
                // Its answers follow, if it gave any, and start the count anew.
                if is_acceptance && (agent_completed || agent_crashed) {
                    self.acceptance.unanswered += 1;
                }
                self.spending.charge(usage, agent_completed, agent_crashed);
                self.finish_job(job, usage);
            }
            Event::Moved { task, stage } => self.move_task(&task, stage),
            Event::Refused {
                task,
                refusal,
                penalty,
            } => self.edit_task(&task, |task| task.record_refusal(refusal, penalty)),
            Event::Reset { task } => {
                self.edit_task(&task, TaskState::restore_attempts);
                self.parked_in_a_row = 0;
            }
            Event::Accepted { task } => {
                self.edit_task(&task, |task| task.is_accepted = true);
                // The tick is on the run branch alone.
                self.merged = false;
            }
            Event::Noted { task, note } => self.edit_task(&task, |task| task.notes.push(note)),
            Event::Guided { task, text } => self.edit_task(&task, |task| task.guidance.push(text)),
            Event::Waiting {
                agent,
                until,
                cause,
                ..
            } => self.begin_wait(agent, AgentWait { until, cause }),
            Event::Paused { paused } => self.paused = paused,
            Event::Reviewed { left, answers, .. } => {
                self.acceptance.conclude(answers);
                self.findings_left = left;
            }
            Event::Notice { .. } | Event::Faulted { .. } => {}
            Event::Stopping { end } => self.stopping = Some(end),
            Event::Ended { end } => self.end(end),
            Event::Merged { commit } => {
                self.base = Some(commit);
                self.merged = true;
                self.merged_tests = self.ticked_tests();
                self.has_unchecked_commits = false;
                self.tasks.settle_accepted();
            }
        }
    }

    fn open(&mut self) {
        // The limits start anew when a person starts the run, but not after a crash.
        if !self.is_open() {
            self.started = Some(self.updated);
            self.spending.start_anew();
            self.parked_in_a_row = 0;
            self.service_failures = ServiceFailures::default();
            self.waits.clear();
            self.acceptance.restore_limits();
        }
        if self.merged {
            self.usage = Usage::default();
            // A merge settles nothing that acceptance has found or has yet to try.
            if !self.acceptance.is_wanted {
                self.acceptance = AcceptanceRounds::default();
            }
            self.findings_left.clear();
            self.tasks.drop_added_tasks();
            self.tasks.link(self.baseline.status);
        }
        self.ended = None;
        self.stopping = None;
        self.merged = false;
        self.baseline.status = BaselineStatus::Unchecked;
        self.earlier_tips.clear();
        self.workers.clear();
        self.jobs.clear();
        self.tasks.forget_jobs();
    }

    /// A task keeps its job if that never finished, so that its work is found on the next start.
    fn end(&mut self, end: End) {
        self.ended = Some(end);
        self.stopping = None;
        self.paused = false;
        self.jobs.clear();
    }

    fn start_job(&mut self, id: JobId, task: Option<TaskId>, step: Step, agent: Option<String>) {
        if let Some(task) = &task {
            self.edit_task(task, |task| task.job = Some(id));
        }
        if step == Step::Acceptance {
            self.acceptance.begin(self.is_all_built());
        }
        let job = ActiveJob {
            task,
            step,
            agent,
            worker: None,
            since: self.updated,
        };
        self.jobs.insert(id, job);
        self.jobs_started = id.0;
    }

    fn finish_job(&mut self, id: JobId, usage: Usage) {
        self.usage += usage;
        let Some(job) = self.jobs.remove(&id) else {
            return;
        };
        let seconds = self.updated.duration_since(job.since).as_secs_f64();
        self.pace.record(job.step, seconds);
        let Some(task) = job.task.and_then(|task| self.tasks.by_id_mut(&task)) else {
            return;
        };
        task.usage += usage;
        task.seconds += seconds;
        if job.step == Step::Replan {
            task.was_replanned = true;
        }
        if task.job == Some(id) {
            task.job = None;
            task.workers.retain(|(step, _)| *step != job.step);
            task.workers.extend(job.worker.map(|name| (job.step, name)));
        }
    }

    fn move_task(&mut self, id: &TaskId, stage: Stage) {
        match &stage {
            Stage::Landed { landing } => self.record_landing(&landing.commit),
            Stage::Parked { .. } => self.parked_in_a_row += 1,
            _ => {}
        }
        if let Some(task) = self.tasks.by_id_mut(id) {
            task.skipped_work = match stage {
                Stage::Skipped => task.work_so_far().cloned().map(Box::new),
                _ => None,
            };
            task.has_started_early |= matches!(stage, Stage::Borrowing { .. });
            task.is_accepted &= stage != Stage::Waiting;
            // They are about work that is set aside.
            if stage == Stage::Waiting {
                task.notes.clear();
                task.workers.clear();
            }
            task.stage = stage;
            task.since = self.updated;
            // A job whose task has moved on without it is disowned, and its outcome ignored.
            task.job = None;
        }
    }

    fn record_landing(&mut self, commit: &CommitId) {
        self.parked_in_a_row = 0;
        self.acceptance.note_landing();
        match self.baseline.status {
            // The run is being taken up, and this landing was found behind the tip.
            BaselineStatus::Unchecked => {}
            BaselineStatus::Ready => self.earlier_tips.extend(self.tip.replace(commit.clone())),
            // The task that created or mended the checks has landed, so they are run anew.
            BaselineStatus::EmptyProject | BaselineStatus::Red => {
                self.tip = Some(commit.clone());
                self.baseline.status = BaselineStatus::Unchecked;
            }
        }
    }

    fn begin_wait(&mut self, agent: String, wait: AgentWait) {
        match wait.cause {
            WaitCause::Outage => self.service_failures.outages += 1,
            WaitCause::Fault => self.service_failures.faults += 1,
            WaitCause::UsageLimit => {}
        }
        self.waits.insert(agent, wait);
    }

    fn edit_task(&mut self, id: &TaskId, change: impl FnOnce(&mut TaskState)) {
        if let Some(task) = self.tasks.by_id_mut(id) {
            change(task);
        }
    }
}
