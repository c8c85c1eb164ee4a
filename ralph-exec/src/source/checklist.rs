//! The user's copy of a checklist, followed as it is edited.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::checklist::{Checklist, Document, Task, TaskUnit, Unit, listed_criteria};
use ralph_core::files::{read_text, write_atomically};
use ralph_core::text::head;
use ralph_core::{Diagnostic, RepoPath, TaskId, nearest, regex};

use super::entries::{AssignedId, TaskChoice, assign_ids, entries, events_for};
use super::file_watch::FileWatch;
use super::interface::TaskSource;
use crate::agent::TaskText;
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::machine::State;
use crate::model::{Event, TaskEntry, TextFile};

const MAX_CONTEXT_BYTES: usize = 24_000;
const MAX_SPEC_BYTES: usize = 100_000;
const MAX_REVIEWED_BYTES: usize = 200_000;

pub struct ChecklistSource {
    repo: Arc<Repo>,
    path: PathBuf,
    task_unit: Option<TaskUnit>,
    choice: TaskChoice,
    watch: FileWatch,
    checklist: Checklist,
    /// The pieces of work that land as one commit each.
    units: Vec<Unit>,
    /// The run's id for each unit, once they have been matched with the run's tasks.
    ids: Vec<AssignedId>,
    /// Where each document is in the repository, unless git does not keep it.
    document_paths: Vec<Option<RepoPath>>,
    /// The specs that git keeps.
    spec_paths: Vec<RepoPath>,
}

impl ChecklistSource {
    pub fn load(
        repo: Arc<Repo>,
        path: &Path,
        task_unit: Option<TaskUnit>,
        choice: TaskChoice,
    ) -> Result<Self> {
        let checklist = Checklist::load(path, task_unit)?;
        let documents = checklist.documents().iter();
        let mut documents: Vec<PathBuf> = documents.map(|file| file.path.clone()).collect();
        let document_paths = repo.paths_of(&documents)?;
        let specs: Vec<PathBuf> = checklist.specs().chain(checklist.companions()).collect();
        let spec_paths = repo.paths_of(&specs)?.into_iter().flatten().collect();
        // The plan may be a folder, which can gain a document.
        documents.push(path.into());
        Ok(Self {
            repo,
            path: path.into(),
            task_unit,
            choice,
            watch: FileWatch::new(documents),
            units: checklist.units(),
            checklist,
            ids: vec![],
            document_paths,
            spec_paths,
        })
    }

    pub fn checklist(&self) -> &Checklist {
        &self.checklist
    }

    /// How many pieces of work the plan has, done or not.
    pub fn size(&self) -> usize {
        self.units.len()
    }

    /// Fails unless a task has this id, in the file or in the run.
    pub fn require_task(&self, typed: &str) -> Result<()> {
        let in_file = self.checklist.tasks.iter().map(|task| task.id.as_str());
        let in_run = self.ids.iter().map(|assigned| assigned.id.as_str());
        let ids: Vec<&str> = in_file.chain(in_run).collect();
        if ids.iter().any(|id| id.eq_ignore_ascii_case(typed)) {
            return Ok(());
        }
        Err(Error::UnknownTask {
            id: typed.into(),
            guess: nearest(typed, ids).map(String::from),
        })
    }

    fn task(&self, id: &TaskId) -> Option<&Task> {
        let position = self.ids.iter().position(|assigned| assigned.id == *id)?;
        Some(&self.units[position].task)
    }

    fn ticked_documents(&self, state: &State, about_to_land: Option<&TaskId>) -> Vec<Document> {
        let mut ticked: HashSet<&TaskId> = HashSet::new();
        let mut accepted: HashSet<&TaskId> = HashSet::new();
        for (unit, AssignedId { id, .. }) in self.units.iter().zip(&self.ids) {
            let members = self.checklist.tasks[unit.members.clone()]
                .iter()
                .map(|task| &task.id);
            match state.task(id) {
                Some(task) if task.is_accepted => accepted.extend(members),
                Some(task) if task.landing().is_some() && !task.is_in_doubt() => {
                    ticked.extend(members)
                }
                _ if about_to_land == Some(id) => ticked.extend(members),
                _ => {}
            }
        }
        self.checklist.ticked_and_accepted(
            |task| ticked.contains(&task.id),
            |task| accepted.contains(&task.id),
        )
    }

    fn text_file(&self, path: &RepoPath, text: String) -> TextFile {
        let file = self.repo.root.join(path.as_str()).metadata();
        TextFile {
            path: path.clone(),
            text,
            is_executable: file.is_ok_and(|file| file.mode() & 0o100 != 0),
        }
    }
}

impl TaskSource for ChecklistSource {
    fn reload(&mut self) -> Result<bool> {
        if !self.watch.has_changed() {
            return Ok(false);
        }
        let repo = self.repo.clone();
        let edited = Self::load(repo, &self.path, self.task_unit, self.choice.clone())?;
        let old_documents = self.checklist.documents().iter();
        for (old, new) in old_documents.zip(edited.checklist.documents()) {
            if is_cut_short(&old.text, &new.text) {
                let message = "this file ends in the middle of a line";
                return Err(Diagnostic::new(&new.path, message, "save it again").into());
            }
        }
        *self = edited;
        Ok(true)
    }

    fn sync(&mut self, state: &State) -> Vec<Event> {
        self.ids = assign_ids(&self.units, state);
        let entries = entries(&self.checklist, &self.units, &self.ids, &self.choice);
        events_for(entries, &self.ids, state)
    }

    fn task_text(&self, entry: &TaskEntry) -> Result<TaskText> {
        let mut text = TaskText {
            id: entry.id.clone(),
            title: entry.title().into(),
            verify: entry.verify.clone(),
            ..TaskText::default()
        };
        if let Some(added) = entry.origin.new_task() {
            text.detail = head(&added.detail, MAX_SPEC_BYTES);
        } else if let Some(task) = self.task(&entry.id) {
            text.detail = head(&task.detail, MAX_SPEC_BYTES);
            text.criteria.clone_from(&task.criteria);
            if let Some(spec) = task.spec_path() {
                let spec = read_text(&spec)?;
                let mut listed = listed_criteria(&spec);
                listed.retain(|criterion| !task.criteria.contains(criterion));
                text.criteria.extend(listed);
                text.spec = head(&spec, MAX_SPEC_BYTES);
            }
        }
        Ok(text)
    }

    fn context(&self) -> Result<String> {
        // The graph of all tasks is for people, and would only crowd out the rest.
        let graph = regex!(r"(?s)(## Dependencies\s+)?```mermaid.*?```");
        let overview = graph.replace_all(&self.checklist.context, "");
        let mut parts = vec![head(overview.trim(), MAX_CONTEXT_BYTES)];
        for companion in self.checklist.companions() {
            parts.push(head(&read_text(&companion)?, MAX_CONTEXT_BYTES));
        }
        Ok(parts.join("\n\n"))
    }

    fn whole_text(&self) -> Result<String> {
        let documents = self.checklist.documents().iter();
        let mut parts: Vec<String> = documents.map(|file| file.text.clone()).collect();
        for task in &self.checklist.tasks {
            match task.spec_path() {
                // People delete the specs of tasks that they have ticked.
                Some(spec) if task.done && !spec.exists() => {}
                Some(spec) => parts.push(head(&read_text(&spec)?, MAX_SPEC_BYTES)),
                None => {}
            }
        }
        for companion in self.checklist.companions() {
            parts.push(head(&read_text(&companion)?, MAX_SPEC_BYTES));
        }
        Ok(head(&parts.join("\n"), MAX_REVIEWED_BYTES))
    }

    fn paths(&self) -> Vec<RepoPath> {
        let documents = self.document_paths.iter().flatten();
        documents.chain(&self.spec_paths).cloned().collect()
    }

    fn ticked(&self, state: &State, about_to_land: Option<&TaskId>) -> Vec<TextFile> {
        let documents = self.ticked_documents(state, about_to_land);
        let mut files = vec![];
        for (document, path) in documents.into_iter().zip(&self.document_paths) {
            if let Some(path) = path {
                files.push(self.text_file(path, document.text));
            }
        }
        files
    }

    fn files(&self, state: &State) -> Vec<TextFile> {
        let mut files = self.ticked(state, None);
        for path in &self.spec_paths {
            match read_text(&self.repo.root.join(path.as_str())) {
                Ok(text) => files.push(self.text_file(path, text)),
                // A task that still needs it is parked with the reason.
                Err(error) => tracing::warn!(%error, "the run branch keeps this spec as it has it"),
            }
        }
        files
    }

    fn tick_original(&self, state: &State) -> Result<()> {
        for document in self.ticked_documents(state, None) {
            let is_current = read_text(&document.path).is_ok_and(|text| text == document.text);
            if !is_current {
                write_atomically(&document.path, &document.text).at(&document.path)?;
            }
        }
        Ok(())
    }
}

/// Whether `new` is `old` cut off within a line, as when a save was interrupted.
fn is_cut_short(old: &str, new: &str) -> bool {
    match old.strip_prefix(new) {
        Some(lost) => !lost.is_empty() && !lost.starts_with(['\r', '\n']) && !new.ends_with('\n'),
        None => false,
    }
}
