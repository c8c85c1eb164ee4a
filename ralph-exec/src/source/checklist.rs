//! The user's copy of a checklist, followed as it is edited.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ralph_core::checklist::{Checklist, Document, Task, TaskUnit};
use ralph_core::files::{read_text, write_atomically};
use ralph_core::text::head;
use ralph_core::{Diagnostic, RepoPath, TaskId, nearest, regex};

use super::entries::{AssignedId, TaskChoice, added_tasks, assign_ids, entries, events_for};
use super::file_watch::FileWatch;
use super::interface::TaskSource;
use super::reading::Reading;
use super::taken_plan::TakenPlan;
use crate::agent::TaskText;
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::machine::State;
use crate::model::{Event, Stage, TaskEntry, TextFile};
use crate::store::RunFolder;

const MAX_CONTEXT_BYTES: usize = 24_000;
const MAX_SPEC_BYTES: usize = 100_000;
/// More than the longest request that a plan can be made from.
const MAX_WHOLE_CONTEXT_BYTES: usize = 300_000;

/// How often a plan that git has displaced is looked at, since it may come back with no change to
/// its files, as at the end of a rebase.
const RECHECK: Duration = Duration::from_secs(2);

/// Where a run's plan is, and how it is read.
pub struct PlanOrigin {
    pub repo: Arc<Repo>,
    pub run: RunFolder,
    pub path: PathBuf,
    pub task_unit: Option<TaskUnit>,
    pub choice: TaskChoice,
}

pub struct ChecklistSource {
    origin: PlanOrigin,
    reading: Reading,
    taken: TakenPlan,
    watch: FileWatch,
    /// Why the user's copy is not being followed, if it is not.
    displacement: Option<&'static str>,
    /// When to look at it again even if it has not changed.
    recheck_at: Option<Instant>,
    /// The run's id for each unit, once they have been matched with the run's tasks.
    ids: Vec<AssignedId>,
    /// Whether an edit has changed commands that the run settled on when it started.
    has_new_commands: bool,
}

impl ChecklistSource {
    /// Reads the user's copy, unless git has put another in the place of that of a run under way.
    pub fn open(origin: PlanOrigin, state: &State) -> Result<Self> {
        let PlanOrigin { repo, path, .. } = &origin;
        let has_work = state.tasks.iter().any(|task| task.stage != Stage::Waiting);
        let mut displaced = None;
        if (state.is_open() || has_work)
            && !state.merged
            && let Some(taken) = TakenPlan::read(&origin.run)?
            && let Some(reason) = taken.displacement(repo, path)?
        {
            displaced = Some((taken, reason));
        }
        let (reading, taken, displacement) = match displaced {
            Some((taken, reason)) => {
                let reading = Reading::of_taken(repo, &taken, origin.task_unit)?;
                (reading, taken, Some(reason))
            }
            None => {
                let reading = Reading::of(repo, path, origin.task_unit)?;
                let taken = reading.as_taken(repo, path)?;
                (reading, taken, None)
            }
        };
        Ok(Self {
            watch: watch(&reading, path),
            recheck_at: displacement.map(|_| Instant::now()),
            origin,
            reading,
            taken,
            displacement,
            ids: vec![],
            has_new_commands: false,
        })
    }

    /// Stores the plan with the run, for its next start.
    pub fn keep(&self) -> Result<()> {
        self.taken.write(&self.origin.run)
    }

    /// What the user should know about how the plan was read.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.checklist().warnings.clone();
        if let Some(reason) = self.displacement {
            let message =
                format!("{reason}, which is no edit, so the run keeps the plan that it had");
            let hint = "to work on this copy instead, give it a run branch of its own";
            warnings.push(Diagnostic::new(&self.origin.path, message, hint));
        }
        warnings
    }

    fn take_in_edit(&mut self) -> Result<()> {
        let PlanOrigin { repo, path, .. } = &self.origin;
        let edited = Reading::of(repo, path, self.origin.task_unit)?;
        let old_documents = self.checklist().documents().iter();
        for (old, new) in old_documents.zip(edited.checklist.documents()) {
            if is_cut_short(&old.text, &new.text) {
                let message = "this file ends in the middle of a line";
                return Err(Diagnostic::new(&new.path, message, "save it again").into());
            }
        }
        let (old, new) = (self.checklist(), &edited.checklist);
        self.has_new_commands =
            (&old.checks, &old.setup, &old.services) != (&new.checks, &new.setup, &new.services);
        self.taken = edited.as_taken(repo, path)?;
        self.watch = watch(&edited, path);
        self.reading = edited;
        self.keep()
    }

    pub fn checklist(&self) -> &Checklist {
        &self.reading.checklist
    }

    /// How many pieces of work the plan has, done or not.
    pub fn size(&self) -> usize {
        self.reading.units.len()
    }

    /// Fails unless a task has this id, in the file or in the run.
    pub fn require_task(&self, typed: &str) -> Result<()> {
        let in_file = self
            .reading
            .checklist
            .tasks
            .iter()
            .map(|task| task.id.as_str());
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
        Some(&self.reading.units[position].task)
    }

    fn ticked_documents(&self, state: &State, about_to_land: &[&TaskId]) -> Vec<Document> {
        let mut ticked: HashSet<&TaskId> = HashSet::new();
        let mut accepted: HashSet<&TaskId> = HashSet::new();
        for (unit, AssignedId { id, .. }) in self.reading.units.iter().zip(&self.ids) {
            let members = self.reading.checklist.tasks[unit.members.clone()]
                .iter()
                .map(|task| &task.id);
            match state.task(id) {
                Some(task) if task.is_accepted => accepted.extend(members),
                Some(task) if task.landing().is_some() && !task.is_in_doubt() => {
                    ticked.extend(members)
                }
                _ if about_to_land.contains(&id) => ticked.extend(members),
                _ => {}
            }
        }
        let documents = self.checklist().ticked_and_accepted(
            |task| ticked.contains(&task.id),
            |task| accepted.contains(&task.id),
        );
        self.checklist()
            .with_added(documents, &added_tasks(state, about_to_land))
    }

    /// Each document is cut to `max_bytes`.
    fn context_within(&self, max_bytes: usize) -> Result<String> {
        // The graph of all tasks is for people, and would only crowd out the rest.
        let graph = regex!(r"(?s)## Dependencies\s+```mermaid.*?```");
        let overview = graph.replace_all(&self.checklist().context, "");
        let mut parts = vec![head(overview.trim(), max_bytes)];
        for companion in &self.reading.companions {
            parts.push(head(self.reading.spec(companion)?, max_bytes));
        }
        Ok(parts.join("\n\n"))
    }

    fn text_file(&self, path: &RepoPath, text: String) -> TextFile {
        let file = self.origin.repo.root.join(path.as_str()).metadata();
        TextFile {
            path: path.clone(),
            text,
            is_executable: file.is_ok_and(|file| file.mode() & 0o100 != 0),
        }
    }
}

impl TaskSource for ChecklistSource {
    fn reload(&mut self) -> Result<bool> {
        let is_due = self.recheck_at.take_if(|time| *time <= Instant::now());
        if !self.watch.has_changed() && is_due.is_none() {
            return Ok(false);
        }
        let PlanOrigin { repo, path, .. } = &self.origin;
        let was_displaced = self.displacement.is_some();
        // A switch changes the files before it moves `HEAD`.
        let is_busy = repo.is_busy()?;
        self.displacement = self.taken.displacement(repo, path)?;
        if is_busy || self.displacement.is_some() {
            self.recheck_at = Some(Instant::now() + RECHECK);
            return match self.displacement {
                Some(reason) if !was_displaced => Err(Error::PlanDisplaced(reason)),
                _ => Ok(false),
            };
        }
        self.take_in_edit()?;
        Ok(true)
    }

    fn sync(&mut self, state: &State) -> Vec<Event> {
        self.ids = assign_ids(&self.reading.units, state);
        let entries = entries(&self.reading, &self.ids, &self.origin.choice);
        let mut events = events_for(entries, &self.ids, state);
        if std::mem::take(&mut self.has_new_commands) {
            let text = "the plan's checks, set-up or services have changed, but this run keeps those that it \
                        started with. To use the new ones, stop it and start it again";
            events.push(Event::Notice { text: text.into() });
        }
        let Checklist {
            title,
            requirements,
            ..
        } = self.checklist();
        if *title != state.title || *requirements != state.requirements {
            let (title, requirements) = (title.clone(), requirements.clone());
            events.insert(
                0,
                Event::Specified {
                    title,
                    requirements,
                },
            );
        }
        events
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
            text.criteria = self.reading.criteria(task)?;
            if let Some(spec) = task.spec_path() {
                text.spec = head(self.reading.spec(&spec)?, MAX_SPEC_BYTES);
            }
        }
        Ok(text)
    }

    fn context(&self) -> Result<String> {
        self.context_within(MAX_CONTEXT_BYTES)
    }

    fn whole_context(&self) -> Result<String> {
        self.context_within(MAX_WHOLE_CONTEXT_BYTES)
    }

    fn closes_issues(&self) -> bool {
        self.checklist().closes_issues()
    }

    fn paths(&self) -> Vec<RepoPath> {
        let documents = self.reading.document_paths.iter().flatten();
        let specs = self.reading.kept_specs.iter().map(|(path, _)| path);
        documents.chain(specs).cloned().collect()
    }

    fn ticked(&self, state: &State, about_to_land: &[&TaskId]) -> Vec<TextFile> {
        let documents = self.ticked_documents(state, about_to_land);
        let mut files = vec![];
        for (document, path) in documents.into_iter().zip(&self.reading.document_paths) {
            if let Some(path) = path {
                files.push(self.text_file(path, document.text));
            }
        }
        files
    }

    fn files(&self, state: &State) -> Vec<TextFile> {
        let mut files = self.ticked(state, &[]);
        for (path, text) in &self.reading.kept_specs {
            // The branch keeps its own version of one that cannot be read.
            files.extend(text.clone().map(|text| self.text_file(path, text)));
        }
        files
    }

    fn tick_original(&self, state: &State) -> Result<()> {
        if self.displacement.is_some() {
            return Ok(());
        }
        for document in self.ticked_documents(state, &[]) {
            let is_current = read_text(&document.path).is_ok_and(|text| text == document.text);
            if !is_current {
                write_atomically(&document.path, &document.text).at(&document.path)?;
            }
        }
        Ok(())
    }
}

fn watch(reading: &Reading, plan: &Path) -> FileWatch {
    let mut files = reading.files();
    // The plan may be a folder, which can gain a document.
    files.push(plan.into());
    FileWatch::new(files)
}

/// Whether `new` is `old` cut off within a line, as when a save was interrupted.
fn is_cut_short(old: &str, new: &str) -> bool {
    match old.strip_prefix(new) {
        Some(lost) => !lost.is_empty() && !lost.starts_with(['\r', '\n']) && !new.ends_with('\n'),
        None => false,
    }
}
