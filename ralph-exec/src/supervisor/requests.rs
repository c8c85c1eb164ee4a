//! Writing the request for a job that the machine has started, with all that its runner needs.

use std::time::Duration;

use ralph_core::checks::Check;
use ralph_core::prompts::Prompts;
use ralph_core::{CommitId, Usage};

use super::accepted_tip::earlier_results;
use crate::agent::{PromptFacts, PromptVariables};
use crate::branch::{RunBranch, landing_message};
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::machine::{ActiveJob, JobEnd, State, TaskState};
use crate::model::{
    AgentPhase, AgentRequest, BaselineRequest, BaselineStatus, Candidate, Continuation,
    GreenGateRequest, GreenGateResult, Job, Limits, Outcome, RedGateRequest, ReplanRequest,
    ReviewRequest, ReviewResult, Rules, Stage, Step,
};
use crate::source::TaskSource;
use crate::store::RunFolder;

const RECENT_COMMITS: usize = 6;

/// What the user chose that goes into requests.
pub struct Requests<'a> {
    pub branch: &'a RunBranch,
    pub run: &'a RunFolder,
    /// The rules as they were chosen, before any baseline.
    pub rules: &'a Rules,
    pub limits: &'a Limits,
    pub prompts: &'a Prompts,
    pub heartbeat: Duration,
    pub attempt_time: Duration,
}

/// A job that cannot be put to a runner ends here and now.
type Prepared = Result<Job, JobEnd>;

impl From<Error> for JobEnd {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Requests<'_> {
    pub(super) fn job(&self, job: &ActiveJob, state: &State, source: &dyn TaskSource) -> Prepared {
        let Some(task) = job.task.as_ref().and_then(|id| state.task(id)) else {
            return match job.step {
                Step::Baseline => self.baseline(state, source),
                _ => self.review(state, source),
            };
        };
        let Some(candidate) = task.stage.candidate() else {
            return Err(JobEnd::Cancelled);
        };
        let rules = self.rules.updated(&state.baseline, source.paths());
        match job.step {
            Step::RedGate => Ok(Job::RedGate(Box::new(RedGateRequest {
                rules,
                scope: task.entry.scope(),
                candidate: candidate.clone(),
            }))),
            Step::GreenGate => self.green_gate(rules, task, candidate, state, source),
            Step::Replan => self.replan(task, state, source),
            _ => self.agent(job, rules, task, candidate, state, source),
        }
    }

    fn baseline(&self, state: &State, source: &dyn TaskSource) -> Prepared {
        let tip = state.opened_tip();
        let rules = Rules {
            plan_paths: source.paths(),
            ..self.rules.clone()
        };
        Ok(Job::Baseline(BaselineRequest {
            earlier: earlier_results(&self.branch.repo, self.run, tip, &rules.plan_paths)?,
            tip: tip.clone(),
            rules,
        }))
    }

    fn agent(
        &self,
        job: &ActiveJob,
        rules: Rules,
        task: &TaskState,
        candidate: &Candidate,
        state: &State,
        source: &dyn TaskSource,
    ) -> Prepared {
        let is_empty = rules.baseline == BaselineStatus::EmptyProject;
        let repo = &self.branch.repo;
        let start = Some(&candidate.base);
        let variables = prompt_variables(repo, source, state, task, start, &rules.checks, is_empty);
        let variables = variables.map_err(unreadable_task)?;
        let render = |name: &str, variables: PromptVariables| {
            self.prompts.render(name, variables).map_err(Error::from)
        };

        let name = job.step.to_string();
        let (phase, prompt) = match &task.stage {
            Stage::Disputing { proposal, .. } => {
                let variables = variables.clone().for_dispute(proposal);
                (AgentPhase::Disputing, render("dispute", variables)?)
            }
            Stage::Testing { .. } => (AgentPhase::Testing, render(&name, variables.clone())?),
            Stage::Repairing { .. } => (AgentPhase::Repairing, render(&name, variables.clone())?),
            _ => (AgentPhase::Building, render(&name, variables.clone())?),
        };
        let continuation = match &task.stage {
            Stage::Building {
                session: Some(session),
                ..
            } => Some(Continuation {
                session: session.clone(),
                prompt: render(&name, variables.continued())?,
            }),
            _ => None,
        };
        let agent = job.agent.clone();
        Ok(Job::Agent(Box::new(AgentRequest {
            rules,
            task: task.entry.id.clone(),
            scope: task.entry.scope(),
            candidate: candidate.clone(),
            agent: agent.expect("an agent's job is started with an agent"),
            role: job.step,
            phase,
            attempt: task.attempt(self.limits),
            prompt,
            continuation,
            heartbeat: self.heartbeat,
            time_limit: self.attempt_time,
            budget: state.budget_left(self.limits),
        })))
    }

    fn green_gate(
        &self,
        rules: Rules,
        task: &TaskState,
        candidate: &Candidate,
        state: &State,
        source: &dyn TaskSource,
    ) -> Prepared {
        let evidence = candidate.basis.evidence().map_err(|refusal| {
            let proposal = None;
            Outcome::GreenGate(GreenGateResult::Refused { refusal, proposal })
        })?;
        Ok(Job::GreenGate(Box::new(GreenGateRequest {
            rules,
            scope: task.entry.scope(),
            candidate: candidate.clone(),
            tip: state.opened_tip().clone(),
            ticked_plan: source.ticked(state, Some(&task.entry.id)),
            message: landing_message(&task.entry, evidence, &self.branch.name),
            sign: self.branch.sign,
        })))
    }

    fn replan(&self, task: &TaskState, state: &State, source: &dyn TaskSource) -> Prepared {
        let text = source.task_text(&task.entry).map_err(unreadable_task)?;
        let heading = format!("{} {}", text.id, text.title);
        let parts = [heading, text.detail, text.spec, task.guidance.join("\n")];
        Ok(Job::Replan(ReplanRequest {
            tip: state.opened_tip().clone(),
            task: parts.join("\n"),
            context: source.context().map_err(unreadable_task)?,
            failures: task.failures.clone(),
            time_limit: self.attempt_time,
        }))
    }

    fn review(&self, state: &State, source: &dyn TaskSource) -> Prepared {
        let plan = source.whole_text().map_err(|error| {
            Outcome::Review(ReviewResult {
                findings: Err(error.to_string()),
                usage: Usage::default(),
            })
        })?;
        let tip = state.opened_tip();
        Ok(Job::Review(ReviewRequest {
            base: state.base.as_ref().unwrap_or(tip).clone(),
            tip: tip.clone(),
            plan,
            plan_paths: source.paths(),
            weak: state.tasks.iter().filter_map(describe_if_weak).collect(),
            time_limit: self.attempt_time,
        }))
    }
}

/// A spec that cannot be read stops its own task. Any other fault stops the run.
fn unreadable_task(error: Error) -> JobEnd {
    match error {
        Error::Invalid(faults) => JobEnd::TaskUnreadable(faults.to_string()),
        other => other.into(),
    }
}

fn describe_if_weak(task: &TaskState) -> Option<String> {
    let landing = task.landing()?;
    let waived_by = landing.waived_by?;
    let entry = &task.entry;
    Some(format!(
        "{} {}: {}, {waived_by}",
        entry.id,
        entry.title(),
        landing.evidence
    ))
}

/// What the prompts for `task` are rendered with. `start` is the commit that its work starts from,
/// unless the repository has none yet.
pub fn prompt_variables(
    repo: &Repo,
    source: &dyn TaskSource,
    state: &State,
    task: &TaskState,
    start: Option<&CommitId>,
    checks: &[Check],
    project_is_empty: bool,
) -> Result<PromptVariables> {
    let history = match start {
        Some(commit) => git::recent_history(&repo.objects, commit, RECENT_COMMITS)?,
        None => String::new(),
    };
    Ok(PromptVariables::new(PromptFacts {
        task,
        text: source.task_text(&task.entry)?,
        context: source.context()?,
        candidate: task.stage.candidate(),
        checks,
        history,
        notes: state.notes.iter().cloned().collect(),
        project_is_empty,
    }))
}
