//! The command line. The doc comments on commands, fields and values are its help text.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use ralph_core::checklist::{Kind, TaskUnit};
use serde::{Deserialize, Serialize};

use crate::settings::{Flags, PlannerFlags, Span};

/// Gets large coding jobs done by AI agents, and ticks a box only on evidence
#[derive(Parser)]
#[command(name = "ralph", version, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole pipeline on a sample project, with no key
    Demo,
    /// Have a model write PRD.md and one spec a task
    #[command(
        after_help = "Examples:\n  ralph plan \"add CSV export\"\n  ralph plan idea.md\n  ralph plan --from TODO.md\n  ralph plan --issue 12\n  ralph plan --revise \"use semicolons, not commas\""
    )]
    Plan {
        #[command(flatten)]
        plan: PlanArgs,
        /// Change the existing plan in this way
        #[arg(long, value_name = "REQUEST", conflicts_with_all = ["goal", "from", "issue"])]
        revise: Option<String>,
        #[command(flatten)]
        planner: PlannerFlags,
    },
    /// Work through a plan; run it again to resume
    #[command(
        after_help = "Examples:\n  ralph exec\n  ralph exec tasks.md --agent claude --check \"npm test\"\n  ralph exec --detach --wake ./tell-me.sh\n  ralph exec --issues ready --pr"
    )]
    Exec {
        /// The checklist [default: PRD.md, or another usual name]
        file: Option<PathBuf>,
        /// Work through the open issues that a maintainer gave this label, on the forge of `origin`
        #[arg(long, value_name = "LABEL", conflicts_with = "file")]
        issues: Option<String>,
        #[command(flatten)]
        exec: ExecArgs,
    },
    /// Bring the run branch into your branch
    Merge {
        #[command(flatten)]
        run: RunArg,
        /// Check the merged tree without a sandbox
        #[arg(long)]
        no_sandbox: bool,
    },
    /// Start the product's services on the run branch, so that you can try it
    Serve {
        #[command(flatten)]
        run: RunArg,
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
        /// The run whose tasks to list
        #[arg(value_name = "RUN")]
        run: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Follow and steer all runs in a dashboard
    Watch(RunArg),
    /// Open a detached run's tmux session
    Attach(RunArg),
    /// Print a run's events, or a task's agent output
    Logs {
        #[command(flatten)]
        run: RunArg,
        /// Print what this task's agents and checks did
        #[arg(long)]
        task: Option<String>,
        /// Keep printing until the run ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Wait for a run to end, and exit as it did
    Wait(RunArg),
    /// Say what landed, on what evidence, and what did not
    Report {
        #[command(flatten)]
        run: RunArg,
        /// Report on every run on this machine
        #[arg(long, conflicts_with = "name")]
        all: bool,
        /// How to write it
        #[arg(long, default_value = "text")]
        format: ReportFormat,
    },
    /// Start no more agents; those at work finish
    Pause(RunArg),
    /// Undo a pause
    Resume(RunArg),
    /// Start a task afresh, with all its attempts
    Retry(TaskArgs),
    /// Set a task aside
    Skip(TaskArgs),
    /// Guide a task's agents, or answer its question
    #[command(after_help = "Example:\n  ralph tell T3 \"use the ISO week, starting on Monday\"")]
    Tell {
        #[command(flatten)]
        task: TaskArgs,
        /// The guidance
        text: String,
    },
    /// Take a task over, in a worktree of your own
    Take(TaskArgs),
    /// Send your work on a task through the gates
    HandBack(TaskArgs),
    /// Confirm what was left for you in a task, and tick it
    Accept(TaskArgs),
    /// Save the work and end a run
    Stop(RunArg),
    /// Write a short ralph.toml for this project
    Init,
    /// Check everything that a run needs
    Doctor {
        /// List the workers of a Temporal server even if it lets anybody in
        #[arg(long)]
        no_login: bool,
    },
    /// Do the jobs of runs on other machines, through a Temporal server
    #[command(
        after_help = "Example:\n  TEMPORAL_ADDRESS=host:7233 ralph worker --repo git@host:shop.git --jobs 4"
    )]
    Worker(WorkerArgs),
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
    /// Push the run branch, and open or update its pull request
    #[command(
        after_help = "Examples:\n  ralph pr\n  ralph pr --remote my-fork\n  ralph pr --follow --rounds 5 --max-time 8h\n\nIt needs GITHUB_TOKEN, GITEA_TOKEN or a login of `gh`."
    )]
    Pr(PullRequestArgs),
    /// Free worktrees and logs, keeping unmerged work
    Clean {
        #[command(flatten)]
        run: RunArg,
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

/// The jobs for which Ralph starts itself in the background.
///
/// Their spellings are stored in `relaunch.json`, and passed between versions after an upgrade.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    // Carries the run out.
    Supervise,
    // Starts the supervisor, and starts it again whenever it dies.
    Watchdog,
    /// A watchdog for a run that has begun, and that must not begin again if it has ended since.
    #[value(name = "relief")]
    ReplacementWatchdog,
    // Does what `ralph monitor` found that the run needs.
    #[value(name = "tend")]
    Recover,
    // Keeps trying the messages that are waiting.
    Deliver,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ReportFormat {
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
pub struct RunArg {
    /// The run, as `ralph status` names it [default: this project's]
    #[arg(value_name = "RUN")]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct TaskArgs {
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
    /// Make the plan from your own list or prose, showing the difference first
    #[arg(long, value_name = "FILE", conflicts_with = "goal")]
    pub from: Option<PathBuf>,
    /// Make the plan from this issue on the forge of `origin`, and its discussion
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["goal", "from"], value_parser = issue_number)]
    pub issue: Option<u64>,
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

#[derive(Args)]
pub struct PullRequestArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Where to push
    #[arg(long, default_value = "origin")]
    pub remote: String,
    /// The remote to open it in [default: the one pushed to or, for a fork, its parent]
    #[arg(long, value_name = "REMOTE")]
    pub into: Option<String>,
    /// Stay, and turn failed CI and maintainers' review comments into tasks
    #[arg(long)]
    pub follow: bool,
    /// How often agents may go back to work
    #[arg(
        long,
        value_name = "N",
        default_value = "3",
        requires = "follow",
        help_heading = "Limits"
    )]
    pub rounds: NonZeroU32,
    /// Stop following after this long [default: the run's own limit]
    #[arg(
        long,
        value_name = "DURATION",
        requires = "follow",
        help_heading = "Limits"
    )]
    pub max_time: Option<Span>,
    /// Start no agent after this many US dollars, in all rounds [default: the run's own limit]
    #[arg(long, value_name = "USD", requires = "follow", help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Start no agent after this many tokens, in all rounds [default: the run's own limit]
    #[arg(long, value_name = "N", requires = "follow", help_heading = "Limits")]
    pub max_tokens: Option<u64>,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// A repository whose runs it serves, which is their `origin`; repeatable
    #[arg(long = "repo", value_name = "URL", required = true)]
    pub repos: Vec<String>,
    /// Agents at work at once [default: 3]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// What runs and their evidence call it [default: this machine's name]
    #[arg(long)]
    pub name: Option<String>,
    /// Use a Temporal server even if it lets anybody in
    #[arg(long)]
    pub no_login: bool,
    /// Do not confine agents and checks
    #[arg(long)]
    pub no_sandbox: bool,
}

// Stored in `request.json` under these names.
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
    /// Push what lands, keep a pull request up to date, and comment on the issues
    #[arg(long)]
    pub pr: bool,
    /// Print events as JSON lines
    #[arg(long, conflicts_with_all = ["detach", "dry_run"])]
    pub json: bool,
    #[command(flatten)]
    pub flags: Flags,
}

fn issue_number(typed: &str) -> Result<u64, &'static str> {
    let number = typed.trim_start_matches('#').parse();
    number.map_err(|_| "give only its number, such as 12")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roles_keep_their_stored_spellings() {
        let spellings: Vec<String> = Role::value_variants()
            .iter()
            .map(|role| role.to_possible_value().unwrap().get_name().to_owned())
            .collect();
        assert_eq!(
            spellings,
            ["supervise", "watchdog", "relief", "tend", "deliver"]
        );
    }
}
