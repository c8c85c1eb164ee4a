//! The seam through which all slow work goes. Jobs and outcomes are plain values that name commits,
//! never local paths or processes, so that a runner can be simulated or live on another machine.

use ralph_core::Usage;
use ralph_core::evidence::{RedProof, Refusal};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::advisor::Advice;
use crate::agent::{Ending, Report};
use crate::machine::{
    Baseline, Commit, Draft, Footing, Landing, Limits, NewTask, Session, Stage, State, Step, TaskState,
};

/// Carries out jobs. Each call has a thread of its own, and returns soon after `cancel`.
pub(crate) trait Runner: Send + Sync {
    fn run(&self, job: &Job, cancel: &CancellationToken) -> Outcome;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: u64,
    pub step: Step,
    /// Where the run branch started, and where it is now.
    pub base: Commit,
    pub tip: Commit,
    pub checks: Vec<String>,
    pub footing: Footing,
    pub turn: Turn,
    pub brief: Brief,
}

/// How far the job's task has come. Empty in a job for the run as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub stage: Stage,
    pub agent: String,
    /// From 1.
    pub attempt: u32,
    pub is_last_attempt: bool,
    pub may_claim: bool,
    pub failures: Vec<Refusal>,
    pub guidance: Vec<String>,
    pub notes: Vec<String>,
    /// US dollars that the run has left.
    pub budget: Option<f64>,
    /// For a review, the tasks that landed on less than red-then-green.
    pub weak: Vec<String>,
}

/// What the plan says, as far as the job needs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub id: String,
    pub title: String,
    pub detail: String,
    pub spec: String,
    pub files: Vec<String>,
    pub verify: Vec<String>,
    pub context: String,
    /// Paths in the repository that belong to the plan, which no agent may change.
    pub plan_paths: Vec<String>,
    /// The plan's files as the landing commit is to have them.
    pub ticked: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Checked {
        baseline: Baseline,
        red: Option<Refusal>,
    },
    Worked(Box<AgentWork>),
    Red {
        commit: Commit,
        proof: RedProof,
    },
    /// `proposal` is the builder's edit to frozen tests, if it made one.
    Refused {
        refusal: Refusal,
        proposal: Option<String>,
    },
    /// The work is sound alone, but not merged with the tip.
    Clashed {
        merged: Draft,
        refusal: Refusal,
    },
    Green(Landing),
    Landed {
        notice: Option<String>,
    },
    Advised {
        advice: Result<Advice, String>,
        usage: Usage,
    },
    Reviewed {
        findings: Result<Vec<NewTask>, String>,
        usage: Usage,
    },
    Cancelled,
    /// Git or the machine failed, and the run cannot go on.
    Broke(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AgentWork {
    /// The files as the agent left them; the commit that it started from if it changed nothing.
    pub head: Commit,
    pub ending: Ending,
    pub report: Report,
    pub last_words: String,
    pub session: Option<Session>,
    pub usage: Usage,
    /// Whether the task is about docs, and nothing but docs changed.
    pub only_docs: bool,
    /// New files that may never land.
    pub left_out: Vec<String>,
}

impl Brief {
    /// Whether the task is to take something out, which may take its tests along.
    pub fn is_removal(&self) -> bool {
        ralph_core::regex!(r"(?i-u)^(remove|delete|drop)\b").is_match(&self.title)
    }
}

impl Turn {
    pub fn of(task: &TaskState, state: &State, limits: &Limits) -> Self {
        Self {
            stage: task.stage.clone(),
            attempt: task.attempts + 1,
            is_last_attempt: task.attempts > 0 && task.attempts + 1 >= limits.attempts,
            may_claim: task.may_claim(),
            failures: task.failures.clone(),
            guidance: task.guidance.clone(),
            notes: state.notes.iter().cloned().collect(),
            budget: limits.max_cost.map(|most| most - state.spent.cost.unwrap_or_default()),
            ..Self::default()
        }
    }
}

impl Job {
    /// A job outside any run, whose only use is to check or compare commits.
    pub fn aside(state: &State, brief: Brief) -> Self {
        let (base, tip, checks) = (state.base.clone(), state.tip.clone(), state.baseline.checks.clone());
        Self {
            id: 0,
            step: Step::Baseline,
            base,
            tip,
            checks,
            footing: Footing::Firm,
            turn: Turn::default(),
            brief,
        }
    }

    /// The job that `state` has just started under this id.
    pub fn new(id: u64, state: &State, limits: &Limits, brief: Brief) -> Self {
        let active = &state.jobs[&id];
        let mut turn = active
            .task
            .as_ref()
            .and_then(|id| state.task(id))
            .map(|task| Turn::of(task, state, limits))
            .unwrap_or_default();
        turn.agent = active.agent.clone().unwrap_or_default();
        if active.step == Step::Review {
            let describe = |task: &TaskState| {
                let landing = task.landing()?;
                Some(format!(
                    "{} {}: {}, {}",
                    task.entry.id, task.entry.identity.title, landing.evidence, landing.word?
                ))
            };
            turn.weak = state.tasks.iter().filter_map(describe).collect();
        }
        let Baseline { checks, footing, .. } = &state.baseline;
        Self {
            id,
            step: active.step,
            base: state.base.clone(),
            tip: state.tip.clone(),
            checks: checks.clone(),
            footing: *footing,
            turn,
            brief,
        }
    }

    pub fn draft(&self) -> Draft {
        self.turn.stage.draft().cloned().unwrap_or_default()
    }
}
