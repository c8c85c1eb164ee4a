//! The table that says what a run will do, before it starts.

use std::fmt::{self, Display};

use ralph_core::text::{count, printable};
use ralph_exec::{AgentChoice, Options, Overview, RunRef, WorkerStatus};

use super::workers::worker_line;
use crate::format::{exact_duration, short_path};
use crate::settings::Settings;
use crate::terminal::DIM;

pub struct Table {
    rows: Vec<Row>,
}

struct Row {
    label: &'static str,
    text: String,
}

impl Table {
    pub fn of(
        run: &RunRef,
        overview: &Overview,
        options: &Options,
        settings: &Settings,
        planner: String,
    ) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.add("Plan", plan(run, overview));
        table.add("Agent", agents(overview, options));
        table.add_roles(options, overview);
        table.add("Planner", planner);
        table.add("Sandbox", sandbox(options));
        table.add("Branch", &run.branch);
        table.add_commands(overview);
        table.add("Limits", limits(options));
        if let Some(file) = settings.env_file_forcing_one_job() {
            let reason = format!(
                "one job, because the copied {file} could point all agents at one database; `--jobs` overrides"
            );
            table.add("Limits", reason);
        }
        table
    }

    pub fn add_forge(&mut self, has_pull_request: bool, overview: &Overview) {
        if has_pull_request {
            self.add(
                "Forge",
                "what lands is pushed, and its pull request is kept up to date",
            );
        } else if overview.closes_issues {
            self.add(
                "Forge",
                "nothing is written there without `--pr` or `ralph pr`",
            );
        }
    }

    pub fn add_workers(&mut self, workers: &[WorkerStatus]) {
        if workers.is_empty() {
            self.add("Workers", "none yet");
        }
        for worker in workers {
            self.add("Workers", worker_line(worker, None));
        }
    }

    pub fn add_dry_run(&mut self, agent_command: String, overview: &Overview) {
        self.add("Command", agent_command);
        for task in &overview.open {
            self.add("Order", format!("{} {}", task.id, task.title));
        }
    }

    fn add_roles(&mut self, options: &Options, overview: &Overview) {
        let roles = &options.roles;
        for (label, choice) in [("Tests", &roles.tests), ("Build", &roles.build)] {
            if *choice != AgentChoice::default() {
                self.add(label, role(choice, options.agent.name()));
            }
        }
        if options.limits.audit {
            self.add("Audit", role(&roles.audit, &options.auditor()));
            // A lone task may get none.
            if options.limits.has_acceptance() && overview.total > 1 {
                self.add("Audit", "it also tries the product as a whole at the end");
            }
        } else {
            self.add(
                "Audit",
                "OFF: nobody reads the work, and only the plan can waive a failing test",
            );
        }
    }

    fn add_commands(&mut self, overview: &Overview) {
        if let Some(setup) = &overview.setup {
            self.add("Set-up", setup);
        }
        for service in &overview.services {
            self.add("Services", format!("{}: {}", service.name, service.command));
            if !service.ready.is_empty() {
                self.add(
                    "Services",
                    format!("{} is ready after: {}", service.name, service.ready),
                );
            }
        }
        if overview.checks.is_empty() {
            self.add("Checks", "none yet");
        }
        for check in &overview.checks {
            self.add("Checks", check);
        }
        for task in &overview.open {
            for command in &task.verify {
                self.add("Verify", format!("{}: {command}", task.id));
            }
        }
    }

    fn add(&mut self, label: &'static str, text: impl Into<String>) {
        self.rows.push(Row {
            label,
            text: text.into(),
        });
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut label_above = "";
        for row in &self.rows {
            let label = if row.label == label_above {
                ""
            } else {
                row.label
            };
            writeln!(f, "{DIM}{label:8}{DIM:#} {}", printable(&row.text))?;
            label_above = row.label;
        }
        Ok(())
    }
}

fn plan(run: &RunRef, overview: &Overview) -> String {
    let path = short_path(&run.plan);
    let tasks = count(overview.total, "task");
    let open = overview.open.len();
    format!("{path}: {tasks}, {open} to do ({})", overview.reading)
}

fn agents(overview: &Overview, options: &Options) -> String {
    // A dry run does not ask the agents for their versions.
    if overview.agents.is_empty() {
        options.agent.name().to_owned()
    } else {
        let usual = 1 + usize::from(options.fallback.is_some());
        overview.agents[..usual].join(", falling back on ")
    }
}

fn role(choice: &AgentChoice, usual_agent: &str) -> String {
    let agent = choice.agent.as_deref().unwrap_or(usual_agent);
    match &choice.model {
        Some(model) => format!("{agent}, model {model}"),
        None => agent.into(),
    }
}

fn sandbox(options: &Options) -> &'static str {
    if !options.sandbox {
        "OFF: agents and checks can do whatever you can"
    } else if options.offline {
        "on, with no network"
    } else {
        "on"
    }
}

fn limits(options: &Options) -> String {
    let limits = &options.limits;
    let mut text = format!(
        "{}, {} of {}, heartbeat {}; in all {}",
        count(limits.jobs, "job"),
        count(limits.attempts as usize, "attempt"),
        exact_duration(options.attempt_time),
        exact_duration(options.heartbeat),
        exact_duration(limits.max_time),
    );
    if let Some(cost) = limits.max_cost {
        text += &format!(", ${cost:.2}");
    }
    if let Some(tokens) = limits.max_tokens {
        text += &format!(", {tokens} tokens");
    }
    text
}
