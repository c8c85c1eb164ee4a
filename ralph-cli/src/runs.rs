//! Which project, plan and run a command is about.

use std::path::{Path, PathBuf};

use ralph_core::files::write_atomically;
use ralph_core::{checklist, nearest};
use ralph_exec::wake::Courier;
use ralph_exec::{Options, Run, RunRef, project};
use serde::{Deserialize, Serialize};

use crate::args::ExecArgs;
use crate::failure::{Doing, Failure, Result};
use crate::settings::Settings;

pub fn project() -> Result<PathBuf> {
    Ok(project::root(&std::env::current_dir().doing("find the current folder")?))
}

/// The checklist that was named, or else the only one with a usual name.
pub fn plan(project: &Path, named: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(named) = named {
        return std::path::absolute(&named).doing(format!("use the path {named:?}"));
    }
    match &checklist::find(project)[..] {
        [only] => Ok(project.join(only)),
        [] => Err(Failure::new(format!(
            "there is no PRD.md in {}. Write one with `ralph plan \"your goal\"`, or name your task file",
            project.display()
        ))),
        several => {
            let listed: String = several
                .iter()
                .map(|path| format!("\n  {}", crate::display::path(&project.join(path))))
                .collect();
            Err(Failure::new(format!("there are several task files. Name one of them:{listed}")))
        }
    }
}

pub fn all() -> Vec<RunRef> {
    RunRef::all(&Options::default_data())
}

pub fn here() -> Vec<RunRef> {
    in_repository().unwrap_or_default()
}

/// The runs of the repository that the current folder is in, if it is in one.
fn in_repository() -> Option<Vec<RunRef>> {
    RunRef::of_project(&project().ok()?).ok()
}

/// The run with this name, id, branch or plan; or else this project's, if it is clear which one is meant.
/// Outside any repository, that is the only live one.
pub fn find(name: Option<&str>) -> Result<RunRef> {
    let own = in_repository();
    let (is_outside, mut runs) = (own.is_none(), own.unwrap_or_default());
    if let Some(name) = name {
        let is_named = |run: &RunRef| run.name == name || run.id == name;
        runs.retain(|run| {
            is_named(run)
                || run.branch == name
                || Path::new(name).canonicalize().is_ok_and(|plan| plan == run.plan)
        });
        if runs.is_empty() {
            runs = all().into_iter().filter(is_named).collect();
        }
    } else if is_outside {
        runs = all().into_iter().filter(|run| run.supervisor().is_some()).collect();
    } else if runs.len() > 1 {
        let live: Vec<_> = runs.iter().filter(|run| run.supervisor().is_some()).cloned().collect();
        let unmerged: Vec<_> =
            runs.iter().filter(|run| run.state().is_ok_and(|state| !state.merged)).cloned().collect();
        runs = [live, unmerged].into_iter().find(|runs| !runs.is_empty()).unwrap_or_else(|| runs[..1].into());
    }
    match (&runs[..], name) {
        ([only], _) => Ok(only.clone()),
        ([], None) => Err(Failure::new(
            "this project has no run. Start one with `ralph exec`, or name one from `ralph status`",
        )),
        ([], Some(name)) => {
            let all = all();
            let cure = nearest(name, all.iter().map(|run| run.name.as_str()))
                .map_or("See `ralph status`".into(), |name| format!("Did you mean `{name}`?"));
            Err(Failure::new(format!("there is no run named `{name}`. {cure}")))
        }
        (several, _) => {
            let listed: String =
                several.iter().map(|run| format!("\n  {}  ({})", run.id, run.plan.display())).collect();
            Err(Failure::new(format!("several runs could be meant. Name one of them:{listed}")))
        }
    }
}

/// What to add to a command so that it means `run`, from here.
pub fn argument(run: &RunRef, flag: &str) -> String {
    let finds = |name: Option<&str>| find(name).is_ok_and(|found| found.id == run.id);
    match () {
        () if finds(None) && here().contains(run) => String::new(),
        () => format!(" {flag}{}", if finds(Some(&run.name)) { &run.name } else { &run.id }),
    }
}

/// How a run was asked for, kept so that later commands and restarts use the same settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub exec: ExecArgs,
    /// The command that resumes it, as a person would type it.
    pub again: String,
}

impl Request {
    pub fn of(run: &RunRef) -> Self {
        let stored = std::fs::read(run.folder.join("request.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut request = stored.unwrap_or_else(|| Self { again: "ralph exec".into(), ..Self::default() });
        (request.exec.flags.branch, request.exec.flags.task_unit) = (Some(run.branch.clone()), run.task_unit);
        request
    }

    pub fn save(&self, run: &RunRef) -> Result<()> {
        write_atomically(&run.folder.join("request.json"), serde_json::json!(self).to_string())
            .doing("save the run's arguments")
    }

    pub fn options(&self, settings: &Settings, project: &Path, plan: PathBuf) -> Result<Options> {
        let mut options = settings.options(project, plan)?;
        (options.only, options.optional, options.limits.mend) =
            (self.exec.only.clone(), self.exec.optional, self.exec.mend);
        Ok(options)
    }

    pub fn courier(&self, run: &RunRef) -> Courier {
        Courier::new(run.clone(), Settings::usable_sinks(&run.project, &self.exec.flags))
    }

    /// An earlier run, opened with these arguments.
    pub async fn reopen(&self, run: &RunRef) -> Result<Run> {
        let settings = Settings::load(&run.project, &self.exec.flags)?;
        Ok(Run::open(self.options(&settings, &run.project, run.plan.clone())?).await?)
    }
}
