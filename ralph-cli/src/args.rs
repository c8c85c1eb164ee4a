//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use ralph_core::checklist::{Kind, TaskUnit};
use serde::{Deserialize, Serialize};

use crate::display::STRONG;
use crate::settings::{Provider, Span};

const GROUPS: [(&str, &str); 5] = [
    ("Start here", "demo plan exec merge"),
    ("Other ways to start", "run do check"),
    ("Follow a run", "status watch attach logs wait report"),
    ("Steer a run", "pause resume retry skip tell take hand-back stop"),
    ("Set up and tidy", "init doctor trust prompts notify monitor pr clean completions man schema"),
];

const EXAMPLES: &str = "  ralph demo                     See it work, with no key and no network
  ralph plan \"add CSV export\"    Write PRD.md and one spec a task
  ralph exec --detach            Work through it, and close the terminal
  ralph merge                    Bring the finished work home";

/// Gets large coding jobs done by AI agents, and ticks a box only on evidence
#[derive(Parser)]
#[command(name = "ralph", version, arg_required_else_help = true, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

/// The parser, with the commands grouped in its help.
pub fn command() -> clap::Command {
    let command = Cli::command();
    let line = |name: &str| {
        format!(
            "  {name:13}{}\n",
            command.find_subcommand(name).and_then(|found| found.get_about()).cloned().unwrap_or_default()
        )
    };
    let groups: String = GROUPS
        .iter()
        .map(|(title, names)| {
            format!("{STRONG}{title}:{STRONG:#}\n{}\n", names.split(' ').map(line).collect::<String>())
        })
        .collect();
    let footer = "`ralph COMMAND --help` has the options of each, and `ralph --version` the version.";
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{STRONG}Examples:{STRONG:#}\n{EXAMPLES}\n\n{footer}\n"))
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole pipeline on a sample project, with no key
    Demo,
    /// Have a model write PRD.md and one spec a task
    #[command(
        after_help = "Examples:\n  ralph plan \"add CSV export\"\n  ralph plan idea.md\n  ralph plan --revise \"use semicolons, not commas\""
    )]
    Plan {
        #[command(flatten)]
        plan: PlanArgs,
        /// Change the existing plan in this way
        #[arg(long, value_name = "REQUEST", conflicts_with = "goal")]
        revise: Option<String>,
        #[command(flatten)]
        planner: PlannerFlags,
    },
    /// Work through a plan; run it again to resume
    #[command(
        after_help = "Examples:\n  ralph exec\n  ralph exec tasks.md --agent claude --check \"npm test\"\n  ralph exec --detach --wake ./tell-me.sh"
    )]
    Exec {
        /// The checklist [default: PRD.md, or another usual name]
        file: Option<PathBuf>,
        #[command(flatten)]
        exec: ExecArgs,
    },
    /// Bring the run branch into your branch
    Merge {
        #[command(flatten)]
        run: Named,
        /// Check the merged tree without a sandbox
        #[arg(long)]
        no_sandbox: bool,
    },
    /// Plan a goal, ask for approval, and execute it
    #[command(after_help = "Example:\n  ralph run \"add CSV export\" --yes --detach")]
    Run {
        #[command(flatten)]
        plan: PlanArgs,
        #[command(flatten)]
        exec: ExecArgs,
    },
    /// Take a single task through the gates, with no plan
    #[command(after_help = "Example:\n  ralph do \"fix the login redirect\"")]
    Do {
        /// What to do
        task: String,
        /// behaviour, coverage, refactor or chore
        #[arg(long)]
        kind: Option<Kind>,
        #[command(flatten)]
        exec: ExecArgs,
    },
    /// Show how a plan is read and what is left
    #[command(
        after_help = "Exits 0 if every required task is done, 1 if tasks are left, and 2 if the plan is not valid."
    )]
    Check {
        /// The checklist [default: PRD.md, or another usual name]
        file: Option<PathBuf>,
        /// What one task is: box, leaf, section or file
        #[arg(long, value_name = "UNIT")]
        task_unit: Option<TaskUnit>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List every run on this machine, or one run's tasks
    Status {
        #[command(flatten)]
        run: Named,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Follow and steer all runs in a dashboard
    Watch(Named),
    /// Open a detached run's tmux session
    Attach(Named),
    /// Print a run's events, or a task's agent output
    Logs {
        #[command(flatten)]
        run: Named,
        /// Print what this task's agents and checks did
        #[arg(long)]
        task: Option<String>,
        /// Keep printing until the run ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Wait for a run to end, and exit as it did
    Wait(Named),
    /// Say what landed, on what evidence, and what did not
    Report {
        #[command(flatten)]
        run: Named,
        /// Report on every run on this machine
        #[arg(long, conflicts_with = "name")]
        all: bool,
        /// How to write it
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Start no more agents; those at work finish
    Pause(Named),
    /// Undo a pause
    Resume(Named),
    /// Start a task afresh, with all its attempts
    Retry(OfTask),
    /// Set a task aside
    Skip(OfTask),
    /// Guide a task's agents, or answer its question
    #[command(after_help = "Example:\n  ralph tell T3 \"use the ISO week, starting on Monday\"")]
    Tell {
        #[command(flatten)]
        task: OfTask,
        /// The guidance
        text: String,
    },
    /// Take a task over, in a worktree of your own
    Take(OfTask),
    /// Send your work on a task through the gates
    HandBack(OfTask),
    /// Save the work and end a run
    Stop(Named),
    /// Write a short ralph.toml for this project
    Init,
    /// Check everything that a run needs
    Doctor,
    /// Allow what this repository's ralph.toml asks for
    Trust,
    /// List, show, override and test the prompts
    Prompts {
        #[command(subcommand)]
        action: Option<PromptAction>,
    },
    /// List the places that messages go to, or try them
    Notify {
        /// Send a test message to each
        #[arg(long)]
        test: bool,
        /// Also this shell command
        #[arg(long, value_name = "CMD")]
        wake: Option<String>,
    },
    /// Bring back crashed runs and deliver waiting messages
    Monitor,
    /// Push the run branch and open a pull request
    Pr {
        #[command(flatten)]
        run: Named,
        /// Where to push
        #[arg(long, default_value = "origin")]
        remote: String,
    },
    /// Free worktrees and logs, keeping unmerged work
    Clean {
        #[command(flatten)]
        run: Named,
        /// Clean every run on this machine
        #[arg(long, conflicts_with = "name")]
        all: bool,
        /// Also delete the named run's branch and unmerged work
        #[arg(long, requires = "name", conflicts_with = "all")]
        force: bool,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    /// Print the JSON Schema of ralph.toml
    Schema,
    /// What Ralph runs in the background for the run in a folder
    #[command(hide = true)]
    Background { role: Role, folder: PathBuf },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    Supervise,
    Watchdog,
    /// A watchdog for a run that has begun, and that must not begin again if it has ended since.
    Relief,
    Tend,
    Deliver,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Html,
}

#[derive(Subcommand)]
pub enum PromptAction {
    /// Render a prompt as it would be sent
    Show {
        /// Which one
        name: String,
        /// For this task [default: the first open one]
        #[arg(long)]
        task: Option<String>,
        /// Of this checklist
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// Copy a prompt into ralph-prompts/, to override it
    Copy {
        /// Which one
        name: String,
    },
    /// Compare the rendered prompts with their stored snapshots
    Test {
        /// Store them as they are now
        #[arg(long)]
        update: bool,
    },
}

#[derive(Args)]
pub struct Named {
    /// The run, as `ralph status` names it [default: this project's]
    #[arg(value_name = "RUN")]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct OfTask {
    /// The task's id
    pub task: String,
    /// The run, as `ralph status` names it [default: this project's]
    #[arg(long)]
    pub run: Option<String>,
}

#[derive(Args)]
pub struct PlanArgs {
    /// What to build: words, a file that holds them, or `-` for stdin
    pub goal: Option<String>,
    /// The checklist to write
    #[arg(short, long, value_name = "FILE", default_value = "PRD.md")]
    pub output: PathBuf,
    /// Replace existing files
    #[arg(long)]
    pub force: bool,
    /// Ask nothing, and accept the plan
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecArgs {
    /// Run under tmux with a watchdog, and return once it has started
    #[arg(long)]
    pub detach: bool,
    /// Show the order and the commands, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Run only these tasks
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Run optional tasks too
    #[arg(long)]
    pub optional: bool,
    /// If a check is red at the start, have a first task mend it
    #[arg(long)]
    pub mend: bool,
    /// Print events as JSON lines
    #[arg(long, conflicts_with_all = ["detach", "dry_run"])]
    pub json: bool,
    #[command(flatten)]
    pub flags: Flags,
}

/// Flags that override settings. Each serializes under its setting's name.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// codex, claude, opencode, gemini, or one from ralph.toml [default: codex]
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
    /// A shell command that gets each event as JSON on stdin
    #[arg(long, value_name = "CMD")]
    pub wake: Option<String>,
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
    #[arg(long = "no-sandbox", num_args = 0, default_missing_value = "false", help_heading = "Confinement")]
    pub sandbox: Option<bool>,
    /// Give their commands no network
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Confinement")]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group_of_the_help() {
        command().debug_assert();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        let command = command();
        let mut visible: Vec<_> = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(clap::Command::get_name)
            .collect();
        grouped.sort_unstable();
        visible.sort_unstable();
        assert_eq!(grouped, visible);
    }
}
