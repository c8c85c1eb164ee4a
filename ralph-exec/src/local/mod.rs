//! The runner that does a run's jobs on this machine.

mod advise;
mod baseline;
mod branch;
mod checks;
mod clean;
mod conflicts;
mod gates;
mod guard;
mod launch;
mod merge;
mod pool;
mod preflight;
mod prompt;
mod shared;
mod shell;
mod site;
mod snapshot;
mod takeover;
mod worktree;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use globset::{GlobBuilder, GlobSet};
use ralph_core::evidence::{Refusal, TestPaths};
use tokio_util::sync::CancellationToken;

pub use clean::Cleaned;
pub(crate) use clean::clean;
pub use merge::Merged;
pub use prompt::PromptVariables;

use crate::error::{At, Error, Result};
use crate::git::Repo;
use crate::job::{Job, Outcome, Runner};
use crate::log::Log;
use crate::machine::{Commit, Step};
use crate::options::Options;
use crate::process::Mark;
use crate::project::{self, Commands};
use crate::registry::{RunRef, entries};
use crate::sandbox::Confinement;
use pool::Pool;
use shared::Allotment;

pub(crate) struct Local {
    pub options: Options,
    pub repo: Repo,
    pub run: RunRef,
    pub confinement: Confinement,
    pub signs: bool,
    pool: Pool,
    allotments: Mutex<HashMap<usize, Arc<Allotment>>>,
    tests: TestPaths,
    protected: GlobSet,
}

/// One job in progress.
struct Work<'a> {
    local: &'a Local,
    job: &'a Job,
    cancel: &'a CancellationToken,
    log: Log,
}

/// Why a gate went no further.
enum Halt {
    Refused(Refusal),
    Broke(Error),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Broke(error)
    }
}

impl Local {
    pub fn new(options: Options, repo: Repo, run: RunRef) -> Result<Self> {
        let mut confinement =
            Confinement::new(options.sandbox, options.offline, &options.caches, &options.pass_env);
        confinement.needed.extend([repo.common.clone(), options.data.clone()]);
        confinement.hidden.extend(Some(repo.project().join(".env")).filter(|secrets| secrets.is_file()));
        Ok(Self {
            tests: TestPaths(globs(&options.tests, "tests")?),
            protected: globs(&options.protect, "protect")?,
            pool: Pool::new(std::path::absolute(run.worktrees(&options.data)).at(&options.data)?),
            allotments: Mutex::default(),
            signs: options.sign.unwrap_or_else(|| repo.wants_signing()),
            confinement,
            options,
            repo,
            run,
        })
    }

    /// The commit that work would start from now.
    pub fn start_point(&self) -> Option<Commit> {
        let (head, tip) =
            (self.repo.head(), self.repo.branch(&self.run.branch).ok().flatten().map(|(tip, _)| tip));
        tip.filter(|tip| head.as_ref().is_none_or(|head| !self.repo.is_ancestor(tip, head))).or(head)
    }

    /// The checks and the set-up command: those that were given, or else those of the project in `commit`.
    pub fn commands(&self, commit: &str) -> Commands {
        let (repo, options) = (&self.repo, &self.options);
        if commit.is_empty() || (!options.checks.is_empty() && options.setup.is_some()) {
            return Commands {
                checks: options.checks.clone(),
                setup: options.setup.clone().filter(|setup| !setup.is_empty()),
            };
        }
        let list = |folder: &str| repo.objects.names(&format!("{commit}:{}", repo.to_repo(folder)));
        let detected = project::detect_in(&list, &|path| repo.objects.file(commit, &repo.to_repo(path)));
        Commands {
            checks: if options.checks.is_empty() { detected.checks } else { options.checks.clone() },
            setup: options.setup.clone().or(detected.setup).filter(|setup| !setup.is_empty()),
        }
    }

    /// Ends the processes of an earlier supervisor, and saves what its agents had done. Gives the refs that hold it.
    pub fn recover(&self) -> Result<Vec<String>> {
        self.run.kill_jobs();
        self.close();
        // Only the supervisor moves these refs, so a lock on one is what a crash left.
        let locks = entries(&self.repo.common.join(self.run.refs()))
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "lock"));
        locks.for_each(|lock| _ = std::fs::remove_file(lock));
        for folder in [self.run.folder.join("logs"), self.results()] {
            std::fs::create_dir_all(&folder).at(&folder)?;
        }
        self.pool.discover().iter().filter_map(|folder| self.save_interrupted(folder).transpose()).collect()
    }

    /// Removes what is of use only while the run lasts.
    pub fn close(&self) {
        self.pool.settle();
        self.run.remove_temporary_folders();
        _ = std::fs::remove_dir_all(self.results());
    }

    fn mark(&self) -> Mark {
        Mark::next(&self.run.id)
    }

    fn results(&self) -> std::path::PathBuf {
        self.run.folder.join("results")
    }

    fn work<'a>(&'a self, job: &'a Job, cancel: &'a CancellationToken) -> Work<'a> {
        Work { local: self, job, cancel, log: Log::at(self.run.log(job.id), &self.confinement.secrets) }
    }
}

impl Runner for Local {
    fn run(&self, job: &Job, cancel: &CancellationToken) -> Outcome {
        let work = self.work(job, cancel);
        let outcome = match job.step {
            Step::Baseline => work.baseline(),
            Step::Tests | Step::Build | Step::Repair => work.launch(),
            Step::RedGate => work.red_gate(),
            Step::GreenGate => work.green_gate(),
            Step::Land => work.land(),
            Step::Replan | Step::Review => work.advise(),
        };
        match outcome {
            Ok(outcome) => outcome,
            Err(Error::Cancelled) => Outcome::Cancelled,
            Err(error) => Outcome::Broke(error.to_string()),
        }
    }
}

/// A pattern names a file or a folder, at any depth unless it has a slash in it, as in `.gitignore`.
fn globs(patterns: &[String], setting: &str) -> Result<GlobSet> {
    let spellings = patterns.iter().flat_map(|pattern| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let pattern = if pattern.contains('/') {
            pattern.trim_start_matches('/').into()
        } else {
            format!("**/{pattern}")
        };
        [format!("{pattern}/**"), pattern]
    });
    let globs: Result<Vec<_>, _> =
        spellings.map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build()).collect();
    globs.and_then(GlobSet::new).map_err(|error| {
        Error::unready(format!("a pattern in `{setting}` is not valid: {error}"), "Mend it in ralph.toml")
    })
}
