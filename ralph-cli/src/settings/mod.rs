//! The settings, and how they become the options of a run.

mod layers;
pub mod trust;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ralph_core::checklist::TaskUnit;
use ralph_core::prompts::Prompts;
use ralph_exec::wake::Sink;
use ralph_exec::{AgentProgram, Options, Template};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure::{Doing, Result};

/// A whole document as one task is much more than one task's work.
const ATTEMPTS_AT_A_FILE: u32 = 10;

/// Ralph's settings, in ralph.toml or the user's config.toml.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The coding agent: codex, claude, opencode, gemini, or a name under `agents`.
    pub agent: Option<String>,
    /// The agent's model.
    agent_model: Option<String>,
    /// A stronger model for a task's last attempt.
    last_model: Option<String>,
    /// The agent that takes over during a usage limit or an outage.
    fallback_agent: Option<String>,
    /// A regular expression that recognises a usage limit in an agent's final error.
    limit_pattern: Option<String>,
    /// Further agent programs, by name.
    pub agents: BTreeMap<String, Template>,
    /// Commands that must pass.
    pub checks: Vec<String>,
    /// The command that installs dependencies in a worktree; empty for none.
    setup: Option<String>,
    /// Ignored files to copy into each worktree.
    pub copy: Vec<String>,
    /// Ignored paths that survive in a worktree between tasks.
    keep: Vec<String>,
    /// Patterns for test files that follow no convention.
    tests: Vec<String>,
    /// Patterns for paths that no agent may change.
    protect: Vec<String>,
    /// The run branch.
    branch: Option<String>,
    /// What one task is.
    pub task_unit: Option<TaskUnit>,
    /// Whether commits are signed.
    sign: Option<bool>,
    /// Agents at work at once.
    jobs: Option<NonZeroUsize>,
    /// Trees under check at once.
    check_jobs: Option<NonZeroUsize>,
    /// The most agents on this machine, over all runs.
    machine_agents: Option<NonZeroUsize>,
    /// Fresh conversations for each task.
    attempts: Option<NonZeroU32>,
    /// How often to look for progress.
    heartbeat: Option<Span>,
    /// The time limit of one launch of an agent.
    attempt_time: Option<Span>,
    /// The time limit of one check or set-up command.
    check_time: Option<Span>,
    /// The time limit of the run.
    max_time: Option<Span>,
    /// US dollars after which no agent starts.
    max_cost: Option<f64>,
    /// Tokens after which no agent starts.
    max_tokens: Option<u64>,
    /// Whether agents and checks are confined.
    pub sandbox: Option<bool>,
    /// Whether their commands have no network.
    offline: bool,
    /// Further folders that they may write.
    caches: Vec<String>,
    /// Secret-looking variables that they may see.
    pass_env: Vec<String>,
    /// A shell command that gets each event as JSON on stdin.
    wake: Option<String>,
    /// URLs that get each event.
    webhooks: Vec<String>,
    /// Whether events wake OpenClaw through its program.
    openclaw: bool,
    /// Whether events are shown on the desktop.
    desktop: Option<bool>,
    /// Whether each landing is an event too.
    wake_on_landing: bool,
    /// How the planning model is reached.
    pub planner: Option<Provider>,
    /// The planning model.
    pub planner_model: Option<String>,
    /// The base URL of a compatible server. Not allowed in ralph.toml.
    pub planner_url: Option<String>,
    /// Whether the planner looks at tasks that have used up their attempts.
    replan: Option<bool>,
    /// Whether the planner reviews the finished work.
    review: Option<bool>,
}

/// A way to reach the planning model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    Claude,
    Openai,
    Codex,
    Compatible,
}

/// A length of time, such as "90s", "6m" or "2h 30m".
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(#[schemars(with = "String")] Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = text
            .trim()
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let duration = duration
            .ok()
            .and_then(|duration| Duration::try_from(duration).ok())
            .filter(|duration| !duration.is_zero());
        duration.map(Self).ok_or_else(|| format!("`{text}` is not a length of time, such as 90s, 6m or 2h"))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        crate::display::exact(span.0)
    }
}

impl Settings {
    pub fn agent(&self) -> Result<AgentProgram> {
        let mut agent = self.program(self.agent.as_deref().unwrap_or("codex"))?;
        (agent.model, agent.last_model) = (self.agent_model.clone(), self.last_model.clone());
        Ok(agent)
    }

    pub fn program(&self, name: &str) -> Result<AgentProgram> {
        let described =
            self.agents.get(name).map(|template| Ok(AgentProgram::from_template(name, template.clone())));
        let mut program = described.unwrap_or_else(|| AgentProgram::named(name))?;
        program.limit_pattern =
            self.limit_pattern.as_deref().map(regex::Regex::new).transpose().doing("use `limit-pattern`")?;
        Ok(program)
    }

    pub fn sinks(&self) -> Result<Vec<Sink>> {
        Ok(self.each_sink().collect::<Result<_, _>>()?)
    }

    fn each_sink(&self) -> impl Iterator<Item = Result<Sink, ralph_exec::Error>> {
        let command = self.wake.as_ref().filter(|command| !command.is_empty()).map(Sink::command);
        let others =
            [command, self.openclaw.then(Sink::openclaw), self.desktop.unwrap_or(true).then(Sink::desktop)];
        self.webhooks.iter().map(|url| Sink::webhook(url)).chain(others.into_iter().flatten().map(Ok))
    }

    /// The copied file that could point all agents at one database, unless the user has chosen a number of jobs.
    pub fn shared_environment(&self) -> Option<&String> {
        self.copy.iter().find(|path| self.jobs.is_none() && path.contains(".env"))
    }

    /// The options of a run, without an advisor.
    pub fn options(&self, project: &Path, plan: PathBuf) -> Result<Options> {
        let mut options = Options::new(project, plan, Arc::new(self.agent()?));
        if let Some(name) = self.fallback_agent.as_ref().filter(|name| *name != options.agent.name()) {
            options.fallback = Some(Arc::new(self.program(name)?));
        }
        if self.max_cost.is_some_and(|cost| !cost.is_finite() || cost <= 0.0) {
            return Err(crate::failure::Failure::new("`max-cost` must be a number of dollars above zero"));
        }
        let time = |span: Option<Span>, default: Duration| span.map_or(default, |span| span.0);
        let limits = &mut options.limits;
        limits.jobs = self
            .jobs
            .map_or(if self.shared_environment().is_some() { 1 } else { limits.jobs }, NonZeroUsize::get);
        limits.check_jobs = self.check_jobs.map_or(limits.check_jobs, NonZeroUsize::get);
        limits.attempts = self.attempts.map_or(
            if self.task_unit == Some(TaskUnit::File) { ATTEMPTS_AT_A_FILE } else { limits.attempts },
            NonZeroU32::get,
        );
        (limits.max_cost, limits.max_tokens, limits.max_time) =
            (self.max_cost, self.max_tokens, time(self.max_time, limits.max_time));
        (limits.replan, limits.review) = (self.replan.unwrap_or(true), self.review.unwrap_or(true));
        options.heartbeat = time(self.heartbeat, options.heartbeat);
        options.attempt_time = time(self.attempt_time, options.attempt_time);
        options.check_time = time(self.check_time, options.check_time);
        options.machine_agents = self.machine_agents.map(NonZeroUsize::get);
        (options.sandbox, options.offline, options.sign) =
            (self.sandbox.unwrap_or(true), self.offline, self.sign);
        (options.sinks, options.wake_on_landing) = (self.sinks()?, self.wake_on_landing);
        options.prompts = Prompts::for_project(project)?;
        let Self { checks, setup, copy, keep, tests, protect, branch, task_unit, caches, pass_env, .. } =
            self.clone();
        options.checks = checks.into_iter().filter(|check| !check.trim().is_empty()).collect();
        (options.setup, options.copy, options.keep, options.tests, options.protect) =
            (setup, copy, keep, tests, protect);
        (options.branch, options.task_unit, options.caches, options.pass_env) =
            (branch, task_unit, caches, pass_env);
        Ok(options)
    }
}
