//! Which run and task a command is about, and how to name a run in a command.

use std::path::Path;

use ralph_core::nearest;
use ralph_exec::{Error, Options, RunRef, TaskId, forge};

use crate::failure::{Failure, Result};
use crate::project;
use crate::terminal::print_warning;

/// Every run on this machine, the latest first.
pub fn all() -> Vec<RunRef> {
    RunRef::all(&Options::default_data())
}

/// Says why runs are missing from [`all`], if any are.
pub fn warn_of_unreadable() {
    for error in RunRef::unreadable(&Options::default_data()) {
        print_warning(Failure::from(error));
    }
}

/// The runs of the repository that the current folder is in, the latest first, or `None` outside
/// one.
pub fn in_current_repository() -> Result<Option<Vec<RunRef>>> {
    // Runs can be listed and stopped from anywhere, even where git does not work.
    let Ok(project) = project::current() else {
        return Ok(None);
    };
    match RunRef::of_project(&project) {
        Ok(runs) => Ok(Some(runs)),
        // This is a repository, so a run of another one must not be taken for the one that is
        // meant.
        Err(error @ Error::FileDamaged(_)) => Err(error.into()),
        Err(error) => {
            tracing::debug!(%error, "taking this folder to be outside any repository");
            Ok(None)
        }
    }
}

/// The process that keeps `run` going: its supervisor, or else a watchdog that will start one.
pub fn holder(run: &RunRef) -> Option<u32> {
    run.supervisor().or_else(|| run.watchdog())
}

/// The run with this name, id, branch or plan. Without a name, the one that is clearly meant.
pub fn find(name: Option<&str>) -> Result<RunRef> {
    let candidates = match name {
        Some(name) => candidates_named(name)?,
        None => default_candidates()?,
    };
    match (candidates.as_slice(), name) {
        ([only], _) => Ok(only.clone()),
        ([], Some(name)) => Err(no_run_named(name)),
        ([], None) => Err(Failure::new(
            "this project has no run. Start one with `ralph exec`, or name one from `ralph status`",
        )),
        (several, _) => Err(ambiguous(several)),
    }
}

/// This repository's runs come first, and only they can be named by their branch or plan.
fn candidates_named(name: &str) -> Result<Vec<RunRef>> {
    let has_name = |run: &RunRef| run.name == name || run.id == name;
    if let Some(mut runs) = in_current_repository()? {
        // Most names are not paths, so one that does not resolve is no fault.
        let plan = Path::new(name).canonicalize().ok();
        runs.retain(|run| has_name(run) || run.branch == name || plan.as_ref() == Some(&run.plan));
        if !runs.is_empty() {
            return Ok(runs);
        }
    }
    Ok(all().into_iter().filter(has_name).collect())
}

/// In a repository: its live runs, or else its unmerged ones, or else its latest. Elsewhere: all
/// live runs.
fn default_candidates() -> Result<Vec<RunRef>> {
    let Some(mut runs) = in_current_repository()? else {
        return Ok(all().into_iter().filter(is_live).collect());
    };
    // With nothing to choose between, no journal needs to be read.
    if runs.len() <= 1 {
        return Ok(runs);
    }
    let live: Vec<_> = runs.iter().filter(|run| is_live(run)).cloned().collect();
    if !live.is_empty() {
        return Ok(live);
    }
    let unmerged: Vec<_> = runs
        .iter()
        .filter(|run| is_unmerged(run))
        .cloned()
        .collect();
    if !unmerged.is_empty() {
        return Ok(unmerged);
    }
    runs.truncate(1);
    Ok(runs)
}

fn is_live(run: &RunRef) -> bool {
    run.supervisor().is_some()
}

fn is_unmerged(run: &RunRef) -> bool {
    match run.state() {
        Ok(state) => !state.merged && !forge::is_closed(run),
        Err(error) => {
            // One damaged run must not get in the way of the others. `ralph status` reports it.
            tracing::warn!(%error, run = run.id, "passing over a run that cannot be read");
            false
        }
    }
}

fn no_run_named(name: &str) -> Failure {
    let runs = all();
    let hint = match nearest(name, runs.iter().map(|run| run.name.as_str())) {
        Some(similar) => format!("Did you mean `{similar}`?"),
        None => "See `ralph status`".into(),
    };
    Failure::new(format!("there is no run named `{name}`. {hint}"))
}

fn ambiguous(runs: &[RunRef]) -> Failure {
    let list: String = runs
        .iter()
        .map(|run| format!("\n  {}  ({})", run.id, run.plan.display()))
        .collect();
    Failure::new(format!(
        "several runs could be meant. Name one of them:{list}"
    ))
}

/// The id of the task that the user means by `typed`, whatever its case.
pub fn find_task(run: &RunRef, typed: &str) -> Result<TaskId> {
    let state = run.state()?;
    let ids: Vec<&str> = state
        .tasks
        .iter()
        .map(|task| task.entry.id.as_str())
        .collect();
    if let Some(&id) = ids.iter().find(|id| id.eq_ignore_ascii_case(typed)) {
        return Ok(id.into());
    }
    let hint = match nearest(typed, ids) {
        Some(similar) => format!("Did you mean `{similar}`?"),
        None => format!("`ralph status {}` lists them", run.name),
    };
    Err(Failure::new(format!(
        "{} has no task `{typed}`. {hint}",
        run.name
    )))
}

/// What to append to a suggested command so that, typed in the current folder, it means one run.
pub struct Selector(Option<String>);

impl Selector {
    /// The shortest that works: nothing, the run's name, or its id.
    pub fn of(run: &RunRef) -> Self {
        let selects_it = |name| find(name).is_ok_and(|found| found.id == run.id);
        let is_here = matches!(in_current_repository(), Ok(Some(runs)) if runs.contains(run));
        if is_here && selects_it(None) {
            Self(None)
        } else if selects_it(Some(&run.name)) {
            Self(Some(run.name.clone()))
        } else {
            Self(Some(run.id.clone()))
        }
    }

    /// ` NAME`, for a command about a run.
    pub fn as_argument(&self) -> String {
        match &self.0 {
            Some(name) => format!(" {name}"),
            None => String::new(),
        }
    }

    /// ` --run NAME`, for a command about a task.
    pub fn as_flag(&self) -> String {
        match &self.0 {
            Some(name) => format!(" --run {name}"),
            None => String::new(),
        }
    }
}
