//! The user's copy of the plan, followed as it is edited.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ralph_core::checklist::{Checklist, Document, Kind, Task, TaskUnit, Unit, recognise};
use ralph_core::text::head;
use ralph_core::{Diagnostic, files};

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::job::Brief;
use crate::machine::{Entry, Event, Origin, Stage, Standing, State, Step};
use crate::options::Options;

const MAX_CONTEXT_BYTES: usize = 24_000;
const MAX_SPEC_BYTES: usize = 100_000;
const MAX_REVIEWED_BYTES: usize = 200_000;
/// An editor may save in several writes.
const SETTLING_TIME: Duration = Duration::from_millis(100);

type Stamp = Vec<Option<(SystemTime, u64)>>;

pub(crate) struct Plan {
    pub checklist: Checklist,
    pub units: Vec<Unit>,
    path: PathBuf,
    task_unit: Option<TaskUnit>,
    /// The run's id for each unit, once [`Plan::adopt`] has given them.
    ids: Vec<String>,
    /// Where each document, and each spec, is in the repository, unless git does not keep it.
    document_paths: Vec<Option<String>>,
    spec_paths: Vec<(PathBuf, String)>,
    stamp: Stamp,
}

impl Plan {
    pub fn load(path: &Path, task_unit: Option<TaskUnit>, repo: &Repo) -> Result<Self> {
        let checklist = Checklist::load(path, task_unit)?;
        let specs: Vec<PathBuf> = checklist.specs().chain(checklist.companions()).collect();
        let mut document_paths = repo.paths_of(
            checklist.documents().iter().map(|document| document.path.clone()).chain(specs.clone()),
        );
        let in_repo = document_paths.split_off(checklist.documents().len());
        let spec_paths =
            specs.into_iter().zip(in_repo).filter_map(|(file, path)| Some((file, path?))).collect();
        let mut plan = Self {
            units: checklist.units(),
            checklist,
            path: path.into(),
            task_unit,
            ids: vec![],
            document_paths,
            spec_paths,
            stamp: vec![],
        };
        plan.stamp = plan.current_stamp();
        Ok(plan)
    }

    fn current_stamp(&self) -> Stamp {
        let paths = self.checklist.documents().iter().map(|document| &document.path).chain([&self.path]);
        paths.map(|path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()).collect()
    }

    /// The plan as it now is, if it has been edited. An edit that cannot be read is an error, once.
    pub fn reload(&mut self, repo: &Repo) -> Option<Result<Self>> {
        let mut stamp = Some(self.current_stamp()).filter(|stamp| *stamp != self.stamp)?;
        for _ in 0..10 {
            self.stamp = stamp;
            std::thread::sleep(SETTLING_TIME);
            stamp = self.current_stamp();
            if stamp == self.stamp {
                break;
            }
        }
        let is_cut_short = |(old, new): &(&Document, &Document)| {
            old.text.strip_prefix(&new.text).is_some_and(|rest| {
                !new.text.ends_with('\n') && !rest.starts_with(['\r', '\n']) && !rest.is_empty()
            })
        };
        Some(Self::load(&self.path, self.task_unit, repo).and_then(|plan| {
            match self.checklist.documents().iter().zip(plan.checklist.documents()).find(is_cut_short) {
                Some((_, cut)) => {
                    Err(Diagnostic::new(&cut.path, "this file ends in the middle of a line", "save it again")
                        .into())
                }
                None => Ok(plan),
            }
        }))
    }

    /// Matches the plan's tasks with those that `state` knows, and gives the events that bring it up to date.
    pub fn adopt(&mut self, state: &State, options: &Options) -> Vec<Event> {
        let known: Vec<_> = state.tasks.iter().filter(|task| task.entry.origin == Origin::Plan).collect();
        let identities: Vec<_> = self.units.iter().map(|unit| unit.task.identity()).collect();
        let matches =
            recognise(&known.iter().map(|task| task.entry.identity.clone()).collect::<Vec<_>>(), &identities);
        let is_unmerged = |task: &&crate::TaskState| {
            task.entry.origin != Origin::Plan
                || task.is_under_way()
                || (task.landing().is_some() && state.base != state.tip)
        };
        let matched = matches.iter().flatten().map(|index| known[*index]);
        let mut taken: HashSet<String> =
            matched.chain(state.tasks.iter().filter(is_unmerged)).map(|task| task.entry.id.clone()).collect();
        let mut fresh_id = |wanted: &String| {
            let candidates =
                [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}-{number}")));
            candidates.into_iter().find(|id| taken.insert(id.clone())).unwrap_or_default()
        };
        self.ids = self
            .units
            .iter()
            .zip(&matches)
            .map(|(unit, found)| {
                found.map_or_else(|| fresh_id(&unit.task.id), |index| known[index].entry.id.clone())
            })
            .collect();

        let entries = self.entries(options);
        let mut events = vec![];
        for (entry, found) in entries.iter().zip(&matches) {
            let Some(earlier) = state.task(&entry.id) else { continue };
            let has_grown = earlier.entry.standing == Standing::Open && entry.boxes > earlier.entry.boxes;
            if found.is_none() {
                events.push(Event::Forgotten { task: entry.id.clone() });
            } else if (has_grown && earlier.stage != Stage::Waiting)
                || (earlier.is_under_way() && earlier.entry.kind != entry.kind)
            {
                events.push(Event::Notice {
                    text: format!("{} has new criteria, so it starts again", entry.id),
                });
                events.push(Event::Moved { task: entry.id.clone(), stage: Stage::Waiting });
            } else if matches!(earlier.stage, Stage::Queued { .. }) && earlier.entry.verify != entry.verify {
                events.push(Event::Moved { task: entry.id.clone(), stage: earlier.stage.clone() });
            } else if earlier.landing().is_some() && earlier.entry.identity.title != entry.identity.title {
                events.push(Event::Notice {
                    text: format!(
                        "{} was reworded after it landed, and stays done; add a task for anything new",
                        entry.id
                    ),
                });
            }
        }
        let current =
            known.iter().map(|task| &task.entry).filter(|entry| entry.standing != Standing::Removed);
        if !current.eq(&entries) || !events.is_empty() {
            events.push(Event::Planned { tasks: entries });
        }
        events
    }

    fn entries(&self, options: &Options) -> Vec<Entry> {
        let id_of: HashMap<&str, &String> =
            self.units.iter().map(|unit| unit.task.id.as_str()).zip(&self.ids).collect();
        let rename = |ids: &[String]| ids.iter().map(|id| id_of[id.as_str()].clone()).collect();
        let entry = |(Unit { task, members }, id): (&Unit, &String)| {
            let members = &self.checklist.tasks[members.clone()];
            let is_chosen = options.only.iter().any(|only| {
                only.eq_ignore_ascii_case(id)
                    || members.iter().any(|member| only.eq_ignore_ascii_case(&member.id))
            });
            let standing = match task.kind {
                _ if task.done => Standing::Ticked,
                _ if task.optional && !options.optional && !is_chosen => Standing::Optional,
                _ if !options.only.is_empty() && !is_chosen => Standing::Unchosen,
                Some(Kind::Manual) => Standing::Manual,
                _ => Standing::Open,
            };
            Entry {
                id: id.clone(),
                identity: task.identity(),
                kind: task.kind,
                needs: rename(&task.needs),
                after: rename(&task.after),
                files: task.files.clone(),
                verify: task.verify.clone(),
                manual_steps: task.manual_steps.clone(),
                boxes: members.iter().map(Task::open_boxes).sum(),
                standing,
                origin: Origin::Plan,
            }
        };
        self.units.iter().zip(&self.ids).map(entry).collect()
    }

    /// Fails unless every task in `only` exists.
    pub fn require(&self, only: &[String]) -> Result<()> {
        let ids = || {
            self.checklist
                .tasks
                .iter()
                .map(|task| task.id.as_str())
                .chain(self.ids.iter().map(String::as_str))
        };
        let Some(unknown) = only.iter().find(|wanted| !ids().any(|id| id.eq_ignore_ascii_case(wanted)))
        else {
            return Ok(());
        };
        let cure = ralph_core::nearest(unknown, ids())
            .map_or("`ralph check` lists the ids".into(), |id| format!("Did you mean `{id}`?"));
        Err(Error::unready(format!("the plan has no task `{unknown}`"), cure))
    }

    /// The user's copy with every landed task ticked, and `also`; each document with its path in the repository.
    pub fn ticked(&self, state: &State, also: Option<&str>) -> Vec<(Document, Option<String>)> {
        let is_ticked =
            |id: &String| also == Some(id) || state.task(id).is_some_and(|task| task.landing().is_some());
        let units = self.units.iter().zip(&self.ids).filter(|(_, id)| is_ticked(id));
        let members: HashSet<&str> = units
            .flat_map(|(unit, _)| &self.checklist.tasks[unit.members.clone()])
            .map(|task| task.id.as_str())
            .collect();
        self.checklist
            .ticked(|task| members.contains(task.id.as_str()))
            .into_iter()
            .zip(self.document_paths.clone())
            .collect()
    }

    /// The plan and its specs as the run branch should have them, by path in the repository.
    pub fn files(&self, state: &State) -> Vec<(String, String)> {
        let documents =
            self.ticked(state, None).into_iter().filter_map(|(document, path)| Some((path?, document.text)));
        documents
            .chain(
                self.spec_paths
                    .iter()
                    .filter_map(|(file, path)| Some((path.clone(), files::read_text(file).ok()?))),
            )
            .collect()
    }

    /// What a job needs to know of the plan.
    pub fn brief(&self, state: &State, task: Option<&str>, step: Step) -> Brief {
        let read = |path: PathBuf, most: usize| head(&files::read_text(&path).unwrap_or_default(), most);
        let plan_paths = self
            .document_paths
            .iter()
            .flatten()
            .chain(self.spec_paths.iter().map(|(_, path)| path))
            .cloned()
            .collect();
        let mut brief = Brief { plan_paths, ..Brief::default() };
        if step == Step::Review {
            let documents = self.checklist.documents().iter().map(|document| document.text.clone());
            let specs = self
                .checklist
                .specs()
                .chain(self.checklist.companions())
                .map(|path| read(path, MAX_SPEC_BYTES));
            brief.context = head(&documents.chain(specs).collect::<Vec<_>>().join("\n"), MAX_REVIEWED_BYTES);
        }
        let Some(entry) = task.and_then(|id| state.task(id)).map(|task| &task.entry) else { return brief };
        (brief.id, brief.title) = (entry.id.clone(), entry.identity.title.clone());
        let unit = self.ids.iter().position(|id| *id == entry.id).map(|index| &self.units[index].task);
        if let Origin::Split(new) | Origin::Review(new) | Origin::Mend(new) = &entry.origin {
            brief.detail = head(&new.detail, MAX_SPEC_BYTES);
        } else if let Some(task) = unit {
            (brief.detail, brief.files, brief.verify) =
                (head(&task.detail, MAX_SPEC_BYTES), task.files.clone(), task.verify.clone());
        }
        if step.is_agent() || step == Step::Replan {
            brief.spec =
                unit.and_then(Task::spec_path).map(|path| read(path, MAX_SPEC_BYTES)).unwrap_or_default();
            // The graph of all tasks is for people, and would only crowd out the rest.
            let overview = ralph_core::regex!(r"(?s)(## Dependencies\s+)?```mermaid.*?```")
                .replace_all(&self.checklist.context, "");
            let companions =
                self.checklist.companions().into_iter().map(|path| read(path, MAX_CONTEXT_BYTES));
            brief.context = [head(overview.trim(), MAX_CONTEXT_BYTES)]
                .into_iter()
                .chain(companions)
                .collect::<Vec<_>>()
                .join("\n\n");
        }
        if step == Step::GreenGate {
            brief.ticked = self
                .ticked(state, task)
                .into_iter()
                .filter_map(|(document, path)| Some((path?, document.text)))
                .collect();
        }
        brief
    }
}
