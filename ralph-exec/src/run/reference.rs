//! Finding, following and steering a run from any process.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use ralph_core::CommitId;
use ralph_core::checklist::TaskUnit;
use ralph_core::text::slug;
use serde::{Deserialize, Serialize};

use super::options::Options;
use crate::error::{AtPath, Error, Result};
use crate::git::{self, Git, Repo};
use crate::machine::State;
use crate::model::{JobId, Order};
use crate::notify::{self, Outbox, Sink, Undelivered, Wake, WakeEvent};
use crate::ops::{self, Cleaned, Extent};
use crate::os::files::{self, name_of, read_json};
use crate::os::lock;
use crate::source::TakenPlan;
use crate::store::{Follower, LastingNotes, RunFolder, activity_file, registry, run_name};

/// A run, live or not: one plan on one branch of one repository. It is stored as it is serialised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunRef {
    /// The project's folder and the branch, for people.
    pub name: String,
    /// The name with a hash, unique on this machine.
    pub id: String,
    /// The project's folder.
    pub project: PathBuf,
    /// The checklist.
    pub plan: PathBuf,
    /// How the checklist is read.
    pub task_unit: Option<TaskUnit>,
    /// The run branch.
    pub branch: String,
    /// Where its journal and logs are.
    pub folder: PathBuf,
}

/// Whether a run is being looked after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Its supervisor, or a watchdog that is about to start one, is alive.
    Running,
    /// It ended, and said so.
    Ended,
    /// It has not ended, and nobody is running it.
    Crashed,
}

impl RunRef {
    /// The run that `options` mean: on their branch, or else the latest of their plan, or else a
    /// new one.
    pub(super) fn for_options(repo: &Repo, options: &Options) -> Result<Self> {
        let plan = real_path(&options.plan)?;
        let branch = match &options.branch {
            Some(branch) => branch.clone(),
            None => branch_for_plan(repo, &plan)?,
        };
        let folder = RunFolder::new(repo, &branch);
        Ok(Self {
            name: name_for(repo, &branch, &folder, &options.data),
            id: folder.id,
            project: repo.project_dir(),
            plan,
            task_unit: options.task_unit,
            branch,
            folder: folder.path,
        })
    }

    /// Every run on this machine whose repository is still there, the latest first. Runs whose
    /// entries cannot be read are left out, and [`unreadable`](Self::unreadable) says why.
    pub fn all(data: &Path) -> Vec<Self> {
        let mut runs: Vec<Self> = Self::listed(data).into_iter().flatten().collect();
        runs.retain(|run| run.last_written().is_some());
        sort_latest_first(&mut runs);
        runs
    }

    /// Why runs are missing from [`all`](Self::all), if any are.
    pub fn unreadable(data: &Path) -> Vec<Error> {
        let listed = Self::listed(data).into_iter();
        listed.filter_map(Result::err).collect()
    }

    fn listed(data: &Path) -> Vec<Result<Self>> {
        let read = |path: &PathBuf| read_json(path).transpose();
        match registry::of_machine(data) {
            Ok(paths) => paths.iter().filter_map(read).collect(),
            Err(error) => vec![Err(error)],
        }
    }

    /// The runs of the repository that `project` is in, the latest first.
    pub fn of_project(project: &Path) -> Result<Vec<Self>> {
        Self::of_repository(&Repo::open(project)?)
    }

    fn of_repository(repo: &Repo) -> Result<Vec<Self>> {
        let mut runs = vec![];
        for path in registry::of_repository(repo)? {
            runs.extend(read_json::<Self>(&path)?.map(|run| run.found_in(repo)));
        }
        sort_latest_first(&mut runs);
        Ok(runs)
    }

    /// The run as it is now, if its repository was moved or copied since it was described.
    fn found_in(mut self, repo: &Repo) -> Self {
        let folder = RunFolder::new(repo, &self.branch);
        // The folder is `.git/ralph/NAME` in the repository's main checkout.
        let tops = (self.folder.ancestors().nth(3), repo.common_dir.parent());
        if let (Some(old_top), Some(new_top)) = tops
            && self.folder != folder.path
        {
            for path in [&mut self.project, &mut self.plan] {
                if let Ok(within) = path.strip_prefix(old_top) {
                    *path = new_top.join(within).components().collect();
                }
            }
            self.id = folder.id;
            self.folder = folder.path;
        }
        self
    }

    /// Whether it was last described in another place.
    pub(super) fn has_moved(&self) -> Result<bool> {
        let described = read_json::<Self>(&registry::description_in(&self.folder))?;
        Ok(described.is_some_and(|old| old.id != self.id))
    }

    /// If its repository was moved, brings its worktrees along and forgets the old place.
    fn finish_move(&self, data: &Path) -> Result<()> {
        let described = read_json::<Self>(&registry::description_in(&self.folder))?;
        // A copy of a repository leaves the original its own.
        let is_left_behind = |old: &Self| old.id != self.id && old.last_written().is_none();
        let Some(old) = described.filter(is_left_behind) else {
            return Ok(());
        };
        old.kill_jobs();
        let repo = Repo::open(&self.project)?;
        let old_worktrees = old.files().worktrees(data);
        for folder in files::entries(&old_worktrees)? {
            let new_folder = self.files().worktrees(data).join(name_of(&folder));
            git::move_worktree(&repo, &folder, &new_folder)?;
        }
        files::remove(&old_worktrees)?;
        registry::unregister(&old.files(), data)
    }

    /// The run whose journal is in `folder`.
    pub fn at(folder: &Path) -> Result<Self> {
        read_json(&registry::description_in(folder))?.ok_or(Error::NoRun(folder.into()))
    }

    /// Makes it known to other processes, as executing it does.
    pub fn register(&self, data: &Path) -> Result<()> {
        self.finish_move(data)?;
        registry::register(&self.files(), data, self)
    }

    /// Fails if its branch is that of the run of another plan.
    pub(super) fn require_own_branch(&self, repo: &Repo) -> Result<()> {
        let described = read_json::<Self>(&registry::description_in(&self.folder))?;
        match described.map(|run| run.found_in(repo)) {
            Some(other) if other.plan != self.plan && other.plan.exists() => {
                Err(Error::BranchOfAnotherRun {
                    branch: other.branch,
                    plan: other.plan,
                })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn files(&self) -> RunFolder {
        RunFolder {
            id: self.id.clone(),
            path: self.folder.clone(),
        }
    }

    fn last_written(&self) -> Option<SystemTime> {
        files::modified(&self.files().journal())
    }

    /// A reader of its journal, at the start.
    pub fn follow(&self) -> Follower {
        Follower::new(&self.files())
    }

    /// Its state now.
    pub fn state(&self) -> Result<State> {
        Follower::state_of(&self.files())
    }

    /// The process that is running it.
    pub fn supervisor(&self) -> Option<u32> {
        self.files().supervisor()
    }

    /// The process that watches over it.
    pub fn watchdog(&self) -> Option<u32> {
        lock::holder(&self.files().watchdog_lock())
    }

    /// Whether it is being looked after, given its `state`.
    pub fn health(&self, state: &State) -> Health {
        if !state.is_open() {
            Health::Ended
        } else if self.supervisor().is_some() || self.watchdog().is_some() {
            Health::Running
        } else {
            Health::Crashed
        }
    }

    /// When its supervisor last gave a sign of life.
    pub fn heartbeat(&self) -> Option<Timestamp> {
        self.files().heartbeat()
    }

    /// The readable log of a job.
    pub fn log(&self, job: JobId) -> PathBuf {
        self.files().log(job)
    }

    /// What a job is installing or starting, if it is doing that just now.
    pub fn activity(&self, job: JobId) -> Option<String> {
        std::fs::read_to_string(activity_file(&self.log(job))).ok()
    }

    /// Where a detached supervisor prints.
    pub fn supervisor_log(&self) -> PathBuf {
        self.folder.join("supervisor.log")
    }

    /// The prefix of the refs that keep its unlanded work.
    pub fn refs(&self) -> String {
        self.files().refs()
    }

    /// What changed between two git revisions, cut to `max_bytes`.
    pub fn diff(&self, from: &str, to: &str, max_bytes: usize) -> Result<String> {
        git::patch(
            &Git::new(&self.project),
            &["--relative", from, to],
            max_bytes,
        )
    }

    /// How much differs between two commits of its branch.
    pub fn extent(&self, from: &CommitId, to: &CommitId) -> Result<Extent> {
        let repo = Repo::open(&self.project)?;
        let mut plan = Vec::from_iter(self.plan.strip_prefix(&repo.root).map(PathBuf::from));
        plan.extend(
            TakenPlan::read(&self.files())?
                .into_iter()
                .flat_map(TakenPlan::into_paths),
        );
        ops::extent(&repo, [from, to], &plan)
    }

    /// The file of a screenshot that a finding names.
    pub fn screenshot(&self, name: &str) -> PathBuf {
        self.files().screenshots().join(name_of(Path::new(name)))
    }

    /// The file of notes that all agents of its repository are shown, if there is one yet.
    pub fn lasting_notes(&self) -> Option<PathBuf> {
        let LastingNotes(file) = LastingNotes::within(self.folder.ancestors().nth(2)?);
        file.exists().then_some(file)
    }

    /// Gives an order: to the supervisor if there is one, and otherwise straight to the journal.
    pub fn steer(&self, order: Order) -> Result<()> {
        ops::give_order(&self.files(), order)?;
        Ok(())
    }

    /// Orders it to stop. If no supervisor was there to say that it has, gives the message to send.
    pub fn stop(&self) -> Result<Option<Wake>> {
        let ended_here = ops::give_order(&self.files(), Order::Stop)?;
        if !ended_here {
            return Ok(None);
        }
        let state = self.state()?;
        Ok(Some(Wake::new(WakeEvent::Stopped, &self.name, &state)))
    }

    /// Kills every agent and check of this run at once, without saving. The next start recovers
    /// their work.
    pub fn kill_jobs(&self) {
        self.files().kill_jobs();
    }

    /// Whether it may have jobs on other machines, or refs on the remote.
    pub fn is_on_workers(&self) -> bool {
        self.files().tickets().exists()
    }

    /// For a run that no supervisor is running: stops the jobs that it still has on the workers of
    /// `server`, keeps their work, and clears its refs from the remote.
    #[cfg(feature = "temporal")]
    pub async fn leave_workers(&self, server: crate::runner::temporal::Server) -> Result<()> {
        let run = self.files();
        let _lock = lock::take(&run.supervisor_lock())?;
        let repo = Repo::open(&self.project)?.into();
        let trips = crate::runner::temporal::Trips::open(server, repo, run)?;
        trips.close().await
    }

    /// Its outbox, for these sinks. `back_off` is the first wait after one of them fails.
    pub fn outbox(&self, sinks: Vec<Sink>, back_off: Duration) -> Outbox {
        Outbox::new(&self.files(), self.project.clone(), sinks, back_off)
    }

    /// The messages in its outbox, oldest first for each sink.
    pub fn undelivered(&self) -> Vec<Undelivered> {
        notify::undelivered(&self.files())
    }

    /// Frees its worktrees and logs. With `force`, or once all its work is merged, the run and its
    /// refs go too.
    pub fn clean(&self, data: &Path, force: bool) -> Result<Cleaned> {
        let repo = Repo::open(&self.project)?;
        self.finish_move(data)?;
        ops::clean(&repo, &self.files(), &self.branch, data, force)
    }
}

fn sort_latest_first(runs: &mut [RunRef]) {
    runs.sort_by_cached_key(|run| Reverse(run.last_written()));
}

/// The path with its links followed, as far as it exists. A run can outlast its plan's file.
fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).at(path)?;
    let real = |folder: &Path| {
        let whole = folder
            .canonicalize()
            .ok()?
            .join(path.strip_prefix(folder).ok()?);
        Some(whole.components().collect())
    };
    Ok(path
        .ancestors()
        .find_map(real)
        .unwrap_or_else(|| path.clone()))
}

/// A run keeps its name. A new one whose usual name is another project's is called by its id, so
/// that their messages can be told apart.
fn name_for(repo: &Repo, branch: &str, folder: &RunFolder, data: &Path) -> String {
    let usual = run_name(repo, branch);
    let runs = RunRef::all(data);
    match runs.iter().find(|run| run.id == folder.id) {
        Some(own) => own.name.clone(),
        None if runs.iter().any(|run| run.name == usual) => folder.id.clone(),
        None => usual,
    }
}

/// The branch of the plan's latest run, wherever the plan was then, or else a free one that is named
/// after the plan.
fn branch_for_plan(repo: &Repo, plan: &Path) -> Result<String> {
    let runs = RunRef::of_repository(repo)?;
    if let Some(latest) = runs.iter().find(|run| run.plan == plan) {
        return Ok(latest.branch.clone());
    }
    for run in &runs {
        if TakenPlan::read(&run.files())?.is_some_and(|taken| taken.has_moved_to(repo, plan)) {
            return Ok(run.branch.clone());
        }
    }
    let name = plan_name(repo, plan);
    // Git keeps branches as files, so `ralph` cannot be a folder too.
    let prefix = if repo.branch("ralph")?.is_some() {
        "ralph-"
    } else {
        "ralph/"
    };
    let mut branch = format!("{prefix}{name}");
    let mut number = 1;
    while runs.iter().any(|run| run.branch == branch) {
        number += 1;
        branch = format!("{prefix}{name}-{number}");
    }
    Ok(branch)
}

/// Of a long path, the last two parts say most: `specs/001-export/tasks.md` is `001-export-tasks`.
fn plan_name(repo: &Repo, plan: &Path) -> String {
    let path = match plan.strip_prefix(&repo.root) {
        Ok(inside) if !inside.starts_with(".git") => inside.with_extension(""),
        _ => PathBuf::from(name_of(plan)).with_extension(""),
    };
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let name = slug(&parts[parts.len().saturating_sub(2)..].join("-"));
    if name.is_empty() { "plan".into() } else { name }
}
