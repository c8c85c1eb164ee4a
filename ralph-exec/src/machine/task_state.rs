//! One task of a run.

use jiff::Timestamp;
use ralph_core::evidence::RefusalText;
use ralph_core::{TaskId, Usage};

use crate::model::{
    AttemptContext, Candidate, JobId, Landing, Limits, Origin, Penalty, Selection, Stage, Step,
    TaskEntry,
};

const KEPT_FAILURES: usize = 6;

/// One task of a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskState {
    /// What the plan says of it.
    pub entry: TaskEntry,
    /// Where it stands.
    pub stage: Stage,
    /// When it got there.
    pub since: Timestamp,
    /// Attempts that failed.
    pub attempts: u32,
    /// The latest refusals, oldest first.
    pub failures: Vec<RefusalText>,
    /// What people and the planner have told its agents.
    pub guidance: Vec<String>,
    /// What its agents have noted since it was last started afresh, oldest first.
    pub notes: Vec<String>,
    /// Each step that was last done on another machine, with the name of that worker.
    pub workers: Vec<(Step, String)>,
    /// What it has cost.
    pub usage: Usage,
    /// Seconds that its jobs took.
    pub seconds: f64,
    /// The job that is working on it.
    pub job: Option<JobId>,
    /// Whether a person has confirmed all that was left for them.
    pub is_accepted: bool,
    /// Repairs that failed within this attempt.
    pub(super) repairs: u32,
    pub(super) was_disputed: bool,
    pub(super) was_replanned: bool,
    /// A task starts early only once.
    pub(super) has_started_early: bool,
    /// While it is skipped, the work that it had, for a person who takes it over.
    pub(super) skipped_work: Option<Box<Candidate>>,
    /// Tasks that were split off it.
    pub(super) parts: Vec<TaskId>,
}

impl TaskState {
    pub(super) fn new(entry: TaskEntry) -> Self {
        Self {
            entry,
            ..Self::default()
        }
    }

    /// Its commit and evidence, once it has landed.
    pub fn landing(&self) -> Option<&Landing> {
        match &self.stage {
            Stage::Landed { landing } => Some(landing),
            _ => None,
        }
    }

    /// Its unlanded work, if it has any.
    pub(super) fn work_so_far(&self) -> Option<&Candidate> {
        self.stage.candidate().or(self.skipped_work.as_deref())
    }

    /// Whether others can build on it.
    pub fn is_landed_or_ticked(&self) -> bool {
        self.landing().is_some() || self.is_accepted || self.entry.selection == Selection::Ticked
    }

    /// Whether all its boxes are ticked.
    pub fn is_done(&self) -> bool {
        let needs_nobody =
            |landing: &Landing| landing.doubts().is_empty() && self.entry.manual_steps.is_empty();
        self.entry.selection == Selection::Ticked
            || self.is_accepted
            || self.landing().is_some_and(needs_nobody)
    }

    /// Whether it has landed, and its boxes stay open because its auditor was unsure.
    pub fn is_in_doubt(&self) -> bool {
        let has_doubts = self
            .landing()
            .is_some_and(|landing| !landing.doubts().is_empty());
        has_doubts && self.entry.selection != Selection::Removed && !self.is_done()
    }

    /// Whether all that is left of it is for a person to accept.
    pub fn awaits_person(&self) -> bool {
        !self.is_done() && (self.landing().is_some() || self.entry.selection == Selection::Manual)
    }

    /// Whether the run is not finished without it.
    pub fn is_required(&self) -> bool {
        // Skipping a task that the user never asked for dismisses it.
        let is_dismissed = self.stage == Stage::Skipped && self.entry.origin != Origin::Plan;
        match self.entry.selection {
            Selection::Open | Selection::Ticked | Selection::Manual => !is_dismissed,
            Selection::SeemsOptional => true,
            Selection::Optional | Selection::Unchosen => self.is_done(),
            Selection::Removed => false,
        }
    }

    /// Whether the run branch may have moved to its commit already.
    pub(crate) fn is_landing_now(&self) -> bool {
        matches!(self.stage, Stage::Landing { .. }) && self.job.is_some()
    }

    /// Whether it has been started and is still being worked on.
    pub fn is_under_way(&self) -> bool {
        self.entry.selection == Selection::Open && self.stage.step().is_some()
    }

    /// Whether it is to be done and has not been started.
    pub(super) fn is_unstarted(&self) -> bool {
        self.entry.selection == Selection::Open && self.stage == Stage::Waiting
    }

    /// Whether its work stands on that of needs which had not landed.
    pub(super) fn is_early(&self) -> bool {
        matches!(self.stage, Stage::Borrowing { .. })
            || self.stage.candidate().is_some_and(Candidate::is_early)
    }

    /// Whether it is the task that mends checks which were red at the start.
    pub(super) fn mends_checks(&self) -> bool {
        matches!(self.entry.origin, Origin::Mend(_))
    }

    /// Whether its work is a merge that needed a repair, and has not landed yet.
    pub(super) fn is_in_repair(&self) -> bool {
        self.is_under_way() && self.stage.candidate().is_some_and(Candidate::is_repair)
    }

    /// Whether its agent may say that it needs no failing test, which only an auditor can confirm.
    pub(crate) fn may_claim(&self, limits: &Limits) -> bool {
        self.entry.kind.is_none() && limits.audit
    }

    pub(crate) fn attempt(&self, limits: &Limits) -> AttemptContext {
        let number = self.attempts + 1;
        AttemptContext {
            number,
            is_last: number > 1 && number >= limits.attempts,
            follows_refusal: !self.failures.is_empty(),
        }
    }

    pub(super) fn record_refusal(&mut self, refusal: RefusalText, penalty: Penalty) {
        match penalty {
            Penalty::Attempt => {
                self.attempts += 1;
                self.repairs = 0;
            }
            Penalty::Repair => self.repairs += 1,
            Penalty::Dispute => self.was_disputed = true,
            Penalty::Free => {}
        }
        self.failures.push(refusal);
        if self.failures.len() > KEPT_FAILURES {
            self.failures.remove(0);
        }
    }

    pub(super) fn restore_attempts(&mut self) {
        self.attempts = 0;
        self.repairs = 0;
        self.was_disputed = false;
    }
}
