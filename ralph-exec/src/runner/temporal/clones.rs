//! A worker's clones, and the runs that it has open in them.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_core::regex;
use ralph_core::text::{slug, stable_hash};
use tokio::sync::Mutex;

use super::carrier::Carrier;
use super::messages::{Envelope, Setback, Trial};
use crate::error::{AtPath, BestEffort, Error, Result};
use crate::git::{self, Git, Repo};
use crate::model::JobId;
use crate::os::blocking;
use crate::os::files::{self, entries, name_of};
use crate::runner::interface::RunnerError;
use crate::runner::local::{LocalRunner, RunnerOptions};
use crate::store::RunFolder;
use crate::workspace::is_occupied;

/// Is added to the number of a job each time that it comes again. No run has as many jobs.
const AGAIN: u64 = 1_000_000_000;
const CLONE_TIME: Duration = Duration::from_hours(2);
/// A run that has sent no job for this long loses its worktrees. It can still go on.
const IDLE_TIME: SignedDuration = SignedDuration::from_hours(24);

/// The clone of `url` that the worker called `name` keeps in the folder `data`. It is made, or
/// brought up to date.
pub async fn clone_for_worker(url: String, name: &str, data: &Path) -> Result<PathBuf> {
    let holder = data.join(format!("workers/{}/{:016x}", slug(name), stable_hash(&url)));
    let holder = std::path::absolute(&holder).at(holder)?;
    // Some tools take a project's name from its folder, so this has the name that git would give it.
    let last = regex!(r"([^/:]+?)(/?\.git)?/*$").captures(&url);
    let name = last.map(|last| last[1].trim_start_matches('.').to_owned());
    let clone = holder.join(
        name.filter(|name| !name.is_empty())
            .unwrap_or("project".into()),
    );
    blocking(move || {
        if clone.exists() {
            let pull = ["pull", "-q", "--ff-only", "--recurse-submodules"];
            let pulled = Git::new(&clone).run_within(&pull, CLONE_TIME)?;
            tracing::debug!(complaint = pulled.complaint(), "updated a clone");
            return Ok(clone);
        }
        let unfinished = holder.join(".unfinished");
        files::remove(&unfinished)?;
        let args = [
            "clone",
            "-q",
            "--origin=origin",
            "--recurse-submodules",
            // No commit that is made here lands as it is.
            "--config=user.name=Ralph",
            "--config=user.email=ralph@localhost",
            "--",
            &url,
            &unfinished.to_string_lossy(),
        ];
        let cloned = Git::new(".").run_within(&args, CLONE_TIME)?;
        if !cloned.succeeded() {
            return Err(Error::Git {
                command: "clone".into(),
                message: cloned.complaint(),
            });
        }
        std::fs::rename(&unfinished, &clone).at(&clone)?;
        Ok(clone)
    })
    .await
}

pub struct OpenRun {
    pub local: LocalRunner,
    pub carrier: Carrier,
    /// The latest trial that this worker has passed for it.
    pub passed: Mutex<Option<Trial>>,
    session: String,
}

impl OpenRun {
    /// The number under which this worker keeps a job's log and work. If the job has been here
    /// before, it is another than the run's, so that the earlier work is not replaced.
    pub fn number_for(&self, id: JobId) -> Result<JobId> {
        let mut own = id;
        loop {
            let log = self.local.run.log(own);
            match File::create_new(&log) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => own.0 += AGAIN,
                created => return created.map(|_| own).at(log),
            }
        }
    }
}

pub struct Clones {
    /// Each with the settings for jobs in it.
    served: Vec<(Arc<Repo>, RunnerOptions)>,
    open: Mutex<HashMap<String, Arc<OpenRun>>>,
}

impl Clones {
    pub fn new(options: Vec<RunnerOptions>) -> Result<Self> {
        let mut served = vec![];
        for options in options {
            served.push((Arc::new(Repo::open(&options.project)?), options));
        }
        Ok(Self {
            served,
            open: Mutex::default(),
        })
    }

    pub async fn run_of(&self, envelope: &Envelope) -> Result<Arc<OpenRun>, Setback> {
        let is_within = Path::new(&envelope.project)
            .components()
            .all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        if !is_within || !regex!("^[0-9a-f]{32}$").is_match(&envelope.run) {
            return Err(Setback::Unfit("it was sent a job that is not valid".into()));
        }
        let mut open = self.open.lock().await;
        // A run that is started again may have other settings, and no earlier result stands. But
        // after a crash it must find its jobs as it left them.
        if let Some(run) = open.get(&envelope.run)
            && (run.session == envelope.session || Arc::strong_count(run) > 1)
        {
            let own = &run.local.options;
            if (envelope.offline && !own.offline) || (envelope.sandbox && !own.sandbox) {
                let cause = "it is still at work on jobs that are less confined";
                return Err(RunnerError::Retryable(cause.into()).into());
            }
            return Ok(run.clone());
        }
        open.remove(&envelope.run);
        let (repo, options) = self.clone_with(&envelope.run).await?;
        if envelope.sandbox && !options.sandbox {
            return Err(Setback::Unfit(
                "its sandbox is off, and the run's is not".into(),
            ));
        }
        let carrier = Carrier::new(repo.clone(), &envelope.run);
        match carrier.try_push().await {
            Err(error @ Error::PushRefused(_)) => return Err(Setback::Unfit(error.to_string())),
            pushed => pushed?,
        }
        let mut options = options.clone();
        options.project = files::make_real_folder(&repo.root, envelope.project.as_ref())?;
        options.branch.clone_from(&envelope.run);
        options.offline |= envelope.offline;
        options.keep.extend(envelope.keep.iter().cloned());
        let run = Arc::new(OpenRun {
            local: blocking(move || LocalRunner::take_up(options)).await?,
            carrier,
            passed: Mutex::default(),
            session: envelope.session.clone(),
        });
        open.insert(envelope.run.clone(), run.clone());
        Ok(run)
    }

    /// One repository has many addresses, so a run's is known by its refs being there.
    async fn clone_with(&self, run: &str) -> Result<&(Arc<Repo>, RunnerOptions), Setback> {
        let mut setback = Setback::Unfit("none of its repositories is this run's `origin`".into());
        for served in &self.served {
            match Carrier::new(served.0.clone(), run).refs().await {
                Ok(refs) if refs.is_empty() => {}
                Ok(_) => return Ok(served),
                Err(error) => setback = error.into(),
            }
        }
        Err(setback)
    }

    /// Ends and saves what an earlier worker left, and frees the worktrees of runs that are long idle.
    pub async fn tidy(&self) {
        let mut open = self.open.lock().await;
        open.retain(|_, run| Arc::strong_count(run) > 1 || !is_idle(&run.local.run));
        for (repo, options) in &self.served {
            let (repo, options) = (repo.clone(), options.clone());
            let open = Vec::from_iter(open.keys().cloned());
            let tidied = blocking(move || tidy_closed_runs(&repo, &options, &open));
            tidied.await.or_warn("tidy a worker's clone");
        }
    }
}

fn tidy_closed_runs(repo: &Repo, options: &RunnerOptions, open: &[String]) -> Result<()> {
    for folder in entries(&RunFolder::parent_in(repo))? {
        let name = name_of(&folder);
        let name = name.split('-').next().unwrap_or(&name);
        let run = RunFolder::new(repo, name);
        if run.path != folder || open.iter().any(|open| open == name) {
            continue;
        }
        let worktrees = entries(&run.worktrees(&options.data))?;
        if worktrees.iter().any(|folder| is_occupied(folder)) {
            let mut options = options.clone();
            options.branch = name.into();
            LocalRunner::take_up(options)?;
        }
        run.kill_jobs();
        if is_idle(&run) {
            for worktree in worktrees.iter().filter(|folder| !is_occupied(folder)) {
                git::remove_worktree(&repo.git, worktree)?;
            }
            files::remove(&run.logs())?;
            files::remove(&run.results())?;
            files::remove(&run.screenshots())?;
        }
    }
    Ok(())
}

fn is_idle(run: &RunFolder) -> bool {
    let last_job = run.heartbeat();
    last_job.is_none_or(|last_job| last_job + IDLE_TIME < Timestamp::now())
}
