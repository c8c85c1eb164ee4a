//! Writing the request for a job that the machine has started, with all that its runner needs.

use std::time::Duration;

use ralph_core::RepoPath;
use ralph_core::evidence::{Basis, Exception, MutantReport, TaskScope, questions};
use ralph_core::prompts::Prompts;

use super::accepted_tip::earlier_results;
use super::prompt_facts::PromptSetting;
use crate::agent::{PromptVariables, RunFacts, current_notes, read_report};
use crate::branch::{Account, RunBranch, landing_message};
use crate::error::{Error, Result};
use crate::git;
use crate::machine::{ActiveJob, JobEnd, LandingChain, State, TaskState, acceptance_questions};
use crate::model::{
    AgentChoice, AgentPhase, AgentRequest, AttemptContext, AuditRequest, BaselineRequest,
    Candidate, Continuation, ExperimentsRequest, GreenGateRequest, GreenGateResult, Job, Limits,
    Origin, Outcome, RebaseRequest, RedGateRequest, Rejection, ReplanRequest, Roster, Rules, Stage,
    Step,
};
use crate::source::TaskSource;
use crate::store::RunFolder;

/// The name of its prompt, and what its agent is told is the id of its task.
const ACCEPTANCE: &str = "acceptance";
const MAX_DIFF_BYTES: usize = 60_000;
const WORKFLOW_FOLDERS: [&str; 2] = [".github/workflows", ".gitea/workflows"];

/// What the user chose that goes into requests.
pub struct Requests<'a> {
    pub branch: &'a RunBranch,
    pub run: &'a RunFolder,
    /// The rules as they were chosen, before any baseline.
    pub rules: &'a Rules,
    pub limits: &'a Limits,
    pub roster: &'a Roster,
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

/// Once it is pushed, a workflow runs with the repository's secrets, and says whether CI passes. Work
/// that a forge's text has asked for may therefore change one only if the user names it in `files`.
fn protected_workflows(task: &TaskState, state: &State, source: &dyn TaskSource) -> Vec<String> {
    let is_feedback = |task: &TaskState| matches!(task.entry.origin, Origin::Feedback(_));
    // A task that the run has added may be a part of one from feedback.
    let may_be_feedback = task.entry.origin != Origin::Plan && state.tasks.iter().any(is_feedback);
    if !may_be_feedback && !source.closes_issues() {
        return vec![];
    }
    let is_named = |folder: &&str| task.entry.files.iter().any(|file| file.contains(folder));
    let unnamed = WORKFLOW_FOLDERS
        .into_iter()
        .filter(|folder| !is_named(folder));
    unnamed.map(|folder| format!("**/{folder}/**")).collect()
}

impl Requests<'_> {
    pub(super) fn job(&self, job: &ActiveJob, state: &State, source: &dyn TaskSource) -> Prepared {
        let Some(task) = job.task.as_ref().and_then(|id| state.task(id)) else {
            return match job.step {
                Step::Baseline => self.baseline(state, source),
                _ => self.acceptance(job, state, source),
            };
        };
        let Some(candidate) = task.stage.candidate() else {
            return Err(JobEnd::Cancelled);
        };
        let mut rules = self.rules.updated(&state.baseline, source.paths());
        rules
            .protect
            .extend(protected_workflows(task, state, source));
        match &task.stage {
            _ if job.step == Step::Rebase => Ok(rebase(rules, task, candidate, state)),
            Stage::RedGate { built, .. } => Ok(Job::RedGate(Box::new(RedGateRequest {
                rules,
                scope: task.entry.scope(),
                candidate: candidate.clone(),
                built: built.as_deref().cloned(),
            }))),
            Stage::Experimenting { .. } => Ok(Job::Experiments(Box::new(ExperimentsRequest {
                rules,
                scope: task.entry.scope(),
                candidate: candidate.clone(),
                mutants: self.limits.mutants,
                mutant_time: self.limits.mutant_time,
            }))),
            Stage::Queued { .. } | Stage::Checking { .. } | Stage::Ejected { .. } => {
                self.green_gate(rules, task, candidate, state, source)
            }
            Stage::Replanning { .. } => self.replan(task, candidate, state, source),
            Stage::Auditing {
                exceptions,
                mutants,
                ..
            } => {
                let (launch, variables) =
                    self.launch(job, rules, task, candidate, state, source)?;
                self.audit(launch, variables, exceptions, mutants)
            }
            stage => {
                let (launch, variables) =
                    self.launch(job, rules, task, candidate, state, source)?;
                Ok(self.agent(launch, variables, stage)?)
            }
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
            ticked_tests: state.ticked_tests(),
            tip: tip.clone(),
            rules,
        }))
    }

    /// What every launch of an agent has, and the variables for the prompt that it still lacks.
    fn launch(
        &self,
        job: &ActiveJob,
        rules: Rules,
        task: &TaskState,
        candidate: &Candidate,
        state: &State,
        source: &dyn TaskSource,
    ) -> Result<(AgentRequest, PromptVariables), JobEnd> {
        let entry = &task.entry;
        let agent = job
            .agent
            .clone()
            .expect("an agent's job is started with an agent");
        if !self.roster.all.contains(&agent) {
            let cause = format!(
                "it names the agent `{agent}`, which the run did not have when it started. Start the run again"
            );
            return Err(JobEnd::TaskUnreadable(cause));
        }
        let setting = PromptSetting {
            repo: &self.branch.repo,
            source,
            state,
            rules: &rules,
            start: Some(&candidate.base),
        };
        let variables = setting
            .variables(task, self.limits)
            .map_err(unreadable_task)?;
        let launch = AgentRequest {
            task: entry.id.clone(),
            title: entry.title().into(),
            scope: entry.scope(),
            candidate: candidate.clone(),
            model: self
                .roster
                .model(job.step, &entry.choice, &agent)
                .map(String::from),
            agent,
            role: job.step,
            phase: AgentPhase::Building,
            attempt: task.attempt(self.limits),
            prompt: String::new(),
            continuation: None,
            heartbeat: self.heartbeat,
            time_limit: self.attempt_time,
            budget: state.budget_left(self.limits),
            rules,
        };
        Ok((launch, variables))
    }

    fn agent(
        &self,
        mut launch: AgentRequest,
        mut variables: PromptVariables,
        stage: &Stage,
    ) -> Result<Job> {
        let mut name = launch.role.to_string();
        match stage {
            Stage::Testing { .. } => launch.phase = AgentPhase::Testing,
            Stage::Repairing { .. } => launch.phase = AgentPhase::Repairing,
            Stage::Disputing { proposal, .. } => {
                launch.phase = AgentPhase::Disputing;
                name = "dispute".into();
                variables = variables.for_dispute(proposal);
            }
            Stage::Building {
                session: Some(session),
                ..
            } => {
                launch.continuation = Some(Continuation {
                    session: session.clone(),
                    prompt: self.prompts.render(&name, variables.clone().continued())?,
                });
            }
            _ => {}
        }
        launch.prompt = self.prompts.render(&name, variables)?;
        Ok(Job::Agent(Box::new(launch)))
    }

    fn audit(
        &self,
        mut launch: AgentRequest,
        variables: PromptVariables,
        exceptions: &[Exception],
        mutants: &MutantReport,
    ) -> Prepared {
        let task = variables.task();
        let questions = questions(&task.title, &task.criteria, exceptions);
        let diff = self.diff(&launch.candidate, &launch.rules.plan_paths)?;
        let variables = variables.for_audit(diff, &mutants.survivors, &questions);
        launch.phase = AgentPhase::Auditing(questions.len());
        launch.prompt = self
            .prompts
            .render("audit", variables)
            .map_err(Error::from)?;
        Ok(Job::Audit(Box::new(AuditRequest { launch, questions })))
    }

    fn diff(&self, work: &Candidate, plan_paths: &[RepoPath]) -> Result<String> {
        git::patch_of_work(
            &self.branch.repo.git,
            [&work.base, &work.head],
            plan_paths,
            MAX_DIFF_BYTES,
        )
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
            Outcome::GreenGate(GreenGateResult::Refused(Rejection {
                refusal,
                head: candidate.head.clone(),
                proposal: None,
            }))
        })?;
        let audit = candidate.audit.passed();
        // A spec that cannot be read by now costs the commit only its reason.
        let text = source
            .task_text(&task.entry)
            .map(|text| format!("{}\n\n{}", text.detail, text.spec));
        let account = Account {
            task: &task.entry,
            kind: candidate.basis.kind(),
            text: text.as_deref().unwrap_or(""),
            report: &read_report(&candidate.last_words),
            evidence,
            audit,
        };
        let chain = LandingChain::of(state);
        let (onto, commit) = match &task.stage {
            Stage::Checking { onto, commit, .. } => (onto, Some(commit.clone())),
            Stage::Ejected { onto, commit, .. } => (onto, commit.clone()),
            _ => (chain.end(), None),
        };
        let ahead = chain.tasks().filter(|_| onto == chain.end());
        let to_tick = ahead.chain([task]).filter(|task| !has_doubts(task));
        let to_tick = Vec::from_iter(to_tick.map(|task| &task.entry.id));
        Ok(Job::GreenGate(Box::new(GreenGateRequest {
            rules,
            scope: task.entry.scope(),
            candidate: candidate.clone(),
            onto: onto.clone(),
            is_at_head: state.has_landed(onto),
            is_ejected: matches!(task.stage, Stage::Ejected { .. }),
            ticked_plan: match commit {
                Some(_) => vec![],
                None => source.ticked(state, &to_tick),
            },
            commit,
            message: landing_message(&account, self.branch),
            sign: self.branch.sign,
        })))
    }

    fn replan(
        &self,
        task: &TaskState,
        refused: &Candidate,
        state: &State,
        source: &dyn TaskSource,
    ) -> Prepared {
        let text = source.task_text(&task.entry).map_err(unreadable_task)?;
        let heading = format!("{} {}", text.id, text.title);
        let parts = [heading, text.detail, text.spec, task.guidance.join("\n")];
        Ok(Job::Replan(ReplanRequest {
            tip: state.opened_tip().clone(),
            task: parts.join("\n"),
            context: source.context().map_err(unreadable_task)?,
            failures: task.failures.clone(),
            diff: self.diff(refused, &source.paths())?,
            notes: current_notes(state, Some(task)),
            time_limit: self.attempt_time,
        }))
    }

    fn acceptance(&self, job: &ActiveJob, state: &State, source: &dyn TaskSource) -> Prepared {
        let rules = self.rules.updated(&state.baseline, source.paths());
        let tip = state.opened_tip();
        let questions = acceptance_questions(state);
        let setting = PromptSetting {
            repo: &self.branch.repo,
            source,
            state,
            rules: &rules,
            start: Some(tip),
        };
        let run = RunFacts {
            context: source.whole_context()?,
            ..setting.run_facts()?
        };
        let variables = PromptVariables::for_acceptance(run, &questions);
        let agent = job
            .agent
            .clone()
            .expect("an agent's job is started with an agent");
        let any = AgentChoice::default();
        let launch = AgentRequest {
            task: ACCEPTANCE.into(),
            title: "Try the product as a whole".into(),
            scope: TaskScope::default(),
            candidate: Candidate::new(tip, Basis::Pending),
            model: self
                .roster
                .model(Step::Audit, &any, &agent)
                .map(String::from),
            agent,
            role: Step::Audit,
            phase: AgentPhase::Auditing(questions.len()),
            attempt: AttemptContext {
                number: 1,
                is_last: false,
                follows_refusal: false,
            },
            prompt: self
                .prompts
                .render(ACCEPTANCE, variables)
                .map_err(Error::from)?,
            continuation: None,
            heartbeat: self.heartbeat,
            time_limit: self.attempt_time,
            budget: state.budget_left(self.limits),
            rules,
        };
        Ok(Job::Acceptance(Box::new(AuditRequest {
            launch,
            questions,
        })))
    }
}

fn rebase(rules: Rules, task: &TaskState, candidate: &Candidate, state: &State) -> Job {
    let needs = state.unmet_needs(&task.entry.id).into_iter();
    let needs = needs.filter_map(|need| state.task(need)?.stage.candidate());
    Job::Rebase(Box::new(RebaseRequest {
        candidate: candidate.clone(),
        tip: state.opened_tip().clone(),
        needs: needs.cloned().collect(),
        scope: task.entry.scope(),
        rules,
    }))
}

fn has_doubts(task: &TaskState) -> bool {
    let audit = task.stage.candidate().and_then(|work| work.audit.passed());
    audit.is_some_and(|audit| audit.doubts().next().is_some())
}

/// A spec that cannot be read stops its own task. Any other fault stops the run.
fn unreadable_task(error: Error) -> JobEnd {
    match error {
        Error::Invalid(faults) => JobEnd::TaskUnreadable(faults.to_string()),
        other => other.into(),
    }
}
