//! Every setting. The doc comments on the fields are what `ralph schema` prints.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use ralph_core::checklist::TaskUnit;
use ralph_core::services::Service;
use ralph_exec::notify::Sink;
use ralph_exec::{AgentProgram, Limits, Options, Template};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Provider, RunnerKind, Span, at_least_a_second};
use crate::failure::{Failure, OrCannot, Result};
use crate::terminal::print_warning;

/// Ralph's settings, in ralph.toml or the user's config.toml.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The coding agent: codex, claude, opencode, gemini, qwen, copilot, or a name under `agents`. By
    /// default the first of these that is installed and signed in.
    pub agent: Option<String>,
    /// The agent's model.
    pub agent_model: Option<String>,
    /// A stronger model for a task's last attempt.
    pub last_model: Option<String>,
    /// The agent that takes over during a usage limit or an outage.
    pub fallback_agent: Option<String>,
    /// The agent that writes the tests.
    pub tests_agent: Option<String>,
    /// The model that writes the tests.
    pub tests_model: Option<String>,
    /// The agent that writes the code.
    pub build_agent: Option<String>,
    /// The model that writes the code.
    pub build_model: Option<String>,
    /// The agent that audits each task. By default the fallback, if there is one.
    pub audit_agent: Option<String>,
    /// The model that audits each task.
    pub audit_model: Option<String>,
    /// Whether a fresh agent audits each task before it lands.
    pub audit: Option<bool>,
    /// The most mutants that are tried on one task, for its auditor.
    pub mutants: Option<usize>,
    /// The time for one task's mutants together.
    pub mutant_time: Option<Span>,
    /// A regular expression that recognises a usage limit in an agent's final error.
    pub limit_pattern: Option<String>,
    /// Further agent programs, by name.
    pub agents: BTreeMap<String, Template>,
    /// Commands that must pass.
    pub checks: Vec<String>,
    /// The command that installs dependencies in a worktree; empty for none.
    pub setup: Option<String>,
    /// Programs that run beside the checks and the agents of each worktree, started in this order.
    pub services: Vec<Service>,
    /// Ignored files, folders or patterns to copy into each worktree.
    pub copy: Vec<String>,
    /// Ignored paths that survive in a worktree between tasks.
    pub keep: Vec<String>,
    /// Patterns for test files that follow no convention.
    pub tests: Vec<String>,
    /// Patterns for paths that no agent may change.
    pub protect: Vec<String>,
    /// The run branch.
    pub branch: Option<String>,
    /// What one task is.
    pub task_unit: Option<TaskUnit>,
    /// Whether commits are signed.
    pub sign: Option<bool>,
    /// The subject of each commit, with `{title}`, `{id}` and `{type}` in it. By default as in the history.
    pub commit_template: Option<String>,
    /// Agents at work at once.
    pub jobs: Option<NonZeroUsize>,
    /// Trees under check at once.
    pub check_jobs: Option<NonZeroUsize>,
    /// The most agents on this machine, over all runs.
    pub machine_agents: Option<NonZeroUsize>,
    /// Where the work is done: here, or by the workers of a Temporal server.
    pub runner: Option<RunnerKind>,
    /// Whether a Temporal server is used even if it lets anybody in.
    pub no_login: bool,
    /// Fresh conversations for each task.
    pub attempts: Option<NonZeroU32>,
    /// How often to look for progress.
    pub heartbeat: Option<Span>,
    /// The time limit of one launch of an agent.
    pub attempt_time: Option<Span>,
    /// The time limit of one check or set-up command.
    pub check_time: Option<Span>,
    /// The first wait after an agent's service or a message fails. Later waits double.
    pub back_off: Option<Span>,
    /// How long a detached run may be frozen before its watchdog restarts it. At least a second.
    #[serde(deserialize_with = "at_least_a_second")]
    pub watchdog_time: Option<Span>,
    /// The time limit of the run.
    pub max_time: Option<Span>,
    /// US dollars after which no agent starts.
    pub max_cost: Option<f64>,
    /// Tokens after which no agent starts.
    pub max_tokens: Option<u64>,
    /// Whether agents and checks are confined.
    pub sandbox: Option<bool>,
    /// Whether their commands have no network.
    pub offline: bool,
    /// Further files and folders that they may read.
    pub read: Vec<String>,
    /// Further folders that they may write.
    pub caches: Vec<String>,
    /// Further variables that they get. A `*` at either end of a name stands for any text.
    pub pass_env: Vec<String>,
    /// A shell command that gets each message as JSON on stdin.
    pub wake: Option<String>,
    /// URLs that get each message.
    pub webhooks: Vec<String>,
    /// Whether messages wake OpenClaw through its program.
    pub openclaw: bool,
    /// Whether messages are shown on the desktop.
    pub desktop: Option<bool>,
    /// Whether each landing gets a message too.
    pub wake_on_landing: bool,
    /// How often `ralph pr --follow` looks at the pull request.
    pub follow_interval: Option<Span>,
    /// How the planning model is reached.
    pub planner: Option<Provider>,
    /// The planning model.
    pub planner_model: Option<String>,
    /// The base URL of a compatible server. Not allowed in ralph.toml.
    pub planner_url: Option<String>,
    /// Whether the planner looks at tasks that have used up their attempts.
    pub replan: Option<bool>,
    /// Whether a fresh agent tries the product as a whole before the run finishes. It needs `audit`.
    pub review: Option<bool>,
}

impl Settings {
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Where none is chosen, any will do for a command that starts no agent.
    pub fn agent_name(&self) -> &str {
        self.agent.as_deref().unwrap_or(AgentProgram::BUILT_IN[0])
    }

    /// The chosen agent, with its models.
    pub fn main_agent(&self) -> Result<AgentProgram> {
        let mut agent = self.agent_named(self.agent_name())?;
        agent.model = self.agent_model.clone();
        agent.last_model = self.last_model.clone();
        Ok(agent)
    }

    /// The agent of this name under `agents`, or else the built-in one.
    pub fn agent_named(&self, name: &str) -> Result<AgentProgram> {
        let mut agent = match self.agents.get(name) {
            Some(template) => AgentProgram::from_template(name, template.clone()),
            // Only the workers need to know how it is started.
            None if self.uses_workers() && !AgentProgram::BUILT_IN.contains(&name) => {
                AgentProgram::from_template(name, Template::new([name]))
            }
            None => AgentProgram::named(name)?,
        };
        agent.setting = "--agent".into();
        agent.limit_pattern = match &self.limit_pattern {
            Some(pattern) => Some(Regex::new(pattern).or_cannot("use `limit-pattern`")?),
            None => None,
        };
        Ok(agent)
    }

    pub fn uses_sandbox(&self) -> bool {
        self.sandbox.unwrap_or(true)
    }

    pub fn uses_workers(&self) -> bool {
        self.runner == Some(RunnerKind::Temporal)
    }

    pub fn back_off(&self) -> Duration {
        self.back_off
            .map_or(Limits::default().back_off, Span::duration)
    }

    pub fn watchdog_time(&self) -> Duration {
        self.watchdog_time
            .map_or(Options::DEFAULT_WATCHDOG_TIME, Span::duration)
    }

    /// A copied `.env` file could point all agents at one database, so they work one at a time
    /// unless the user has chosen a number of jobs. This is that file.
    pub fn env_file_forcing_one_job(&self) -> Option<&String> {
        if self.jobs.is_some() {
            return None;
        }
        self.copy.iter().find(|path| path.contains(".env"))
    }

    /// The places that messages go to.
    pub fn sinks(&self) -> Result<Vec<Sink>> {
        let mut sinks = Vec::new();
        for url in &self.webhooks {
            sinks.push(Sink::webhook(url)?);
        }
        sinks.extend(self.local_sinks());
        Ok(sinks)
    }

    /// As [`sinks`](Self::sinks), but a webhook that is not valid is left out, with a warning.
    pub fn usable_sinks(&self) -> Vec<Sink> {
        let mut sinks = Vec::new();
        for url in &self.webhooks {
            match Sink::webhook(url) {
                Ok(sink) => sinks.push(sink),
                Err(error) => print_warning(Failure::from(error)),
            }
        }
        sinks.extend(self.local_sinks());
        sinks
    }

    /// The sinks other than webhooks.
    fn local_sinks(&self) -> Vec<Sink> {
        let mut sinks = Vec::new();
        if let Some(command) = &self.wake
            && !command.is_empty()
        {
            sinks.push(Sink::command(command));
        }
        if self.openclaw {
            sinks.push(Sink::openclaw());
        }
        if self.desktop.unwrap_or(true) {
            sinks.push(Sink::desktop());
        }
        sinks
    }
}
