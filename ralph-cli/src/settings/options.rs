//! Turning the settings into the executor's options.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::checklist::TaskUnit;
use ralph_core::prompts::Prompts;
use ralph_exec::{AgentChoice, AgentProgram, Limits, Options};

use super::schema::Settings;
use crate::failure::{Failure, Result};

/// A whole document as one task is much more than one task's work.
const ATTEMPTS_AT_A_WHOLE_FILE: u32 = 10;

/// The options of a run, without an advisor. What is not set keeps the executor's default.
pub fn run_options(settings: &Settings, project: &Path, plan: PathBuf) -> Result<Options> {
    let mut options = Options::new(project, plan, Arc::new(settings.main_agent()?));
    if let Some(fallback) = &settings.fallback_agent
        && fallback != options.agent.name()
    {
        options.fallback = Some(Arc::new(settings.agent_named(fallback)?));
    }
    set_roles(&mut options, settings)?;
    options.limits = limits(settings)?;
    options.machine_agents = settings.machine_agents.map(usize::from);
    set_times(&mut options, settings);

    options.sinks = settings.sinks()?;
    options.wake_on_landing = settings.wake_on_landing;
    options.prompts = Prompts::for_project(project)?;

    options.branch = settings.branch.clone();
    options.task_unit = settings.task_unit;
    options.sign = settings.sign;
    options.commit_template = settings.commit_template.clone();

    options.checks = settings.checks.clone();
    options.checks.retain(|check| !check.trim().is_empty());
    options.setup = settings.setup.clone();
    options.services = settings.services.clone();
    options.copy = settings.copy.clone();
    options.keep = settings.keep.clone();
    options.tests = settings.tests.clone();
    options.protect = settings.protect.clone();

    options.sandbox = settings.uses_sandbox();
    options.offline = settings.offline;
    options.read = settings.read.clone();
    options.caches = settings.caches.clone();
    options.pass_env = settings.pass_env.clone();
    Ok(options)
}

/// A task may name any agent, so the run is offered them all. It starts only those that are named.
fn set_roles(options: &mut Options, settings: &Settings) -> Result<()> {
    let choice = |agent: &Option<String>, model: &Option<String>| AgentChoice {
        agent: agent.clone(),
        model: model.clone(),
    };
    options.roles.tests = choice(&settings.tests_agent, &settings.tests_model);
    options.roles.build = choice(&settings.build_agent, &settings.build_model);
    options.roles.audit = choice(&settings.audit_agent, &settings.audit_model);

    let own = settings.agents.keys().map(String::as_str);
    let mut names: BTreeSet<&str> = own.chain(AgentProgram::BUILT_IN).collect();
    if settings.uses_workers() {
        let of_roles = [
            &settings.tests_agent,
            &settings.build_agent,
            &settings.audit_agent,
        ];
        names.extend(of_roles.into_iter().flatten().map(String::as_str));
    }
    for name in names {
        options
            .other_agents
            .push(Arc::new(settings.agent_named(name)?));
    }
    Ok(())
}

fn limits(settings: &Settings) -> Result<Limits> {
    if let Some(cost) = settings.max_cost
        && (!cost.is_finite() || cost <= 0.0)
    {
        return Err(Failure::new(
            "`max-cost` must be a number of dollars above zero",
        ));
    }
    let mut limits = Limits::default();
    limits.max_cost = settings.max_cost;
    limits.max_tokens = settings.max_tokens;
    limits.max_time_name = "--max-time".into();
    limits.back_off = settings.back_off();
    limits.replan = settings.replan.unwrap_or(true);
    limits.review = settings.review.unwrap_or(true);
    limits.audit = settings.audit.unwrap_or(true);
    if let Some(mutants) = settings.mutants {
        limits.mutants = mutants;
    }
    if let Some(mutant_time) = settings.mutant_time {
        limits.mutant_time = mutant_time.duration();
    }
    if let Some(jobs) = settings.jobs {
        limits.jobs = jobs.get();
    } else if settings.env_file_forcing_one_job().is_some() {
        limits.jobs = 1;
    }
    if let Some(check_jobs) = settings.check_jobs {
        limits.check_jobs = check_jobs.get();
    }
    if let Some(attempts) = settings.attempts {
        limits.attempts = attempts.get();
    } else if settings.task_unit == Some(TaskUnit::File) {
        limits.attempts = ATTEMPTS_AT_A_WHOLE_FILE;
    }
    if let Some(max_time) = settings.max_time {
        limits.max_time = max_time.duration();
    }
    Ok(limits)
}

fn set_times(options: &mut Options, settings: &Settings) {
    if let Some(heartbeat) = settings.heartbeat {
        options.heartbeat = heartbeat.duration();
    }
    if let Some(attempt_time) = settings.attempt_time {
        options.attempt_time = attempt_time.duration();
    }
    if let Some(check_time) = settings.check_time {
        options.check_time = check_time.duration();
    }
    options.watchdog_time = settings.watchdog_time();
}
