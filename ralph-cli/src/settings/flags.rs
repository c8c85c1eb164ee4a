//! The flags that override settings.

use std::num::{NonZeroU32, NonZeroUsize};

use clap::Args;
use ralph_core::checklist::TaskUnit;
use serde::{Deserialize, Serialize};

use super::values::{Provider, RunnerKind, Span};

/// Flags that override settings. Each serializes under its setting's name.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// codex, claude, opencode, gemini, qwen, copilot, or one from ralph.toml [default: the first that is signed in]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The agent's model [default: the agent's own]
    #[arg(long, value_name = "MODEL")]
    pub agent_model: Option<String>,
    /// A command that must pass; repeatable [default: the plan's, or the project's tests]
    #[arg(long = "check", value_name = "CMD")]
    pub checks: Option<Vec<String>>,
    /// Agents at work at once [default: 3]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The run branch [default: ralph/ and the plan's name]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// What one task is: box, leaf, section or file
    #[arg(long, value_name = "UNIT")]
    pub task_unit: Option<TaskUnit>,
    /// A shell command that gets each message as JSON on stdin
    #[arg(long, value_name = "CMD")]
    pub wake: Option<String>,
    /// Where the work is done: here, or by `ralph worker` on other machines [default: local]
    #[arg(long, help_heading = "Several machines")]
    pub runner: Option<RunnerKind>,
    /// Use a Temporal server even if it lets anybody in
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Several machines"
    )]
    pub no_login: Option<bool>,
    /// Fresh conversations for each task [default: 3]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub attempts: Option<NonZeroU32>,
    /// How often to look for progress [default: 6m]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    pub heartbeat: Option<Span>,
    /// Start no agent after this many US dollars
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Start no agent after this many tokens
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_tokens: Option<u64>,
    /// Stop after this long [default: 24h]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    pub max_time: Option<Span>,
    /// Do not confine agents and checks
    #[arg(
        long = "no-sandbox",
        num_args = 0,
        default_missing_value = "false",
        help_heading = "Confinement"
    )]
    pub sandbox: Option<bool>,
    /// Give their commands no network
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        help_heading = "Confinement"
    )]
    pub offline: Option<bool>,
    #[command(flatten)]
    #[serde(flatten)]
    pub planner: PlannerFlags,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct PlannerFlags {
    /// How the planning model is reached [default: the first that is set up]
    #[arg(long, value_name = "PROVIDER", help_heading = "Planner")]
    pub planner: Option<Provider>,
    /// The planning model [default: the newest Opus, or the provider's own]
    #[arg(long, value_name = "MODEL", help_heading = "Planner")]
    pub planner_model: Option<String>,
    /// The base URL of a compatible server, ending in /v1
    #[arg(long, value_name = "URL", help_heading = "Planner")]
    pub planner_url: Option<String>,
}
