//! One reading of a checklist and all its specs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ralph_core::checklist::{Checklist, Criterion, Task, TaskUnit, Unit, listed_criteria};
use ralph_core::files::read_text;
use ralph_core::{Diagnostic, RepoPath};

use super::taken_plan::{TakenPlan, without_dots};
use crate::error::{AtPath, Result};
use crate::git::Repo;

/// It needs no file once it is made, so nothing that happens to the checkout can change it.
pub struct Reading {
    pub checklist: Checklist,
    /// The pieces of work that land as one commit each.
    pub units: Vec<Unit>,
    /// The documents beside it, such as `design.md`.
    pub companions: Vec<PathBuf>,
    /// The specs and companions. One that cannot be read stops only the tasks that need it.
    specs: BTreeMap<PathBuf, Result<String, Diagnostic>>,
    /// Where each document is in the repository, unless git does not keep it.
    pub document_paths: Vec<Option<RepoPath>>,
    /// The specs that git keeps, and their texts if they could be read.
    pub kept_specs: Vec<(RepoPath, Option<String>)>,
}

impl Reading {
    /// Reads the user's copy.
    pub fn of(repo: &Repo, path: &Path, unit: Option<TaskUnit>) -> Result<Self> {
        let checklist = Checklist::load(path, unit)?;
        Self::new(repo, checklist, |file| file.canonicalize().ok())
    }

    /// Reads what the run took in earlier.
    pub fn of_taken(repo: &Repo, taken: &TakenPlan, unit: Option<TaskUnit>) -> Result<Self> {
        let folder = tempfile::tempdir().at("a temporary folder")?;
        let checklist = Checklist::load(taken.restore(repo, folder.path())?, unit)?;
        let original = |copy: &Path| {
            let within = copy.strip_prefix(&folder).ok().filter(|_| copy.exists())?;
            Some(without_dots(&Path::new("/").join(within)))
        };
        Self::new(repo, checklist, original)
    }

    /// `original` gives the real path of the user's copy of a file.
    fn new(
        repo: &Repo,
        checklist: Checklist,
        original: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Result<Self> {
        let companions = checklist.companions();
        let spec_files = checklist.specs().chain(companions.clone());
        let specs: BTreeMap<_, _> = spec_files
            .map(|file| (file.clone(), read_text(&file)))
            .collect();

        let documents = checklist.documents().iter().map(|file| &file.path);
        let originals = documents.chain(specs.keys()).map(|file| original(file));
        let mut document_paths = repo.paths_of(originals)?;
        let spec_paths = document_paths.split_off(checklist.documents().len());
        let kept_specs = spec_paths.into_iter().zip(specs.values());
        let kept_specs = kept_specs.filter_map(|(path, text)| Some((path?, text.clone().ok())));
        Ok(Self {
            units: checklist.units(),
            kept_specs: kept_specs.collect(),
            checklist,
            companions,
            specs,
            document_paths,
        })
    }

    /// The text of a spec or a companion.
    pub fn spec(&self, file: &Path) -> Result<&str> {
        match &self.specs[file] {
            Ok(text) => Ok(text),
            Err(fault) => Err(fault.clone().into()),
        }
    }

    /// A task's criteria in the plan, and then those in its spec.
    pub fn criteria(&self, task: &Task) -> Result<Vec<Criterion>> {
        let mut criteria = task.criteria.clone();
        if let Some(spec) = task.spec_path() {
            let mut listed = listed_criteria(self.spec(&spec)?);
            listed.retain(|criterion| !task.criteria.contains(criterion));
            criteria.extend(listed);
        }
        Ok(criteria)
    }

    /// Every file that was read, or should have been.
    pub fn files(&self) -> Vec<PathBuf> {
        let documents = self.checklist.documents().iter().map(|file| &file.path);
        documents.chain(self.specs.keys()).cloned().collect()
    }

    pub fn as_taken(&self, repo: &Repo, path: &Path) -> Result<TakenPlan> {
        let documents = self.checklist.documents().iter();
        let documents = documents.map(|file| (&file.path, &file.text));
        let specs = self.specs.iter();
        let specs = specs.filter_map(|(file, text)| Some((file, text.as_ref().ok()?)));
        TakenPlan::new(repo, path, documents.chain(specs))
    }
}
