//! Why a run could not start or go on.

use std::io;
use std::path::{Path, PathBuf};

use ralph_core::evidence::{GateError, LabError, Objection, Refusal, list_objections};
use ralph_core::services::ServiceFailure;
use ralph_core::text::some_of;
use ralph_core::{Diagnostic, Diagnostics, ProjectPath, RepoPath, TaskId};

/// A fault. Its message gives the cure too, unless that is a flag or a command of the calling
/// program, which only that program can spell.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    /// The plan or a prompt has faults.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// For an [`Agent`](crate::Agent) of your own that cannot start.
    #[error("{cause}. {cure}")]
    Unready { cause: String, cure: String },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    /// A file could not be read or written, or a program started.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cancelled")]
    Cancelled,

    #[error("the Temporal server at {address} cannot be reached: {cause}")]
    ServerUnreachable { address: String, cause: String },
    #[error(
        "the Temporal server at {address} refused: {cause}. Check the TEMPORAL_* variables and temporal.toml"
    )]
    ServerRefused { address: String, cause: String },
    #[error(
        "the Temporal server at {0} lets anybody in, so an agent's command could use it to forge results. \
         Have it demand an API key or a client certificate"
    )]
    ServerWithoutLogin(String),
    #[error("{}", no_worker(address, objections))]
    NoWorker {
        address: String,
        objections: Vec<String>,
    },
    #[error("a worker named {0} is serving this repository here already")]
    WorkerInProgress(String),
    #[error(
        "commits reach the workers through the remote `origin`, and there is none. Add it with `git remote add`"
    )]
    NoOrigin,
    #[error("the worker {0} has not said that it stopped its job")]
    JobNotStopped(String),
    #[error(
        "the remote `origin` refuses a push: {0}. Let this login create and delete refs under refs/ralph/"
    )]
    PushRefused(String),
    #[error(
        "{0} names a filter, such as LFS or git-crypt, whose files cannot travel to workers. Do this run on one machine"
    )]
    FilteredFiles(String),
    #[error("the remote `origin` cannot be used: {0}")]
    RemoteUnreachable(String),
    #[error(
        "the two ends are different builds of Ralph, and cannot read each other's messages: {0}"
    )]
    OtherBuild(String),

    // The repository.
    #[error("git is not on PATH. Install git 2.38 or later")]
    GitMissing,
    #[error("{version} is too old. Install git 2.38 or later")]
    GitTooOld { version: String },
    #[error("{} is not in a git repository. Run `git init` there", .0.display())]
    NotARepository(PathBuf),
    #[error(
        "git does not know who you are. Run `git config --global user.name \"Your Name\"` \
         and `git config --global user.email you@example.com`"
    )]
    NoGitIdentity,
    #[error(
        "this repository has files but no commit, and agents start from a commit. \
         Run `git add -A && git commit`"
    )]
    NoCommit,
    #[error(
        "a commit could not be signed: {0}. \
         Unlock the key in its agent first, or set `sign = false` in ralph.toml"
    )]
    SigningFailed(String),
    #[error(
        "your commit-msg hook refuses `{subject}`: {complaint}. \
         Set `commit-template` in ralph.toml to a subject that it takes, such as \"{{id}} {{title}}\". \
         If it wants a sign-off, run `git config format.signOff true`"
    )]
    MessageRefused { subject: String, complaint: String },
    #[error(
        "your branch has been rewritten, and the run's commit `{subject}` conflicts with it in {}. \
         Run `git rebase --onto HEAD {base} {branch}`, resolve that, and switch back",
        some_of(files)
    )]
    ReplayConflicts {
        branch: String,
        base: String,
        subject: String,
        files: Vec<RepoPath>,
    },
    #[error("the git object {id} cannot be read: {cause}. Check the repository with `git fsck`")]
    UnreadableObject { id: String, cause: String },

    // The run branch.
    #[error("`{0}` is not a valid name for a branch")]
    InvalidBranchName(String),
    #[error("the branch {branch} belongs to the run of {}", plan.display())]
    BranchOfAnotherRun { branch: String, plan: PathBuf },
    #[error(
        "the run branch {branch} is checked out in {}, where moving it would show as changes. \
         Switch to another branch there, then run the same command again",
        place.display()
    )]
    BranchCheckedOut { branch: String, place: PathBuf },
    #[error("the run branch cannot be read: {0}")]
    BranchUnreadable(Box<Error>),

    #[error(
        "{0}, which is no edit, so the run keeps the plan that it had. \
         It follows your copy again once that is back"
    )]
    PlanDisplaced(&'static str),

    // The settings.
    #[error("there is no check, and without one nothing can be verified")]
    NoChecks,
    #[error(
        "`{0}` in `copy` matches no file within the project. Create it, or take it out of ralph.toml"
    )]
    CopyNotFound(String),
    #[error("a pattern in `{setting}` is not valid: {cause}. Mend it in ralph.toml")]
    InvalidPattern {
        setting: &'static str,
        cause: String,
    },
    #[error("a webhook is not an http or https URL")]
    InvalidWebhook,
    #[error("{agent} reports no cost, so a limit on cost cannot be kept")]
    CostUnknown { agent: String },
    #[error("{agent} reports no tokens, so a limit on tokens cannot be kept")]
    TokensUnknown { agent: String },
    #[error("the planner's cost is unknown, so a limit on cost cannot be kept")]
    AdvisorCostUnknown,

    // This machine.
    #[error("there is no sandbox for the checks, which run code that an agent wrote")]
    SandboxMissing,
    #[error("the sandbox does not work here: {0}")]
    SandboxBroken(String),
    #[error(
        "`{command}` fails before any work, and lacks something that you have. {}",
        walls.join(". ")
    )]
    BehindWalls { command: String, walls: Vec<String> },
    #[error(
        "{0}. Mend that, then run the same command again\n{output}",
        output = .0.output
    )]
    ServiceFailed(ServiceFailure),
    #[error("{0}. Mend the `services` setting")]
    InvalidServices(String),
    #[error(
        "with no network, no command could reach the services. Allow the network, or have the checks start what they need"
    )]
    ServicesOffline,
    #[error("this run has no services to start. Describe how to run the product under `services`")]
    NoServices,
    #[error("tmux is not on PATH")]
    TmuxMissing,
    #[error("tmux failed: {0}")]
    TmuxFailed(String),
    #[error("every range of ports is taken. Stop some runs")]
    NoFreePorts,
    #[error(
        "the worktree in {} is not usable. Delete that folder, then run the same command again",
        .0.display()
    )]
    WorktreeUnusable(PathBuf),
    #[error("{} has a colon in it, so it cannot be put in {variable}. Rename it", path.display())]
    ColonInPath {
        variable: &'static str,
        path: PathBuf,
    },
    #[error(
        "{0}, though not earlier on the same code. \
         Give the tests back what they need, such as a variable or a service, or commit a mend"
    )]
    TestsWorseThanBefore(Refusal),

    // The forge.
    #[error("there is no remote `{0}`. Add it with `git remote add`")]
    NoRemote(String),
    #[error("the remote `{remote}` is on no GitHub or Gitea that Ralph can find: {cause}")]
    NoForge { remote: String, cause: String },
    #[error("there is no token for {host}. {cure}")]
    NoForgeToken { host: String, cure: &'static str },
    #[error(
        "the forge's token would reach agents or checks, in the variable {0}. \
         Stop passing that on, or put a token of their own in it"
    )]
    ForgeTokenExposed(String),
    /// It is down, or its rate limit is reached. `wait` is what it has asked for.
    #[error("{host} cannot be used just now: {cause}")]
    ForgeUnavailable {
        host: String,
        cause: String,
        wait: Option<std::time::Duration>,
    },
    #[error("the forge answered `{request}` with {status}: {message}{}", cure_for_refusal(*status))]
    ForgeRefused {
        request: String,
        status: u16,
        message: String,
    },
    #[error(
        "git has no login that may use `{remote}`: {cause}. Give it one, or push the run branch yourself"
    )]
    PushNeedsLogin { remote: String, cause: String },
    #[error(
        "{repository} has a branch {branch} with commits that this run lacks, perhaps from somebody else's run"
    )]
    BranchTakenOnForge { branch: String, repository: String },
    /// What is on the forge does not allow what was asked. The text names the cure.
    #[error("{0}")]
    Forge(String),

    // The agent.
    #[error("there is no agent named `{name}`")]
    UnknownAgent { name: String, guess: Option<String> },
    #[error("{by} names the agent `{name}`, and the run has none of that name")]
    UnknownAgentChosen { by: String, name: String },
    /// `install` is the command that installs it, where that is known.
    #[error("`{program}` is not on PATH")]
    AgentMissing {
        program: String,
        install: Option<&'static str>,
    },
    #[error("`{program} --version` failed: {complaint}. Install it again")]
    AgentBroken { program: String, complaint: String },
    #[error("{program} {version} is too old. Upgrade it to {oldest} or later with `{install}`")]
    AgentTooOld {
        program: String,
        version: String,
        oldest: &'static str,
        install: &'static str,
    },
    #[error("{program} is not logged in. {cure}")]
    NotLoggedIn {
        program: &'static str,
        cure: &'static str,
    },

    // The run's files.
    #[error("there is no run in {}", .0.display())]
    NoRun(PathBuf),
    #[error("this run is in progress, held by {}", describe_holder(*holder))]
    RunInProgress { holder: Option<u32> },
    #[error(
        "line {line} of {} is damaged. \
         Move the file away: what has landed is read back from the run branch",
        path.display()
    )]
    JournalDamaged { path: PathBuf, line: u64 },
    #[error("line {line} of {} was written by a newer Ralph. Upgrade Ralph", path.display())]
    JournalTooNew { path: PathBuf, line: u64 },
    #[error("{} is damaged. Move it away, then run the same command again", .0.display())]
    FileDamaged(PathBuf),
    #[error(
        "the supervisor ended {times} times in a row, last with {ending}. See {}",
        log.display()
    )]
    SupervisorKeepsEnding {
        times: u32,
        ending: String,
        log: PathBuf,
    },

    // What a person asked for.
    #[error("the plan has no task `{id}`")]
    UnknownTask { id: String, guess: Option<String> },
    #[error("no task is open")]
    NoOpenTask,
    /// The order makes no sense for the run as it stands, for this reason.
    #[error("{0}")]
    OrderRefused(String),
    #[error("`{0}` has not been taken over")]
    NotTakenOver(TaskId),
    #[error("the worktree of `{0}` is gone")]
    TakenWorktreeGone(TaskId),
    #[error(
        "{}. Take that out of the worktree, then hand it back",
        list_objections(.0)
    )]
    FilesMayNotLand(Vec<(ProjectPath, Objection)>),
    #[error("there is no run on the branch {branch}")]
    NothingToMerge { branch: String },
    #[error(
        "your branch and {branch} conflict in {}. Nothing was changed",
        some_of(files)
    )]
    MergeConflicts {
        branch: String,
        files: Vec<RepoPath>,
    },
    #[error(
        "merged with your branch, {refusal}:\n\n{}\n\nNothing was changed. \
         Mend it on your branch, or run `git merge {branch}` and mend the result",
        refusal.output()
    )]
    MergeFailsChecks { branch: String, refusal: Refusal },
    #[error(
        "you are on no branch, so nothing would hold the merged work. \
         Run `git switch {}`, then merge again",
        origin.as_deref().unwrap_or("-")
    )]
    MergeWhileDetached { origin: Option<String> },
    #[error("git would not merge:\n\n{0}\n\nNothing was changed")]
    MergeBlocked(String),
}

/// The result of most things here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn describe_holder(holder: Option<u32>) -> String {
    match holder {
        Some(pid) => format!("process {pid}"),
        None => "another process".into(),
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

/// The rules of `ralph-core` pass on what the lab here gave them.
impl From<LabError> for Error {
    fn from(error: LabError) -> Self {
        *error
            .downcast()
            .expect("this crate's lab fails only with this crate's errors")
    }
}

impl From<Error> for GateError {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Names the path in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io {
            path: path.as_ref().into(),
            source: source.into(),
        })
    }
}

/// For a step whose failure must not stop the work, such as tidying up. The failure is traced.
pub(crate) trait BestEffort {
    fn or_warn(self, action: &str);
}

impl<T, E: std::fmt::Display> BestEffort for Result<T, E> {
    fn or_warn(self, action: &str) {
        if let Err(error) = self {
            tracing::warn!(%error, "could not {action}");
        }
    }
}

fn cure_for_refusal(status: u16) -> &'static str {
    match status {
        401 => ". Set a valid token",
        403 | 404 => ". Check that it exists, and that the token may do this",
        _ => "",
    }
}

fn no_worker(address: &str, objections: &[String]) -> String {
    if objections.is_empty() {
        return format!(
            "the Temporal server at {address} has no worker. Start one, then start the run again"
        );
    }
    let objections = objections.join("; ");
    format!(
        "no worker can do this run's jobs ({objections}). Mend one and start it again, and then the run"
    )
}
