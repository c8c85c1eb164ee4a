//! The slow work of a run, as requests.
//!
//! A request holds its rules and names commits, never a local path or a process. So whoever has a
//! clone of the repository can carry it out.

use std::time::Duration;

use ralph_core::checks::Check;
use ralph_core::evidence::{Question, RefusalText, TaskScope};
use ralph_core::results::{Suite, TestId};
use ralph_core::services::Service;
use ralph_core::{CommitId, RepoPath, TaskId};
use serde::{Deserialize, Serialize};

use super::agent_reply::Session;
use super::baseline::{Baseline, BaselineStatus};
use super::candidate::Candidate;
use super::step::Step;

/// One piece of slow work. Its result is the [`Outcome`](super::Outcome) of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Job {
    /// Run the checks before any work.
    Baseline(BaselineRequest),
    /// Have an agent write tests, write code or mend a merge.
    Agent(Box<AgentRequest>),
    /// See a task's tests fail.
    RedGate(Box<RedGateRequest>),
    /// Make the experiments on finished work, and try its mutants.
    Experiments(Box<ExperimentsRequest>),
    /// Have a fresh agent answer questions about finished work, and try any test that it leaves.
    Audit(Box<AuditRequest>),
    /// Give work another base.
    Rebase(Box<RebaseRequest>),
    /// Make the commit that would land, or see everything pass on it.
    GreenGate(Box<GreenGateRequest>),
    /// Ask the planner about a stuck task.
    Replan(ReplanRequest),
    /// Have a fresh agent use the product as a whole and answer questions, and try any test that it leaves.
    Acceptance(Box<AuditRequest>),
}

impl Job {
    /// The commits that a runner's repository must have, with their history, to carry it out.
    pub fn commits(&self) -> Vec<&CommitId> {
        match self {
            Self::Baseline(request) => vec![&request.tip],
            Self::Agent(request) => request.candidate.commits().into(),
            Self::RedGate(request) => {
                let candidates = [&request.candidate].into_iter().chain(&request.built);
                candidates.flat_map(Candidate::commits).collect()
            }
            Self::Experiments(request) => request.candidate.commits().into(),
            Self::Audit(request) | Self::Acceptance(request) => {
                request.launch.candidate.commits().into()
            }
            Self::GreenGate(request) => {
                let mut commits = Vec::from(request.candidate.commits());
                commits.push(&request.onto);
                commits.extend(&request.commit);
                commits
            }
            Self::Rebase(request) => {
                let candidates = [&request.candidate].into_iter().chain(&request.needs);
                let commits = candidates.flat_map(Candidate::commits);
                commits.chain([&request.tip]).collect()
            }
            Self::Replan(request) => vec![&request.tip],
        }
    }
}

/// What every task of a run is held to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rules {
    /// The checks. In a project that is still empty there may be none yet.
    pub checks: Vec<Check>,
    /// How dependencies are installed.
    pub setup: Setup,
    /// What runs beside the checks and the agents, in the order in which it is started.
    pub services: Vec<Service>,
    /// The time limit of one check or set-up command.
    pub check_time: Duration,
    /// Patterns for test files that follow no convention.
    pub tests: Vec<String>,
    /// Patterns for paths that no agent may change.
    pub protect: Vec<String>,
    /// The plan and its specs, which no agent may change either.
    pub plan_paths: Vec<RepoPath>,
    /// What the checks said of the run branch.
    pub baseline: BaselineStatus,
    /// The tests that failed then.
    pub known_failures: Vec<TestId>,
    /// Whether each task is audited.
    pub audit: bool,
}

impl Rules {
    /// These rules, with the checks that the run settled on and the plan's paths as they now are.
    pub(crate) fn updated(&self, baseline: &Baseline, plan_paths: Vec<RepoPath>) -> Self {
        Self {
            checks: baseline.checks.clone(),
            baseline: baseline.status,
            known_failures: baseline.known_failures.clone(),
            plan_paths,
            ..self.clone()
        }
    }
}

/// How dependencies are installed in a worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setup {
    /// By the usual command for the project in that worktree.
    Detect,
    /// By this shell command.
    Command(String),
    /// Not at all.
    Skip,
}

/// For [`Job::Baseline`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BaselineRequest {
    /// The run's rules.
    pub rules: Rules,
    /// The commit to check.
    pub tip: CommitId,
    /// What the checks said when the run last saw the same code.
    pub earlier: Option<Suite>,
    /// The tests on which the run has ticked tasks.
    pub ticked_tests: Vec<TestId>,
}

/// For [`Job::Agent`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentRequest {
    /// The run's rules.
    pub rules: Rules,
    /// The task's id.
    pub task: TaskId,
    /// Its title.
    pub title: String,
    /// What the task is about.
    pub scope: TaskScope,
    /// The work so far.
    pub candidate: Candidate,
    /// The name of the agent to launch.
    pub agent: String,
    /// The model to ask it for, in place of its usual one.
    pub model: Option<String>,
    /// The role that the agent is told.
    pub role: Step,
    /// Where in its life the task is.
    pub phase: AgentPhase,
    /// How far the task has come.
    pub attempt: AttemptContext,
    /// The prompt for a fresh conversation.
    pub prompt: String,
    /// A conversation to go on with instead. This is a hint, which a runner may ignore.
    pub continuation: Option<Continuation>,
    /// How often to look for progress.
    pub heartbeat: Duration,
    /// The time limit of the launch.
    pub time_limit: Duration,
    /// US dollars that the run has left.
    pub budget: Option<f64>,
}

/// The stages of a task in which an agent works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AgentPhase {
    /// It writes failing tests.
    Testing,
    /// It does the task.
    Building,
    /// It rules on an edit to frozen tests, and must not see the builder's code.
    Disputing,
    /// It mends a merge.
    Repairing,
    /// It answers this many questions about finished work.
    Auditing(usize),
}

/// Which of a task's attempts this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptContext {
    /// From 1.
    pub number: u32,
    /// Whether the task has failed before and will not be tried again.
    pub is_last: bool,
    /// Whether any work on the task has been refused.
    pub follows_refusal: bool,
}

/// The conversation that wrote a task's tests, and the shorter prompt that goes on with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Continuation {
    /// The conversation.
    pub session: Session,
    /// The prompt.
    pub prompt: String,
}

/// For [`Job::RedGate`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RedGateRequest {
    /// The run's rules.
    pub rules: Rules,
    /// What the task is about.
    pub scope: TaskScope,
    /// The tests.
    pub candidate: Candidate,
    /// After a dispute, the builder's work, which is to get the referee's tests.
    pub built: Option<Candidate>,
}

/// For [`Job::Experiments`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExperimentsRequest {
    /// The run's rules.
    pub rules: Rules,
    /// What the task is about.
    pub scope: TaskScope,
    /// The work.
    pub candidate: Candidate,
    /// The most mutants to try.
    pub mutants: usize,
    /// The time for those together.
    pub mutant_time: Duration,
}

/// For [`Job::Audit`] and [`Job::Acceptance`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditRequest {
    /// The launch of the auditor.
    pub launch: AgentRequest,
    /// What its prompt asks, in order.
    pub questions: Vec<Question>,
}

/// For [`Job::Rebase`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RebaseRequest {
    /// The run's rules.
    pub rules: Rules,
    /// What the task is about.
    pub scope: TaskScope,
    /// The work.
    pub candidate: Candidate,
    /// The tip of the run branch.
    pub tip: CommitId,
    /// The work of the task's needs that have not landed.
    pub needs: Vec<Candidate>,
}

/// For [`Job::GreenGate`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GreenGateRequest {
    /// The run's rules.
    pub rules: Rules,
    /// What the task is about.
    pub scope: TaskScope,
    /// The work.
    pub candidate: Candidate,
    /// The commit to build on, which may have yet to land itself.
    pub onto: CommitId,
    /// The commit to check. With none, it is to be made.
    pub commit: Option<CommitId>,
    /// Whether `onto` has landed.
    pub is_at_head: bool,
    /// Whether the work has left the chain, and a failure is now to be explained.
    pub is_ejected: bool,
    /// The plan with this task and those ahead of it ticked, which is part of the commit.
    pub ticked_plan: Vec<TextFile>,
    /// The commit's message.
    pub message: String,
    /// Whether the commit is signed.
    pub sign: bool,
}

/// A file to put in a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextFile {
    /// Where it goes.
    pub path: RepoPath,
    /// Its content.
    pub text: String,
    /// Whether it has the executable bit.
    pub is_executable: bool,
}

/// For [`Job::Replan`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplanRequest {
    /// The commit that the planner may look at.
    pub tip: CommitId,
    /// The task, its spec and the guidance so far.
    pub task: String,
    /// The plan around it.
    pub context: String,
    /// Why each attempt was refused.
    pub failures: Vec<RefusalText>,
    /// The work that was refused last.
    pub diff: String,
    /// What the run's agents have noted.
    pub notes: Vec<String>,
    /// How long the planner has.
    pub time_limit: Duration,
}
